//! The source that `--object-source` and `--data-dir` select: a local directory, a remote, or a remote with a cache.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::cache::ObjectCache;
use super::download::Download;
use super::error::ObjectNotFound;
use super::local_file::LocalFile;
use super::remote::Remote;
use crate::cancellable::run_cancellable;
use crate::cancellation::CancellationToken;

/// At least one field is set. A `cache` without a `remote` is the `local` source.
#[derive(Clone)]
pub struct ObjectSource {
    pub cache: Option<ObjectCache>,
    pub remote: Option<Arc<Remote>>,
}

impl ObjectSource {
    pub fn from_directory(cache: ObjectCache) -> Self {
        Self { cache: Some(cache), remote: None }
    }

    /// Returns `None` if `key` must be downloaded. Without a remote, a missing file is [`ObjectNotFound`].
    pub fn open_local_file(&self, key: &str) -> Result<Option<LocalFile>> {
        let Some(cache) = &self.cache else { return Ok(None) };
        match cache.open_file(key)? {
            None if self.remote.is_none() => Err(ObjectNotFound(cache.get_path(key)?.display().to_string()).into()),
            file => Ok(file),
        }
    }

    /// As `open_local_file`, but a cached copy of a remote object is returned only if it is complete.
    pub fn open_complete_file(&self, key: &str, cancellation: &CancellationToken) -> Result<Option<LocalFile>> {
        match (&self.cache, &self.remote) {
            (Some(cache), Some(remote)) => cache.open_complete_file(key, remote, cancellation),
            _ => self.open_local_file(key),
        }
    }

    pub fn get_local_size(&self, key: &str) -> Option<u64> {
        Some(self.cache.as_ref()?.get_path(key).ok()?.metadata().ok()?.len())
    }

    /// Whether [`Self::read_object`] may return a copy that an earlier run downloaded.
    pub fn caches_downloads(&self) -> bool {
        self.cache.is_some() && self.remote.is_some()
    }

    /// Reads a small object, such as a listing, into memory. With `bypass_cache`, a cached copy is replaced, not read.
    pub fn read_object(
        &self,
        key: &str,
        max_bytes: u64,
        bypass_cache: bool,
        cancellation: &CancellationToken,
    ) -> Result<Vec<u8>> {
        let (source, key, worker_cancellation) = (self.clone(), key.to_owned(), cancellation.clone());
        run_cancellable(cancellation, move || source.read_blocking(&key, max_bytes, bypass_cache, &worker_cancellation))
    }

    fn read_blocking(
        &self,
        key: &str,
        max_bytes: u64,
        bypass_cache: bool,
        cancellation: &CancellationToken,
    ) -> Result<Vec<u8>> {
        if !(bypass_cache && self.caches_downloads())
            && let Some(file) = self.open_complete_file(key, cancellation)?
        {
            return file.read_all(max_bytes).with_context(|| format!("cannot read {key}"));
        }
        let remote = self.remote.clone().expect("without a remote, a missing file is an error");
        let mut download = Download::new(remote, key, 0, None, cancellation.clone());
        let (declared_size, mut bytes) = (download.connect()?.size.unwrap_or(0), Vec::new());
        while let Some(chunk) = download.read_next()? {
            bytes.extend_from_slice(chunk);
            let size = declared_size.max(bytes.len() as u64);
            ensure!(size <= max_bytes, "{key} has at least {size} bytes, more than the limit of {max_bytes}");
        }
        if let Some(partial) = self.cache.as_ref().map(|cache| cache.try_lock_download(key)).transpose()?.flatten() {
            partial.store_bytes(&bytes, download.version())?;
        }
        Ok(bytes)
    }
}
