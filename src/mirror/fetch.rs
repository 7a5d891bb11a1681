//! `mirror fetch`: downloads a collection's listings and files into the cache, in parallel, and verifies each file.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::cancellable::run_cancellable;
use crate::cancellation::CancellationToken;
use crate::collection::{FileList, ListContext, Selection};
use crate::progress::{Counter, Progress, ProgressUnit};
use crate::source::{Download, ObjectCache, ObjectSource, PartialDownload, Remote, Spool, is_marked_complete};
use crate::threads::spawn_scoped_thread;

/// A file that is corrupt after this many downloads is considered corrupt on the source.
const MAX_ATTEMPT_COUNT: usize = 2;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Downloads the listings, and those of the first `max_file_count` files that are not yet complete in `cache`.
pub fn fetch_collection(
    selection: &Selection,
    max_file_count: Option<usize>,
    cache: &ObjectCache,
    remote: &Arc<Remote>,
    progress: &Progress,
    cancellation: &CancellationToken,
) -> Result<()> {
    let source = &ObjectSource { cache: Some(cache.clone()), remote: Some(remote.clone()) };
    let bypass_cache = selection.files.may_grow();
    let files = selection.list_files(&ListContext { source, bypass_cache, progress, phase: "walk", cancellation })?;
    let mut missing_indices = Vec::new();
    for file_index in 0..files.len().min(max_file_count.unwrap_or(usize::MAX)) {
        if !cache.get_path(&files.get_key(file_index))?.metadata().is_ok_and(|metadata| is_marked_complete(&metadata)) {
            missing_indices.push(file_index);
        }
    }
    progress.begin_phase("fetch", ProgressUnit::Bytes, missing_indices.len() as u64, 0);
    let fetcher = MirrorFetcher {
        cache: cache.clone(),
        remote: remote.clone(),
        progress: progress.clone(),
        cancellation: cancellation.clone(),
        file_count: missing_indices.len() as u64,
        known_sizes: Mutex::default(),
    };
    // A cancelled download leaves a `.part` file, which the next run resumes.
    run_cancellable(cancellation, move || fetcher.fetch_files(&files, &missing_indices))
}

struct MirrorFetcher {
    cache: ObjectCache,
    remote: Arc<Remote>,
    progress: Progress,
    cancellation: CancellationToken,
    /// The number of files to download.
    file_count: u64,
    /// The number of files whose size is known, and the sum of the bytes that this run downloads for them.
    known_sizes: Mutex<(u64, u64)>,
}

impl MirrorFetcher {
    fn fetch_files(&self, files: &FileList, file_indices: &[usize]) -> Result<()> {
        let (next_position, first_error) = (AtomicUsize::new(0), Mutex::new(None));
        let record_error = |error| {
            first_error.lock().get_or_insert(error);
            // Running downloads complete, and no further one starts.
            next_position.store(file_indices.len(), Ordering::Relaxed);
        };
        let fetch_remaining = || {
            while let Some(&file_index) = file_indices.get(next_position.fetch_add(1, Ordering::Relaxed)) {
                let key = files.get_key(file_index);
                self.fetch_file(&key).with_context(|| format!("cannot fetch {key}")).unwrap_or_else(record_error);
            }
        };
        std::thread::scope(|scope| {
            let spawn_result = (0..Remote::MAX_CONCURRENT_DOWNLOADS)
                .try_for_each(|_| spawn_scoped_thread(scope, "fetch", fetch_remaining));
            spawn_result.unwrap_or_else(|error| record_error(error.into()));
        });
        first_error.into_inner().map_or(Ok(()), Err)
    }

    fn fetch_file(&self, key: &str) -> Result<()> {
        for attempt in 1..=MAX_ATTEMPT_COUNT {
            let (spool, mut reported_offset) = (Spool::default(), None);
            let Some((partial, download)) = self.start_download(key, &spool)? else { break };
            let mut report_offset = |offset| match reported_offset.replace(offset) {
                _ if attempt > 1 => {}
                Some(previous_offset) => self.progress.advance(0, offset - previous_offset),
                None => self.update_total_bytes(key, spool.get_size(), offset),
            };
            report_offset(spool.available_bytes());
            let corruption = partial.complete(download, &spool, |offset| {
                report_offset(offset);
                Ok(())
            })?;
            report_offset(spool.available_bytes());
            match corruption {
                None => {
                    self.progress.add_to_counter(Counter::Files, 1);
                    break;
                }
                Some(corruption) if attempt < MAX_ATTEMPT_COUNT => {
                    log::warn!("{key} is corrupt ({corruption}); downloading it again")
                }
                Some(corruption) => {
                    log::warn!("{key} is corrupt on the source, and is not cached: {corruption}");
                    self.progress.add_to_counter(Counter::InvalidFiles, 1);
                }
            }
        }
        self.progress.advance(1, 0);
        Ok(())
    }

    /// Blocks while another process is downloading `key`. Returns `None` if the cache has a complete copy.
    fn start_download(&self, key: &str, spool: &Spool) -> Result<Option<(PartialDownload, Download)>> {
        while self.cache.open_complete_file(key, &self.remote, &self.cancellation)?.is_none() {
            if let Some(download) = self.cache.start_download(key, &self.remote, spool, &self.cancellation)? {
                return Ok(Some(download));
            }
            self.cancellation.sleep(LOCK_POLL_INTERVAL)?;
        }
        Ok(None)
    }

    /// Extrapolates the phase's total from the mean of the known sizes.
    fn update_total_bytes(&self, key: &str, size: Option<u64>, start_offset: u64) {
        self.progress.set_waiting_on_file(key, size);
        let Some(size) = size else { return };
        let (known_count, known_bytes) = &mut *self.known_sizes.lock();
        *known_count += 1;
        *known_bytes += size - start_offset;
        let estimated_bytes = *known_bytes / *known_count * (self.file_count - *known_count);
        self.progress.set_totals(self.file_count, *known_bytes + estimated_bytes);
    }
}
