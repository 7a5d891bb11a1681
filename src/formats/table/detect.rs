//! Detects whether a text is a table, and determines its delimiter, its header and its column names.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::grid::{Grid, contains_values};
use super::rows::Table;
use crate::formats::lines;

/// Of delimiters that fit equally well, the last is selected. The comma also occurs in numbers and sentences.
pub const DELIMITERS: &[u8] = b",|;\t";

pub struct DetectedTable {
    pub table: Table,
    /// The offset of the first data row.
    pub start: usize,
    /// Whether the header row, or the first row if there is none, contains few numbers and dates.
    pub starts_with_names: bool,
    pub notes: Vec<String>,
}

/// If `has_table_name` is set, the file name indicates a table, and any text is accepted. `header_row` overrides the
/// header inference.
pub fn detect_table(
    head: &[u8],
    is_complete: bool,
    delimiters: &[u8],
    has_table_name: bool,
    header_row: Option<bool>,
) -> Option<DetectedTable> {
    let delimiters = delimiters.iter().copied().filter(|delimiter| has_table_name || head.contains(delimiter));
    let grids = delimiters.filter_map(|delimiter| Grid::parse_head(delimiter, head, is_complete));
    let grid = grids.max_by_key(|grid| (grid.width > 1, grid.regular_row_percent, grid.width))?;
    if !has_table_name && !grid.is_likely_table(head) {
        return None;
    }
    let mut header_index = grid.find_header_index();
    if header_row.is_some_and(|has_header| !has_header || !grid.count_header_votes(header_index).indicates_header()) {
        // `header_row` contradicts the heuristic, so the rows that the heuristic skipped are included again.
        header_index = grid.find_block_start(header_index);
    }
    let (skipped_rows, row) = (&grid.rows[..header_index], &grid.rows[header_index]);
    let votes = grid.count_header_votes(header_index);
    let has_header = header_row.unwrap_or(votes.header_count >= votes.data_count);
    let mut notes = Vec::new();
    if skipped_rows.iter().any(|row| row.iter_non_empty_cells().any(|cell| !cell.starts_with("sep="))) {
        let line = lines::count_line_feeds(&head[..row.start]) + 1;
        notes.push(format!("the table begins on line {line}; the lines above it are not indexed"));
    }
    if header_row.is_none() && !has_header {
        notes.push(
            "the first row contains values, not names; the columns are named column_1, column_2 and so on. \
             Pass --header-row yes if it is a header"
                .into(),
        );
    } else if header_row.is_none() && !votes.indicates_header() && header_index + 1 < grid.rows.len() {
        notes.push(
            "the first row is read as the header, but resembles the rows below it. \
             Pass --header-row no if it contains values, or --header-row yes to confirm"
                .into(),
        );
    }
    if has_header && row.cells.len() < grid.width {
        notes.push(format!(
            "the header has {} cells and the rows {}; the names are given to the first columns",
            row.cells.len(),
            grid.width
        ));
    }
    let is_total =
        |cell: &str| ["total", "totals", "grand total", "sum"].contains(&cell.to_lowercase().trim_end_matches(':'));
    if is_complete && grid.rows.last().and_then(|row| row.iter_non_empty_cells().next()).is_some_and(is_total) {
        notes.push("the last row looks like a row of totals; it is indexed like the others".into());
    }
    let names =
        (0..grid.width.max(row.cells.len())).map(|column_index| row.cells.get(column_index).filter(|_| has_header));
    let table = Table { delimiter: grid.delimiter, columns: build_unique_names(names) };
    Some(DetectedTable {
        table,
        start: if has_header { row.next } else { row.start },
        starts_with_names: !contains_values(row),
        notes,
    })
}

fn build_unique_names<'a>(header_cells: impl Iterator<Item = Option<&'a String>>) -> Vec<String> {
    let (mut names, mut next_numbers) = (IndexSet::new(), HashMap::new());
    for (column_index, name) in header_cells.enumerate() {
        let name =
            name.filter(|name| !name.is_empty()).cloned().unwrap_or_else(|| format!("column_{}", column_index + 1));
        let numbered = next_numbers.entry(name.clone()).or_insert(2..).map(|number| format!("{name}_{number}"));
        let unused = [name.clone()].into_iter().chain(numbered).find(|name| !names.contains(name));
        names.extend(unused);
    }
    names.into_iter().collect()
}
