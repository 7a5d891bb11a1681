//! Detects whether a WARC file is plain or gzipped, and finds the offsets at which reading can start.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::parser::find_record_start;
use crate::byte_source::ByteSource;
use crate::gzip;

const MAX_DETECTION_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArchiveCompression {
    None,
    Gzip,
}

impl ArchiveCompression {
    /// Detects the compression from the content. If the first bytes are corrupt, the first gzip header or version line
    /// within `MAX_DETECTION_BYTES` decides. Returns `None` if there is neither.
    pub fn detect(input: &dyn ByteSource) -> Result<Option<Self>> {
        Self::detect_with(input, find_record_start)
    }

    /// As [`Self::detect`], for the records that `find_record_start` finds.
    pub(super) fn detect_with(
        input: &dyn ByteSource,
        find_record_start: fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<Self>> {
        if input.read_window(0, gzip::MAGIC.len())?.starts_with(gzip::MAGIC) {
            return Ok(Some(Self::Gzip));
        }
        let head = input.read_window(0, MAX_DETECTION_BYTES)?;
        let record_start = find_record_start(&head);
        let member_start = gzip::find_header(&head[..record_start.unwrap_or(head.len())]);
        Ok(member_start.map(|_| Self::Gzip).or(record_start.map(|_| Self::None)))
    }

    /// Returns the offset of the first probable record or gzip member in `bytes`.
    pub fn find_boundary(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::None => find_record_start(bytes),
            Self::Gzip => gzip::find_header(bytes),
        }
    }
}
