//! The first rows of a text, split at one candidate delimiter, and the heuristics that locate their header row.

use super::cells::for_each_cell;
use super::rows::find_row_extent;
use crate::formats::lines;
use crate::formats::values::{is_number_date_or_address, is_placeholder, parse_boolean};
use crate::text::decode_utf8_lossy;

const MAX_SAMPLE_ROW_COUNT: usize = 200;
const MAX_HEADER_SEARCH_ROWS: usize = 30;
/// Up to this many rows with values may be export metadata, even above a shorter table.
const MAX_METADATA_ROW_COUNT: usize = 3;
const MAX_COLUMN_NAME_BYTES: usize = 80;

pub struct Row {
    pub start: usize,
    pub next: usize,
    pub cells: Vec<String>,
}

impl Row {
    pub fn iter_non_empty_cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
    }
}

pub struct Grid {
    pub delimiter: u8,
    pub rows: Vec<Row>,
    pub width: usize,
    /// The percentage of rows that have `width` cells, counted from the first such row.
    pub regular_row_percent: usize,
}

/// The number of columns in which a row resembles a header, and the number in which it resembles data.
#[derive(Default)]
pub struct HeaderVotes {
    pub header_count: usize,
    pub data_count: usize,
}

impl HeaderVotes {
    pub fn indicates_header(&self) -> bool {
        self.header_count > self.data_count
    }
}

impl Grid {
    pub fn parse_head(delimiter: u8, head: &[u8], is_complete: bool) -> Option<Self> {
        let (mut rows, mut start) = (Vec::new(), 0);
        while let Some(extent) = find_row_extent(delimiter, &head[start..], is_complete)
            .filter(|row| row.next > 0 && rows.len() < MAX_SAMPLE_ROW_COUNT)
        {
            // Empty lines above the table must not fill the sample.
            if rows.is_empty() && extent.end == 0 {
                start += extent.next;
                continue;
            }
            let (row_text, mut cells) = (&head[start..start + extent.end], Vec::new());
            if !lines::is_fence(row_text) {
                for_each_cell(delimiter, &decode_utf8_lossy(row_text), |cell| cells.push(cell.into_owned()));
                rows.push(Row { start, next: start + extent.next, cells });
            }
            start += extent.next;
        }
        let widths: Vec<usize> =
            rows.iter().filter(|row| row.iter_non_empty_cells().next().is_some()).map(|row| row.cells.len()).collect();
        let count_rows_of_width = |width: usize| widths.iter().filter(|other| **other == width).count();
        // Title lines may outnumber the rows of a short table, so the first third is ignored.
        let width = widths[widths.len() / 3..].iter().rev().copied().max_by_key(|width| count_rows_of_width(*width))?;
        let first_index = widths.iter().position(|other| *other == width)?;
        // If the first row of this width is data, the delimiter probably occurs inside values, so all rows are counted.
        let lacks_header =
            first_index > 0 && rows.iter().find(|row| row.cells.len() == width).is_some_and(contains_values);
        let counted_row_count = if lacks_header { widths.len() } else { widths.len() - first_index };
        Some(Self { delimiter, regular_row_percent: count_rows_of_width(width) * 100 / counted_row_count, rows, width })
    }

    pub fn find_header_index(&self) -> usize {
        let index = self.find_first_full_row();
        self.find_longer_table_above(index).unwrap_or(index)
    }

    /// Returns the header of a block above `index` that has more rows than all from `index` on. The row at `index` then
    /// begins a summary, and the block is not a title.
    fn find_longer_table_above(&self, index: usize) -> Option<usize> {
        let has_several_cells = |row: &Row| row.iter_non_empty_cells().count() > 1;
        let later_row_count = self.rows[index..].iter().filter(|row| row.iter_non_empty_cells().count() > 0).count();
        (0..index).filter(|&start| self.find_block_start(start) == start).find(|&start| {
            let block = &self.rows
                [start..start + self.rows[start..index].iter().take_while(|row| has_several_cells(row)).count()];
            block.len() > later_row_count.max(MAX_METADATA_ROW_COUNT)
                && !contains_values(&block[0])
                && block[1..].iter().filter(|row| contains_values(row)).count() * 10 >= (block.len() - 1) * 9
        })
    }

    /// Returns the index of the first row that fills nearly all used columns. Titles and export metadata fill fewer.
    fn find_first_full_row(&self) -> usize {
        let is_used =
            |column: &usize| self.rows.iter().any(|row| row.cells.get(*column).is_some_and(|cell| !cell.is_empty()));
        let used_column_count = (0..self.width).filter(is_used).count();
        let is_full = |row: &Row| {
            let filled_count = row.iter_non_empty_cells().count();
            // A data frame export leaves the name of its first column empty.
            let unnamed_count = usize::from(row.cells.first().is_some_and(String::is_empty));
            filled_count > 0
                && (filled_count + unnamed_count >= used_column_count
                    || (filled_count > 2 && filled_count * 3 > used_column_count * 2))
        };
        let top_rows = &self.rows[..self.rows.len().min(MAX_HEADER_SEARCH_ROWS)];
        let first_index =
            top_rows.iter().position(is_full).or_else(|| top_rows.iter().position(|row| row.cells.len() == self.width));
        let first_index = first_index.unwrap_or(0);
        // A header may name only its first columns, and the first rows may fill only those.
        let votes = self.count_header_votes(first_index);
        if votes.data_count > votes.header_count {
            let block = self.find_block_start(first_index)..first_index;
            let is_header = |index: &usize| self.count_header_votes(*index).indicates_header();
            if let Some(header_index) =
                block.clone().rev().find(is_header).or(block.clone().find(|index| contains_values(&top_rows[*index])))
            {
                return header_index;
            }
        }
        // Key-value rows of export metadata also fill a narrow table, but an empty row separates them from the header.
        let follows_empty_row = |index: &usize| {
            top_rows[index - 1].iter_non_empty_cells().next().is_none()
                && is_full(&top_rows[*index])
                && !contains_values(&top_rows[*index])
        };
        let is_above_values = |index: &usize| top_rows.get(index + 1).is_some_and(contains_values);
        (first_index + 1..top_rows.len().min(first_index + 8))
            .filter(follows_empty_row)
            .find(is_above_values)
            .unwrap_or(first_index)
    }

    /// Returns the first of the consecutive rows up to `index` that have several non-empty cells, unlike a title.
    pub fn find_block_start(&self, index: usize) -> usize {
        self.rows[..index].iter().rposition(|row| row.iter_non_empty_cells().count() < 2).map_or(0, |title| title + 1)
    }

    /// Compares each cell of the row at `index` with the cells below it.
    pub fn count_header_votes(&self, index: usize) -> HeaderVotes {
        let (row, mut votes) = (&self.rows[index], HeaderVotes::default());
        // Concatenated files repeat their header.
        let later_rows: Vec<&Row> = self.rows[index + 1..].iter().filter(|other| other.cells != row.cells).collect();
        if later_rows.iter().all(|other| other.iter_non_empty_cells().next().is_none()) {
            return HeaderVotes { header_count: 0, data_count: usize::from(contains_values(row)) };
        }
        let mut repeated_once_count = 0;
        let has_year_names = count_values(row) == 0;
        for (column, cell) in row.cells.iter().enumerate().filter(|(_, cell)| !is_placeholder(cell)) {
            let cells =
                later_rows.iter().filter_map(|other| other.cells.get(column)).filter(|cell| !is_placeholder(cell));
            let cells: Vec<&String> = cells.take(MAX_HEADER_SEARCH_ROWS).collect();
            let is_value_column = cells.iter().filter(|cell| is_typed_value(cell)).count() * 2 > cells.len();
            let is_year = parse_year(cell).is_some();
            let has_similar_values = || cells.iter().any(|cell| cell.len() == 4 && is_typed_value(cell));
            match (is_typed_value(cell), is_value_column) {
                _ if cells.is_empty() => {}
                (false, true) => votes.header_count += 1,
                (true, _) if is_year && (has_year_names || !is_value_column) => votes.header_count += 1,
                // One year above other numbers may be a name or a number.
                (true, _) if is_year && !has_similar_values() => {}
                (true, _) => votes.data_count += 1,
                (false, false) => match cells.iter().filter(|other| **other == cell).count() {
                    0 => {}
                    1 => repeated_once_count += 1,
                    _ => votes.data_count += 1,
                },
            }
        }
        // A column's name may occur once among its values, as `key` does in a table of keys and values.
        if repeated_once_count * 2 > row.iter_non_empty_cells().count() {
            votes.data_count += repeated_once_count;
        }
        votes
    }

    pub fn is_likely_table(&self, head: &[u8]) -> bool {
        let header_index = self.find_header_index();
        let (row, later_rows) = (&self.rows[header_index], &self.rows[header_index + 1..]);
        let has_values = later_rows.iter().filter(|row| contains_values(row)).count() * 2 > later_rows.len();
        let are_names = !contains_values(row)
            && row
                .iter_non_empty_cells()
                .all(|name| name.len() <= MAX_COLUMN_NAME_BYTES && !name.ends_with(['.', '{', '(']));
        // Prose has a space after each comma. Indented text and Markdown tables have an empty first cell.
        let is_spaced = head[row.start..row.next].windows(2).any(|pair| pair == [self.delimiter, b' ']);
        let is_compact = !is_spaced && row.iter_non_empty_cells().count() == self.width;
        let evidence_count = [has_values, are_names, is_compact].into_iter().filter(|is_met| *is_met).count();
        self.width > 1
            && self.regular_row_percent >= 90
            && later_rows.len() >= 2
            && header_index < 10
            && row.iter_non_empty_cells().count() > 1
            && evidence_count >= 2
    }
}

fn is_typed_value(cell: &str) -> bool {
    is_number_date_or_address(cell) || parse_boolean(cell).is_some() || cell.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn contains_values(row: &Row) -> bool {
    count_values(row) * 4 >= row.iter_non_empty_cells().count().max(1)
}

/// Counts the numbers, dates and addresses in `row`. A sequence of years counts as 0, because it often names columns.
fn count_values(row: &Row) -> usize {
    let values: Vec<&str> = row.iter_non_empty_cells().filter(|cell| is_number_date_or_address(cell)).collect();
    let years: Option<Vec<u16>> = values.iter().map(|cell| parse_year(cell)).collect();
    let are_years = years.is_some_and(|years| {
        years.len() > 1 && years.windows(2).all(|pair| (1..=10).contains(&pair[0].abs_diff(pair[1])))
    });
    if are_years { 0 } else { values.len() }
}

fn parse_year(cell: &str) -> Option<u16> {
    cell.parse().ok().filter(|year| (1800..2200).contains(year))
}
