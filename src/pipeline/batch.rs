//! The messages between the dispatcher and the sink workers: a [`Batch`] of documents, and its [`BatchAck`].

use std::ops::Range;
use std::sync::Arc;

use super::chunk::Chunk;
use super::delta::CheckpointDelta;
use super::ndjson::Document;

/// Consecutive document entries of one chunk, which have the same suffix.
pub struct ChunkRange {
    pub file_index: usize,
    pub chunk: Arc<Chunk>,
    pub entry_range: Range<usize>,
    pub suffix: Arc<str>,
}

impl ChunkRange {
    pub fn iter_documents(&self) -> impl Iterator<Item = Document<'_>> {
        self.entry_range.clone().map(|entry_index| self.chunk.get_document(entry_index, self.file_index, &self.suffix))
    }
}

/// The documents of one `Sink::write_batch` call. A batch without documents only advances the checkpoint.
#[derive(Default)]
pub struct Batch {
    /// Assigned by `AckTracker::register_batch`.
    pub sequence_number: u64,
    pub ranges: Vec<ChunkRange>,
    pub document_count: u64,
    pub input_bytes: u64,
    /// The hashes that this batch added to the batcher's in-flight ids.
    pub id_hashes: Vec<u128>,
    /// Complete except for the write statuses, which the sink worker adds.
    pub delta: CheckpointDelta,
}

pub struct BatchAck {
    pub sequence_number: u64,
    /// The `document_count` of the batch, including the documents that the sink rejected.
    pub sent_count: u64,
    pub id_hashes: Vec<u128>,
    pub delta: CheckpointDelta,
}
