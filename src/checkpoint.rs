//! A resumable position in the ordered input, and the document counts up to it. Both are stored in the state store and
//! in the index's `_meta`.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::warc::ArchiveCompression;

/// Every record before this position has been acknowledged, filtered or recorded as invalid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(rename = "file")]
    pub file_index: usize,
    /// `None` at the start of the file.
    #[serde(rename = "mark")]
    pub position: Option<RecordPosition>,
}

/// The state needed to resume inside a file without reading the bytes before `offset`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordPosition {
    /// A byte offset in the file at which decoding can start.
    pub offset: u64,
    /// The number of processed entries from `offset` on; at least 1.
    #[serde(rename = "skip")]
    pub skip_count: u64,
    /// A hash of the last processed entry. A mismatch on resume means that the file has changed.
    #[serde(rename = "witness")]
    pub last_entry_hash: u32,
    pub compression: Option<ArchiveCompression>,
    /// The end of each document's JSON at this position: the current `warc_info` and the closing brace.
    #[serde(rename = "ending")]
    pub document_suffix: Arc<str>,
}

impl Checkpoint {
    pub fn count_started_files(&self) -> u64 {
        self.file_index as u64 + u64::from(self.position.is_some())
    }

    pub fn offset(&self) -> u64 {
        self.position.as_ref().map_or(0, |position| position.offset)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DocumentCounts {
    /// Records that were encoded. Each is then counted as a document, a rejection or a duplicate id.
    #[serde(rename = "offered")]
    pub submitted_count: u64,
    /// Documents that the sink has stored.
    #[serde(rename = "documents")]
    pub document_count: u64,
    /// The part of `document_count` that already existed when it was sent. Usually an earlier attempt had stored these
    /// documents, but they may also be duplicate ids in the input.
    #[serde(rename = "unconfirmed")]
    pub unconfirmed_count: u64,
    #[serde(rename = "refused")]
    pub rejected_count: u64,
    #[serde(rename = "filtered")]
    pub filtered_count: u64,
    /// Rejected documents, duplicate ids and corrupt records.
    #[serde(rename = "junk")]
    pub invalid_count: u64,
    /// The encoded size of the submitted records.
    #[serde(rename = "bytes")]
    pub submitted_bytes: u64,
}

impl AddAssign for DocumentCounts {
    fn add_assign(&mut self, other: Self) {
        self.submitted_count += other.submitted_count;
        self.document_count += other.document_count;
        self.unconfirmed_count += other.unconfirmed_count;
        self.rejected_count += other.rejected_count;
        self.filtered_count += other.filtered_count;
        self.invalid_count += other.invalid_count;
        self.submitted_bytes += other.submitted_bytes;
    }
}
