//! An output file that replaces its target atomically on commit, and leaves no temporary file if it is not committed.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, CWD, linkat};
use xxhash_rust::xxh3::xxh3_64;

const TEMPORARY_PREFIX: &str = ".incomplete-";
const CONCURRENT_WRITE_MESSAGE: &str = "another process is writing the same file; wait for it, or choose another path";
/// The same limit as in Linux.
const MAX_SYMLINK_DEPTH: usize = 40;

/// The file is unnamed (`O_TMPFILE`) until [`Self::commit`], so even a killed process leaves none. If the file system
/// does not support that, it is a locked file at `temporary_path`, which the next write to the same target removes.
pub struct AtomicFile {
    pub file: File,
    /// A symbolic link at this path is replaced; see [`resolve_target`].
    pub target_path: PathBuf,
    temporary_path: PathBuf,
}

impl AtomicFile {
    pub fn create(target_path: PathBuf) -> Result<Self> {
        let unnamed_file = target_path.parent().and_then(create_unnamed_file);
        Self::create_from(unnamed_file, target_path)
    }

    fn create_from(unnamed_file: Option<File>, target_path: PathBuf) -> Result<Self> {
        let name_hash = xxh3_64(target_path.file_name().unwrap_or_default().as_encoded_bytes());
        let temporary_path = target_path.with_file_name(format!("{TEMPORARY_PREFIX}{name_hash:016x}.tmp"));
        remove_abandoned_file(&temporary_path)?;
        let file = unnamed_file.map_or_else(|| File::create_new(&temporary_path), Ok)?;
        // If locks are unsupported, `commit` still detects that another process has removed the file.
        let _ = file.try_lock();
        let atomic_file = Self { file, target_path, temporary_path };
        if let Ok(existing) = atomic_file.target_path.metadata() {
            // Errors are ignored: changing the owner requires privileges, and some file systems have no permissions.
            let _ = fchown(&atomic_file.file, None, Some(existing.gid()));
            let _ = fchown(&atomic_file.file, Some(existing.uid()), None);
            let _ = atomic_file.file.set_permissions(existing.permissions());
        }
        Ok(atomic_file)
    }

    /// Makes the content durable, and then renames it to the target.
    pub fn commit(self) -> Result<()> {
        self.file.sync_all()?;
        if !self.has_temporary_path() {
            // `linkat` cannot replace a file, so the file is linked to `temporary_path` and then renamed.
            linkat(CWD, get_descriptor_path(&self.file), CWD, &self.temporary_path, AtFlags::SYMLINK_FOLLOW)
                .with_context(|| format!("cannot create {}", self.temporary_path.display()))?;
        }
        fs::rename(&self.temporary_path, &self.target_path)?;
        // The directory may be unreadable, or on a file system that cannot sync one.
        let Some(Ok(directory)) = self.target_path.parent().map(File::open) else { return Ok(()) };
        match directory.sync_all() {
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
            result => Ok(result?),
        }
    }

    fn has_temporary_path(&self) -> bool {
        let (path_metadata, file_metadata) = (self.temporary_path.symlink_metadata(), self.file.metadata());
        matches!((path_metadata, file_metadata), (Ok(left), Ok(right)) if left.ino() == right.ino())
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        if self.has_temporary_path() {
            let _ = fs::remove_file(&self.temporary_path);
        }
    }
}

/// Replaces `path` durably. After a crash it has either its earlier content or `bytes`.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write_file = || {
        let mut atomic_file = AtomicFile::create(path.into())?;
        atomic_file.file.write_all(bytes)?;
        atomic_file.commit()
    };
    write_file().with_context(|| format!("cannot write {}", path.display()))
}

/// Follows symbolic links to a file that need not exist. `None` if they lead to an open descriptor, as `/dev/stdout`
/// does: replacing its file would disconnect the process that opened it.
pub fn resolve_target(path: &Path) -> Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_SYMLINK_DEPTH {
        let is_file_name = !path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let (directory, name) = path
            .parent()
            .zip(path.file_name())
            .filter(|_| is_file_name)
            .context("the path does not end with a file name")?;
        let directory = directory.canonicalize()?;
        if directory == Path::new("/dev/fd") || (directory.starts_with("/proc") && directory.ends_with("fd")) {
            return Ok(None);
        }
        match directory.join(name).read_link() {
            Ok(link_target) => path = directory.join(link_target),
            Err(_) => return Ok(Some(directory.join(name))),
        }
    }
    bail!("the path resolves through more than {MAX_SYMLINK_DEPTH} symbolic links")
}

/// Returns whether `name` is that of an [`AtomicFile`] that is not yet committed.
pub fn is_temporary_name(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(".tmp")
}

fn get_descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

#[cfg(target_os = "linux")]
fn create_unnamed_file(directory: &Path) -> Option<File> {
    let file = File::options().read(true).write(true).custom_flags(libc::O_TMPFILE).open(directory).ok()?;
    get_descriptor_path(&file).exists().then_some(file)
}

#[cfg(not(target_os = "linux"))]
fn create_unnamed_file(_directory: &Path) -> Option<File> {
    None
}

fn remove_abandoned_file(path: &Path) -> Result<()> {
    let opened = File::options().write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    match &opened {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(file) if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) => bail!(CONCURRENT_WRITE_MESSAGE),
        _ => {}
    }
    let remove_result = fs::remove_file(path);
    ensure!(remove_result.is_ok() || !path.exists(), "cannot remove the temporary file {}; remove it", path.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn named_temporary_file_is_exclusive_and_always_removed() {
        let directory = tempfile::tempdir().unwrap();
        let target_path = directory.path().join("out");
        let create_named = || AtomicFile::create_from(None, target_path.clone());
        let count_files = || fs::read_dir(directory.path()).unwrap().count();

        let first = create_named().unwrap();
        assert_eq!(create_named().err().unwrap().to_string(), CONCURRENT_WRITE_MESSAGE);
        let temporary_path = first.temporary_path.clone();
        drop(first);
        assert_eq!(count_files(), 0);

        fs::write(&temporary_path, "left by a killed process").unwrap();
        let mut second = create_named().unwrap();
        second.file.write_all(b"complete").unwrap();
        second.commit().unwrap();
        assert_eq!((count_files(), fs::read_to_string(&target_path).unwrap()), (1, "complete".into()));
    }
}
