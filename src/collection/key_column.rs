//! Detects and extracts the column of keys in a listing that is a CSV or TSV table, such as an Athena query result.

use std::borrow::Cow;

use anyhow::{Result, bail};

use super::key::parse_key;
use crate::row_parser::{DELIMITERS, RowParser};
use crate::source::KEY_PREFIX;
use crate::warc::has_archive_suffix;

/// The name of the column in Common Crawl's columnar index is `warc_filename`.
const HEADER_SUFFIX: &str = "filename";

/// Whether `text` is a single key, and not a title, a header or a row of several cells.
pub fn is_archive_key(text: &str) -> bool {
    parse_key(text).is_some_and(|key| {
        (key.starts_with(KEY_PREFIX) || has_archive_suffix(&key))
            && !key.contains(DELIMITERS)
            && !key.contains([' ', '"'])
    })
}

/// Whether `text` can be a key of any kind of file, and is not a title, a header or a row of several cells.
pub fn is_plain_key(text: &str) -> bool {
    let text = text.trim();
    text.contains(['/', '.'])
        && !text.contains(DELIMITERS)
        && !text.contains([' ', '"'])
        && !text.ends_with(HEADER_SUFFIX)
}

pub struct KeyColumn {
    parser: RowParser,
    column_index: usize,
    /// The number of title and header rows that are still to be skipped.
    preamble_row_count: usize,
    header: Option<String>,
}

impl KeyColumn {
    /// Finds the column in the first `lines` of a listing. `None` means that each line is one key.
    pub fn detect(lines: &[String]) -> Result<Option<Self>> {
        if lines.first().is_none_or(|line| is_plain_key(line)) {
            return Ok(None);
        }
        let candidates = DELIMITERS.map(|delimiter| Self::detect_with_delimiter(lines, delimiter));
        let candidates = candidates.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(candidates.into_iter().flatten().min_by_key(|column| column.preamble_row_count))
    }

    fn detect_with_delimiter(lines: &[String], delimiter: char) -> Result<Option<Self>> {
        let (mut parser, mut preamble) = (RowParser::new(delimiter), Vec::<Vec<String>>::new());
        for line in lines {
            let Ok(row) = parser.parse_line(line) else { break };
            let Some(cells) = row else { continue };
            let get_header =
                |index: usize| preamble.iter().rev().find_map(|row| row.get(index).filter(|cell| !cell.is_empty()));
            let has_key_header =
                |index: &usize| get_header(*index).is_some_and(|name| name.to_lowercase().ends_with(HEADER_SUFFIX));
            let mut indices: Vec<_> = (0..cells.len()).filter(|&index| is_archive_key(&cells[index])).collect();
            if indices.iter().any(has_key_header) {
                indices.retain(has_key_header);
            }
            // A path in a preamble row is a malformed entry, which must be reported instead of being skipped as a
            // title.
            let is_path = |cell: &String| cell.contains('/') && (!cell.contains(' ') || has_archive_suffix(cell));
            match indices[..] {
                [] => preamble.push(cells.into_iter().map(Cow::into_owned).collect()),
                [column_index] => {
                    let path_row_index = preamble.iter().position(|row| row.get(column_index).is_some_and(is_path));
                    return Ok(Some(Self {
                        parser: RowParser::new(delimiter),
                        column_index,
                        preamble_row_count: path_row_index.unwrap_or(preamble.len()),
                        header: get_header(column_index).filter(|_| path_row_index.is_none()).cloned(),
                    }));
                }
                [first, second, ..] => bail!(
                    "columns {} and {} both contain keys; remove one, or name only one of them warc_filename",
                    first + 1,
                    second + 1
                ),
            }
        }
        Ok(None)
    }

    /// Returns the key cell of the row that ends with `line`. Title, header and empty rows have none.
    pub fn extract_cell(&mut self, line: &str) -> Result<Option<Cow<'_, str>>> {
        let Some(cells) = self.parser.parse_line(line)? else { return Ok(None) };
        if self.preamble_row_count > 0 {
            self.preamble_row_count -= 1;
            return Ok(None);
        }
        let is_empty_row = cells.iter().all(|cell| cell.is_empty());
        let cell = cells.into_iter().nth(self.column_index).unwrap_or_default();
        // Concatenated query results repeat the header.
        Ok((!is_empty_row && self.header.as_deref() != Some(&cell)).then_some(cell))
    }

    pub fn is_between_rows(&self) -> bool {
        self.parser.is_between_rows()
    }
}
