//! Random access to a file or a running download through short-lived windows, which are memory-mapped or copied.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::ops::Deref;
use std::os::unix::fs::FileExt;

use anyhow::Result;

use crate::mapped_region::MappedRegion;

/// Below this, mapping and unmapping cost more than a copy.
const MIN_MAPPED_BYTES: usize = 64 << 10;
const READER_WINDOW_BYTES: usize = 256 << 10;

/// Bytes that can be read at any offset, once they are available.
pub trait ByteSource: Send + Sync {
    /// Blocks until `len` bytes from `offset` are available. The window is shorter only at the end of the source.
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow>;
}

/// Dropping a window releases its pages, so resident memory does not grow with the file size.
pub enum ByteWindow {
    Mapped(MappedRegion),
    Copied(Vec<u8>),
}

impl ByteWindow {
    /// Returns up to `len` bytes at `offset`, within the first `file_size` bytes. Fails if `file` is shorter than that.
    pub fn from_file(file: &File, file_size: u64, offset: u64, len: usize) -> io::Result<Self> {
        if file.metadata()?.len() < file_size {
            return Err(build_truncation_error());
        }
        let len = file_size.saturating_sub(offset).min(len as u64) as usize;
        if len < MIN_MAPPED_BYTES {
            let mut bytes = vec![0; len];
            return match file.read_exact_at(&mut bytes, offset) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(build_truncation_error()),
                result => result.map(|()| Self::Copied(bytes)),
            };
        }
        MappedRegion::new(file, offset, len).map(Self::Mapped)
    }

    /// Fails if mapped pages were lost and have read as zeros. Call it after reading.
    ///
    /// The rest of the page that a truncated file ends in reads as zeros without a fault. Only the next
    /// [`ByteSource::read_window`] detects that.
    pub fn check_pages(&self) -> io::Result<()> {
        match self {
            Self::Mapped(region) if region.has_faulted() => Err(build_truncation_error()),
            _ => Ok(()),
        }
    }
}

fn build_truncation_error() -> io::Error {
    io::Error::other(
        "the file shrank, or its storage failed, while it was being read. Restore the file and run the same command \
         again",
    )
}

impl Deref for ByteWindow {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Copied(bytes) => bytes,
        }
    }
}

impl ByteSource for Vec<u8> {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        let remaining = self.get(offset as usize..).unwrap_or_default();
        Ok(ByteWindow::Copied(remaining[..len.min(remaining.len())].to_vec()))
    }
}

/// A sequential [`BufRead`] over a [`ByteSource`].
pub struct ByteSourceReader<'a> {
    input: &'a dyn ByteSource,
    offset: u64,
    window: ByteWindow,
    consumed_len: usize,
    input_error: Option<anyhow::Error>,
}

impl<'a> ByteSourceReader<'a> {
    pub fn new(input: &'a dyn ByteSource, offset: u64) -> Self {
        Self { input, offset, window: ByteWindow::Copied(Vec::new()), consumed_len: 0, input_error: None }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Returns the bytes at the current offset without consuming them. Empty at the end of the source.
    pub fn peek(&mut self) -> Result<&[u8]> {
        if self.consumed_len == self.window.len() {
            self.window.check_pages()?;
            self.window = self.input.read_window(self.offset, READER_WINDOW_BYTES)?;
            self.consumed_len = 0;
        }
        Ok(&self.window[self.consumed_len..])
    }

    /// Returns the error of the source, if it failed. A decoder that wraps this reader would report it as corrupt data.
    pub fn check_source(&mut self) -> Result<()> {
        self.window.check_pages()?;
        self.input_error.take().map_or(Ok(()), Err)
    }
}

impl BufRead for ByteSourceReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if let Err(error) = self.peek().map(drop) {
            let message = format!("{error:#}");
            self.input_error = Some(error);
            return Err(io::Error::other(message));
        }
        Ok(&self.window[self.consumed_len..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed_len += amount;
        self.offset += amount as u64;
    }
}

impl Read for ByteSourceReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read_len = self.fill_buf()?.read(buffer)?;
        self.consume(read_len);
        Ok(read_len)
    }
}
