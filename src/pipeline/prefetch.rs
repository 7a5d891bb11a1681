//! Downloads the files of a run in order, on several threads, as far ahead of the reader as [`ReadAhead`] allows.
//!
//! Each download fills a [`Spool`]: the cache file if the source has a cache, else a temporary file. While small files
//! arrive slowly, *extra* threads are added, up to the limit of the source.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::read_ahead::ReadAhead;
use crate::collection::FileList;
use crate::source::{Download, ObjectSource, Remote, Spool};
use crate::threads::{catch_panic, spawn_thread};

const MAX_SMALL_FILE_BYTES: u64 = 4 << 20;
/// A faster download is not limited by latency, so an extra thread would only add context switches.
const MIN_SLOW_DOWNLOAD_TIME: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct SpoolOptions {
    /// The directory of the temporary files.
    pub directory: PathBuf,
    /// The limit on bytes that are downloaded and not yet read.
    pub max_bytes: u64,
}

pub(super) struct Prefetcher {
    files: Arc<FileList>,
    source: ObjectSource,
    remote: Arc<Remote>,
    spool_options: SpoolOptions,
    read_ahead: Arc<ReadAhead>,
    /// The file index and offset at which the run starts.
    start_position: (usize, u64),
    next_file_index: AtomicUsize,
    /// The number of extra threads that may still be started.
    spare_thread_count: AtomicUsize,
}

impl Prefetcher {
    /// Spawns the download threads. They are not joined, so that the end of a run never waits for a stalled server.
    pub fn start(
        files: &Arc<FileList>,
        source: &ObjectSource,
        remote: &Arc<Remote>,
        spool_options: &SpoolOptions,
        read_ahead: &Arc<ReadAhead>,
        start_position: (usize, u64),
    ) -> Result<Arc<Self>> {
        let prefetcher = Arc::new(Self {
            files: files.clone(),
            source: source.clone(),
            remote: remote.clone(),
            spool_options: spool_options.clone(),
            read_ahead: read_ahead.clone(),
            start_position,
            next_file_index: start_position.0.into(),
            spare_thread_count: (remote.get_small_download_limit() - Remote::MAX_CONCURRENT_DOWNLOADS).into(),
        });
        for _ in 0..Remote::MAX_CONCURRENT_DOWNLOADS {
            let prefetcher = prefetcher.clone();
            spawn_thread("prefetch", move || prefetcher.download_files(false))?;
        }
        Ok(prefetcher)
    }

    pub fn read_ahead(&self) -> &ReadAhead {
        &self.read_ahead
    }

    /// An extra thread returns after its first file that is not small.
    fn download_files(self: &Arc<Self>, is_extra_thread: bool) {
        loop {
            let file_index = self.next_file_index.fetch_add(1, Ordering::Relaxed);
            let offset = if file_index == self.start_position.0 { self.start_position.1 } else { 0 };
            if file_index >= self.files.len() || self.wait_for_capacity(file_index, offset).is_err() {
                return;
            }
            let Ok(spool) = self.read_ahead.get_or_create_spool(file_index) else { return };
            let started_at = Instant::now();
            // An error fails the run only if the reader reaches this file.
            spool.set_result(catch_panic(|| self.download_file(file_index, offset, &spool)));
            self.read_ahead.notify_size_known();
            let is_small = spool.get_size().is_some_and(|size| size <= MAX_SMALL_FILE_BYTES);
            if is_small && started_at.elapsed() >= MIN_SLOW_DOWNLOAD_TIME {
                self.add_extra_thread();
            } else if !is_small && is_extra_thread {
                self.spare_thread_count.fetch_add(1, Ordering::Relaxed);
                return;
            }
        }
    }

    fn add_extra_thread(self: &Arc<Self>) {
        let decrement = |count: usize| count.checked_sub(1);
        if self.spare_thread_count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, decrement).is_ok() {
            let prefetcher = self.clone();
            // At the process's thread limit, the running threads download the remaining files.
            let _ = spawn_thread("prefetch", move || prefetcher.download_files(true));
        }
    }

    fn download_file(&self, file_index: usize, start_offset: u64, spool: &Spool) -> Result<()> {
        let (key, cancellation) = (self.files.get_key(file_index), self.read_ahead.close_token());
        if let Some(cached_file) = self.source.open_complete_file(&key, cancellation)? {
            spool.use_cached_file(cached_file);
            return Ok(());
        }
        let wait_for_capacity = |offset| self.wait_for_capacity(file_index, offset);
        if let Some(cache) = &self.source.cache
            && let Some((partial, download)) = cache.start_download(&key, &self.remote, spool, cancellation)?
        {
            self.read_ahead.notify_size_known();
            // The returned corruption is ignored: the reader finds and reports it.
            partial.complete(download, spool, wait_for_capacity)?;
        } else {
            let mut download = self.start_temporary_download(&key, start_offset, None, spool)?;
            self.read_ahead.notify_size_known();
            spool.publish_bytes(download.copy_to_spool(spool, wait_for_capacity)?);
        }
        Ok(())
    }

    fn wait_for_capacity(&self, file_index: usize, offset: u64) -> Result<()> {
        Ok(self.read_ahead.wait_for_capacity_within(file_index, offset, self.spool_options.max_bytes)?)
    }

    /// Connects, and gives `spool` a temporary file. The object must have the same version as in `first_copy`, if set.
    pub fn start_temporary_download(
        &self,
        key: &str,
        offset: u64,
        first_copy: Option<&Spool>,
        spool: &Spool,
    ) -> Result<Download> {
        let file = Spool::create_temp_file(&self.spool_options.directory)?;
        let version = first_copy.map(Spool::wait_for_version).transpose()?;
        let cancellation = self.read_ahead.close_token().clone();
        let mut download = Download::new(self.remote.clone(), key, offset, version, cancellation);
        spool.attach_file(file, true, download.connect()?, offset);
        Ok(download)
    }
}
