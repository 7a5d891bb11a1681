//! The [`Archive`] of a file that the prefetcher is downloading, and the second download of a corrupt part of it.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::input::Archive;
use super::prefetch::Prefetcher;
use crate::byte_source::{ByteSource, ByteWindow};
use crate::cancellable::run_cancellable;
use crate::cancellation::CancellationToken;
use crate::source::{Download, Spool, ensure_ends_with_record};

pub(super) struct RemoteArchive {
    pub prefetcher: Arc<Prefetcher>,
    pub file_index: usize,
    pub key: String,
    pub spool: Arc<Spool>,
}

impl ByteSource for RemoteArchive {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        if self.spool.available_bytes() < offset + len as u64 {
            self.prefetcher.read_ahead().record_demand(self.file_index, offset + len as u64);
        }
        self.spool.read_window(offset, len)
    }
}

impl Archive for RemoteArchive {
    fn release_before(&self, offset: u64) {
        self.spool.discard_before(offset);
    }

    fn fetch_again(&self, offset: u64) -> Result<Option<Box<dyn ByteSource>>> {
        if self.spool.is_cached_file() {
            return Ok(None);
        }
        let (key, prefetcher, first_copy) = (self.key.clone(), self.prefetcher.clone(), self.spool.clone());
        log::info!("{key} is corrupt after offset {offset}; downloading that part again");
        let cancellation = self.prefetcher.read_ahead().close_token();
        let download = run_cancellable(cancellation, move || {
            let spool = Spool::default();
            let download = prefetcher.start_temporary_download(&key, offset, Some(&first_copy), &spool)?;
            Ok(SecondDownload { key, start_offset: offset, download: Mutex::new(download), spool })
        })?;
        Ok(Some(Box::new(SecondCopy { download: download.into(), cancellation: cancellation.clone() })))
    }
}

/// Downloads only as far as it is read. The reading thread is joined at the end of a run, so the network I/O runs on
/// another thread and the wait for it is cancellable.
struct SecondCopy {
    download: Arc<SecondDownload>,
    cancellation: CancellationToken,
}

impl ByteSource for SecondCopy {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        let (download, end_offset) = (self.download.clone(), offset + len as u64);
        if !download.spool.has_ended() && download.spool.available_bytes() < end_offset {
            run_cancellable(&self.cancellation, move || download.download_until(end_offset))?;
        }
        self.download.spool.read_window(offset, len)
    }
}

struct SecondDownload {
    key: String,
    start_offset: u64,
    download: Mutex<Download>,
    spool: Spool,
}

impl SecondDownload {
    fn download_until(&self, end_offset: u64) -> Result<()> {
        let mut download = self.download.lock();
        while self.spool.available_bytes() < end_offset {
            let Some(bytes) = download.read_next()? else {
                self.spool.set_result(Ok(()));
                if download.version().is_some_and(|version| version.size.is_none()) {
                    ensure_ends_with_record(&self.spool, self.start_offset, &self.key)?;
                }
                break;
            };
            self.spool.append_bytes(bytes)?;
        }
        Ok(())
    }
}
