//! A compact, ordered list of object keys, with its shuffle order, fingerprint and binary serialization. The 900,000
//! keys of one year of Common Crawl load in milliseconds.

use anyhow::{Context, Result};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Each key is split at its last hyphen. In Common Crawl's keys both fragments repeat, so they are interned.
#[derive(Clone, Default)]
pub struct FileList {
    fragments: IndexSet<String, FxBuildHasher>,
    /// For each file, the indices of its prefix and suffix in `fragments`.
    files: Vec<[u32; 2]>,
}

/// Identifies the first `file_count` keys of a list, and their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListFingerprint {
    #[serde(rename = "files")]
    pub file_count: usize,
    digest: String,
}

impl FileList {
    pub fn push(&mut self, key: &str) {
        let (prefix, suffix) = key.split_at(key.rfind('-').unwrap_or(0));
        let file = [prefix, suffix].map(|fragment| {
            self.fragments.get_index_of(fragment).unwrap_or_else(|| self.fragments.insert_full(fragment.into()).0)
                as u32
        });
        self.files.push(file);
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn get_key(&self, file_index: usize) -> String {
        join_fragments(&self.fragments, self.files[file_index])
    }

    /// Sorts by a seeded hash of the key, so the relative order of two files depends neither on the release nor on the
    /// other files.
    pub fn shuffle(&mut self, seed: u64) {
        self.files
            .sort_by_cached_key(|&file| xxh3_64_with_seed(join_fragments(&self.fragments, file).as_bytes(), seed));
    }

    /// Retains the files whose index modulo `partition_count` is `partition`.
    pub fn select_partition(mut self, partition: u32, partition_count: u32) -> Self {
        if partition_count > 1 {
            self.files = self.files.into_iter().skip(partition as usize).step_by(partition_count as usize).collect();
        }
        self
    }

    /// Appends the files that only `newer` contains. Returns the number of files that only this list contains.
    pub fn append_new_files(&mut self, newer: &Self) -> usize {
        let mut missing_files: FxHashSet<_> = self.files.iter().copied().collect();
        let existing_files = missing_files.clone();
        for file_index in 0..newer.len() {
            self.push(&newer.get_key(file_index));
            if let Some(existing_file) = self.files.pop_if(|file| existing_files.contains(file)) {
                missing_files.remove(&existing_file);
            }
        }
        missing_files.len()
    }

    /// Returns `None` if the list has fewer than `file_count` files.
    pub fn compute_fingerprint(&self, file_count: usize) -> Option<ListFingerprint> {
        let hashes: Vec<_> = self.fragments.iter().map(|fragment| xxh3_64(fragment.as_bytes())).collect();
        let digest = self
            .files
            .get(..file_count)?
            .as_flattened()
            .iter()
            .fold(0, |digest, &index| xxh3_64_with_seed(&hashes[index as usize].to_le_bytes(), digest));
        Some(ListFingerprint { file_count, digest: format!("{digest:016x}") })
    }

    /// The format is: `fragments` as a JSON array, a newline, and two little-endian `u32` indices per file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(&self.fragments).expect("strings are serializable");
        bytes.push(b'\n');
        bytes.extend(self.files.as_flattened().iter().flat_map(|index| index.to_le_bytes()));
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (fragments, files) =
            bytes.split_at(memchr::memchr(b'\n', bytes).context("the stored file list is corrupt")? + 1);
        let files = files.as_chunks::<4>().0.as_chunks::<2>().0.iter().map(|file| file.map(u32::from_le_bytes));
        Ok(Self { fragments: serde_json::from_slice(fragments)?, files: files.collect() })
    }
}

fn join_fragments(fragments: &IndexSet<String, FxBuildHasher>, file: [u32; 2]) -> String {
    file.map(|index| fragments[index as usize].as_str()).concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_list(file_numbers: impl IntoIterator<Item = u32>) -> FileList {
        let mut list = FileList::default();
        for number in file_numbers {
            list.push(&format!("crawl-data/CC-MAIN-2024-10/wet/file-{number:05}.warc.wet.gz"));
        }
        list
    }

    fn parse_file_numbers(list: &FileList) -> Vec<u32> {
        (0..list.len()).map(|index| list.get_key(index)[36..41].parse().unwrap()).collect()
    }

    /// An index must be reproducible from its spec years later, so these values must never change.
    #[test]
    fn shuffle_order_and_fingerprint_match_pinned_values() {
        let mut list = build_list(0..10);
        assert_eq!(list.compute_fingerprint(10).unwrap().digest, "21932d469072a414");
        list.shuffle(0);
        assert_eq!(parse_file_numbers(&list), [6, 3, 9, 7, 5, 0, 1, 8, 4, 2]);
        list.shuffle(7);
        assert_eq!(parse_file_numbers(&list), [8, 9, 3, 5, 2, 7, 4, 1, 6, 0]);
    }

    #[test]
    fn append_new_files_adds_at_end_and_preserves_fingerprint() {
        let mut list = FileList::from_bytes(&build_list([3, 5, 7]).to_bytes()).unwrap();
        let original_fingerprint = list.compute_fingerprint(3);
        assert_eq!(list.append_new_files(&build_list([1, 3, 7, 9])), 1);
        assert_eq!(parse_file_numbers(&list), [3, 5, 7, 1, 9]);
        assert_eq!(list.compute_fingerprint(3), original_fingerprint);
        assert_ne!(build_list([5, 3, 7]).compute_fingerprint(3), original_fingerprint);
    }
}
