//! A local file opened as a [`ByteSource`], with its size fixed at open time, and the verification of its gzip
//! checksums.

use std::fmt;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::byte_source::{ByteSource, ByteWindow};
use crate::gzip;

pub struct LocalFile {
    pub(super) file: File,
    pub metadata: Metadata,
}

/// The first position at which a file fails verification.
pub struct FileCorruption {
    offset: u64,
    reason: &'static str,
}

impl fmt::Display for FileCorruption {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "at offset {}, {}", self.offset, self.reason)
    }
}

impl LocalFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Without O_NONBLOCK, opening a FIFO blocks until it has a writer. The flag has no effect on a regular file.
        Self::from_file(File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?)
    }

    pub(super) fn from_file(file: File) -> io::Result<Self> {
        Ok(Self { metadata: file.metadata()?, file })
    }

    pub fn size(&self) -> u64 {
        self.metadata.len()
    }

    /// Verifies the checksums of a gzip file. Any other file only has to be non-empty.
    pub(super) fn find_corruption(&self, key: &str) -> Result<Option<FileCorruption>> {
        let corruption = match self.size() {
            0 => Some((0, "the file is empty")),
            _ if key.ends_with(".gz") || self.read_window(0, gzip::MAGIC.len())?.starts_with(gzip::MAGIC) => {
                gzip::find_first_corruption(self)?
            }
            _ => None,
        };
        Ok(corruption.map(|(offset, reason)| FileCorruption { offset, reason }))
    }

    pub(super) fn read_all(&self, max_bytes: u64) -> Result<Vec<u8>> {
        ensure!(self.size() <= max_bytes, "the file has {} bytes, more than the limit of {max_bytes}", self.size());
        let mut bytes = vec![0; self.size() as usize];
        self.file.read_exact_at(&mut bytes, 0)?;
        Ok(bytes)
    }
}

impl ByteSource for LocalFile {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        Ok(ByteWindow::from_file(&self.file, self.size(), offset, len)?)
    }
}
