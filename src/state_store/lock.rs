//! File locks that permit one run at a time for each partition of an index. The kernel releases a lock when its
//! process exits.
//!
//! The files are `locks/OWNER/PARTITION` and `locks/OWNER/all` in the store's directory. Each describes its holder.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::process_id::ProcessId;

/// [`read_lock_holder`] briefly takes a shared lock, so one failed attempt does not prove a conflict.
const MAX_LOCK_ATTEMPTS: u32 = 10;
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(5);
const ALL_PARTITIONS_FILE: &str = "all";
/// Includes `.` and `/`, so that an owner is always one path component.
const ESCAPED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'~');

#[derive(Debug, thiserror::Error)]
#[error("another run is working on {subject}: {holder}. Wait for it, or stop it")]
pub struct RunConflict {
    subject: String,
    holder: String,
}

/// Releases the lock when it is dropped.
pub struct RunLock {
    _file: File,
    pub path: PathBuf,
}

impl RunLock {
    pub(super) fn acquire_partition(directory: &Path, partition: u32, subject: &str) -> Result<Self> {
        let lock = Self::acquire_file(directory, &partition.to_string(), subject)?;
        ensure_no_holder(read_lock_holder(&directory.join(ALL_PARTITIONS_FILE)), subject).map(|()| lock)
    }

    /// Both kinds of lock are taken before the other kind is checked, so two processes cannot both proceed.
    pub(super) fn acquire_all_partitions(directory: &Path, subject: &str) -> Result<Self> {
        let lock = Self::acquire_file(directory, ALL_PARTITIONS_FILE, subject)?;
        let mut entries = fs::read_dir(directory)?.flatten().filter(|entry| entry.file_name() != ALL_PARTITIONS_FILE);
        ensure_no_holder(entries.find_map(|entry| read_lock_holder(&entry.path())), subject).map(|()| lock)
    }

    fn acquire_file(directory: &Path, file_name: &str, subject: &str) -> Result<Self> {
        let path = directory.join(file_name);
        let write_context = || format!("cannot write {}; is the records' disk full?", path.display());
        fs::create_dir_all(directory).with_context(write_context)?;
        let mut file = File::options().create(true).append(true).open(&path).with_context(write_context)?;
        for _ in 0..MAX_LOCK_ATTEMPTS {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY_DELAY),
                result => {
                    result.with_context(|| format!("cannot lock {}; the records need a local disk", path.display()))?;
                    let holder = ProcessId::get_current().to_string();
                    file.set_len(0).and_then(|()| file.write_all(holder.as_bytes())).with_context(write_context)?;
                    return Ok(Self { _file: file, path });
                }
            }
        }
        Err(build_conflict_error(subject, &read_lock_holder(&path).unwrap_or_default()))
    }

    /// Describes the holder of the lock at `path`, if that is a different lock file of the same owner.
    pub fn find_conflicting_holder(&self, path: &Path) -> Option<String> {
        let has_same_owner = path.iter().nth_back(1) == self.path.iter().nth_back(1);
        (path != self.path && has_same_owner).then(|| read_lock_holder(path))?
    }
}

pub(super) fn build_lock_directory(store_directory: &Path, owner: &str) -> PathBuf {
    store_directory.join("locks").join(utf8_percent_encode(owner, ESCAPED_CHARACTERS).to_string())
}

/// Describes a process that holds any lock in `directory`.
pub(super) fn find_lock_holder(directory: &Path) -> Option<String> {
    fs::read_dir(directory).ok()?.find_map(|entry| read_lock_holder(&entry.ok()?.path()))
}

/// Describes the process that holds the lock at `path`, if any.
pub fn read_lock_holder(path: &Path) -> Option<String> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    is_held.then(|| {
        fs::read_to_string(path).ok().filter(|text| text.starts_with("process ")).unwrap_or("a process".into())
    })
}

pub fn build_conflict_error(subject: &str, holder: &str) -> anyhow::Error {
    RunConflict { subject: subject.into(), holder: holder.into() }.into()
}

fn ensure_no_holder(holder: Option<String>, subject: &str) -> Result<()> {
    holder.map_or(Ok(()), |holder| Err(build_conflict_error(subject, &holder)))
}
