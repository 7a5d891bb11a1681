//! Saves each pipeline checkpoint in the journal: the progress, invalid records and pages of each affected file.

use std::io;

use anyhow::Result;

use super::inputs::{ReadFailure, ReadResults};
use crate::autoindex::file_hash::has_planned_content;
use crate::autoindex::input_reader::InputReader;
use crate::autoindex::journal::{Journal, JournalTransaction, MAX_STORED_INVALID_RECORDS};
use crate::autoindex::model::{FileFingerprint, FileRecord, FileRecords, FileStatus, InvalidFileRecord, JournalState};
use crate::cancellation::CancellationToken;
use crate::checkpoint::Checkpoint;
use crate::pipeline::{CheckpointDelta, CheckpointStore, InvalidRecord};

const FILE_IS_PLANNED: &str = "a pending file is indexed in the plan";

pub struct CheckpointWriter<'a> {
    pub journal: &'a Journal,
    pub input_reader: &'a InputReader,
    /// The pipeline's inputs, which each `file_index` refers to.
    pub pending_files: &'a [FileRecord],
    pub read_results: &'a ReadResults,
    pub state: &'a mut JournalState,
    pub files: &'a mut FileRecords,
    pub unreadable_file_count: &'a mut u64,
}

impl<'a> CheckpointWriter<'a> {
    fn get_path(&self, file_index: usize) -> &'a str {
        &self.pending_files[file_index].name.path
    }

    /// Returns the reason, if any, why the documents of a completed file may not match its content.
    fn take_read_failure(&self, file_index: usize) -> Option<ReadFailure> {
        let file = &self.pending_files[file_index];
        // An archive is read out of order, so it is hashed afterwards. A cancelled run must complete this check too.
        let is_changed =
            || file.is_archive() && !has_planned_content(self.input_reader, file, &CancellationToken::default());
        self.read_results.failures.lock().remove(&file_index).or_else(|| is_changed().then_some(ReadFailure::Changed))
    }

    /// Discards the splits up to `checkpoint`. Returns the completed bytes of its file, if a split of it was discarded.
    fn take_completed_bytes(&self, checkpoint: &Checkpoint) -> Option<u64> {
        let mut splits = self.read_results.split_offsets.lock();
        let end = (checkpoint.file_index, checkpoint.offset());
        let completed_count = splits.partition_point(|split| (split.file_index, split.text_offset) <= end);
        let last_split = splits.drain(..completed_count).next_back()?;
        (last_split.file_index == checkpoint.file_index).then_some(last_split.file_offset)
    }

    fn save_invalid_records(&mut self, transaction: &mut JournalTransaction, records: &[InvalidRecord]) -> Result<()> {
        for (record_index, record) in records.iter().enumerate() {
            let path = self.get_path(record.file_index);
            let indexed = self.files.get_mut(path).and_then(FileRecord::as_indexed_mut).expect(FILE_IS_PLANNED);
            // A file's last record may be a partially written entry, which `revert_last_entry` needs after an append.
            let is_last = records.get(record_index + 1).is_none_or(|next| next.file_index != record.file_index);
            if is_last || indexed.invalid_record_count < MAX_STORED_INVALID_RECORDS {
                let stored_record = InvalidFileRecord { offset: record.offset, reason: record.reason.clone() };
                transaction.put_invalid_record(path, indexed.invalid_record_count, &stored_record)?;
            }
            indexed.invalid_record_count += 1;
            if let Some(id) = &record.id {
                transaction.delete_page(path, id, record.offset)?;
            }
        }
        Ok(())
    }

    /// A file with an I/O error keeps its documents. A changed or removed file loses them until the next run.
    fn handle_read_failure(
        &mut self,
        transaction: &mut JournalTransaction,
        path: &str,
        failure: ReadFailure,
    ) -> Result<()> {
        let file = self.files.get_mut(path).expect(FILE_IS_PLANNED);
        let indexed = file.as_indexed_mut().expect(FILE_IS_PLANNED);
        let reason = match failure {
            ReadFailure::Io(error) if error.kind() != io::ErrorKind::NotFound && indexed.document_count > 0 => {
                log::warn!("{path} cannot be read: {error}; it keeps its documents");
                // No content matches the default fingerprint, so the next run that can read the file resends it.
                indexed.resume_point = None;
                file.fingerprint = FileFingerprint::default();
                *self.unreadable_file_count += 1;
                return Ok(());
            }
            ReadFailure::Io(error) => format!("cannot be read: {error}"),
            ReadFailure::Changed => "changed while it was read; the next run reads it again".to_owned(),
        };
        log::warn!("junk: {path} {reason}");
        self.state.pending_deletes.extend(file.build_pending_delete());
        self.state.needs_compaction = true;
        transaction.delete_file_entries(path)?;
        transaction.put_state(self.state)?;
        file.status = FileStatus::Unread(reason);
        Ok(())
    }
}

impl CheckpointStore for CheckpointWriter<'_> {
    fn save(&mut self, delta: &CheckpointDelta, _: u64) -> Result<()> {
        if delta.files.is_empty() {
            return Ok(());
        }
        let completed_bytes = self.take_completed_bytes(&delta.end);
        // Outside the transaction, because this can hash a whole archive.
        let failures: Vec<_> = delta
            .files
            .iter()
            .map(|progress| progress.final_size.and_then(|_| self.take_read_failure(progress.file_index)))
            .collect();
        self.journal.write(|transaction| {
            for (file_index, page) in &delta.attachments {
                transaction
                    .insert_page(self.get_path(*file_index), page.downcast_ref().expect("only pages are attached"))?;
            }
            self.save_invalid_records(transaction, &delta.invalid_records)?;
            for (progress, failure) in delta.files.iter().zip(failures) {
                let path = self.get_path(progress.file_index);
                let indexed = self.files.get_mut(path).and_then(FileRecord::as_indexed_mut).expect(FILE_IS_PLANNED);
                indexed.document_count += progress.document_count;
                indexed.is_done = progress.final_size.is_some();
                indexed.position = delta.end.position.clone().filter(|_| !indexed.is_done);
                let archive_offset = indexed.archive_length.map(|_| delta.end.offset());
                indexed.completed_bytes = completed_bytes.or(archive_offset).unwrap_or(indexed.completed_bytes);
                if indexed.is_done {
                    let resume_point = self.read_results.resume_points.lock().remove(&progress.file_index);
                    indexed.resume_point = resume_point.or(indexed.resume_point);
                }
                if let Some(failure) = failure {
                    self.handle_read_failure(transaction, path, failure)?;
                }
                transaction.put_file(&self.files[path])?;
            }
            Ok(())
        })
    }
}
