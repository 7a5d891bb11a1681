//! Persistent local state in LMDB: "the records" of `index` (`--records-path`), and the journal of `autoindex`.
//!
//! Several processes may share one directory on a local disk. No other module uses LMDB.

mod compaction;
mod database;
pub mod index_tables;
mod integrity;
mod lock;
mod partition_state;
mod run_history;
#[cfg(test)]
mod stored_format_tests;

pub use database::{StateStore, StoreTransaction, WriteTransaction, build_key};
pub use index_tables::{CheckpointUpdate, CompletedFile, IndexRecord, StoredInvalidRecord};
pub use lock::{RunConflict, RunLock, build_conflict_error, read_lock_holder};
pub use partition_state::{PartitionState, RunTarget, TargetRequest};
pub use run_history::{RunOutcome, RunRecord, RunState, Throughput};
