//! Index names, document ids, and the names of the fields that locate a document in its file.

use xxhash_rust::xxh3::xxh3_128;

use crate::document::DocumentField;

pub const PATH_FIELD: &str = DocumentField::SourcePath.name();
pub const OFFSET_FIELD: &str = DocumentField::SourceOffset.name();
pub const LINE_FIELD: &str = "ax_line";

/// The suffix of the catalog index. No dataset has this name.
pub const CATALOG: &str = "catalog";
/// The suffix of the index of links. No dataset has this name.
pub const EDGES: &str = "edges";

/// A hash of a file's path. It identifies the file in document ids and journal keys.
pub type FileKey = [u8; 10];

pub fn compute_file_key(path: &str) -> FileKey {
    *xxh3_128(path.as_bytes()).to_be_bytes().first_chunk().expect("the hash is longer than the key")
}

/// A document's id is this prefix followed by its decimal offset.
pub fn build_id_prefix(path: &str) -> String {
    compute_file_key(path).iter().map(|byte| format!("{byte:02x}")).chain(["-".to_owned()]).collect()
}

pub fn build_index_name(prefix: &str, name: &str) -> String {
    format!("{prefix}-{name}")
}
