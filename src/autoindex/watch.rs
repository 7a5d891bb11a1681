//! `autoindex --watch`: repeats the run whenever the listing of the input directory changes.
//!
//! The directory is polled, because change notifications do not work on network file systems.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use anyhow::Result;
use xxhash_rust::xxh3::Xxh3Default;

use super::options::AutoindexOptions;
use super::plan::list_files;
use super::run::run;
use crate::cancellation::Cancelled;
use crate::progress::{Progress, ProgressUnit};

const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The poll interval is at least this multiple of the duration of one listing.
const POLL_INTERVAL_FACTOR: u32 = 20;

/// Returns when a run fails, or on cancellation. The progress counters then describe the last run.
pub fn watch(mut options: AutoindexOptions) -> Result<()> {
    // Each listing precedes its run, so that a change during the run causes another.
    let mut listing_hash = hash_listing(&options)?;
    loop {
        run(&options)?;
        options.is_fresh = false;
        log::info!("the indices are up to date; watching {} for changes", options.input_directory.display());
        options.progress.begin_phase("watch", ProgressUnit::None, 0, 0);
        match wait_for_change(&options, listing_hash) {
            Err(error) if error.is::<Cancelled>() => return Ok(()),
            result => listing_hash = result?,
        }
        options.progress.reset_counters();
    }
}

/// Returns the first result of [`hash_listing`] that differs from `previous_hash`.
fn wait_for_change(options: &AutoindexOptions, previous_hash: u128) -> Result<u128> {
    let mut poll_interval = MIN_POLL_INTERVAL;
    loop {
        options.cancellation.sleep(poll_interval)?;
        let start_time = Instant::now();
        let listing_hash = hash_listing(options)?;
        if listing_hash != previous_hash {
            return Ok(listing_hash);
        }
        poll_interval = MIN_POLL_INTERVAL.max(start_time.elapsed() * POLL_INTERVAL_FACTOR);
    }
}

/// Omits the ctime, which SQLite changes when root reads a write-ahead log.
fn hash_listing(options: &AutoindexOptions) -> Result<u128> {
    let mut hasher = Xxh3Default::new();
    for file in list_files(options, &Progress::new_silent())?.files {
        let metadata = &file.metadata;
        let [mtime, mtime_nanoseconds] = [metadata.mtime(), metadata.mtime_nsec()].map(i64::cast_unsigned);
        let access = [metadata.mode(), metadata.uid(), metadata.gid()].map(u64::from);
        hasher.update(file.name.path.as_bytes());
        for number in [metadata.ino(), metadata.len(), mtime, mtime_nanoseconds].into_iter().chain(access) {
            hasher.update(&number.to_le_bytes());
        }
    }
    Ok(hasher.digest128())
}
