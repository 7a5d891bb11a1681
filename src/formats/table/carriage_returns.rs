//! Decides for a table whether a CR that no LF follows ends a row or is part of a cell.

use super::cells::for_each_cell;
use super::rows::find_row_extent;
use crate::formats::line_ends::replace_lone_carriage_returns;
use crate::text::decode_utf8_lossy;

struct RowStatistics {
    row_count: usize,
    /// The number of rows with the most common number of cells.
    regular_row_count: usize,
    /// The total length of the other non-empty rows.
    irregular_bytes: usize,
}

/// Returns true if `sample` has no lone CR outside quotes, or if its rows are more regular when CR does not end them.
pub fn are_carriage_returns_data(delimiter: u8, sample: &[u8]) -> bool {
    let mut replaced = sample.to_vec();
    if !replace_lone_carriage_returns(&mut replaced) {
        return true;
    }
    let [kept, replaced] = [sample, &replaced].map(|text| compute_row_statistics(delimiter, text));
    kept.row_count == replaced.row_count
        || (kept.regular_row_count > 1 && kept.irregular_bytes < replaced.irregular_bytes)
}

fn compute_row_statistics(delimiter: u8, mut text: &[u8]) -> RowStatistics {
    // The number of rows and their total length, by cell count.
    let (mut totals, mut row_count) = (std::collections::BTreeMap::<usize, (usize, usize)>::new(), 0);
    while let Some(extent) = find_row_extent(delimiter, text, true).filter(|extent| extent.next > 0) {
        let (row, mut cell_count) = (text[..extent.end].trim_ascii(), 0);
        for_each_cell(delimiter, &decode_utf8_lossy(&text[..extent.end]), |_| cell_count += 1);
        if !row.is_empty() {
            let (count, length) = totals.entry(cell_count).or_default();
            (*count, *length) = (*count + 1, *length + row.len());
        }
        (text, row_count) = (&text[extent.next..], row_count + 1);
    }
    let (regular_row_count, regular_bytes) = totals.values().copied().max().unwrap_or_default();
    let irregular_bytes = totals.values().map(|(_, length)| length).sum::<usize>() - regular_bytes;
    RowStatistics { row_count, regular_row_count, irregular_bytes }
}
