//! The types that the journal stores. This module imports nothing else from `autoindex`.
//!
//! Serialized names are part of the journal format: `stored_format_tests.rs` pins them.

mod dataset;
mod file_name;
mod file_record;
mod fingerprint;
mod ids;
mod relations;
mod state;

pub use dataset::{Dataset, DatasetStats, Datasets, Timeline};
pub use file_name::FileName;
pub use file_record::{
    FileRecord, FileRecords, FileStatus, IndexedFile, InvalidFileRecord, PendingDelete, ProfileId, ResumePoint,
    SCANNER_VERSION, ScanSettings, iter_file_records, iter_indexed_files, summarize_notes,
};
pub use fingerprint::{FileFingerprint, PrefixHash};
pub use ids::{
    CATALOG, EDGES, FileKey, LINE_FIELD, OFFSET_FIELD, PATH_FIELD, build_id_prefix, build_index_name, compute_file_key,
};
pub use relations::{Correlation, LinkedFile, Page, Relations};
pub use state::{JournalState, SyncRunRecord};
