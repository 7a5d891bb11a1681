//! A file reader that reports progress and checks for cancellation on each read, because a scan can read a whole file.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::autoindex::input_reader::Content;
use crate::cancellation::CancellationToken;
use crate::progress::Progress;

pub struct ProgressReader<'a> {
    pub file: Content,
    pub progress: &'a Progress,
    pub cancellation: &'a CancellationToken,
    /// Limits the reported bytes to the file's length, because a scan reads some parts twice.
    pub unreported_bytes: &'a AtomicU64,
}

impl Read for ProgressReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancellation.ensure_not_cancelled().map_err(io::Error::other)?;
        let byte_count = self.file.read(buffer)?;
        let reported_bytes = self.unreported_bytes.load(Ordering::Relaxed).min(byte_count as u64);
        self.unreported_bytes.fetch_sub(reported_bytes, Ordering::Relaxed);
        self.progress.advance(0, reported_bytes);
        Ok(byte_count)
    }
}

impl Seek for ProgressReader<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
