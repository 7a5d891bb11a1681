//! Encodes WARC input into chunks on the rayon pool: inflates gzip members, parses and filters records, and writes
//! documents. This is the hot path.

use std::cell::RefCell;
use std::sync::Arc;

use super::chunk::{Annotation, Attachment, Chunk, EncodeTask, TARGET_CHUNK_BYTES};
use super::ndjson;
use crate::document::{BodyStatus, Mapping, Origin, RecordFilter, SelectedRecord, SelectionError};
use crate::gzip::Inflater;
use crate::warc::{self, ArchiveCompression, InputEnd, ParseResult, ReadItem, Record, RecordBatch, RecordLocation};

/// Every later document of the file contains a copy of the `warcinfo` record.
const MAX_WARCINFO_BYTES: usize = 1 << 20;
/// No further gzip member of a split is inflated once its chunk has this size.
const SOFT_MAX_CHUNK_BYTES: usize = 4 * TARGET_CHUNK_BYTES;
/// No further record of a split is encoded at this size. It fits the largest member that `Inflater` accepts.
const HARD_MAX_CHUNK_BYTES: usize = 24 << 20;
/// JSON escaping expands a byte to at most six. Only compressed HTTP bodies grow by more.
const MAX_ESCAPE_EXPANSION: usize = 6;

pub struct RecordEncoder {
    pub mapping: Mapping,
    pub filter: RecordFilter,
    /// The `_index` of each document, if one run writes to several indices.
    pub index_name: Option<String>,
    /// If set, each document ends with this path as `ax_path` and its record's offset as `ax_offset`.
    pub source_path: Option<String>,
    pub extract_attachment: Option<ExtractAttachment>,
}

/// Derives an attachment from a document's id, offset and record. It also runs on splits that are later discarded.
type ExtractAttachment = fn(&str, u64, &Record) -> Option<Attachment>;

impl RecordEncoder {
    pub fn new(mapping: Mapping, filter: RecordFilter) -> Self {
        Self { mapping, filter, index_name: None, source_path: None, extract_attachment: None }
    }

    /// Encodes the leading complete and valid records of `bytes`, which start at file offset `start_offset`, and
    /// returns the file offset after them. The stitcher reads the rest sequentially.
    pub(super) fn encode_split(
        &self,
        bytes: &[u8],
        start_offset: u64,
        compression: ArchiveCompression,
        chunk: &mut Chunk,
    ) -> u64 {
        let consumed_len = match compression {
            _ if chunk.is_deferred() => 0,
            ArchiveCompression::None => self.encode_records(bytes, chunk, |relative_offset, _| RecordLocation {
                offset: start_offset + relative_offset as u64,
                ordinal: 0,
            }),
            ArchiveCompression::Gzip => self.encode_members(bytes, start_offset, chunk),
        };
        start_offset + consumed_len as u64
    }

    /// Returns the compressed length of the leading gzip members that were encoded completely.
    fn encode_members(&self, bytes: &[u8], start_offset: u64, chunk: &mut Chunk) -> usize {
        thread_local! {
            static INFLATER: RefCell<Inflater> = RefCell::default();
        }
        INFLATER.with_borrow_mut(|inflater| {
            let mut consumed_len = 0;
            while chunk.memory_bytes() < SOFT_MAX_CHUNK_BYTES
                && let Some((compressed_len, member)) = inflater.inflate_member(&bytes[consumed_len..])
            {
                let (entry_count, offset) = (chunk.entries.len(), start_offset + consumed_len as u64);
                if self.encode_records(member, chunk, |_, ordinal| RecordLocation { offset, ordinal }) < member.len() {
                    chunk.truncate(entry_count);
                    if member.len() > SOFT_MAX_CHUNK_BYTES {
                        inflater.release_pages();
                    }
                    break;
                }
                consumed_len += compressed_len;
            }
            consumed_len
        })
    }

    /// Returns the length of the leading records that were encoded. `locate_record` receives a record's offset in
    /// `bytes` and its ordinal.
    fn encode_records(
        &self,
        bytes: &[u8],
        chunk: &mut Chunk,
        locate_record: impl Fn(usize, u64) -> RecordLocation,
    ) -> usize {
        let (mut consumed_len, mut ordinal) = (warc::measure_padding(bytes), 0);
        let max_chunk_bytes =
            HARD_MAX_CHUNK_BYTES.min(chunk.memory_bytes() + SOFT_MAX_CHUNK_BYTES + MAX_ESCAPE_EXPANSION * bytes.len());
        while consumed_len < bytes.len()
            && chunk.memory_bytes() < max_chunk_bytes
            && let ParseResult::Record(record, record_len) =
                warc::parse_record(&bytes[consumed_len..], InputEnd::MemberBoundary)
            && self.encode_record(&record, locate_record(consumed_len, ordinal), chunk)
        {
            consumed_len += record_len;
            ordinal += 1;
        }
        consumed_len
    }

    /// `input_bytes` is 0, because the stitcher accounts for the input of `batch`.
    pub(super) fn build_task(self: Arc<Self>, batch: RecordBatch) -> EncodeTask {
        let buffered_bytes = batch.bytes.len();
        let encode = Box::new(move |chunk: &mut Chunk| {
            self.encode_batch(batch, chunk).map(|remainder| self.build_task(remainder))
        });
        EncodeTask { input_bytes: 0, buffered_bytes, encode }
    }

    /// Returns the items that do not fit into `chunk`.
    fn encode_batch(&self, batch: RecordBatch, chunk: &mut Chunk) -> Option<RecordBatch> {
        let mut items = batch.items.into_iter();
        while !chunk.is_full() {
            let (location, item) = items.next()?;
            match item {
                ReadItem::Corruption(corruption) => {
                    chunk.push_invalid(location, corruption.offset, corruption.id, corruption.reason)
                }
                ReadItem::Record(range) => match warc::parse_record(&batch.bytes[range.clone()], InputEnd::Eof) {
                    ParseResult::Record(record, _) if self.encode_record(&record, location, chunk) => {}
                    ParseResult::Record(..) => {
                        let items = [(location, ReadItem::Record(range))].into_iter().chain(items).collect();
                        return Some(RecordBatch { items, ..batch });
                    }
                    _ => unreachable!("ArchiveReader has already parsed this record"),
                },
            }
        }
        (items.len() > 0).then(|| RecordBatch { items: items.collect(), ..batch })
    }

    /// Pushes one entry. Returns false, and pushes nothing, if `record` is too large for `chunk`.
    fn encode_record(&self, record: &Record, location: RecordLocation, chunk: &mut Chunk) -> bool {
        if record.is_type("warcinfo") {
            if record.header.len() + record.block.len() > MAX_WARCINFO_BYTES {
                chunk.push_invalid(location, location.offset, None, "the warcinfo record exceeds the limit of 1 MiB");
            } else {
                let member = self.mapping.encode_warc_info(record);
                let suffix =
                    member.map_or(ndjson::DEFAULT_SUFFIX.into(), |member| ndjson::build_suffix(&member).into());
                chunk.push_suffix(location, suffix);
            }
            return true;
        }
        match SelectedRecord::select(record, self.mapping, &self.filter, chunk.max_input_bytes()) {
            Ok(selected) => self.encode_document(record, &selected, location, chunk),
            Err(SelectionError::Filtered(rejection)) => {
                chunk.push_filtered(location, rejection);
                true
            }
            Err(SelectionError::TooLarge) => false,
        }
    }

    fn encode_document(
        &self,
        record: &Record,
        selected: &SelectedRecord,
        location: RecordLocation,
        chunk: &mut Chunk,
    ) -> bool {
        let id = &selected.id;
        let origin = self.source_path.as_deref().map(|path| Origin { path, offset: location.offset });
        let mut status = BodyStatus::Decoded;
        chunk.push_document(location, id, self.index_name.as_deref(), |output| {
            status = selected.write_document(origin, output);
        });
        match status {
            BodyStatus::Decoded => {}
            BodyStatus::Undecodable => chunk.annotate_last_entry(Annotation::UndecodableBody),
            BodyStatus::TooLarge => {
                chunk.truncate(chunk.entries.len() - 1);
                return false;
            }
        }
        if let Some(attachment) = self.extract_attachment.and_then(|extract| extract(id, location.offset, record)) {
            chunk.attach(attachment);
        }
        true
    }
}
