//! The files of one partition: its lock, its checkpoint, its logs and its spilled runs.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::log_file::LogPosition;
use super::state::BuildState;
use crate::snapshot::{OutputDirectory, read_json, write_json};

const STATE_FILE_NAME: &str = "state.json";
pub const ID_LOG_NAME: &str = "ids.jsonl";
pub const INVALID_RECORD_LOG_NAME: &str = "junk.jsonl";
/// Everything in this directory belongs to the open set.
const TEMPORARY_DIRECTORY_NAME: &str = "temporary";

/// An entry of the run log. The runs of one shard are logged in the order of their documents.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RunLocation {
    pub shard: u32,
    pub offset: u64,
    pub length: u64,
    pub checksum: u64,
}

pub struct Workspace {
    pub path: PathBuf,
    pub id_log: File,
    pub invalid_record_log: File,
    pub run_log: File,
    pub spill_file: File,
    _lock: File,
}

/// A partition that has not been started has the default state.
pub fn read_state(output: &OutputDirectory, partition: u32) -> Result<BuildState> {
    Ok(read_json(&output.get_partition_path(partition).join(STATE_FILE_NAME))?.unwrap_or_default())
}

/// They exist while a partition is built, and after an interrupted run.
pub fn has_temporary_files(output: &OutputDirectory, partition: u32) -> bool {
    output.get_partition_path(partition).join(TEMPORARY_DIRECTORY_NAME).exists()
}

impl Workspace {
    /// Fails if another process is building the partition.
    pub fn open(output: &OutputDirectory, partition: u32) -> Result<Self> {
        let path = output.get_partition_path(partition);
        let temporary_path = path.join(TEMPORARY_DIRECTORY_NAME);
        let open_file = |path: PathBuf| {
            let result = File::options().read(true).write(true).create(true).truncate(false).open(&path);
            result.with_context(|| format!("cannot write {}", path.display()))
        };
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        let lock = open_file(path.join("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another `build` is writing {}; wait for it, or choose another --output", path.display())
            }
            result => result.context("cannot lock the output; use a file system that supports locks")?,
        }
        fs::create_dir_all(&temporary_path)?;
        Ok(Self {
            id_log: open_file(path.join(ID_LOG_NAME))?,
            invalid_record_log: open_file(path.join(INVALID_RECORD_LOG_NAME))?,
            run_log: open_file(temporary_path.join("runs.jsonl"))?,
            spill_file: open_file(temporary_path.join("runs"))?,
            path,
            _lock: lock,
        })
    }

    pub fn get_temporary_path(&self) -> PathBuf {
        self.path.join(TEMPORARY_DIRECTORY_NAME)
    }

    /// Removes the directories in which the segments of a merge are written. Errors are ignored.
    pub fn remove_unfinished_segments(&self) {
        for entry in fs::read_dir(self.get_temporary_path()).into_iter().flatten().flatten() {
            let _ = entry.path().is_dir().then(|| fs::remove_dir_all(entry.path()));
        }
    }

    pub fn has_state(&self) -> bool {
        self.path.join(STATE_FILE_NAME).exists()
    }

    /// Makes the files that `state` refers to durable, and then stores it.
    pub fn save_state(&self, state: &BuildState) -> Result<()> {
        self.id_log.sync_data().and_then(|()| self.invalid_record_log.sync_data())?;
        // Runs that are no longer needed never have to reach the disk.
        if state.open_set.run_log.length() > 0 {
            self.spill_file.sync_data().and_then(|()| self.run_log.sync_data())?;
        }
        write_json(&self.path.join(STATE_FILE_NAME), state)
    }

    pub fn visit_runs(&self, end: LogPosition, visit: impl FnMut(RunLocation) -> Result<()>) -> Result<()> {
        end.visit_entries(&self.get_temporary_path().join("runs.jsonl"), visit)
    }

    /// Verifies the checksums of the runs before `end`.
    pub fn verify_runs(&self, end: LogPosition) -> Result<()> {
        let mut buffer = vec![0; 1 << 20];
        self.visit_runs(end, |run| {
            let mut hasher = Xxh3::new();
            for offset in (0..run.length).step_by(buffer.len()) {
                let part_len = buffer.len().min((run.length - offset) as usize);
                self.spill_file.read_exact_at(&mut buffer[..part_len], run.offset + offset)?;
                hasher.update(&buffer[..part_len]);
            }
            ensure!(hasher.digest() == run.checksum, "the run at offset {} has another checksum", run.offset);
            Ok(())
        })
    }

    /// Frees the space after the runs before `end`, and returns the length that remains.
    pub fn truncate_runs(&self, end: LogPosition) -> Result<u64> {
        let mut length = 0;
        self.visit_runs(end, |run| {
            length = length.max(run.offset + run.length);
            Ok(())
        })?;
        self.spill_file.set_len(length)?;
        Ok(length)
    }
}
