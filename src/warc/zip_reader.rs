//! Reads the records of all archives in a zip file. Damage is confined to one entry, or to one member of it.

use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;

use super::detect::read_head;
use super::format::ArchiveFormat;
use super::reader::{Corruption, ReadItem, RecordBatch, RecordLocation};
use super::record_stream::{BatchVisitor, SliceSource, visit_stream_batches};
use super::zip_entries::{EntryStorage, ZipEntry, ZipListing};
use crate::byte_source::{ByteSource, ByteSourceReader, ByteWindow};
use crate::gzip;

const COPY_BUFFER_BYTES: usize = 256 << 10;
/// An empty batch is visited at this interval of an extraction, so that the visitor can cancel it.
const CANCELLATION_INTERVAL_BYTES: u64 = 64 << 20;

const UNSUPPORTED_REASON: &str =
    "a zip entry is encrypted, or compressed with another method than deflate; extract it first";
const NESTED_REASON: &str = "a zip entry is itself a zip file; extract it first";
const CHECKSUM_REASON: &str = "a zip entry is corrupt, so all of its content is skipped";
const INCOMPLETE_REASON: &str = "a zip entry is corrupt or truncated, so some of its records may be missing";
const DIRECTORY_REASON: &str = "the zip file's directory is corrupt or missing, so the file may be incomplete";

pub struct ZipReader<'a> {
    pub file: &'a dyn ByteSource,
    pub create_temp_file: &'a dyn Fn() -> Result<File>,
}

impl ZipReader<'_> {
    pub fn visit_batches(&self, offset: u64, visit: BatchVisitor) -> Result<()> {
        let size = measure_size(self.file)?;
        let ZipListing { entries, damage_offset } = ZipListing::read(self.file, size)?;
        for entry in entries.iter().filter(|entry| offset <= entry.header_offset || offset < entry.data_range.end) {
            let fault = match entry.storage {
                EntryStorage::Stored => self.visit_stored_entry(entry, offset, visit)?,
                EntryStorage::Deflated => self.visit_deflated_entry(entry, visit)?,
                EntryStorage::Unsupported => Some(EntryFault { reason: UNSUPPORTED_REASON, ordinal: 0 }),
            };
            if let Some(EntryFault { reason, ordinal }) = fault {
                let location = RecordLocation { offset: entry.header_offset, ordinal };
                visit(build_corrupt_batch(location, entry.header_offset, reason), entry.data_range.end)?;
            }
        }
        let location = RecordLocation { offset: size, ordinal: 0 };
        visit(
            damage_offset
                .map_or_else(RecordBatch::default, |offset| build_corrupt_batch(location, offset, DIRECTORY_REASON)),
            size,
        )
    }

    /// Its records have their own offsets in the zip file, at which a run can resume.
    fn visit_stored_entry(&self, entry: &ZipEntry, offset: u64, visit: BatchVisitor) -> Result<Option<EntryFault>> {
        let (file, data_start) =
            (&SliceSource { file: self.file, range: entry.data_range.clone() }, entry.data_range.start);
        let format = ArchiveFormat::detect(file, &entry.name)?;
        if format == ArchiveFormat::Zip {
            return Ok(Some(EntryFault { reason: NESTED_REASON, ordinal: 0 }));
        } else if offset <= entry.header_offset && entry.checksum.is_some() && !has_own_checksums(file, format)? {
            let mut reader = CrcReader::new(ByteSourceReader::new(file, 0));
            std::io::copy(&mut reader, &mut std::io::sink())?;
            if entry.checksum != Some(reader.crc().sum()) {
                return Ok(Some(EntryFault { reason: CHECKSUM_REASON, ordinal: 0 }));
            }
        }
        visit_stream_batches(file, format, offset.saturating_sub(data_start), &mut |mut batch, end_offset| {
            for (location, item) in &mut batch.items {
                location.offset += data_start;
                if let ReadItem::Corruption(corruption) = item {
                    corruption.offset += data_start;
                }
            }
            visit(batch, data_start + end_offset)
        })?;
        Ok(None)
    }

    /// Its records are located by their ordinals in the entry, so a run resumes by inflating it again.
    fn visit_deflated_entry(&self, entry: &ZipEntry, visit: BatchVisitor) -> Result<Option<EntryFault>> {
        let compressed = SliceSource { file: self.file, range: entry.data_range.clone() };
        let mut decoder = CrcReader::new(DeflateDecoder::new(ByteSourceReader::new(&compressed, 0)));
        let (mut inflated, mut buffer) =
            (TempSource { file: (self.create_temp_file)()?, size: 0 }, vec![0; COPY_BUFFER_BYTES]);
        let is_complete = loop {
            let read_len = match decoder.read(&mut buffer) {
                Ok(read_len @ 1..) => read_len,
                result => break result.is_ok(),
            };
            inflated.file.write_all(&buffer[..read_len]).context("cannot write to --spool-dir; free disk space")?;
            inflated.size += read_len as u64;
            if inflated.size % CANCELLATION_INTERVAL_BYTES < read_len as u64 {
                visit(RecordBatch::default(), entry.header_offset)?;
            }
        };
        decoder.get_mut().get_mut().check_source()?;
        let is_intact = is_complete && entry.checksum.is_none_or(|expected| expected == decoder.crc().sum());
        let format = ArchiveFormat::detect(&inflated, &entry.name)?;
        // As with gzip, the content of an entry that is merely truncated is valid up to its end.
        if format == ArchiveFormat::Zip {
            return Ok(Some(EntryFault { reason: NESTED_REASON, ordinal: 0 }));
        } else if !is_intact && entry.checksum.is_some() && !has_own_checksums(&inflated, format)? {
            return Ok(Some(EntryFault { reason: CHECKSUM_REASON, ordinal: 0 }));
        }
        let mut ordinal = 0;
        visit_stream_batches(&inflated, format, 0, &mut |mut batch, end_offset| {
            for (location, item) in &mut batch.items {
                *location = RecordLocation { offset: entry.header_offset, ordinal };
                ordinal += 1;
                if let ReadItem::Corruption(corruption) = item {
                    corruption.offset = entry.header_offset;
                }
            }
            let Range { start, end } = entry.data_range;
            visit(
                batch,
                start + (u128::from(end - start) * u128::from(end_offset) / u128::from(inflated.size.max(1))) as u64,
            )
        })?;
        Ok((!is_intact).then_some(EntryFault { reason: INCOMPLETE_REASON, ordinal }))
    }
}

struct EntryFault {
    reason: &'static str,
    /// The number of items that precede it at the entry's offset.
    ordinal: u64,
}

fn build_corrupt_batch(location: RecordLocation, offset: u64, reason: &'static str) -> RecordBatch {
    RecordBatch {
        bytes: Vec::new(),
        items: vec![(location, ReadItem::Corruption(Corruption { offset, reason, id: None }))],
    }
}

/// If so, damage is confined to one member, and the checksum of the whole entry is not needed.
fn has_own_checksums(file: &dyn ByteSource, format: ArchiveFormat) -> Result<bool> {
    Ok(format == ArchiveFormat::Zstd || file.read_window(0, gzip::MAGIC.len())?.starts_with(gzip::MAGIC))
}

/// Finds the size by bisection, because a stream has none until it has been read.
fn measure_size(file: &dyn ByteSource) -> Result<u64> {
    let (mut min_size, mut max_size) = (0, 1 << 60);
    while min_size < max_size {
        let offset = min_size + (max_size - min_size) / 2;
        if file.read_window(offset, 1)?.is_empty() { max_size = offset } else { min_size = offset + 1 }
    }
    Ok(min_size)
}

/// Returns about the first `len` decompressed bytes of the first archive, or `None` if there is no archive.
pub fn read_first_entry_head(file: &dyn ByteSource, len: u64) -> Result<Option<Vec<u8>>> {
    let listing = ZipListing::read(file, measure_size(file)?)?;
    let Some(entry) = listing.entries.first() else { return Ok(None) };
    let (data, mut head) = (SliceSource { file, range: entry.data_range.clone() }, Vec::new());
    if entry.storage == EntryStorage::Stored {
        return read_head(&data, len).map(Some);
    }
    let _ = DeflateDecoder::new(ByteSourceReader::new(&data, 0)).take(len).read_to_end(&mut head);
    read_head(&head, len).map(Some)
}

struct TempSource {
    file: File,
    size: u64,
}

impl ByteSource for TempSource {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        Ok(ByteWindow::from_file(&self.file, self.size, offset, len)?)
    }
}
