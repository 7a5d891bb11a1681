//! The `--data-dir` cache: a directory whose relative paths are the bucket's keys.
//!
//! A download is renamed to its key only after verification. A file that came from elsewhere, or was modified since, is
//! compared with the source before its first use.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::completion_mark::{is_marked_complete, mark_complete};
use super::download::Download;
use super::error::{ObjectChanged, ObjectNotFound};
use super::key::is_key;
use super::local_file::LocalFile;
use super::partial_download::PartialDownload;
use super::remote::Remote;
use super::spool::Spool;
use crate::cancellation::CancellationToken;

#[derive(Clone)]
pub struct ObjectCache {
    root: PathBuf,
    check_shards: Arc<[Mutex<CheckShard>; Remote::MAX_CONCURRENT_DOWNLOADS]>,
}

/// The results of checking unmarked files. A key's shard is locked during its check, so concurrent requests check a
/// file once, and at most one check per shard contacts the source.
#[derive(Default)]
struct CheckShard {
    /// Avoids a second check of an accepted file that cannot be marked.
    accepted_files: FxHashSet<FileIdentity>,
    /// When a check last failed because the source had never responded.
    unreachable_at: Option<Instant>,
}

/// The inode, the size, and the seconds and nanoseconds of the modification time.
type FileIdentity = (u64, u64, i64, i64);

impl ObjectCache {
    pub fn new(root: PathBuf) -> Self {
        Self { root, check_shards: Arc::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Fails for a `key` that would resolve to a path outside the root.
    pub fn get_path(&self, key: &str) -> Result<PathBuf> {
        ensure!(is_key(key), "{key:?} is not a key of the bucket");
        Ok(self.root.join(key))
    }

    /// Opens the regular file for `key`, without checking that it is complete.
    pub fn open_file(&self, key: &str) -> Result<Option<LocalFile>> {
        let path = self.get_path(key)?;
        match LocalFile::open(&path) {
            Ok(file) => Ok(file.metadata.is_file().then_some(file)),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot open {}", path.display())),
        }
    }

    /// Opens the copy of `key` if it is complete. A truncated or corrupt copy is removed, so that the caller downloads
    /// it again. A copy that cannot be compared with `remote` is an error.
    pub fn open_complete_file(
        &self,
        key: &str,
        remote: &Arc<Remote>,
        cancellation: &CancellationToken,
    ) -> Result<Option<LocalFile>> {
        match self.open_file(key)? {
            Some(file) if !is_marked_complete(&file.metadata) => {}
            absent_or_marked => return Ok(absent_or_marked),
        }
        let wait_start = Instant::now();
        let mut shard = self.check_shards[xxh3_64(key.as_bytes()) as usize % self.check_shards.len()].lock();
        // The previous holder of the lock may have marked or removed the file.
        let Some(file) = self.open_file(key)? else { return Ok(None) };
        let identity = (file.metadata.ino(), file.size(), file.metadata.mtime(), file.metadata.mtime_nsec());
        if is_marked_complete(&file.metadata) || shard.accepted_files.contains(&identity) {
            return Ok(Some(file));
        }
        let path = self.get_path(key)?;
        // Otherwise each check that waited for the lock would add a whole timeout.
        if shard.unreachable_at.is_some_and(|failure_time| failure_time > wait_start) {
            return Err(build_unverified_error(&path, anyhow!("{} does not respond", remote.describe_address())));
        }
        let defect = match is_object_longer(remote, key, file.size(), cancellation) {
            Ok(true) => Some(format!("it has {} bytes, and the source's object has more", file.size())),
            Ok(false) => file.find_corruption(key)?.map(|corruption| corruption.to_string()),
            // The source has no such object, so the file is not a copy, and only its checksums can be verified.
            Err(error) if error.is::<ObjectNotFound>() => {
                if let Some(corruption) = file.find_corruption(key)? {
                    bail!("{} is incomplete ({corruption}) and cannot be replaced: {error:#}", path.display());
                }
                log::warn!("using {} without comparing its size with the source: {error:#}", path.display());
                shard.accepted_files.insert(identity);
                return Ok(Some(file));
            }
            Err(error) => {
                cancellation.ensure_not_cancelled()?;
                shard.unreachable_at = (!remote.server_policy.has_responded()).then(Instant::now);
                return Err(build_unverified_error(&path, error));
            }
        };
        if let Some(defect) = defect {
            log::warn!("{} is incomplete ({defect}); downloading it again", path.display());
            fs::remove_file(&path)
                .with_context(|| format!("cannot replace the incomplete file {}; check --data-dir", path.display()))?;
            return Ok(None);
        }
        // Fails in a read-only directory, where each run therefore checks the file again.
        let _ = mark_complete(&file.file, file.metadata.modified()?);
        shard.accepted_files.insert(identity);
        Ok(Some(file))
    }

    /// Starts or resumes the download of `key` into `spool`. Returns `None` if another process is downloading it.
    pub fn start_download(
        &self,
        key: &str,
        remote: &Arc<Remote>,
        spool: &Spool,
        cancellation: &CancellationToken,
    ) -> Result<Option<(PartialDownload, Download)>> {
        // Directories are created only for an object that exists. Otherwise a request for KEY/x would block KEY.
        let mut open_download = None;
        if !self.get_path(key)?.parent().is_some_and(Path::is_dir) {
            open_download.insert(Download::new(remote.clone(), key, 0, None, cancellation.clone())).connect()?;
        }
        let Some(partial) = self.try_lock_download(key)? else { return Ok(None) };
        let download = partial.resume_download(remote, open_download, spool, cancellation)?;
        Ok(Some((partial, download)))
    }

    /// Returns `None` if another download of `key` has the lock.
    pub(super) fn try_lock_download(&self, key: &str) -> Result<Option<PartialDownload>> {
        PartialDownload::try_lock(key, self.get_path(key)?)
    }
}

/// Erases the type of `cause`, so that no caller treats an existing file as a missing object.
fn build_unverified_error(path: &Path, cause: anyhow::Error) -> anyhow::Error {
    anyhow!(
        "cannot verify that {} is complete: {cause:#}. To read the files in --data-dir unchecked, use --object-source \
         local, or `mirror serve` without --upstream",
        path.display()
    )
}

/// Whether the object `key` has more than `size` bytes.
fn is_object_longer(remote: &Arc<Remote>, key: &str, size: u64, cancellation: &CancellationToken) -> Result<bool> {
    // A range that starts at the end of the object is unsatisfiable.
    let mut offset = size.saturating_sub(1);
    let mut download = Download::new(remote.clone(), key, offset, None, cancellation.clone());
    match download.connect() {
        Err(error) if error.is::<ObjectChanged>() => return Ok(false),
        result => drop(result?),
    }
    while let Some(bytes) = download.read_next()? {
        offset += bytes.len() as u64;
        if offset > size {
            return Ok(true);
        }
    }
    Ok(false)
}
