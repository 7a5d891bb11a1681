//! Resolves `--collection` or `--paths` to the ordered list of archive files from which an index is built.

mod collection_name;
mod definition;
mod directory;
mod file_list;
mod file_set;
mod key;
mod key_column;
mod listing;
mod selection;
mod unsupported;

pub use collection_name::CollectionName;
pub use file_list::{FileList, ListFingerprint};
pub use file_set::FileSet;
pub use selection::{ListContext, Selection};
pub use unsupported::{ensure_readable, ensure_supported_key};
