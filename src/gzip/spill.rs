//! Holds the content of a large member in a temporary file until its checksum is verified, so that it is inflated once.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::{Receiver, Sender, bounded};

use crate::threads::spawn_thread;

const BUFFER_COUNT: usize = 4;

#[derive(Clone, Copy)]
pub struct SpillOptions<'a> {
    pub directory: &'a Path,
    pub max_bytes: u64,
}

/// Writes on a thread of its own, because inflating is the sequential bottleneck. Each method returns `None` if the
/// content exceeds `max_bytes` or cannot be written.
pub(super) struct SpillWriter {
    free_buffers: Receiver<Vec<u8>>,
    filled_buffers: Sender<Vec<u8>>,
    result: Receiver<io::Result<File>>,
    len: u64,
    max_bytes: u64,
}

pub(super) struct SpillReader {
    file: File,
    len: u64,
    unread_len: u64,
}

impl SpillWriter {
    pub fn start(SpillOptions { directory, max_bytes }: SpillOptions) -> Option<Self> {
        let mut file = tempfile::tempfile_in(directory).ok()?;
        let (free_sender, free_buffers) = bounded(BUFFER_COUNT);
        let (filled_buffers, filled_receiver) = bounded::<Vec<u8>>(BUFFER_COUNT);
        let (result_sender, result) = bounded(1);
        (0..BUFFER_COUNT).try_for_each(|_| free_sender.send(Vec::new())).ok()?;
        let write_buffers = move || {
            for buffer in filled_receiver {
                file.write_all(&buffer)?;
                let _ = free_sender.send(buffer);
            }
            file.rewind().map(|()| file)
        };
        spawn_thread("spill", move || drop(result_sender.send(write_buffers()))).ok()?;
        Some(Self { free_buffers, filled_buffers, result, len: 0, max_bytes })
    }

    pub fn append_bytes(mut self, bytes: &[u8]) -> Option<Self> {
        self.len += bytes.len() as u64;
        let mut buffer = self.free_buffers.recv().ok().filter(|_| self.len <= self.max_bytes)?;
        bytes.clone_into(&mut buffer);
        self.filled_buffers.send(buffer).ok()?;
        Some(self)
    }

    pub fn into_reader(self) -> Option<SpillReader> {
        drop(self.filled_buffers);
        Some(SpillReader { file: self.result.recv().ok()?.ok()?, len: self.len, unread_len: self.len })
    }
}

impl SpillReader {
    /// Appends up to `max_len` bytes to `output`. Returns false if all bytes had been read before.
    pub fn read_next(&mut self, output: &mut Vec<u8>, max_len: usize) -> Result<bool> {
        const ERROR_MESSAGE: &str = "cannot read a temporary file; choose another --spool-dir";
        let expected_len = self.unread_len.min(max_len as u64);
        output.reserve(expected_len as usize);
        let read_len = (&self.file).take(expected_len).read_to_end(output).context(ERROR_MESSAGE)?;
        ensure!(read_len as u64 == expected_len, ERROR_MESSAGE);
        self.unread_len -= expected_len;
        Ok(expected_len > 0)
    }

    /// Returns the part of `compressed_len` that is proportional to the bytes read.
    pub fn scale_position(&self, compressed_len: u64) -> u64 {
        (u128::from(compressed_len) * u128::from(self.len - self.unread_len) / u128::from(self.len)) as u64
    }
}
