//! The `index` commands, and those `records` commands that lock an index. Each public module is one command, and most
//! start from a [`ManagedIndex`].
//!
//! An index's progress is stored twice: in the local state store ("the records" in output and docs), and in the `_meta`
//! of its mapping, so that a run can continue without the store. The *live count* is the node's own document count.

pub mod check;
pub mod clone;
pub mod create;
pub mod delete;
mod file_list;
mod id_check;
pub mod list;
mod lock;
mod managed_index;
mod metadata;
mod packed_file_list;
pub mod populate;
pub mod rekey;
mod scratch;
mod setting_override;
pub mod status;
#[cfg(test)]
mod stored_format_tests;
mod target;
pub mod verify;

pub use file_list::{FileListState, StoredFileList, ensure_size_unchanged};
pub use managed_index::{IndexSelector, ManagedIndex};
pub use metadata::IndexMetadata;
pub use packed_file_list::PackedFileList;
pub use target::divide_among_partitions;
