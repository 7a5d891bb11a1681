//! Counts, completed files and invalid records between two checkpoints.

use super::chunk::Attachment;
use super::ndjson::Document;
use crate::checkpoint::{Checkpoint, DocumentCounts};
use crate::collection::FileList;
use crate::state_store::{CompletedFile, PartitionState, StoredInvalidRecord};

/// A record that is corrupt, has a duplicate id, or was rejected by the sink. The output and the docs call it junk.
#[derive(Clone, Debug, PartialEq)]
pub struct InvalidRecord {
    pub file_index: usize,
    pub offset: u64,
    pub id: Option<String>,
    pub reason: String,
    /// Whether the sink returned `WriteStatus::Rejected` for it.
    pub is_rejected: bool,
}

impl InvalidRecord {
    pub(super) fn from_rejection(document: &Document, reason: String) -> Self {
        let Document { file_index, offset, .. } = *document;
        Self { file_index, offset, id: Some(document.parse_id()), reason, is_rejected: true }
    }
}

/// The part of a [`CheckpointDelta`] that belongs to one file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileProgress {
    pub file_index: usize,
    pub document_count: u64,
    /// Wrapping sum of the id hashes of the submitted documents.
    pub id_digest: u32,
    /// The file's size, if the file ends in this delta.
    pub final_size: Option<u64>,
}

/// The part of the stream from the `end` of the previous delta up to this `end`.
#[derive(Clone, Debug, Default)]
pub struct CheckpointDelta {
    pub end: Checkpoint,
    pub counts: DocumentCounts,
    /// Sorted by file index.
    pub files: Vec<FileProgress>,
    pub invalid_records: Vec<InvalidRecord>,
    /// Each with its file index, in the order of the submitted documents.
    pub attachments: Vec<(usize, Attachment)>,
    /// The file index and offset of each document whose body could not be decoded.
    pub undecodable_bodies: Vec<(usize, u64)>,
}

impl CheckpointDelta {
    pub(super) fn empty_at(end: Checkpoint) -> Self {
        Self { end, ..Self::default() }
    }

    /// Moves `state` to the end of this delta. Returns the files that end in it, each with its index in `files`.
    pub fn advance_state(&self, state: &mut PartitionState, files: &FileList) -> Vec<(usize, CompletedFile)> {
        state.checkpoint = self.end.clone();
        state.counts += self.counts;
        let mut completed_files = Vec::new();
        for progress in &self.files {
            for digest in [&mut state.id_digest, &mut state.file_id_digest].into_iter().flatten() {
                *digest = digest.wrapping_add(progress.id_digest);
            }
            if let Some(size) = progress.final_size {
                let (file, id_digest) = (files.get_key(progress.file_index), state.file_id_digest.replace(0));
                completed_files.push((progress.file_index, CompletedFile { file, size, id_digest }));
            }
        }
        completed_files
    }

    /// Returns the invalid records in their stored form.
    pub fn list_invalid_records(&self, files: &FileList) -> Vec<StoredInvalidRecord> {
        let convert = |record: &InvalidRecord| StoredInvalidRecord {
            file: files.get_key(record.file_index),
            offset: record.offset,
            id: record.id.clone(),
            reason: record.reason.clone(),
            is_rejected: record.is_rejected,
        };
        self.invalid_records.iter().map(convert).collect()
    }

    /// Returns this delta, and leaves an empty one at its `end`.
    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::empty_at(self.end.clone()))
    }

    /// Appends `next`, which must start at `self.end`.
    pub(super) fn extend(&mut self, next: Self) {
        self.end = next.end;
        self.counts += next.counts;
        self.invalid_records.extend(next.invalid_records);
        self.attachments.extend(next.attachments);
        self.undecodable_bodies.extend(next.undecodable_bodies);
        for progress in next.files {
            let merged = self.get_file_progress(progress.file_index);
            merged.document_count += progress.document_count;
            merged.id_digest = merged.id_digest.wrapping_add(progress.id_digest);
            merged.final_size = progress.final_size;
        }
    }

    /// Adds the entry if it is missing, which is only allowed in ascending order of `file_index`.
    pub(super) fn get_file_progress(&mut self, file_index: usize) -> &mut FileProgress {
        let index = self.files.partition_point(|progress| progress.file_index < file_index);
        if index == self.files.len() {
            self.files.push(FileProgress { file_index, document_count: 0, id_digest: 0, final_size: None });
        }
        &mut self.files[index]
    }

    /// Counts a document whose id an earlier one has. `is_filtered` is `InputSet::filters_duplicate_ids`.
    pub(super) fn push_duplicate(&mut self, document: &Document, is_filtered: bool) {
        if is_filtered {
            self.counts.filtered_count += 1;
        } else {
            let record = InvalidRecord::from_rejection(document, "an earlier record has the same id".into());
            self.push_invalid(InvalidRecord { is_rejected: false, ..record });
        }
    }

    pub(super) fn push_invalid(&mut self, record: InvalidRecord) {
        self.counts.invalid_count += 1;
        self.counts.rejected_count += u64::from(record.is_rejected);
        self.invalid_records.push(record);
    }
}
