//! Standard input as a [`ByteSource`]. It is copied to a spool, as far as it is read.

use std::io::Read;
use std::path::Path;
use std::{fmt, io};

use anyhow::{Context, Result};

use super::object_version::ObjectVersion;
use super::spool::Spool;
use crate::byte_source::{ByteSource, ByteWindow};

const READ_STEP_BYTES: u64 = 256 << 10;

pub struct StdinSpool {
    pub spool: Spool,
}

impl StdinSpool {
    pub fn create(spool_directory: &Path) -> Result<Self> {
        let (spool, version) = (Spool::default(), ObjectVersion { size: None, etag: None, last_modified: None });
        spool.attach_file(Spool::create_temp_file(spool_directory)?, true, version, 0);
        Ok(Self { spool })
    }

    pub fn needs_input(&self, end_offset: u64) -> bool {
        !self.spool.has_ended() && self.spool.available_bytes() < end_offset
    }

    /// Blocks until the spool has `end_offset` bytes, or the input has ended.
    pub fn copy_until(&self, end_offset: u64) -> Result<()> {
        let (mut stdin, mut bytes) = (io::stdin().lock(), Vec::new());
        while self.needs_input(end_offset) {
            let missing_len = READ_STEP_BYTES.min(end_offset - self.spool.available_bytes());
            bytes.clear();
            match (&mut stdin).take(missing_len).read_to_end(&mut bytes).context("cannot read stdin")? {
                0 => self.spool.set_result(Ok(())),
                _ => self.spool.append_bytes(&bytes)?,
            }
        }
        Ok(())
    }
}

impl ByteSource for StdinSpool {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        self.copy_until(offset + len as u64)?;
        self.spool.read_window(offset, len)
    }
}

/// A process has only one standard input.
impl PartialEq for StdinSpool {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for StdinSpool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("stdin")
    }
}
