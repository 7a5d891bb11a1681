//! The LMDB environment and its transactions.
//!
//! All tables share one LMDB database. A key is the table name, an owner (such as an index's uuid) and a suffix, joined
//! by NUL bytes. Values are JSON, except for file lists.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use lmdb::{Cursor, Database, Environment, RwTransaction, Transaction, WriteFlags};
use rustix::process::{Resource, getrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lock::{self, RunLock};
use super::{compaction, integrity};

/// The newest format that this release reads. Any change that an older release would misread needs a new one.
const MAX_FORMAT: u32 = 3;
const FORMAT_KEY: &[u8] = b"format";
/// Reserves address space only; the data file grows on demand.
const MAX_MAP_BYTES: usize = 32 << 30;
/// A scan releases the mapped pages that it has read after this many entries.
const ENTRIES_PER_PAGE_RELEASE: usize = 4096;

pub struct StateStore {
    environment: Environment,
    database: Database,
    directory: PathBuf,
    /// The data file and its length when it was opened. LMDB never shrinks it.
    data_file: (File, u64),
}

/// A consistent snapshot of the store. Only a [`WriteTransaction`] can change it.
pub struct StoreTransaction<T> {
    transaction: T,
    database: Database,
}

pub type WriteTransaction<'a> = StoreTransaction<RwTransaction<'a>>;

/// With an empty `suffix`, returns the prefix of all of `owner`'s keys in `table`.
pub fn build_key(table: &str, owner: &str, suffix: &[u8]) -> Vec<u8> {
    [table.as_bytes(), owner.as_bytes(), suffix].join(&0)
}

impl StateStore {
    /// Creates the store if it does not exist. A process must not open the same directory twice.
    #[expect(unsafe_code, reason = "mdb_reader_check has no safe wrapper")]
    pub fn open(directory: &Path) -> Result<Self> {
        let open = || {
            fs::create_dir_all(directory)?;
            integrity::warn_if_network_file_system(directory);
            // Some schedulers limit a job's address space.
            let max_map_size =
                getrlimit(Resource::As).current.map_or(usize::MAX, |limit| (limit as usize / 4) >> 20 << 20);
            let environment = integrity::open_environment(directory, MAX_MAP_BYTES.min(max_map_size))?;
            // SAFETY: the environment is open. The call frees the reader slots of killed processes.
            unsafe { lmdb_sys::mdb_reader_check(environment.env(), std::ptr::null_mut()) };
            let file = File::open(directory.join(integrity::DATA_FILE))?;
            let (database, length) = (environment.open_db(None)?, file.metadata()?.len());
            anyhow::Ok(Self { database, environment, directory: directory.canonicalize()?, data_file: (file, length) })
        };
        let store = open()
            .map_err(explain_process_id_conflict)
            .with_context(|| format!("cannot open the records in {}; check --records-path", directory.display()))?;
        let format = store.begin_read()?.get_format()?;
        ensure!(
            format <= MAX_FORMAT,
            "the records in {} have format {format}, which needs a newer release",
            directory.display()
        );
        Ok(store)
    }

    /// Returns `None` instead of creating the store, for commands that must not write.
    pub fn open_if_present(directory: &Path) -> Result<Option<Self>> {
        directory.join(integrity::DATA_FILE).exists().then(|| Self::open(directory)).transpose()
    }

    /// A thread can have only one open transaction.
    pub fn begin_read(&self) -> Result<StoreTransaction<impl Transaction>> {
        self.check_data_length()?;
        Ok(StoreTransaction { transaction: self.environment.begin_ro_txn()?, database: self.database })
    }

    /// Runs `change` in one transaction, which is durable when this returns.
    pub fn write<T>(&self, change: impl FnOnce(&mut WriteTransaction) -> Result<T>) -> Result<T> {
        self.check_data_length()?;
        let write = || {
            let mut transaction =
                StoreTransaction { transaction: self.environment.begin_rw_txn()?, database: self.database };
            let result = change(&mut transaction)?;
            transaction.raise_format(1)?;
            transaction.transaction.commit()?;
            anyhow::Ok(result)
        };
        write().map_err(|error| match error.is::<lmdb::Error>() {
            // LMDB reports a short write to a full disk as EIO, not ENOSPC.
            true => {
                error.context(format!("cannot write the records in {}; is their disk full?", self.directory.display()))
            }
            false => error,
        })
    }

    /// Locks one partition of `owner`. `subject` names the locked object in the error.
    pub fn lock_partition(&self, owner: &str, partition: u32, subject: &str) -> Result<RunLock> {
        RunLock::acquire_partition(&lock::build_lock_directory(&self.directory, owner), partition, subject)
    }

    /// As [`Self::lock_partition`], for all partitions.
    pub fn lock_all_partitions(&self, owner: &str, subject: &str) -> Result<RunLock> {
        RunLock::acquire_all_partitions(&lock::build_lock_directory(&self.directory, owner), subject)
    }

    /// Describes a process that holds any lock of `owner` in this store.
    pub fn find_lock_holder(&self, owner: &str) -> Option<String> {
        lock::find_lock_holder(&lock::build_lock_directory(&self.directory, owner))
    }

    /// As [`Self::find_lock_holder`], for the lock of one partition.
    pub fn find_partition_lock_holder(&self, owner: &str, partition: u32) -> Option<String> {
        lock::read_lock_holder(&lock::build_lock_directory(&self.directory, owner).join(partition.to_string()))
    }

    /// Closes the store and compacts its data file. Returns false without compacting if another process has it open.
    pub fn compact(self) -> Result<bool> {
        let (directory, map_size) = (self.directory.clone(), self.environment.info()?.map_size());
        drop(self);
        compaction::compact_environment(&directory, map_size)
    }

    /// Detects a data file that was truncated since it was opened, which would otherwise cause a SIGBUS.
    fn check_data_length(&self) -> Result<()> {
        let (file, length) = &self.data_file;
        if file.metadata()?.len() < *length { Err(integrity::build_corruption_error(&self.directory)) } else { Ok(()) }
    }

    /// Visits each value whose key starts with `prefix`, in resident memory that does not grow with their number.
    #[expect(unsafe_code, reason = "madvise on LMDB's mapping has no safe wrapper")]
    pub(super) fn scan_values<V: DeserializeOwned>(
        &self,
        prefix: &[u8],
        mut visit: impl FnMut(V) -> Result<()>,
    ) -> Result<()> {
        let page_size = self.environment.stat()?.page_size() as usize;
        let (mut min_address, mut max_address, mut entry_count) = (usize::MAX, 0, 0);
        self.begin_read()?.visit(prefix, |key, value| {
            (min_address, max_address) = (min_address.min(key.as_ptr().addr()), max_address.max(key.as_ptr().addr()));
            entry_count += 1;
            if entry_count % ENTRIES_PER_PAGE_RELEASE == 0 {
                let start = key.as_ptr().with_addr(min_address - min_address % page_size);
                // SAFETY: in a read transaction all keys lie in LMDB's read-only shared mapping, whose pages are read
                // from the file again when needed.
                unsafe { libc::madvise(start.cast_mut().cast(), max_address - start.addr(), libc::MADV_DONTNEED) };
            }
            visit(decode_value(value)?)
        })
    }
}

impl<T: Transaction> StoreTransaction<T> {
    pub fn get_format(&self) -> Result<u32> {
        Ok(self.get(FORMAT_KEY)?.unwrap_or(1))
    }

    pub fn get_bytes(&self, key: &[u8]) -> Result<Option<&[u8]>> {
        match self.transaction.get(self.database, &key) {
            Err(lmdb::Error::NotFound) => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    pub fn get<V: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<V>> {
        self.get_bytes(key)?.map(decode_value).transpose()
    }

    /// Visits each key that starts with `prefix`, in order, with its value.
    pub fn visit(&self, prefix: &[u8], mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        self.visit_while(prefix, prefix, |key, value| visit(key, value).map(|()| true))
    }

    /// As [`Self::visit`], starting at `start_key` and until `visit` returns false.
    pub fn visit_while(
        &self,
        prefix: &[u8],
        start_key: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool>,
    ) -> Result<()> {
        // The iterator does not borrow the cursor, which must nevertheless outlive it.
        let mut cursor = self.transaction.open_ro_cursor(self.database)?;
        for entry in cursor.iter_from(start_key) {
            let (key, value) = entry?;
            if !key.starts_with(prefix) || !visit(key, value)? {
                break;
            }
        }
        drop(cursor);
        Ok(())
    }

    pub fn list_values<V: DeserializeOwned>(&self, prefix: &[u8]) -> Result<Vec<V>> {
        let mut values = Vec::new();
        self.visit(prefix, |_, value| decode_value(value).map(|value| values.push(value)))?;
        Ok(values)
    }
}

impl WriteTransaction<'_> {
    /// Makes releases that do not support `format` reject this store.
    pub fn raise_format(&mut self, format: u32) -> Result<()> {
        self.put(FORMAT_KEY, &self.get_format()?.max(format))
    }

    pub fn put_bytes(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        Ok(self.transaction.put(self.database, &key, &value, WriteFlags::empty())?)
    }

    pub fn put(&mut self, key: &[u8], value: &impl Serialize) -> Result<()> {
        self.put_bytes(key, &serde_json::to_vec(value)?)
    }

    pub fn delete_all(&mut self, prefix: &[u8]) -> Result<()> {
        let mut keys = Vec::new();
        self.visit(prefix, |key, _| {
            keys.push(key.to_vec());
            Ok(())
        })?;
        keys.iter().try_for_each(|key| Ok(self.transaction.del(self.database, key, None)?))
    }
}

/// LMDB identifies a reader by a lock on the byte at its process id, which is not unique across PID namespaces.
fn explain_process_id_conflict(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(lmdb::Error::Other(libc::EAGAIN)) => anyhow!(
            "they are in use by another process with the id {}, probably in another container. Give each container its \
             own directory",
            std::process::id()
        ),
        _ => error,
    }
}

fn decode_value<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    serde_json::from_slice(bytes)
        .context("the records are damaged; move their directory away, and each index continues from its _meta")
}
