//! Builds batches from the ordered stream of chunks, and detects duplicate ids among the in-flight documents.
//!
//! A batch refers to ranges of chunks, so no document bytes are copied. The batcher runs on the dispatcher thread.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::batch::{Batch, ChunkRange};
use super::chunk::{Annotation, Chunk, EntryKind};
use super::config::PipelineConfig;
use super::delta::{CheckpointDelta, InvalidRecord};
use super::filter_monitor::FilterMonitor;
use super::ndjson::DEFAULT_SUFFIX;
use super::resume::{ResumeSkipper, compute_entry_hash};
use super::stitcher::{ChunkState, StitchedChunk};
use crate::checkpoint::{Checkpoint, RecordPosition};
use crate::id_set::IdSet;
use crate::progress::{Counter, Progress};
use crate::warc::ArchiveCompression;

/// Bounds the memory of invalid records, which count towards no other limit of a batch.
const MAX_INVALID_RECORDS_PER_BATCH: usize = 2000;

/// A batch is full when it reaches `max_document_count` or `target_bytes`, or before a document that would make it
/// exceed `max_bytes`. Its first document may have any size.
pub struct BatchLimits {
    pub max_document_count: u64,
    pub target_bytes: u64,
    pub max_bytes: u64,
}

impl BatchLimits {
    #[inline]
    fn is_reached_by(&self, batch: &Batch) -> bool {
        batch.document_count >= self.max_document_count
            || batch.delta.counts.submitted_bytes >= self.target_bytes.min(self.max_bytes)
            || batch.delta.invalid_records.len() >= MAX_INVALID_RECORDS_PER_BATCH
    }
}

/// The chunk that is being consumed.
struct ChunkCursor {
    file_index: usize,
    compression: Option<ArchiveCompression>,
    chunk: Arc<Chunk>,
    /// The next entry to consume.
    entry_index: usize,
    /// The input that the unconsumed entries cover.
    remaining_input_bytes: u64,
    final_file_size: Option<u64>,
}

pub struct Batcher<'a> {
    progress: &'a Progress,
    resume_skipper: ResumeSkipper<'a>,
    filter_monitor: FilterMonitor,
    cursor: Option<ChunkCursor>,
    /// The input that did not fit into the current chunk. It precedes the stitcher's next chunk.
    remainder: Option<StitchedChunk>,
    /// The suffix from the last `warcinfo` record of the current file.
    suffix: Arc<str>,
    batch: Batch,
    checks_duplicate_ids: bool,
    filters_duplicate_ids: bool,
    /// If a duplicate and its original were in flight together, the faster request would decide which one is stored.
    in_flight_ids: FxHashSet<u128>,
    id_set: Option<&'a Mutex<IdSet>>,
    /// Wrapping sum of the id hashes since the last call of `advance_checkpoint`.
    id_digest: u32,
    /// The last file that was added to `Counter::Files`.
    counted_file_index: Option<usize>,
}

impl<'a> Batcher<'a> {
    pub fn new(config: &PipelineConfig<'a>) -> Self {
        let start = &config.start;
        Self {
            progress: config.progress,
            resume_skipper: ResumeSkipper::new(config.inputs, start),
            filter_monitor: FilterMonitor::default(),
            cursor: None,
            remainder: None,
            suffix: start.position.as_ref().map_or(DEFAULT_SUFFIX.into(), |position| position.document_suffix.clone()),
            batch: Batch { delta: CheckpointDelta::empty_at(start.clone()), ..Batch::default() },
            checks_duplicate_ids: config.sink.config().rejects_duplicate_ids && config.inputs.may_have_duplicate_ids(),
            filters_duplicate_ids: config.inputs.filters_duplicate_ids(),
            in_flight_ids: FxHashSet::default(),
            id_set: config.id_set,
            id_digest: 0,
            counted_file_index: None,
        }
    }

    /// The batch that is being filled.
    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    pub fn filter_monitor(&self) -> &FilterMonitor {
        &self.filter_monitor
    }

    pub fn needs_chunk(&self) -> bool {
        self.cursor.is_none()
    }

    /// Returns the index of the file that the next entry comes from.
    pub fn get_file_index(&self) -> usize {
        self.cursor.as_ref().map_or(self.batch.delta.end.file_index, |cursor| cursor.file_index)
    }

    /// If this returns a chunk, it must be passed to [`Self::accept_chunk`] before the stitcher's next one.
    pub fn take_remainder(&mut self) -> Option<StitchedChunk> {
        self.remainder.take()
    }

    /// Makes `stitched` the current chunk. Blocks until it is encoded.
    pub fn accept_chunk(&mut self, stitched: StitchedChunk) -> Result<()> {
        let StitchedChunk { file_index, compression, state, mut input_bytes, mut final_file_size } = stitched;
        let (chunk, remainder) = state.into_chunk()?;
        if let Some(task) = remainder {
            input_bytes -= task.input_bytes;
            self.remainder = Some(StitchedChunk {
                file_index,
                compression,
                input_bytes: task.input_bytes,
                state: ChunkState::Deferred(task),
                final_file_size: final_file_size.take(),
            });
        }
        self.cursor = Some(ChunkCursor {
            file_index,
            compression,
            entry_index: self.resume_skipper.skip_entries(&chunk, final_file_size.is_some())?,
            chunk: Arc::new(chunk),
            remaining_input_bytes: input_bytes,
            final_file_size,
        });
        Ok(())
    }

    /// Adds entries of the current chunk to the batch. Returns true if the batch is full. After an error, the batch
    /// must not be sent.
    pub fn fill_batch(&mut self, limits: &BatchLimits) -> Result<bool> {
        let Some(mut cursor) = self.cursor.take() else { return Ok(limits.is_reached_by(&self.batch)) };
        let (first_index, entry_count) = (cursor.entry_index, cursor.chunk.entries.len());
        while cursor.entry_index < entry_count
            && !limits.is_reached_by(&self.batch)
            && self.add_entry(&cursor, limits.max_bytes)?
        {
            cursor.entry_index += 1;
        }
        if cursor.entry_index > first_index {
            self.advance_checkpoint(&cursor);
            self.collect_annotations(&cursor, first_index);
        }
        let consumed_input_bytes = match (entry_count - first_index) as u64 {
            0 => cursor.remaining_input_bytes,
            available_count => {
                cursor.remaining_input_bytes * (cursor.entry_index - first_index) as u64 / available_count
            }
        };
        cursor.remaining_input_bytes -= consumed_input_bytes;
        self.batch.input_bytes += consumed_input_bytes;
        if cursor.entry_index < entry_count {
            self.cursor = Some(cursor);
            return Ok(true);
        }
        if let Some(size) = cursor.final_file_size {
            self.complete_file(cursor.file_index, size);
        }
        Ok(limits.is_reached_by(&self.batch))
    }

    pub fn take_batch(&mut self) -> Batch {
        let delta = CheckpointDelta::empty_at(self.batch.delta.end.clone());
        std::mem::replace(&mut self.batch, Batch { delta, ..Batch::default() })
    }

    /// Stops tracking acknowledged ids. The target itself rejects later duplicates of them.
    pub fn release_ids(&mut self, id_hashes: &[u128]) {
        for id_hash in id_hashes {
            self.in_flight_ids.remove(id_hash);
        }
    }

    /// Returns false if the entry at `cursor` does not fit into the batch.
    fn add_entry(&mut self, cursor: &ChunkCursor, max_bytes: u64) -> Result<bool> {
        match &cursor.chunk.entries[cursor.entry_index].kind {
            EntryKind::WarcinfoSuffix(suffix) => self.suffix = suffix.clone(),
            EntryKind::Filtered(rejection) => {
                self.batch.delta.counts.filtered_count += 1;
                self.filter_monitor.record_rejection(*rejection);
            }
            EntryKind::Invalid(entry) => self.batch.delta.push_invalid(InvalidRecord {
                file_index: cursor.file_index,
                offset: entry.offset,
                id: entry.id.clone(),
                reason: entry.reason.to_string(),
                is_rejected: false,
            }),
            EntryKind::Document { id_hash, .. } => return self.add_document(cursor, *id_hash, max_bytes),
        }
        Ok(true)
    }

    fn add_document(&mut self, cursor: &ChunkCursor, id_hash: u128, max_bytes: u64) -> Result<bool> {
        let ChunkCursor { file_index, ref chunk, entry_index, .. } = *cursor;
        let (batch, document) = (&mut self.batch, chunk.get_document(entry_index, file_index, &self.suffix));
        if batch.document_count > 0 && batch.delta.counts.submitted_bytes + document.byte_len() as u64 > max_bytes {
            return Ok(false);
        }
        batch.delta.counts.submitted_count += 1;
        batch.delta.counts.submitted_bytes += document.byte_len() as u64;
        self.id_digest = self.id_digest.wrapping_add(id_hash as u32);
        self.filter_monitor.record_document();
        let is_new_id = match self.id_set {
            Some(id_set) => id_set.lock().insert(id_hash)?,
            None => !self.checks_duplicate_ids || self.in_flight_ids.insert(id_hash),
        };
        if !is_new_id {
            batch.delta.push_duplicate(&document, self.filters_duplicate_ids);
            return Ok(true);
        } else if self.checks_duplicate_ids {
            batch.id_hashes.push(id_hash);
        }
        batch.document_count += 1;
        match batch.ranges.last_mut() {
            Some(range) if Arc::ptr_eq(&range.chunk, chunk) && range.entry_range.end == entry_index => {
                range.entry_range.end += 1
            }
            _ => batch.ranges.push(ChunkRange {
                file_index,
                chunk: chunk.clone(),
                entry_range: entry_index..entry_index + 1,
                suffix: self.suffix.clone(),
            }),
        }
        Ok(true)
    }

    /// Adds the annotations of the entries from `first_index` up to `cursor` to the batch's delta.
    fn collect_annotations(&mut self, cursor: &ChunkCursor, first_index: usize) {
        let (delta, chunk) = (&mut self.batch.delta, &cursor.chunk);
        for (entry_index, annotation) in chunk.find_annotations(first_index..cursor.entry_index) {
            match annotation {
                Annotation::Attachment(attachment) => delta.attachments.push((cursor.file_index, attachment.clone())),
                Annotation::UndecodableBody => {
                    delta.undecodable_bodies.push((cursor.file_index, chunk.entries[*entry_index].location.offset));
                }
            }
        }
    }

    /// Sets the end of the batch's delta to `cursor`.
    fn advance_checkpoint(&mut self, cursor: &ChunkCursor) {
        let last_entry = &cursor.chunk.entries[cursor.entry_index - 1];
        let position = RecordPosition {
            offset: last_entry.location.offset,
            skip_count: last_entry.location.ordinal + 1,
            last_entry_hash: compute_entry_hash(last_entry),
            compression: cursor.compression,
            document_suffix: self.suffix.clone(),
        };
        self.batch.delta.end = Checkpoint { file_index: cursor.file_index, position: Some(position) };
        let file_progress = self.batch.delta.get_file_progress(cursor.file_index);
        file_progress.id_digest = file_progress.id_digest.wrapping_add(std::mem::take(&mut self.id_digest));
        self.count_file_once(cursor.file_index);
    }

    fn complete_file(&mut self, file_index: usize, size: u64) {
        self.count_file_once(file_index);
        self.batch.delta.get_file_progress(file_index).final_size = Some(size);
        self.batch.delta.end = Checkpoint { file_index: file_index + 1, position: None };
        self.suffix = DEFAULT_SUFFIX.into();
    }

    fn count_file_once(&mut self, file_index: usize) {
        if self.counted_file_index.replace(file_index) != Some(file_index) {
            self.progress.add_to_counter(Counter::Files, 1);
        }
    }
}
