//! `mirror serve --upstream`: downloads an object that is not cached. Concurrent requests for a key share one download.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::{Sender, unbounded};
use parking_lot::Mutex;

use crate::cancellation::CancellationToken;
use crate::source::{LocalFile, ObjectCache, Remote, Spool};
use crate::threads::{catch_panic, spawn_thread};

/// How long a request waits for the current version of a listing before the cached version is served.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Upstream {
    cache: ObjectCache,
    remote: Arc<Remote>,
    downloads: Mutex<HashMap<String, PendingDownload>>,
    /// Each queued key has a connection that waits for it, so the connection limit bounds the queue.
    object_queue: Sender<String>,
    /// Has a dedicated thread, so that a listing is never queued behind large downloads.
    listing_queue: Sender<String>,
}

#[derive(Clone, Default)]
struct PendingDownload {
    spool: Arc<Spool>,
    /// Used as a latch: it is cancelled when the download has ended.
    finished: CancellationToken,
}

pub enum UpstreamObject {
    Cached(LocalFile),
    Downloading(Arc<Spool>),
}

/// Whether `key` is a CC-NEWS listing, to which files are appended. All other objects of the bucket are immutable.
fn is_growing_listing(key: &str) -> bool {
    key.starts_with("crawl-data/CC-NEWS/") && (key.ends_with(".paths.gz") || key.ends_with("/index.html"))
}

impl Upstream {
    /// Spawns all download threads now, before connections can exhaust the thread limit.
    pub fn start(cache: ObjectCache, remote: Arc<Remote>) -> Result<Arc<Self>> {
        let ((object_queue, object_keys), (listing_queue, listing_keys)) = (unbounded::<String>(), unbounded());
        let upstream = Arc::new(Self { cache, remote, downloads: Mutex::default(), object_queue, listing_queue });
        for keys in std::iter::repeat_n(object_keys, Remote::MAX_CONCURRENT_DOWNLOADS).chain([listing_keys]) {
            let upstream = upstream.clone();
            spawn_thread("upstream", move || keys.iter().for_each(|key| upstream.run_download(&key)))?;
        }
        Ok(upstream)
    }

    pub fn open_object(&self, key: &str) -> Result<UpstreamObject> {
        if is_growing_listing(key) && self.cache.get_path(key)?.is_file() {
            let download = self.join_download(&mut self.downloads.lock(), key);
            let _ = download.finished.sleep(REFRESH_TIMEOUT);
        }
        loop {
            if let Some(file) = self.cache.open_complete_file(key, &self.remote, &CancellationToken::default())? {
                return Ok(UpstreamObject::Cached(file));
            }
            let mut downloads = self.downloads.lock();
            // A download may have finished since the cache was checked.
            if downloads.contains_key(key) || !self.cache.get_path(key)?.is_file() {
                return Ok(UpstreamObject::Downloading(self.join_download(&mut downloads, key).spool));
            }
        }
    }

    /// Returns the pending download of `key`, and enqueues one if there is none.
    fn join_download(&self, downloads: &mut HashMap<String, PendingDownload>, key: &str) -> PendingDownload {
        let download = downloads.entry(key.into()).or_insert_with(|| {
            let queue = if is_growing_listing(key) { &self.listing_queue } else { &self.object_queue };
            queue.send(key.into()).expect("the download threads never end");
            PendingDownload::default()
        });
        download.clone()
    }

    fn run_download(&self, key: &str) {
        let PendingDownload { spool, finished } = self.downloads.lock()[key].clone();
        let result = catch_panic(|| {
            let started_download =
                self.cache.start_download(key, &self.remote, &spool, &CancellationToken::default())?;
            let (partial, download) = started_download.context("another process is downloading the same object")?;
            partial.complete(download, &spool, |_| Ok(()))
        });
        self.downloads.lock().remove(key);
        match &result {
            Ok(None) => log::info!("fetched {key}"),
            Ok(Some(corruption)) => log::warn!("{key} is corrupt, and is not cached: {corruption}"),
            Err(error) => log::warn!("cannot fetch {key}: {error:#}"),
        }
        spool.set_result(result.map(drop));
        finished.cancel();
    }
}
