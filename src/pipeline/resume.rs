//! Skips the entries that precede a checkpoint in the middle of a file, and verifies that the file has not changed.

use anyhow::{Result, ensure};

use super::chunk::{Chunk, Entry, EntryKind};
use super::input::InputSet;
use crate::checkpoint::{Checkpoint, RecordPosition};

/// Returns the value for `RecordPosition::last_entry_hash`. It is stored, so it must not change.
pub fn compute_entry_hash(entry: &Entry) -> u32 {
    match entry.kind {
        EntryKind::Document { id_hash, .. } => id_hash as u32,
        EntryKind::WarcinfoSuffix(_) => 1,
        EntryKind::Filtered(_) => 2,
        EntryKind::Invalid(_) => 3,
    }
}

pub struct ResumeSkipper<'a> {
    inputs: &'a dyn InputSet,
    file_index: usize,
    /// The start position with the remaining `skip_count`. `None` once all of its entries are skipped.
    position: Option<RecordPosition>,
}

impl<'a> ResumeSkipper<'a> {
    pub fn new(inputs: &'a dyn InputSet, start: &Checkpoint) -> Self {
        Self { inputs, file_index: start.file_index, position: start.position.clone() }
    }

    /// Returns the number of leading entries of `chunk`, the next chunk of the stream, that precede the checkpoint.
    pub fn skip_entries(&mut self, chunk: &Chunk, is_end_of_file: bool) -> Result<usize> {
        let Some(position) = &mut self.position else { return Ok(0) };
        let skipped_count = chunk.entries.len().min(position.skip_count as usize);
        position.skip_count -= skipped_count as u64;
        let matches_checkpoint = match position.skip_count {
            0 => compute_entry_hash(&chunk.entries[skipped_count - 1]) == position.last_entry_hash,
            _ => !is_end_of_file,
        };
        ensure!(
            matches_checkpoint,
            "{} has changed since it was partly indexed: the records at offset {} do not match the checkpoint. Restore \
             the previous version of the file, or create a new index",
            self.inputs.get_name(self.file_index),
            position.offset
        );
        self.position.take_if(|position| position.skip_count == 0);
        Ok(skipped_count)
    }
}
