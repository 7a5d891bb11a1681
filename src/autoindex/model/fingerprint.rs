//! The stored length and hash that identify a file's content, or the text that is extracted from it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileFingerprint {
    pub length: u64,
    #[serde(rename = "hash")]
    content_hash: [u64; 2],
    /// A hash of the inode number, size, mtime and ctime. While it matches, the file is not read again.
    #[serde(rename = "stamp")]
    metadata_hash: Option<u64>,
}

/// The hasher's state after a prefix of a file, from which hashing continues without reading the prefix again.
#[derive(Clone, Default)]
pub struct PrefixHash {
    hasher: Xxh3Default,
    length: u64,
}

fn hash_metadata(metadata: &Metadata) -> u64 {
    let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
    let parts = [metadata.ino(), metadata.len()].into_iter().chain(times.map(i64::cast_unsigned));
    xxh3_64(&parts.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

impl FileFingerprint {
    pub fn with_metadata(self, metadata: &Metadata) -> Self {
        Self { metadata_hash: Some(hash_metadata(metadata)), ..self }
    }

    pub fn matches_metadata(&self, metadata: &Metadata) -> bool {
        self.metadata_hash == Some(hash_metadata(metadata))
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        self.get_content_id() == other.get_content_id()
    }

    pub fn get_content_id(&self) -> (u64, [u64; 2]) {
        (self.length, self.content_hash)
    }
}

impl PrefixHash {
    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
    }

    pub fn to_fingerprint(&self) -> FileFingerprint {
        let hash = self.hasher.digest128();
        FileFingerprint { length: self.length, content_hash: [(hash >> 64) as u64, hash as u64], metadata_hash: None }
    }
}
