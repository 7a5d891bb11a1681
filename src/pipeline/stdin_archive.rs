//! The [`Archive`] of `export --paths -`.

use std::sync::Arc;

use anyhow::Result;

use super::input::Archive;
use crate::byte_source::{ByteSource, ByteWindow};
use crate::cancellable::run_cancellable;
use crate::cancellation::CancellationToken;
use crate::source::StdinSpool;

pub(super) struct StdinArchive {
    pub stdin: Arc<StdinSpool>,
    /// The reading threads are joined at the end of a run, so their wait for a stalled writer must be cancellable.
    pub cancellation: CancellationToken,
}

impl ByteSource for StdinArchive {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        let (stdin, end_offset) = (self.stdin.clone(), offset + len as u64);
        if stdin.needs_input(end_offset) {
            run_cancellable(&self.cancellation, move || stdin.copy_until(end_offset))?;
        }
        self.stdin.spool.read_window(offset, len)
    }
}

impl Archive for StdinArchive {
    fn release_before(&self, offset: u64) {
        self.stdin.spool.discard_before(offset);
    }
}
