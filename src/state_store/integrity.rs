//! Detects corrupt LMDB files before they are accessed. LMDB maps its files, so a missing page is a SIGBUS.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use lmdb::{Cursor, Environment, Transaction};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, waitpid};

pub const DATA_FILE: &str = "data.mdb";
pub const MAX_READERS: u32 = 1024;
/// LMDB's header and one 64-byte slot per reader.
const LOCK_FILE_BYTES: u64 = (MAX_READERS as u64 + 2) * 64;
/// By the `f_type` of statfs(2).
const NETWORK_FILE_SYSTEMS: [(u32, &str); 6] = [
    (0x6969, "NFS"),
    (0xff53_4d42, "SMB"),
    (0xfe53_4d42, "SMB"),
    (0x00c3_6400, "CephFS"),
    (0x0bd0_0bd0, "Lustre"),
    (0x4750_4653, "GPFS"),
];

/// Opens or creates the environment in `directory`.
pub fn open_environment(directory: &Path, map_size: usize) -> Result<Environment> {
    let data_path = directory.join(DATA_FILE);
    let is_new = !fs::metadata(&data_path).is_ok_and(|metadata| metadata.len() > 0);
    let result = allocate_lock_file(directory)
        .and_then(|()| Ok(Environment::new().set_map_size(map_size).set_max_readers(MAX_READERS).open(directory)?));
    let environment = match result {
        Err(error) if is_new => {
            // A partly written header would make every later open fail with MDB_INVALID.
            let _ = fs::remove_file(&data_path);
            let path = data_path.display();
            return Err(error.context(format!("cannot create {path}; free some space, or choose another directory")));
        }
        Err(error) if error.downcast_ref() == Some(&lmdb::Error::Invalid) => {
            return Err(build_corruption_error(directory));
        }
        result => result?,
    };
    let page_size = u64::from(environment.stat()?.page_size());
    let expected_length = (environment.info()?.last_pgno() as u64 + 1) * page_size;
    let length = fs::metadata(&data_path)?.len();
    // LMDB does not write a page that one transaction allocates and frees, so a short file may be intact.
    let is_intact = length >= expected_length || (length % page_size == 0 && can_read_all_pages(&environment)?);
    if is_intact { Ok(environment) } else { Err(build_corruption_error(directory)) }
}

/// LMDB's locks and shared mapping do not work across the clients of a network file system.
pub fn warn_if_network_file_system(directory: &Path) {
    let file_system_type = rustix::fs::statfs(directory).map_or(0, |stats| stats.f_type as u32);
    if let Some((_, name)) = NETWORK_FILE_SYSTEMS.iter().find(|(magic, _)| *magic == file_system_type) {
        log::warn!(
            "the records in {} are on {name}, where use by two machines can corrupt them; set --records-path to a local \
             disk",
            directory.display()
        );
    }
}

pub fn build_corruption_error(directory: &Path) -> anyhow::Error {
    anyhow!(
        "{} is truncated or damaged. Restore it from a backup, or move {} away and rerun: an index continues from its \
         _meta, and autoindex rebuilds its indices",
        directory.join(DATA_FILE).display(),
        directory.display()
    )
}

/// LMDB creates the file sparse and writes to it through a mapping, which on a full disk is a SIGBUS.
fn allocate_lock_file(directory: &Path) -> Result<()> {
    let path = directory.join("lock.mdb");
    let file = File::options().create(true).append(true).open(&path);
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    match fallocate(&file, FallocateFlags::empty(), 0, LOCK_FILE_BYTES) {
        Err(error @ (Errno::NOSPC | Errno::DQUOT)) => Err(error).context(format!("cannot write {}", path.display())),
        _ => Ok(()),
    }
}

/// Reads every used page in a child process, which a missing page terminates.
#[expect(unsafe_code, reason = "fork, signal and _exit have no safe wrappers")]
fn can_read_all_pages(environment: &Environment) -> Result<bool> {
    extern "C" fn exit_with_failure(_signal: libc::c_int) {
        // SAFETY: `_exit` is async-signal-safe.
        unsafe { libc::_exit(1) }
    }
    // SAFETY: the child calls only LMDB and malloc, which libc keeps usable after a fork, and ends with `_exit`.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::signal(libc::SIGBUS, exit_with_failure as *const () as libc::sighandler_t);
            libc::_exit(read_all_pages(environment).is_err().into());
        }
        child
    };
    ensure!(child > 0, "cannot start a process: {}. Raise `ulimit -u`", std::io::Error::last_os_error());
    let status = rustix::io::retry_on_intr(|| waitpid(Pid::from_raw(child), WaitOptions::empty()))?;
    Ok(status.is_some_and(|(_, status)| status.exit_status() == Some(0)))
}

fn read_all_pages(environment: &Environment) -> lmdb::Result<()> {
    environment.freelist()?;
    let database = environment.open_db(None)?;
    let transaction = environment.begin_ro_txn()?;
    let mut cursor = transaction.open_ro_cursor(database)?;
    cursor.iter().try_for_each(|entry| entry.map(|(_, value)| _ = std::hint::black_box(value.last().copied())))
}
