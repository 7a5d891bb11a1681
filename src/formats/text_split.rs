//! Iterates over the entries of one split, and parses each with the parser of the file's format.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::entry::{Entry, EntryError, EntryPosition, Members, recycle_members};
use super::file_format::FileFormat;
use super::lines::{self, Extent};
use super::{json, json_wrapper, log, page};
use crate::text::{decode_utf8_lossy, detect_encoding};

/// A run of complete entries, which can be parsed independently of the other splits.
pub struct TextSplit {
    pub(super) text: Vec<u8>,
    pub(super) offset: u64,
    pub(super) line: u64,
    /// Entries before this offset are skipped. Only a page that is parsed as a single split has any.
    pub(super) min_offset: u64,
    /// If set, the split has no entries, and this is the reason why that part of the file cannot be read.
    pub(super) read_error: Option<String>,
    /// Whether an entry that is not UTF-8 is decoded separately, with a guessed encoding.
    pub(super) guesses_encoding: bool,
}

/// Yields the offset of each entry of `text`, and its extent relative to that offset.
pub(super) fn iter_extents(format: &FileFormat, text: &[u8], is_eof: bool) -> impl Iterator<Item = (usize, Extent)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = match format {
            FileFormat::JsonValues | FileFormat::JsonElements => next + json::measure_separators(&text[next..]),
            _ => next,
        };
        let rest = Some(&text[start..]).filter(|rest| !rest.is_empty())?;
        let extent = match format {
            FileFormat::JsonLines => lines::find_line_extent(rest, is_eof),
            FileFormat::JsonValues => json::find_value_extent(rest, is_eof),
            FileFormat::JsonElements => json_wrapper::find_entry_extent(rest, is_eof),
            FileFormat::Table(table) => table.find_row_extent(rest, is_eof),
            FileFormat::Log(log_format) => log::find_entry_extent(*log_format, rest, is_eof),
            FileFormat::Page { .. } if format.is_single_split() => None,
            FileFormat::Page { .. } => page::find_section_extent(rest, is_eof),
            FileFormat::Archive(_) => None,
        }?;
        next = start + extent.next;
        Some((start, extent))
    })
}

impl TextSplit {
    /// Creates a split for sampling. `text` begins with an entry, and the entry positions are not file positions.
    pub(super) fn from_sample(text: Vec<u8>, guesses_encoding: bool) -> Self {
        Self { text, offset: 0, line: 1, min_offset: 0, read_error: None, guesses_encoding }
    }

    /// Returns the text of an entry, and its encoding if that is not UTF-8.
    fn decode_entry<'a>(&self, bytes: &'a [u8]) -> (Cow<'a, str>, Option<&'static Encoding>) {
        match decode_utf8_lossy(bytes) {
            Cow::Owned(_) if self.guesses_encoding => {
                let encoding = detect_encoding(bytes, &[]);
                (encoding.decode_without_bom_handling(bytes).0, Some(encoding).filter(|encoding| *encoding != UTF_8))
            }
            text => (text, None),
        }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    pub fn length(&self) -> u64 {
        self.text.len() as u64
    }

    pub(super) fn list_positions(&self, format: &FileFormat) -> Vec<EntryPosition> {
        let mut positions = Vec::new();
        self.for_each_entry(format, |entry| positions.push(entry.position));
        positions
    }

    pub fn for_each_entry(&self, format: &FileFormat, mut visit: impl FnMut(Entry)) {
        self.visit_while(format, |entry| {
            visit(entry);
            true
        });
    }

    /// Passes entries to `take` and removes them, until it returns false. Returns true if the split is exhausted. A
    /// page that is parsed as a single split is always consumed entirely.
    pub fn take_entries(&mut self, format: &FileFormat, take: impl FnMut(Entry) -> bool) -> bool {
        let Some(consumed_length) = self.visit_while(format, take) else { return true };
        self.line += lines::count_line_feeds(&self.text[..consumed_length]);
        self.offset += consumed_length as u64;
        self.text.drain(..consumed_length);
        false
    }

    /// If `visit` returns false, returns the offset in `self.text` at which to continue.
    fn visit_while(&self, format: &FileFormat, mut visit: impl FnMut(Entry) -> bool) -> Option<usize> {
        if let Some(reason) = &self.read_error {
            let position = EntryPosition { offset: self.offset, end: self.offset + 1, line: self.line };
            visit(Entry {
                position,
                members: Err(EntryError::Unreadable(reason.clone())),
                extracted_count: 0,
                links: &[],
                guessed_encoding: None,
            });
            return None;
        }
        if let FileFormat::Page { markup, title } = format
            && format.is_single_split()
        {
            let (source, guessed_encoding) = self.decode_entry(&self.text);
            page::for_each_section(*markup, title, &source, |entry| {
                if entry.position.offset >= self.min_offset {
                    visit(Entry { guessed_encoding, ..entry });
                }
            });
            return None;
        }
        let valid_text = simdutf8::basic::from_utf8(&self.text).ok();
        let (mut line, mut counted_offset) = (self.line, 0);
        let mut spare_members = Members::new();
        for (start, extent) in iter_extents(format, &self.text, true) {
            let range = start..start + extent.end;
            let (entry_text, guessed_encoding) = match valid_text {
                Some(valid_text) => (valid_text[range.clone()].into(), None),
                None => self.decode_entry(&self.text[range.clone()]),
            };
            let entry_text = match format {
                FileFormat::Log(_) => log::strip_terminal_codes(entry_text),
                FileFormat::JsonElements => json_wrapper::enclose_members(entry_text),
                _ => entry_text,
            };
            if entry_text.chars().all(page::is_blank) {
                continue;
            }
            line += lines::count_line_feeds(&self.text[counted_offset..start]);
            counted_offset = start;
            let repaired;
            let mut members = recycle_members(spare_members);
            let parsed = match format {
                FileFormat::JsonLines | FileFormat::JsonValues | FileFormat::JsonElements => {
                    match json::parse_entry(&entry_text, &mut members) {
                        Ok(()) => Ok(0),
                        Err(reason) => {
                            members.clear();
                            repaired = entry_text
                                .contains("\\u")
                                .then(|| json::replace_lone_surrogates(&entry_text))
                                .flatten();
                            repaired
                                .as_ref()
                                .ok_or(reason)
                                .and_then(|text| json::parse_entry(text, &mut members))
                                .map(|()| 0)
                        }
                    }
                }
                FileFormat::Table(table) => table.parse_row(&entry_text, &mut members).map(|()| 0),
                FileFormat::Log(log_format) => Ok(log::parse_entry(*log_format, &entry_text, &mut members)),
                FileFormat::Page { title, .. } => {
                    members.extend(page::build_members(title, &entry_text));
                    Ok(0)
                }
                FileFormat::Archive(_) => unreachable!("an archive has no extents"),
            };
            let (offset, end) = (self.offset + range.start as u64, self.offset + range.end as u64);
            let position = EntryPosition { offset, end, line };
            let should_continue = match parsed {
                Ok(_) if members.is_empty() => true,
                Ok(extracted_count) => {
                    visit(Entry { position, members: Ok(&members), extracted_count, links: &[], guessed_encoding })
                }
                Err(reason) => {
                    visit(Entry { position, members: Err(reason), extracted_count: 0, links: &[], guessed_encoding })
                }
            };
            if !should_continue {
                return Some(start + extent.next);
            }
            spare_members = recycle_members(members);
        }
        None
    }
}
