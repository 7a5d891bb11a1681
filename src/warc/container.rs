//! Reads an archive of any [`ArchiveFormat`] sequentially, as batches of WARC records.

use std::fs::File;

use anyhow::Result;

use super::detect::read_head;
use super::format::{ArchiveFormat, read_dictionary, read_zstd_head};
use super::record_stream::{BatchVisitor, visit_stream_batches};
use super::zip_reader::{ZipReader, read_first_entry_head};
use crate::byte_source::ByteSource;

pub struct ContainerReader<'a> {
    pub file: &'a dyn ByteSource,
    pub format: ArchiveFormat,
    /// Creates the temporary file for a compressed zip entry.
    pub create_temp_file: &'a dyn Fn() -> Result<File>,
}

impl ContainerReader<'_> {
    /// `offset` is 0 or a `RecordLocation::offset`. The last visit has the size of the file.
    pub fn visit_batches(&self, offset: u64, visit: BatchVisitor) -> Result<()> {
        let Self { file, format, create_temp_file } = *self;
        match format {
            ArchiveFormat::Zip => ZipReader { file, create_temp_file }.visit_batches(offset, visit),
            _ => visit_stream_batches(file, format, offset, visit),
        }
    }
}

/// Returns about the first `len` decompressed bytes of the records in `file`. For a zip file, they are those of its
/// first archive, and the result is `None` if it has none.
pub fn read_content_head(file: &dyn ByteSource, format: ArchiveFormat, len: u64) -> Result<Option<Vec<u8>>> {
    match format {
        ArchiveFormat::Warc | ArchiveFormat::Arc => read_head(file, len).map(Some),
        ArchiveFormat::Zstd => read_zstd_head(file, read_dictionary(file)?.as_ref(), len).map(Some),
        ArchiveFormat::Zip => read_first_entry_head(file, len),
    }
}
