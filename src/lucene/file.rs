//! Creates the files of one segment, and computes their checksums while they are written.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::data_output::{DataOutput, write_footer};
use super::version::Codec;

const BUFFER_BYTES: usize = 256 << 10;
/// The disk writes each part of this size while the next is merged, so that the final sync has little left to wait for.
const WRITEBACK_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileInfo {
    pub name: String,
    pub length: u64,
    /// The CRC32 in the file's footer.
    pub checksum: u32,
}

/// The location and identity of a segment that is being written.
pub struct SegmentDirectory {
    pub(super) codec: Codec,
    pub(super) document_count: u32,
    pub(super) name: String,
    pub(super) id: u128,
    path: PathBuf,
    finished_files: Mutex<Vec<FileInfo>>,
}

impl SegmentDirectory {
    /// `name` is an underscore and a number in base 36.
    pub fn new(path: PathBuf, codec: Codec, name: String, id: u128, document_count: u32) -> Self {
        Self { codec, document_count, name, id, path, finished_files: Mutex::default() }
    }

    /// `format_name` is set for the formats that Lucene selects per field, which is then part of the file name.
    pub(super) fn create_file(
        &self,
        format_name: Option<&str>,
        extension: &str,
        codec_name: &str,
        version: u32,
    ) -> io::Result<SegmentFile<'_>> {
        let suffix = format_name.map_or(String::new(), |format_name| format!("{format_name}_0"));
        let name = format!("{}{}{suffix}.{extension}", self.name, if suffix.is_empty() { "" } else { "_" });
        let mut buffer = Vec::new();
        buffer.write_index_header(codec_name, version, self.id, &suffix);
        let file = File::create(self.path.join(&name))?;
        Ok(SegmentFile { buffer, directory: self, name, file, flushed_bytes: 0, hasher: crc32fast::Hasher::new() })
    }

    /// Returns the finished files, sorted by name.
    pub(super) fn list_files(&self) -> Vec<FileInfo> {
        let mut files = self.finished_files.lock().clone();
        files.sort_by(|left, right| left.name.cmp(&right.name));
        files
    }
}

pub(super) struct SegmentFile<'a> {
    /// The end of the file's content. A writer appends to it, and calls [`Self::flush_if_full`] regularly.
    pub buffer: Vec<u8>,
    directory: &'a SegmentDirectory,
    name: String,
    file: File,
    flushed_bytes: u64,
    hasher: crc32fast::Hasher,
}

impl SegmentFile<'_> {
    pub fn position(&self) -> u64 {
        self.flushed_bytes + self.buffer.len() as u64
    }

    #[inline]
    pub fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn write_to_file(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.file.write_all(bytes)?;
        let start = self.flushed_bytes / WRITEBACK_BYTES * WRITEBACK_BYTES;
        self.flushed_bytes += bytes.len() as u64;
        if self.flushed_bytes - start >= WRITEBACK_BYTES {
            start_writeback(&self.file, start);
        }
        Ok(())
    }

    /// Writes the footer, and returns the file's length. The file is not synced.
    pub fn finish(mut self) -> io::Result<u64> {
        let checksum = write_footer(&mut self.buffer, self.hasher.clone());
        self.file.write_all(&self.buffer)?;
        let length = self.position();
        self.directory.finished_files.lock().push(FileInfo { name: self.name, length, checksum });
        Ok(length)
    }
}

impl Write for SegmentFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() + bytes.len() < BUFFER_BYTES {
            return self.buffer.write(bytes);
        }
        self.flush()?;
        self.write_to_file(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        self.write_to_file(&buffer)?;
        buffer.clear();
        self.buffer = buffer;
        Ok(())
    }
}

/// On Linux, this advice starts writing the dirty pages from `offset` on, and leaves them in the cache.
fn start_writeback(_file: &File, _offset: u64) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(_file, _offset, None, rustix::fs::Advice::DontNeed);
}
