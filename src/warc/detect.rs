//! Recognises a WARC file and its kind (WET, WARC or WAT) from its first bytes.

use std::io::Read;

use anyhow::Result;
use flate2::bufread::MultiGzDecoder;
use memchr::memmem;

use super::arc::FILE_HEADER_PREFIX;
use super::parser::{find_record_start, measure_padding};
use crate::byte_source::ByteSource;
use crate::gzip;

/// Enough for a gzip header with a file name and for deflate's code tables, which precede the first byte of content.
const MIN_COMPRESSED_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArchiveKind {
    /// Extracted text, in `conversion` records.
    Wet,
    /// HTTP messages or other resources.
    Warc,
    /// JSON metadata, in `metadata` records.
    Wat,
}

impl ArchiveKind {
    /// Classifies by the first record that is not a `warcinfo`. `head` is decompressed, and may end inside that record.
    pub fn detect(head: &[u8]) -> Option<Self> {
        const TYPE_HEADER: &[u8] = b"\nwarc-type:";
        if head.starts_with(FILE_HEADER_PREFIX) {
            return Some(Self::Warc);
        }
        let head = head.to_ascii_lowercase();
        let mut types =
            memmem::find_iter(&head, TYPE_HEADER).map(|offset| head[offset + TYPE_HEADER.len()..].trim_ascii_start());
        Some(match types.find(|rest| !rest.starts_with(b"warcinfo"))? {
            rest if rest.starts_with(b"conversion") => Self::Wet,
            rest if rest.starts_with(b"metadata") && memmem::find(rest, b"\"envelope\"").is_some() => Self::Wat,
            _ => Self::Warc,
        })
    }
}

/// Returns the first `len` bytes of `file`, inflated if it is gzip, or as many of them as precede any corruption.
pub fn read_head(file: &dyn ByteSource, len: u64) -> Result<Vec<u8>> {
    let stored_bytes = file.read_window(0, len as usize)?;
    if !stored_bytes.starts_with(gzip::MAGIC) {
        return Ok(stored_bytes.to_vec());
    }
    let mut head = Vec::new();
    let _ = MultiGzDecoder::new(&*file.read_window(0, (len as usize).max(MIN_COMPRESSED_BYTES))?)
        .take(len)
        .read_to_end(&mut head);
    Ok(head)
}

/// Returns the kind of archive that starts with `head`, or `None` if `head` does not start with a WARC version line.
///
/// `head` is decompressed and not decoded. Whitespace, NUL bytes and a byte-order mark may precede the first record.
/// The kind is [`ArchiveKind::Warc`] if `head` ends before the first record that is not a `warcinfo`.
pub fn detect_archive(head: &[u8]) -> Option<ArchiveKind> {
    let mut prefix = &head[..find_record_start(head)?];
    while !prefix.is_empty() {
        let padding_len = measure_padding(prefix).max(prefix.len() - prefix.trim_ascii_start().len());
        prefix = prefix.get(padding_len..).filter(|_| padding_len > 0)?;
    }
    Some(ArchiveKind::detect(head).unwrap_or(ArchiveKind::Warc))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detect_archive_accepts_only_padding_before_the_first_record() {
        let detect_after = |prefix| detect_archive(format!("{prefix}WARC/1.0\r\nWARC-Type: conversion\r\n").as_bytes());
        for prefix in ["", "\u{feff}", "\r\n\0", "\u{feff}\r\n", " \n"] {
            assert_eq!(detect_after(prefix), Some(ArchiveKind::Wet), "{prefix:?}");
        }
        assert_eq!(detect_after("An example:\n"), None);
        assert_eq!(detect_archive(b"WARC/1.0 is a file format\n"), None);
        assert_eq!(detect_archive(b"WARC/1.1\r\nWARC-Type: warcinfo\r\n"), Some(ArchiveKind::Warc));
    }
}
