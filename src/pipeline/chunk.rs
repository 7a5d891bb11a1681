//! [`Chunk`], the encoded form of consecutive records of one file, and [`EncodeTask`], the work that fills one.
//!
//! A chunk has one entry for each record. The bytes of a document entry are a header and an opaque body (see
//! `ndjson.rs`), stored in one buffer for the whole chunk.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::{Receiver, bounded};
use xxhash_rust::xxh3::xxh3_128;

use super::budget::{ByteBudget, Reservation};
use super::buffer_pool::ChunkBuffer;
use super::ndjson::{self, Document};
use crate::document::FilterRejection;
use crate::threads::catch_panic;
use crate::warc::RecordLocation;

/// Splits are sized to encode to about this many bytes.
pub(super) const TARGET_CHUNK_BYTES: usize = 1 << 20;
/// The largest record or task that is encoded ahead of the stream. Common Crawl truncates pages at 5 MiB.
pub(super) const MAX_AHEAD_INPUT_BYTES: usize = 6 << 20;
/// Bounds the memory of invalid entries, which add no bytes to the buffer.
const MAX_ENTRY_COUNT: usize = 8 << 10;
/// The id of a corrupt record can be as long as its header, and is truncated to this length.
const MAX_INVALID_ID_BYTES: usize = 512;

/// Data that belongs to a document, and reaches the `CheckpointStore` only if that document is submitted.
pub type Attachment = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub struct Chunk {
    buffer: ChunkBuffer,
    pub(super) entries: Vec<Entry>,
    /// Each with the index of its entry, in ascending order.
    annotations: Vec<(usize, Annotation)>,
    /// The total length of the `EntryKind::WarcinfoSuffix` strings.
    suffix_bytes: usize,
    mode: EncodeMode,
    /// The chunk's reservation in the chunk budget, held until the dispatcher receives the chunk.
    pub(super) reservation: Option<Reservation>,
}

/// Where and when a chunk is filled, which determines the input that it accepts.
#[derive(Clone, Copy, Default, PartialEq)]
enum EncodeMode {
    /// On the rayon pool, ahead of the stream. It accepts records up to `MAX_AHEAD_INPUT_BYTES`.
    #[default]
    Ahead,
    /// On the rayon pool, while the chunk budget is exhausted. It accepts nothing.
    Deferred,
    /// On the dispatcher thread, as the next chunk of the stream. Its first record may have any size.
    Next,
}

/// Optional data of a document entry, stored separately so that `Entry` stays small.
pub(super) enum Annotation {
    Attachment(Attachment),
    UndecodableBody,
}

pub(super) struct Entry {
    pub location: RecordLocation,
    /// The end of its bytes in the buffer. They start at the `buffer_end` of the previous entry.
    buffer_end: usize,
    pub kind: EntryKind,
}

pub(super) enum EntryKind {
    Document {
        header_len: usize,
        /// The hash of the header, which contains the index name and the id.
        id_hash: u128,
    },
    /// A `warcinfo` record, as the suffix of the documents that follow it.
    WarcinfoSuffix(Arc<str>),
    Filtered(FilterRejection),
    Invalid(Box<InvalidEntry>),
}

pub(super) struct InvalidEntry {
    pub offset: u64,
    pub id: Option<String>,
    pub reason: Cow<'static, str>,
}

impl Chunk {
    /// `write_object` appends one JSON object, on one line. `index_name` is required if the sink has no default index.
    #[inline]
    pub fn push_document(
        &mut self,
        location: RecordLocation,
        id: &str,
        index_name: Option<&str>,
        write_object: impl FnOnce(&mut Vec<u8>),
    ) {
        let bytes = &mut self.buffer.bytes;
        let start = bytes.len();
        ndjson::write_header(bytes, index_name, id);
        let kind = EntryKind::Document { header_len: bytes.len() - start, id_hash: xxh3_128(&bytes[start..]) };
        ndjson::write_body(bytes, write_object);
        self.push_entry(location, kind);
    }

    /// `reported_offset` is the file offset in the warning and in the stored invalid record.
    pub fn push_invalid(
        &mut self,
        location: RecordLocation,
        reported_offset: u64,
        id: Option<String>,
        reason: impl Into<Cow<'static, str>>,
    ) {
        let id = id.map(|id| id[..id.floor_char_boundary(MAX_INVALID_ID_BYTES)].to_owned());
        let entry = InvalidEntry { offset: reported_offset, id, reason: reason.into() };
        self.push_entry(location, EntryKind::Invalid(entry.into()));
    }

    pub(super) fn push_filtered(&mut self, location: RecordLocation, rejection: FilterRejection) {
        self.push_entry(location, EntryKind::Filtered(rejection));
    }

    pub(super) fn push_suffix(&mut self, location: RecordLocation, suffix: Arc<str>) {
        self.suffix_bytes += suffix.len();
        self.push_entry(location, EntryKind::WarcinfoSuffix(suffix));
    }

    fn push_entry(&mut self, location: RecordLocation, kind: EntryKind) {
        self.entries.push(Entry { location, buffer_end: self.buffer.bytes.len(), kind });
    }

    /// Attaches data to the document that was pushed last.
    pub fn attach(&mut self, attachment: Attachment) {
        self.annotate_last_entry(Annotation::Attachment(attachment));
    }

    pub(super) fn annotate_last_entry(&mut self, annotation: Annotation) {
        self.annotations.push((self.entries.len() - 1, annotation));
    }

    pub(super) fn find_annotations(&self, entry_range: Range<usize>) -> &[(usize, Annotation)] {
        let find_first_from = |bound| self.annotations.partition_point(|(entry_index, _)| *entry_index < bound);
        &self.annotations[find_first_from(entry_range.start)..find_first_from(entry_range.end)]
    }

    /// Panics if the entry is not a document.
    pub(super) fn get_document<'a>(&'a self, entry_index: usize, file_index: usize, suffix: &'a str) -> Document<'a> {
        let Entry { location, buffer_end, kind: EntryKind::Document { header_len, .. } } = self.entries[entry_index]
        else {
            panic!("entry {entry_index} is not a document")
        };
        let buffer_start = entry_index.checked_sub(1).map_or(0, |previous| self.entries[previous].buffer_end);
        let entry_bytes = &self.buffer.bytes[buffer_start..buffer_end];
        Document { entry_bytes, header_len, suffix: suffix.as_bytes(), file_index, offset: location.offset }
    }

    pub(super) fn truncate(&mut self, entry_count: usize) {
        self.entries.truncate(entry_count);
        self.annotations.truncate(self.find_annotations(0..entry_count).len());
        self.buffer.bytes.truncate(self.entries.last().map_or(0, |entry| entry.buffer_end));
    }

    /// Tasks must check this: short rows with long column names encode to hundreds of times their input size.
    pub fn is_full(&self) -> bool {
        self.memory_bytes() >= 2 * TARGET_CHUNK_BYTES || self.entries.len() >= MAX_ENTRY_COUNT
    }

    pub(super) fn is_deferred(&self) -> bool {
        self.mode == EncodeMode::Deferred
    }

    /// The size of the largest record or task that may be encoded next. A larger one gets a chunk of its own.
    pub(super) fn max_input_bytes(&self) -> usize {
        if self.mode == EncodeMode::Next && self.entries.is_empty() { usize::MAX } else { MAX_AHEAD_INPUT_BYTES }
    }

    pub(super) fn buffer_len(&self) -> usize {
        self.buffer.bytes.len()
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.buffer_len() + self.suffix_bytes + self.entries.len() * size_of::<Entry>()
    }

    /// Fills a chunk on the rayon pool. The pool never blocks on `budget`: `fill` must instead leave its work undone
    /// if the chunk [is deferred](Self::is_deferred).
    pub(super) fn build_on_pool<T: Send + 'static>(
        budget: &Arc<ByteBudget>,
        fill: impl FnOnce(&mut Self) -> Result<T> + Send + 'static,
    ) -> Receiver<Result<(Self, T)>> {
        let (budget, (sender, receiver)) = (budget.clone(), bounded(1));
        rayon::spawn(move || {
            let mode = if budget.is_exhausted() { EncodeMode::Deferred } else { EncodeMode::Ahead };
            let _ = sender.send(Self::build(mode, fill).map(|(mut chunk, result)| {
                chunk.reservation = Some(budget.reserve(chunk.memory_bytes()));
                (chunk, result)
            }));
        });
        receiver
    }

    /// Fills the next chunk of the stream on this thread.
    pub(super) fn build_next<T>(fill: impl FnOnce(&mut Self) -> T) -> Result<(Self, T)> {
        Self::build(EncodeMode::Next, |chunk| Ok(fill(chunk)))
    }

    fn build<T>(mode: EncodeMode, fill: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Self, T)> {
        catch_panic(|| {
            let mut chunk = Self { buffer: ChunkBuffer::take_from_pool(), mode, ..Self::default() };
            let result = fill(&mut chunk)?;
            chunk.buffer.shrink_if_underused();
            Ok((chunk, result))
        })
    }
}

/// A part of a file that any thread can encode.
pub struct EncodeTask {
    /// The part of `InputSet::get_size` that this task covers.
    pub input_bytes: u64,
    /// The memory that `encode` owns until it has run.
    pub buffered_bytes: usize,
    pub encode: EncodeFn,
}

/// Pushes entries to a chunk. If it stops at a full chunk, it returns the task for the remainder.
type EncodeFn = Box<dyn FnOnce(&mut Chunk) -> Option<EncodeTask> + Send>;

impl EncodeTask {
    /// Keeps `reservation` until this task and the tasks for its remainder have run.
    #[expect(clippy::only_used_in_recursion, reason = "the reservation is used by dropping it")]
    pub(super) fn with_reservation(self, reservation: Reservation) -> Self {
        let encode = self.encode;
        let encode = Box::new(move |chunk: &mut Chunk| Some(encode(chunk)?.with_reservation(reservation)));
        Self { encode, ..self }
    }

    /// Returns the task for the remainder, which is the whole task if `chunk` does not accept it.
    pub(super) fn encode_into(self, chunk: &mut Chunk) -> Option<Self> {
        if self.buffered_bytes > chunk.max_input_bytes() || chunk.is_deferred() {
            return Some(self);
        }
        (self.encode)(chunk)
    }
}
