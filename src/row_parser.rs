//! Parses the rows of a CSV or TSV table from its lines.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

pub const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
const MAX_ROW_BYTES: usize = 64 << 10;
const MAX_COLUMN_COUNT: usize = 16 << 10;

/// Splits lines into cells. A quoted cell may span lines.
pub struct RowParser {
    reader: Reader,
    bytes: Vec<u8>,
    cell_ends: Vec<usize>,
    byte_count: usize,
    cell_count: usize,
    is_between_rows: bool,
}

impl RowParser {
    pub fn new(delimiter: char) -> Self {
        Self {
            reader: ReaderBuilder::new().delimiter(delimiter as u8).build(),
            bytes: vec![0; MAX_ROW_BYTES],
            cell_ends: vec![0; MAX_COLUMN_COUNT],
            byte_count: 0,
            cell_count: 0,
            is_between_rows: true,
        }
    }

    /// Returns the cells of the row that ends with `line`, or `None` if the row continues. `line` has no line
    /// end.
    pub fn parse_line(&mut self, line: &str) -> Result<Option<Vec<Cow<'_, str>>>> {
        if self.is_between_rows {
            (self.byte_count, self.cell_count) = (0, 0);
        }
        for input in [line, "\n"] {
            let (bytes, cell_ends) = (&mut self.bytes[self.byte_count..], &mut self.cell_ends[self.cell_count..]);
            let (result, _, byte_count, cell_count) = self.reader.read_record(input.as_bytes(), bytes, cell_ends);
            self.is_between_rows = result == ReadRecordResult::Record;
            ensure!(
                self.is_between_rows || result == ReadRecordResult::InputEmpty,
                "the row has an unclosed quote, or exceeds the limit of 64 KiB or {MAX_COLUMN_COUNT} columns"
            );
            self.byte_count += byte_count;
            self.cell_count += cell_count;
        }
        let mut start = 0;
        let cells =
            self.cell_ends[..self.cell_count].iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]);
        Ok(self.is_between_rows.then(|| cells.map(|cell| String::from_utf8_lossy(cell.trim_ascii())).collect()))
    }

    pub fn is_between_rows(&self) -> bool {
        self.is_between_rows
    }
}
