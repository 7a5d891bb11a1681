//! Finds the row boundaries of CSV and TSV text, and converts a row to members.

use memchr::{memchr_iter, memrchr};
use serde::{Deserialize, Serialize};

use super::cells::for_each_cell;
use crate::formats::entry::{EntryError, Members, Value};
use crate::formats::lines::{self, Extent};
use crate::text::decode_utf8_lossy;

/// A quoted cell that is still open after this many bytes is treated as lacking its closing quote.
const MAX_QUOTED_ROW_BYTES: usize = 4 << 20;
/// Splitting a row at each of its CRs takes time quadratic in its length.
const MAX_RESPLIT_ROW_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub delimiter: u8,
    pub columns: Vec<String>,
}

impl Table {
    pub fn find_row_extent(&self, text: &[u8], is_eof: bool) -> Option<Extent> {
        let extent = find_row_extent(self.delimiter, text, is_eof)?;
        Some(
            self.find_terminating_carriage_return(&text[..extent.end])
                .map_or(extent, |end| Extent { end, next: end + 1 }),
        )
    }

    /// Returns the first unquoted CR of a row that has too many cells. Such a CR ends a row outside the sample.
    fn find_terminating_carriage_return(&self, row: &[u8]) -> Option<usize> {
        if row.len() > MAX_RESPLIT_ROW_BYTES {
            return None;
        }
        let offset = memchr_iter(b'\r', row).find(|offset| !has_odd_quotes(&row[..*offset]))?;
        matches!(self.parse_row(&decode_utf8_lossy(row), &mut Vec::new()), Err(EntryError::TooManyCells { .. }))
            .then_some(offset)
    }

    /// Leaves `members` empty for a row with no values.
    pub fn parse_row<'a>(&'a self, row: &'a str, members: &mut Members<'a>) -> Result<(), EntryError> {
        if lines::is_fence(row.as_bytes()) {
            return Ok(());
        }
        let (mut cell_count, mut used_cell_count) = (0, 0);
        let is_closed = for_each_cell(self.delimiter, row, |cell| {
            cell_count += 1;
            if !cell.is_empty() {
                used_cell_count = cell_count;
                members.extend(self.columns.get(cell_count - 1).map(|name| (name.into(), Value::Cell(cell))));
            }
        });
        match self.columns.len() {
            // Most TSV writers do not quote, so a quote in a TSV row is ordinary text.
            _ if !is_closed && self.delimiter != b'\t' => Err(EntryError::UnclosedQuote),
            // The cell with the extra delimiter is unknown, so any value may be in the wrong column.
            column_count if used_cell_count > column_count => {
                Err(EntryError::TooManyCells { cell_count: used_cell_count, column_count, delimiter: self.delimiter })
            }
            _ => Ok(()),
        }
    }
}

pub fn has_odd_quotes(line: &[u8]) -> bool {
    memchr_iter(b'"', line).count() % 2 == 1
}

pub fn find_row_extent(delimiter: u8, text: &[u8], is_eof: bool) -> Option<Extent> {
    let first_line = lines::find_line_extent(text, is_eof)?;
    let is_closed = |row: &[u8]| for_each_cell(delimiter, &decode_utf8_lossy(row), drop);
    let row = &text[..first_line.end];
    let Some(last_quote_offset) = memrchr(b'"', row) else { return Some(first_line) };
    let ends_cell = row.get(last_quote_offset + 1).is_none_or(|byte| *byte == delimiter);
    if (ends_cell && !has_odd_quotes(row) && row[last_quote_offset - 1] != delimiter) || is_closed(row) {
        return Some(first_line);
    }
    let mut next = first_line.next;
    while next < MAX_QUOTED_ROW_BYTES && !(is_eof && next == text.len()) {
        let line = lines::find_line_extent(&text[next..], is_eof)?;
        let row = Extent { end: next + line.end, next: next + line.next };
        if has_odd_quotes(&text[next..row.end]) {
            // A closing quote must end a cell. Otherwise two unrelated quotes would merge the rows between them.
            let closes_cell = |offset: usize| text[offset + 1..row.end].first().is_none_or(|byte| *byte == delimiter);
            let closing = memchr_iter(b'"', &text[next..row.end]).find(|offset| closes_cell(next + offset));
            let is_cell = closing
                .is_some_and(|offset| delimiter != b'\t' || !text[last_quote_offset..next + offset].contains(&b'\t'));
            return Some(if is_cell { row } else { first_line });
        }
        next = row.next;
    }
    Some(first_line)
}
