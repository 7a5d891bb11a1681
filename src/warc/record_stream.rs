//! Reads a plain, gzip or zstd stream of WARC or ARC records to its end.

use std::ops::Range;

use anyhow::Result;

use super::arc::{self, FILE_HEADER_PREFIX};
use super::compression::ArchiveCompression;
use super::format::{ArchiveFormat, read_dictionary, read_zstd_head};
use super::reader::{ArchiveReader, RecordBatch, RecordSyntax};
use crate::byte_source::{ByteSource, ByteWindow};
use crate::gzip::MemberCodec;

/// Receives each batch, and the file offset up to which the input has been consumed.
pub type BatchVisitor<'a> = &'a mut dyn FnMut(RecordBatch, u64) -> Result<()>;

/// `format` is not `Zip`.
pub fn visit_stream_batches(
    file: &dyn ByteSource,
    format: ArchiveFormat,
    offset: u64,
    visit: BatchVisitor,
) -> Result<()> {
    let dictionary = if format == ArchiveFormat::Zstd { read_dictionary(file)? } else { None };
    let (codec, is_arc) = match format {
        ArchiveFormat::Zstd => {
            let head = read_zstd_head(file, dictionary.as_ref(), FILE_HEADER_PREFIX.len() as u64)?;
            (Some(MemberCodec::Zstd(dictionary.as_ref())), head == FILE_HEADER_PREFIX)
        }
        // The start of a resumed download is not available, but a member starts at `offset` too.
        format => {
            let remainder = SliceSource { file, range: offset..u64::MAX };
            let compression = match format {
                ArchiveFormat::Arc => ArchiveCompression::detect_with(&remainder, arc::find_record_start)?,
                _ => ArchiveCompression::detect(file)?,
            };
            let is_gzip = compression == Some(ArchiveCompression::Gzip);
            (is_gzip.then_some(MemberCodec::Gzip), format == ArchiveFormat::Arc)
        }
    };
    let syntax = if is_arc { RecordSyntax::Arc } else { RecordSyntax::Warc };
    let mut reader = ArchiveReader::with_syntax(file, codec, syntax, offset);
    while let Some(batch) = reader.next_batch(u64::MAX)? {
        visit(batch, reader.offset())?;
    }
    visit(RecordBatch::default(), reader.offset())
}

/// A range of `file`, with offsets from its start.
pub struct SliceSource<'a> {
    pub file: &'a dyn ByteSource,
    pub range: Range<u64>,
}

impl ByteSource for SliceSource<'_> {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        let start = self.range.start.saturating_add(offset).min(self.range.end);
        self.file.read_window(start, (self.range.end - start).min(len as u64) as usize)
    }
}
