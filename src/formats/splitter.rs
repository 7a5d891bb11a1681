//! Reads a file's text sequentially and divides it into [`TextSplit`]s of complete entries.

use std::io::{self, Read};

use super::decode::{self, ByteStream};
use super::entry::{EntryError, EntryPosition, MAX_ENTRY_BYTES};
use super::file_format::FileFormat;
use super::line_ends::LineEndReader;
use super::parse_options::{ParseOptions, open_text_stream};
use super::text_split::{TextSplit, iter_extents};
use super::{json, lines, log};

/// A split of this size usually fills one pipeline chunk, because short lines grow up to fivefold as JSON.
const TARGET_SPLIT_BYTES: usize = 256 << 10;
/// Most files of a large directory fit into this. A larger allocation for each would cause system calls and page faults.
const INITIAL_BUFFER_BYTES: usize = 4 << 10;

/// An iterator over the splits of one file. Its memory is bounded by [`MAX_ENTRY_BYTES`].
pub struct TextSplitter<'a> {
    format: FileFormat,
    guesses_encoding: bool,
    stream: ByteStream<'a>,
    buffer: Vec<u8>,
    offset: u64,
    line: u64,
    min_offset: u64,
    is_eof: bool,
    read_error: Option<io::Error>,
}

impl<'a> TextSplitter<'a> {
    /// Skips the entries before `min_offset`, which is 0 or the `offset` or `end` of an [`EntryPosition`].
    pub fn new(options: &ParseOptions, bytes: impl Read + Send + 'a, min_offset: u64) -> io::Result<Self> {
        Self::resume(options, bytes, 0, 1, min_offset)
    }

    /// As [`Self::new`], but `bytes` begins at the `offset` and `line` of an entry or a split, at or before
    /// `min_offset`. `offset` must be 0 unless [`ParseOptions::is_seekable`].
    pub fn resume(
        options: &ParseOptions,
        bytes: impl Read + Send + 'a,
        offset: u64,
        line: u64,
        min_offset: u64,
    ) -> io::Result<Self> {
        let text = open_text_stream(options, bytes)?;
        let mut splitter = Self {
            format: options.format.clone(),
            guesses_encoding: options.encoding_fallback.is_some(),
            stream: if options.keeps_carriage_returns { text } else { Box::new(LineEndReader::new(text)) },
            buffer: Vec::new(),
            offset,
            line,
            min_offset,
            is_eof: false,
            read_error: None,
        };
        let first_offset =
            if splitter.format.is_single_split() { options.start } else { min_offset.max(options.start) };
        while splitter.offset < first_offset && !splitter.is_eof {
            splitter.read_more(TARGET_SPLIT_BYTES.min((first_offset - splitter.offset) as usize));
            splitter.skip_bytes(splitter.buffer.len());
        }
        Ok(splitter)
    }

    pub fn find_first_entry(mut self) -> Option<EntryPosition> {
        let format = self.format.clone();
        self.find_map(|split| split.list_positions(&format).first().copied())
    }

    /// Parses only the last two splits. Returns `None` if they contain no entry, end in a read error, or contain a row
    /// that appended text may still complete.
    pub fn find_last_entry(self) -> Option<EntryPosition> {
        let format = self.format.clone();
        let [previous, last] = self.fold([None, None], |[_, previous], split| [previous, Some(split)]);
        let last = last.filter(|split| split.read_error.is_none())?;
        let mut has_open_row = false;
        for split in previous.iter().chain([&last]) {
            split.for_each_entry(&format, |entry| {
                has_open_row |= matches!(entry.members, Err(EntryError::UnclosedQuote))
            });
        }
        if has_open_row {
            return None;
        }
        last.list_positions(&format).pop().or_else(|| previous?.list_positions(&format).pop())
    }

    fn read_more(&mut self, byte_count: usize) {
        let is_first_read = self.offset == 0 && self.buffer.is_empty();
        self.buffer.reserve(if is_first_read { INITIAL_BUFFER_BYTES } else { byte_count });
        match decode::fill_buffer(&mut self.stream, &mut self.buffer, byte_count) {
            Ok(has_more) => self.is_eof = !has_more,
            Err(error) => (self.is_eof, self.read_error) = (true, Some(error)),
        }
    }

    fn skip_bytes(&mut self, length: usize) {
        self.line += lines::count_line_feeds(&self.buffer[..length]);
        self.offset += length as u64;
        self.buffer.drain(..length);
    }

    fn take_split(&mut self, length: usize) -> TextSplit {
        let rest = self.buffer.split_off(length);
        let text = std::mem::replace(&mut self.buffer, rest);
        let (offset, line) = (self.offset, self.line);
        self.line += lines::count_line_feeds(&text);
        self.offset += length as u64;
        TextSplit {
            text,
            offset,
            line,
            min_offset: self.min_offset,
            read_error: None,
            guesses_encoding: self.guesses_encoding,
        }
    }

    fn create_error_split(&self, reason: String) -> TextSplit {
        TextSplit {
            offset: self.offset,
            line: self.line,
            read_error: Some(reason),
            ..TextSplit::from_sample(Vec::new(), false)
        }
    }

    /// Returns the length of the entries in the buffer that are known to be complete.
    fn measure_complete_entries(&self) -> usize {
        let text = &self.buffer[..];
        let fast_length = match &self.format {
            FileFormat::JsonLines => Some(lines::trim_partial_line(text).len()),
            FileFormat::Table(_) if memchr::memchr(b'"', text).is_none() => Some(lines::trim_partial_line(text).len()),
            FileFormat::Log(log_format) => log::find_last_entry_start(*log_format, text),
            _ => None,
        };
        // Text without LF may still contain lines that end in a run of NUL.
        fast_length.filter(|length| *length > 0).unwrap_or_else(|| {
            let last = iter_extents(&self.format, text, false).last();
            let is_json = matches!(self.format, FileFormat::JsonValues | FileFormat::JsonElements);
            last.map_or_else(
                || if is_json { json::measure_separators(text) } else { 0 },
                |(offset, extent)| offset + extent.next,
            )
        })
    }

    fn skip_oversized_entry(&mut self) -> TextSplit {
        let limit = format!("longer than the limit of {} MiB", MAX_ENTRY_BYTES >> 20);
        // Reading can continue only in a format in which a line end is certain to end the entry.
        if matches!(self.format, FileFormat::JsonValues | FileFormat::JsonElements | FileFormat::Page { .. }) {
            (self.is_eof, self.buffer) = (true, Vec::new());
            return self.create_error_split(format!("an entry is {limit}; the rest of the file was not read"));
        }
        let split = self.create_error_split(format!("a line is {limit}"));
        loop {
            let extent = lines::find_line_extent(&self.buffer, self.is_eof);
            self.skip_bytes(extent.map_or(self.buffer.len(), |extent| extent.next));
            if extent.is_some() {
                return split;
            }
            self.read_more(TARGET_SPLIT_BYTES);
        }
    }
}

impl Iterator for TextSplitter<'_> {
    type Item = TextSplit;

    fn next(&mut self) -> Option<TextSplit> {
        while !self.is_eof {
            self.read_more(self.buffer.len().clamp(TARGET_SPLIT_BYTES, MAX_ENTRY_BYTES / 4));
            match if self.is_eof { 0 } else { self.measure_complete_entries() } {
                0 if self.buffer.len() > MAX_ENTRY_BYTES && !self.is_eof => return Some(self.skip_oversized_entry()),
                0 => {}
                complete_length => return Some(self.take_split(complete_length)),
            }
        }
        // An entry that a read error truncated is discarded, so that no partial entry is indexed.
        let complete_length =
            if self.read_error.is_some() { self.measure_complete_entries() } else { self.buffer.len() };
        if complete_length > 0 {
            return Some(self.take_split(complete_length));
        }
        self.buffer.clear();
        let read_error = self.read_error.take()?;
        Some(self.create_error_split(format!("the rest of the file cannot be read: {read_error}")))
    }
}
