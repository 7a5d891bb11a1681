//! The result of checking one partition's document ids against the node.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

pub const MAX_LISTED_IDS: usize = 1000;

#[derive(Default)]
pub struct IdCheckResult {
    /// The number of documents that are still missing after any repair, excluding those that the node has rejected.
    pub missing_count: u64,
    /// At most [`MAX_LISTED_IDS`].
    pub missing_ids: Vec<String>,
    pub repaired_count: u64,
    /// Documents that are counted as rejected, but are in the index now.
    pub recovered_count: u64,
    /// The id hashes of the recovered documents that the state store lists as rejected.
    pub recovered_id_hashes: FxHashSet<u64>,
    /// Indexed files that have been removed from a `--paths` directory, whose ids are therefore unknown.
    pub removed_file_count: usize,
    /// The node's reason for rejecting a resent document.
    pub last_rejection: Option<String>,
    /// With `--dedupe`, so that an id that many records have is counted and resent once.
    pub(super) absent_id_hashes: FxHashSet<u64>,
    /// Indices into the list that was read. Includes files whose only absent documents are rejected ones.
    pub(super) files_to_repair: BTreeSet<usize>,
    pub(super) files_with_missing_ids: BTreeSet<usize>,
}

pub fn hash_id(id: &str) -> u64 {
    xxh3_64(id.as_bytes())
}
