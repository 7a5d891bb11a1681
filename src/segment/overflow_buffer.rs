//! Holds the encoded postings of a range until the earlier ranges are written. Those of one very frequent term can be
//! a tenth of the segment, so they overflow to an unnamed file.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

const MAX_MEMORY_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct OverflowBuffer {
    file: Option<File>,
    /// The bytes that follow those in `file`.
    pub tail: Vec<u8>,
}

impl OverflowBuffer {
    /// Moves `bytes` to the file if they exceed the limit.
    pub fn take_if_large(&mut self, bytes: &mut Vec<u8>, directory: &Path) -> io::Result<()> {
        if bytes.len() >= MAX_MEMORY_BYTES {
            let file = self.file.take().map_or_else(|| tempfile::tempfile_in(directory), Ok)?;
            self.file.insert(file).write_all(bytes)?;
            bytes.clear();
        }
        Ok(())
    }

    pub fn drain_into(self, mut write: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if let Some(mut file) = self.file {
            file.rewind()?;
            let mut buffer = vec![0; MAX_MEMORY_BYTES];
            while let read_len @ 1.. = file.read(&mut buffer)? {
                write(&buffer[..read_len])?;
            }
        }
        write(&self.tail)
    }
}
