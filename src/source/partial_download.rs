//! A download into the cache. It is written to `KEY.part` under an exclusive file lock, and renamed to `KEY` after
//! verification. `KEY.part.version` stores the [`ObjectVersion`], so that a later run can resume the download.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::completeness::{ensure_contains_archive, ensure_ends_with_record};
use super::completion_mark::mark_complete;
use super::download::Download;
use super::error::ObjectChanged;
use super::local_file::{FileCorruption, LocalFile};
use super::object_version::ObjectVersion;
use super::remote::Remote;
use super::spool::Spool;
use crate::byte_source::ByteSource;
use crate::cancellation::CancellationToken;
use crate::warc;

pub struct PartialDownload {
    key: String,
    file: File,
    part_path: PathBuf,
    target_path: PathBuf,
}

impl PartialDownload {
    /// Opens or creates the `.part` file of `target_path`. Returns `None` if another download has locked it.
    pub(super) fn try_lock(key: &str, target_path: PathBuf) -> Result<Option<Self>> {
        let part_path = target_path.with_added_extension("part");
        let describe_write_error = || format!("cannot write {}; check --data-dir", part_path.display());
        let directory = target_path.parent().expect("the path is below the cache's root");
        fs::create_dir_all(directory).with_context(describe_write_error)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&part_path);
        let file = file.with_context(describe_write_error)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            result => result.with_context(describe_write_error)?,
        }
        // The previous lock holder may have renamed the file between `open` and `try_lock`.
        let inode = file.metadata()?.ino();
        let is_at_part_path = fs::metadata(&part_path).is_ok_and(|metadata| metadata.ino() == inode);
        Ok(is_at_part_path.then(|| Self { key: key.into(), file, part_path, target_path }))
    }

    /// Resumes at the end of the `.part` file, or restarts at offset 0 if the object's version has changed.
    /// `open_download` is a connected download of the whole object, if the caller has one.
    pub(super) fn resume_download(
        &self,
        remote: &Arc<Remote>,
        open_download: Option<Download>,
        spool: &Spool,
        cancellation: &CancellationToken,
    ) -> Result<Download> {
        let create_download =
            |offset, version| Download::new(remote.clone(), &self.key, offset, version, cancellation.clone());
        let saved_version = self.load_version().filter(|version| version.is_identifiable() && open_download.is_none());
        // The last byte is requested again, because a range that starts at the end of the object is unsatisfiable.
        let mut offset = if saved_version.is_some() { self.file.metadata()?.len().saturating_sub(1) } else { 0 };
        let mut download = open_download.unwrap_or_else(|| create_download(offset, saved_version.clone()));
        let version = match download.connect() {
            Err(error) if saved_version.is_some() && error.is::<ObjectChanged>() => {
                (offset, download) = (0, create_download(0, None));
                download.connect()
            }
            result => result,
        };
        let version = version.inspect_err(|_| self.remove_files_if_empty())?;
        self.file.set_len(offset)?;
        let version_path = self.get_version_path();
        fs::write(&version_path, serde_json::to_vec(&version)?)
            .with_context(|| format!("cannot write {}; free disk space in --data-dir", version_path.display()))?;
        spool.attach_file(self.file.try_clone()?, false, version, offset);
        Ok(download)
    }

    /// Copies the rest of `download` into `spool`, verifies and renames the file, and only then publishes the last
    /// bytes. `on_progress` receives each new offset except the last. A corrupt file is removed, and its first
    /// corruption is returned.
    pub fn complete(
        self,
        mut download: Download,
        spool: &Spool,
        on_progress: impl FnMut(u64) -> Result<()>,
    ) -> Result<Option<FileCorruption>> {
        let size = download.copy_to_spool(spool, on_progress)?;
        let corruption = self.finish(download.version())?;
        spool.publish_bytes(size);
        Ok(corruption)
    }

    /// As [`Self::complete`], for an object that has been downloaded into memory.
    pub(super) fn store_bytes(self, bytes: &[u8], version: Option<&ObjectVersion>) -> Result<Option<FileCorruption>> {
        let _ = fs::remove_file(self.get_version_path());
        fs::write(&self.part_path, bytes).with_context(|| format!("cannot write {}", self.part_path.display()))?;
        self.finish(version)
    }

    /// Renames the file to its key if it passes verification, and removes it otherwise.
    fn finish(self, version: Option<&ObjectVersion>) -> Result<Option<FileCorruption>> {
        let verification = self.verify_content(version);
        if !matches!(verification, Ok(None)) {
            self.remove_files();
            return verification;
        }
        remove_empty_directories(&self.target_path);
        // With the source's modification time, `mirror serve` sends the same ETag during and after the download.
        version
            .map_or(Ok(()), |version| mark_complete(&self.file, version.get_modified_time()))
            .and_then(|()| self.file.sync_all())
            .and_then(|()| fs::rename(&self.part_path, &self.target_path))
            .with_context(|| format!("cannot store the download as {}", self.target_path.display()))?;
        let _ = fs::remove_file(self.get_version_path());
        Ok(None)
    }

    /// Fails for an error page, and for a response of unknown size that may have been truncated.
    fn verify_content(&self, version: Option<&ObjectVersion>) -> Result<Option<FileCorruption>> {
        let file = LocalFile::from_file(self.file.try_clone()?)?;
        let corruption = file.find_corruption(&self.key)?;
        if corruption.is_some() {
            ensure_contains_archive(&file, &self.key)?;
        }
        if version.is_some_and(|version| version.size.is_none())
            && (corruption.is_some() || warc::detect_archive(&file.read_window(0, 64)?).is_some())
        {
            ensure_ends_with_record(&file, 0, &self.key)?;
        }
        Ok(corruption)
    }

    /// Readers that have the file open are not affected.
    fn remove_files(&self) {
        let _ = fs::remove_file(self.get_version_path());
        let _ = fs::remove_file(&self.part_path);
    }

    fn remove_files_if_empty(&self) {
        if self.file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            self.remove_files();
        }
    }

    fn load_version(&self) -> Option<ObjectVersion> {
        serde_json::from_slice(&fs::read(self.get_version_path()).ok()?).ok()
    }

    fn get_version_path(&self) -> PathBuf {
        self.part_path.with_added_extension("version")
    }
}

/// Removes `path` if it is a directory tree with no files, which would make the rename to `path` fail.
fn remove_empty_directories(path: &Path) {
    for entry in WalkDir::new(path).follow_root_links(false).contents_first(true).into_iter().flatten() {
        if !entry.file_type().is_dir() || fs::remove_dir(entry.path()).is_err() {
            return;
        }
    }
}
