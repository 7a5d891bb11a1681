//! A file list in the form that `_meta` stores: the keys, separated by NUL, compressed with zstd, in base64.

use std::io::Read;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::collection::FileList;

/// `_meta` is part of the cluster state, which every node keeps in memory.
const MAX_PACKED_BYTES: usize = 1 << 20;
const MAX_FILE_COUNT: usize = 200_000;
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PackedFileList {
    pub file_count: usize,
    keys: String,
}

impl PackedFileList {
    /// Returns `None` if the list is empty or above a limit.
    pub fn pack(list: &FileList) -> Option<Self> {
        let file_count = Some(list.len()).filter(|count| (1..=MAX_FILE_COUNT).contains(count))?;
        let keys: Vec<_> = (0..file_count).map(|file_index| list.get_key(file_index)).collect();
        let keys = BASE64_STANDARD.encode(zstd::encode_all(keys.join("\0").as_bytes(), 0).ok()?);
        (keys.len() <= MAX_PACKED_BYTES).then_some(Self { file_count, keys })
    }

    pub fn unpack(&self) -> Result<FileList> {
        let unpack = || {
            let (compressed, mut keys) = (BASE64_STANDARD.decode(&self.keys)?, String::new());
            zstd::Decoder::with_buffer(&compressed[..])?.take(MAX_UNPACKED_BYTES).read_to_string(&mut keys)?;
            let mut list = FileList::default();
            keys.split('\0').for_each(|key| list.push(key));
            anyhow::Ok(list)
        };
        unpack().context("_meta.vesiro_indexer.file_list is damaged; remove that key from the index's mapping")
    }
}
