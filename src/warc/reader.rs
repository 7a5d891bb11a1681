//! Reads the records of a plain or compressed WARC or ARC file sequentially, in batches, and resynchronises after
//! corruption.
//!
//! This is the general path, for input that the pipeline cannot parse in parallel: records that span gzip members,
//! very large members, and corrupt data.

use std::collections::VecDeque;
use std::io::BufRead;
use std::ops::Range;

use anyhow::Result;

use super::arc::{self, ArcParseResult};
use super::compression::ArchiveCompression;
use super::parser::{
    InputEnd, MAX_VERSION_LINE_BYTES, ParseResult, find_embedded_records, find_record_start, measure_padding,
    parse_record,
};
use crate::byte_source::{ByteSource, ByteSourceReader};
use crate::gzip::{MemberCodec, MemberEvent, MemberReader, SpillOptions};

const TARGET_BATCH_BYTES: usize = 1 << 20;

/// Identifies an item of a file: a reader that starts at `offset` yields it after `ordinal` other items.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RecordLocation {
    pub offset: u64,
    pub ordinal: u64,
}

#[derive(Debug)]
pub struct Corruption {
    /// The file offset of the corrupt data or, in a gzip file, of the member in which it starts.
    pub offset: u64,
    pub reason: &'static str,
    /// The `WARC-Record-ID`, if it could be parsed.
    pub id: Option<String>,
}

#[derive(Debug)]
pub enum ReadItem {
    /// The range of `RecordBatch::bytes` that [`parse_record`] parses as one valid record.
    Record(Range<usize>),
    Corruption(Corruption),
}

#[derive(Default)]
pub struct RecordBatch {
    /// Decompressed input.
    pub bytes: Vec<u8>,
    pub items: Vec<(RecordLocation, ReadItem)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RecordSyntax {
    Warc,
    /// The records are converted to WARC before a batch is returned.
    Arc,
}

enum InputStream<'a> {
    Plain(ByteSourceReader<'a>),
    Members(MemberReader<'a>),
}

pub struct ArchiveReader<'a> {
    stream: InputStream<'a>,
    syntax: RecordSyntax,
    batch: RecordBatch,
    /// The length of the prefix of `batch.bytes` that has been parsed.
    parsed_len: usize,
    /// The number of unparsed bytes that the next parse attempt needs.
    required_len: usize,
    /// The start of each buffered gzip member, as an offset in `batch.bytes` and a file offset.
    member_starts: VecDeque<(usize, u64)>,
    next_location: RecordLocation,
    /// Set after corruption: the bytes up to the next version line belong to the item that was already reported.
    is_resynchronizing: bool,
    has_ended: bool,
}

impl<'a> ArchiveReader<'a> {
    /// `offset` is 0 or a `RecordLocation::offset`.
    pub fn new(input: &'a dyn ByteSource, compression: ArchiveCompression, offset: u64) -> Self {
        let codec = (compression == ArchiveCompression::Gzip).then_some(MemberCodec::Gzip);
        Self::with_syntax(input, codec, RecordSyntax::Warc, offset)
    }

    pub(super) fn with_syntax(
        input: &'a dyn ByteSource,
        codec: Option<MemberCodec<'a>>,
        syntax: RecordSyntax,
        offset: u64,
    ) -> Self {
        let stream = match codec {
            None => InputStream::Plain(ByteSourceReader::new(input, offset)),
            Some(codec) => InputStream::Members(MemberReader::new(input, codec, offset)),
        };
        Self {
            stream,
            syntax,
            batch: RecordBatch::default(),
            parsed_len: 0,
            required_len: 0,
            member_starts: VecDeque::new(),
            next_location: RecordLocation { offset, ordinal: 0 },
            is_resynchronizing: false,
            has_ended: false,
        }
    }

    /// With `options`, a large member is inflated once instead of twice.
    pub fn with_spill(mut self, options: Option<SpillOptions<'a>>) -> Self {
        if let InputStream::Members(members) = &mut self.stream {
            members.set_spill_options(options);
        }
        self
    }

    /// The file offset up to which the input has been consumed.
    pub fn offset(&self) -> u64 {
        match &self.stream {
            InputStream::Plain(reader) => reader.offset() - self.unparsed_bytes().len() as u64,
            InputStream::Members(members) => members.offset(),
        }
    }

    /// Returns `None` at the end of the file, or once [`Self::offset`] is at least `end_offset` and a new reader at
    /// that offset would yield the same items as this one.
    pub fn next_batch(&mut self, end_offset: u64) -> Result<Option<RecordBatch>> {
        while !self.has_ended && !self.can_pause(end_offset) && !self.is_batch_full() {
            if self.unparsed_bytes().len() >= self.required_len.max(1) {
                self.parse_item(if self.is_between_members() { InputEnd::MemberBoundary } else { InputEnd::Partial });
            } else {
                self.read_input()?;
            }
        }
        if self.parsed_len == 0 && self.batch.items.is_empty() {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(2 * TARGET_BATCH_BYTES);
        bytes.extend_from_slice(self.unparsed_bytes());
        self.drop_parsed_members();
        for (buffer_offset, _) in &mut self.member_starts {
            // A member that started in an earlier batch must not appear to start at offset 0 of the next one.
            *buffer_offset = buffer_offset.checked_sub(self.parsed_len).unwrap_or(usize::MAX);
        }
        self.parsed_len = 0;
        let batch = std::mem::replace(&mut self.batch, RecordBatch { bytes, items: Vec::new() });
        Ok(Some(if self.syntax == RecordSyntax::Arc { convert_arc_batch(batch) } else { batch }))
    }

    /// The unparsed bytes are copied to the next batch, so a batch must be at least as large as they are.
    fn is_batch_full(&self) -> bool {
        self.parsed_len.max(self.batch.items.len() * size_of::<(RecordLocation, ReadItem)>())
            >= TARGET_BATCH_BYTES.max(self.unparsed_bytes().len())
    }

    fn unparsed_bytes(&self) -> &[u8] {
        &self.batch.bytes[self.parsed_len..]
    }

    fn is_between_members(&self) -> bool {
        matches!(&self.stream, InputStream::Members(members) if members.is_between_members())
    }

    fn can_pause(&self, end_offset: u64) -> bool {
        !self.is_resynchronizing
            && self.offset() >= end_offset
            && match &self.stream {
                InputStream::Plain(_) => true,
                InputStream::Members(members) => members.is_between_members() && self.unparsed_bytes().is_empty(),
            }
    }

    fn read_input(&mut self) -> Result<()> {
        let initial_len = self.batch.bytes.len();
        let event = match &mut self.stream {
            InputStream::Members(members) => members.read_next(&mut self.batch.bytes)?,
            InputStream::Plain(reader) => {
                self.batch.bytes.extend_from_slice(reader.peek()?);
                reader.check_source()?;
                let read_len = self.batch.bytes.len() - initial_len;
                reader.consume(read_len);
                if read_len == 0 { MemberEvent::End } else { MemberEvent::Bytes { member_offset: None } }
            }
        };
        match event {
            MemberEvent::Bytes { member_offset } => {
                self.member_starts.extend(member_offset.map(|offset| (initial_len, offset)));
                // The end of a streamed member adds no bytes, but may complete a record.
                if self.is_between_members() && member_offset.is_none() {
                    self.required_len = 0;
                }
            }
            MemberEvent::End => {
                self.parse_remaining_items();
                self.has_ended = true;
            }
            MemberEvent::Corruption { offset, reason } => {
                let initial_item_count = self.batch.items.len();
                self.parse_remaining_items();
                match self.batch.items[initial_item_count..].last_mut() {
                    Some((_, ReadItem::Corruption(truncated_record))) => truncated_record.reason = reason,
                    _ => self.push_item(None, ReadItem::Corruption(Corruption { offset, reason, id: None })),
                }
                self.is_resynchronizing = true;
            }
        }
        Ok(())
    }

    fn parse_remaining_items(&mut self) {
        while !self.unparsed_bytes().is_empty() {
            self.parse_item(InputEnd::Eof);
        }
        self.required_len = 0;
    }

    /// Advances `parsed_len` over one item or over skipped bytes, or sets `required_len`.
    fn parse_item(&mut self, input_end: InputEnd) {
        self.required_len = 0;
        if self.is_resynchronizing {
            let (record_start, max_line_len) = match self.syntax {
                RecordSyntax::Warc => (find_record_start(self.unparsed_bytes()), MAX_VERSION_LINE_BYTES),
                RecordSyntax::Arc => (arc::find_record_start(self.unparsed_bytes()), arc::MAX_HEADER_LINE_BYTES),
            };
            // The last bytes may be the start of a record's first line.
            let unparsed_len = self.unparsed_bytes().len();
            let retained_len = if input_end == InputEnd::Eof { 0 } else { max_line_len.min(unparsed_len) };
            self.parsed_len += record_start.unwrap_or(unparsed_len - retained_len);
            self.is_resynchronizing = record_start.is_none();
            self.required_len = if self.is_resynchronizing { retained_len + 1 } else { 0 };
            return;
        }
        let padding_len = measure_padding(self.unparsed_bytes());
        if padding_len > 0 {
            self.parsed_len += padding_len;
            return;
        }
        if self.syntax == RecordSyntax::Arc {
            return match arc::parse_record(self.unparsed_bytes(), input_end) {
                ArcParseResult::Incomplete(required_len) => self.required_len = required_len,
                ArcParseResult::Record(record_len) => self.accept_record(record_len),
                ArcParseResult::Corrupt { reason, skipped_len } => self.skip_corruption(reason, None, skipped_len),
            };
        }
        match parse_record(self.unparsed_bytes(), input_end) {
            ParseResult::Incomplete(required_len) => self.required_len = required_len,
            ParseResult::Record(_, record_len) => self.accept_record(record_len),
            ParseResult::Corrupt { reason, id } => {
                let extends_past_end = input_end == InputEnd::Eof
                    && matches!(parse_record(self.unparsed_bytes(), InputEnd::Partial), ParseResult::Incomplete(_));
                let skipped_len = match extends_past_end {
                    true => find_embedded_records(self.unparsed_bytes()).unwrap_or(self.unparsed_bytes().len()),
                    false => 1,
                };
                self.skip_corruption(reason, id, skipped_len);
            }
        }
    }

    fn accept_record(&mut self, record_len: usize) {
        let (offset, is_exact) = self.locate_unparsed_bytes();
        self.push_item(is_exact.then_some(offset), ReadItem::Record(self.parsed_len..self.parsed_len + record_len));
        self.parsed_len += record_len;
    }

    fn skip_corruption(&mut self, reason: &'static str, id: Option<String>, skipped_len: usize) {
        let (offset, _) = self.locate_unparsed_bytes();
        self.push_item(None, ReadItem::Corruption(Corruption { offset, reason, id }));
        self.parsed_len += skipped_len;
        self.is_resynchronizing = true;
    }

    /// Returns the file offset for the first unparsed byte, and whether a new reader there would start with that byte.
    fn locate_unparsed_bytes(&mut self) -> (u64, bool) {
        if matches!(self.stream, InputStream::Plain(_)) {
            return (self.offset(), true);
        }
        self.drop_parsed_members();
        let (buffer_offset, file_offset) = self.member_starts[0];
        (file_offset, buffer_offset == self.parsed_len)
    }

    /// Keeps the member that contains the first unparsed byte, and those after it.
    fn drop_parsed_members(&mut self) {
        while self.member_starts.get(1).is_some_and(|&(next_start, _)| next_start <= self.parsed_len) {
            self.member_starts.pop_front();
        }
    }

    /// Without an `exact_offset`, the item is located relative to the previous one.
    fn push_item(&mut self, exact_offset: Option<u64>, item: ReadItem) {
        let location = exact_offset.map_or(self.next_location, |offset| RecordLocation { offset, ordinal: 0 });
        self.batch.items.push((location, item));
        self.next_location = RecordLocation { ordinal: location.ordinal + 1, ..location };
    }
}

fn convert_arc_batch(RecordBatch { bytes: arc_bytes, mut items }: RecordBatch) -> RecordBatch {
    let mut bytes = Vec::with_capacity(arc_bytes.len());
    for (_, item) in &mut items {
        if let ReadItem::Record(range) = item {
            let start = bytes.len();
            arc::convert_record(&arc_bytes[range.clone()], &mut bytes);
            *range = start..bytes.len();
        }
    }
    RecordBatch { bytes, items }
}
