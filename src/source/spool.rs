//! A file that buffers one download: one thread writes to it, while readers block until the bytes that they need have
//! been published.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::error::ObjectNotFound;
use super::local_file::LocalFile;
use super::object_version::ObjectVersion;
use crate::byte_source::{ByteSource, ByteWindow};
use crate::cancellation::Cancelled;

/// Bytes have the same offsets as in the object. Ranges that were not downloaded are holes in the sparse file.
#[derive(Default)]
pub struct Spool {
    state: Mutex<SpoolState>,
    state_changed: Condvar,
}

#[derive(Default)]
struct SpoolState {
    backing: Option<BackingFile>,
    version: Option<ObjectVersion>,
    available_bytes: u64,
    /// The lowest `available_bytes` that a blocked reader needs, so that readers are not woken by every write.
    awaited_bytes: u64,
    /// Set when the download has ended.
    result: Option<Result<()>>,
}

struct BackingFile {
    file: Arc<File>,
    /// True for a file in `--spool-dir`, and false for one in `--data-dir`.
    is_temporary: bool,
}

impl Spool {
    /// Creates an unnamed file, which cannot outlive the process.
    pub fn create_temp_file(directory: &Path) -> Result<File> {
        tempfile::tempfile_in(directory).with_context(|| {
            format!("cannot create a spool file in {}; choose another --spool-dir", directory.display())
        })
    }

    /// Sets the backing file, and publishes its first `available_bytes` bytes.
    pub fn attach_file(&self, file: File, is_temporary: bool, version: ObjectVersion, available_bytes: u64) {
        let mut state = self.state.lock();
        state.backing = Some(BackingFile { file: file.into(), is_temporary });
        state.version = Some(version);
        state.available_bytes = available_bytes;
        self.state_changed.notify_all();
    }

    /// Serves a complete file from the cache instead of a download.
    pub fn use_cached_file(&self, cached_file: LocalFile) {
        let mut state = self.state.lock();
        state.available_bytes = cached_file.size();
        state.backing = Some(BackingFile { file: cached_file.file.into(), is_temporary: false });
    }

    pub fn is_cached_file(&self) -> bool {
        let state = self.state.lock();
        state.backing.is_some() && state.version.is_none()
    }

    pub fn append_bytes(&self, bytes: &[u8]) -> Result<()> {
        let offset = self.available_bytes();
        self.write_at(offset, bytes)?;
        self.publish_bytes(offset + bytes.len() as u64);
        Ok(())
    }

    /// Writes at `offset`, without publishing the bytes to readers.
    pub(super) fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (file, is_temporary) = self.get_backing_file().expect("the backing file is set before the first write");
        let option = if is_temporary { "--spool-dir" } else { "--data-dir" };
        file.write_all_at(bytes, offset)
            .with_context(|| format!("cannot write a download to disk; free disk space, or choose another {option}"))
    }

    /// Makes the first `available_bytes` bytes readable.
    pub fn publish_bytes(&self, available_bytes: u64) {
        let mut state = self.state.lock();
        state.available_bytes = available_bytes;
        if available_bytes >= state.awaited_bytes {
            state.awaited_bytes = u64::MAX;
            self.state_changed.notify_all();
        }
    }

    /// Ends the download and wakes all readers. Later calls have no effect.
    pub fn set_result(&self, result: Result<()>) {
        self.state.lock().result.get_or_insert(result);
        self.state_changed.notify_all();
    }

    pub fn has_ended(&self) -> bool {
        self.state.lock().result.is_some()
    }

    pub fn available_bytes(&self) -> u64 {
        self.state.lock().available_bytes
    }

    /// Returns the object's size if it is already known.
    pub fn get_size(&self) -> Option<u64> {
        let state = self.state.lock();
        matches!(state.result, Some(Ok(())))
            .then_some(state.available_bytes)
            .or(state.version.as_ref().and_then(|version| version.size))
    }

    /// Blocks until the download has ended if the server sends no size.
    pub fn wait_for_size(&self) -> Result<u64> {
        self.wait_for_version()?.size.map_or_else(|| Ok(self.wait_until(u64::MAX, |_| false)?.available_bytes), Ok)
    }

    /// Blocks until the server's first response.
    pub fn wait_for_version(&self) -> Result<ObjectVersion> {
        let state = self.wait_until(0, |state| state.version.is_some())?;
        state.version.clone().context("the download ended without a response")
    }

    /// Frees the disk space of the bytes before `offset` in a temporary file.
    pub fn discard_before(&self, offset: u64) {
        #[cfg(target_os = "linux")]
        if let Some((file, true)) = self.get_backing_file() {
            use rustix::fs::{FallocateFlags, fallocate};
            // If the file system cannot punch holes, the space is freed when the file is closed.
            let _ = fallocate(&file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, 0, offset);
        }
    }

    fn get_backing_file(&self) -> Option<(Arc<File>, bool)> {
        self.state.lock().backing.as_ref().map(|backing| (backing.file.clone(), backing.is_temporary))
    }

    /// Blocks until `is_ready` or the end of the download. Each reader gets its own copy of the download's error.
    fn wait_until(
        &self,
        awaited_bytes: u64,
        is_ready: impl Fn(&SpoolState) -> bool,
    ) -> Result<MutexGuard<'_, SpoolState>> {
        let mut state = self.state.lock();
        while !is_ready(&state) {
            match &state.result {
                None => {}
                Some(Ok(())) => break,
                Some(Err(error)) if error.is::<Cancelled>() => return Err(Cancelled.into()),
                Some(Err(error)) => {
                    let not_found = error.downcast_ref::<ObjectNotFound>().cloned();
                    return Err(not_found.map_or_else(|| anyhow!("{error:#}"), Into::into));
                }
            }
            state.awaited_bytes = state.awaited_bytes.min(awaited_bytes);
            self.state_changed.wait(&mut state);
        }
        Ok(state)
    }
}

impl ByteSource for Spool {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        let end = offset + len as u64;
        let state = self.wait_until(end, |state| state.backing.is_some() && state.available_bytes >= end)?;
        let file = state.backing.as_ref().context("the download ended without a response")?.file.clone();
        let available_bytes = state.available_bytes;
        drop(state);
        ByteWindow::from_file(&file, available_bytes, offset, len).context("cannot read the downloaded bytes from disk")
    }
}
