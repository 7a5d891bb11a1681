//! Compacts LMDB's data file: rewrites it without the free pages, which still contain deleted values.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lmdb::{Environment, EnvironmentFlags};

use super::integrity::{DATA_FILE, MAX_READERS};

/// This process must have closed the environment. Returns false, with nothing changed, if another one has it open.
pub fn compact_environment(directory: &Path, map_size: usize) -> Result<bool> {
    let (data_path, copy_path) = (directory.join(DATA_FILE), directory.join("compacted.mdb"));
    let compact = || {
        let lock_file = File::options().write(true).open(directory.join("lock.mdb"))?;
        if !try_lock_environment(&lock_file) {
            return Ok(false);
        }
        let mut builder = Environment::new();
        builder.set_map_size(map_size).set_max_readers(MAX_READERS);
        // Closing any descriptor of the lock file would release this process's lock.
        let source = builder.set_flags(EnvironmentFlags::NO_LOCK).open(directory)?;
        copy_used_pages(&source, &copy_path, &data_path).inspect_err(|_| _ = fs::remove_file(&copy_path))?;
        drop(source);
        fs::rename(&copy_path, &data_path)?;
        File::open(directory)?.sync_all()?;
        // Resets the transaction id in the lock file before a process that waits for the lock can read it.
        builder.set_flags(EnvironmentFlags::empty()).open(directory)?;
        anyhow::Ok(true)
    };
    compact().with_context(|| format!("cannot compact {}", data_path.display()))
}

/// Every process that has the environment open holds a shared lock on the first byte of the lock file.
#[expect(unsafe_code, reason = "rustix cannot lock a byte range")]
fn try_lock_environment(lock_file: &File) -> bool {
    // SAFETY: `flock` consists of integers, and `fcntl` only reads it.
    unsafe {
        let lock = libc::flock { l_type: libc::F_WRLCK as _, l_len: 1, ..std::mem::zeroed() };
        libc::fcntl(lock_file.as_raw_fd(), libc::F_SETLK, &raw const lock) == 0
    }
}

#[expect(unsafe_code, reason = "mdb_env_copyfd2 has no safe wrapper")]
fn copy_used_pages(source: &Environment, copy_path: &Path, data_path: &Path) -> Result<()> {
    let copy = File::create(copy_path)?;
    copy.set_permissions(fs::metadata(data_path)?.permissions())?;
    // SAFETY: the environment and the descriptor are open.
    let code = unsafe { lmdb_sys::mdb_env_copyfd2(source.env(), copy.as_raw_fd(), lmdb_sys::MDB_CP_COMPACT) };
    ensure!(code == 0, lmdb::Error::from_err_code(code));
    Ok(copy.sync_all()?)
}
