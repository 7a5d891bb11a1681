//! Reads the values of a list option, such as `--domain a.org,b.org` or `--domain @FILE`.
//!
//! A file has one value a line. It may also be a table as a spreadsheet saves it, with a title, a header, quotes and
//! other columns.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use crate::row_parser::{DELIMITERS, RowParser};
use crate::text::{decode_text, is_binary};

const MAX_FILE_BYTES: u64 = 1 << 30;
/// The number of lines, title and header included, from which the layout is detected.
const SAMPLE_LINE_COUNT: usize = 64;

/// How likely a cell is a value of the list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Plausibility {
    None,
    Possible,
    Typical,
}

pub struct ListSyntax<'a> {
    /// The names of the column in a header row, in lower case.
    pub header_names: &'a [&'a str],
    pub rate_cell: fn(&str) -> Plausibility,
}

impl ListSyntax<'_> {
    fn is_header(&self, cell: &str) -> bool {
        self.header_names.iter().any(|name| name.eq_ignore_ascii_case(cell))
    }

    fn rate_value(&self, cell: &str) -> Plausibility {
        if cell.is_empty() || self.is_header(cell) { Plausibility::None } else { (self.rate_cell)(cell) }
    }

    fn find_typical_word<'t>(&self, cell: &'t str) -> Option<&'t str> {
        let mut words = cell.split(|character: char| !character.is_alphanumeric() && !"._-".contains(character));
        words.find(|word| self.rate_value(word.trim_matches('.')) == Plausibility::Typical)
    }
}

/// Visits each value in `arguments`, which are the values of `option`.
pub fn visit_list_values(
    option: &str,
    arguments: &[String],
    syntax: &ListSyntax,
    mut visit: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    for argument in arguments {
        if let Some(path) = argument.strip_prefix('@') {
            visit_file(path, syntax, &mut visit).with_context(|| format!("cannot use {option} @{path}"))?;
        } else {
            let values = argument.split(|character: char| matches!(character, ',' | ';') || character.is_whitespace());
            let mut values = values.filter(|value| !value.is_empty()).peekable();
            ensure!(values.peek().is_some(), "{option} is empty; give a value, or omit the option");
            values.try_for_each(&mut visit)?;
        }
    }
    Ok(())
}

fn visit_file(path: &str, syntax: &ListSyntax, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let size_error = "it exceeds the limit of 1 GiB";
    ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, size_error);
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, size_error);
    let text = decode_text(&bytes, None, std::iter::empty());
    ensure!(!is_binary(text.as_bytes()), "it is not a text file; decompress it, or save it as CSV in UTF-8");
    let lines = || iter_lines(&text);
    let layout = TableLayout::detect(&lines().take(SAMPLE_LINE_COUNT).collect::<Vec<_>>(), syntax)?;
    let mut parser = RowParser::new(layout.delimiter);
    for (line_number, line) in lines().skip_while(|(line_number, _)| *line_number < layout.first_line_number) {
        let mut visit_cell = |cell: &str| {
            let value = clean_cell(cell);
            // Concatenated files repeat the header.
            if value.is_empty() || layout.header.as_deref() == Some(value) { Ok(()) } else { visit(value) }
        };
        let is_one_cell = memchr::memchr2(layout.delimiter as u8, b'"', line.as_bytes()).is_none();
        let result = match layout.column_index {
            None | Some(0) if is_one_cell && parser.is_between_rows() => visit_cell(line),
            None => parser.parse_line(line).and_then(|row| row.iter().flatten().try_for_each(|cell| visit_cell(cell))),
            Some(index) => parser.parse_line(line).and_then(|row| match row {
                Some(cells) => visit_cell(cells.get(index).context("the row has too few columns")?),
                None => Ok(()),
            }),
        };
        result.with_context(|| format!("line {line_number}"))?;
    }
    ensure!(parser.is_between_rows(), "its last row has an unclosed quote");
    Ok(())
}

/// Returns the number and text of each line that is neither blank nor a `#` comment.
fn iter_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let numbered_lines = (1..).zip(text.split(if text.contains('\n') { '\n' } else { '\r' }));
    let is_padding = |character: char| character.is_whitespace() || character == '"' || DELIMITERS.contains(&character);
    numbered_lines
        .flat_map(|(line_number, line)| line.split('\r').map(move |part| (line_number, part)))
        .filter(move |(_, line)| !matches!(line.trim_start_matches(is_padding).as_bytes(), [] | [b'#', ..]))
}

/// Removes a trailing comment, and the spaces and quotes around a value.
fn clean_cell(cell: &str) -> &str {
    let value = memchr::memchr(b'#', cell.as_bytes()).map_or(cell, |offset| &cell[..offset]);
    value.trim_matches(|character: char| character.is_whitespace() || matches!(character, '"' | '\'' | '\u{feff}'))
}

struct TableLayout {
    delimiter: char,
    /// `None` if every cell is a value.
    column_index: Option<usize>,
    first_line_number: usize,
    header: Option<String>,
}

/// The number of a row's first line, and its cells.
type Row = (usize, Vec<String>);

impl TableLayout {
    fn detect(lines: &[(usize, &str)], syntax: &ListSyntax) -> Result<Self> {
        let rate_row =
            |(_, cells): &Row| cells.iter().map(|cell| syntax.rate_value(cell)).max().map_or(0, |best| best as usize);
        let tables = DELIMITERS.iter().rev().map(|&delimiter| (delimiter, parse_rows(lines, delimiter)));
        let score_table = |rows: &[Row]| {
            (rows.iter().map(rate_row).sum::<usize>(), rows.iter().map(|row| row.1.len()).sum::<usize>())
        };
        let (delimiter, rows) = tables.max_by_key(|(_, rows)| score_table(rows)).expect("there are delimiters");
        let column_count = rows.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
        let get_cells = |index: usize| rows.iter().map(move |(_, cells)| cells.get(index).map_or("", String::as_str));
        let count_preamble_rows =
            |index| get_cells(index).take_while(|cell| syntax.rate_value(cell) == Plausibility::None).count();
        let get_header = |index| get_cells(index).take(count_preamble_rows(index)).find(|cell| syntax.is_header(cell));
        let score_column = |index| {
            let score: usize = get_cells(index).map(|cell| syntax.rate_value(cell) as usize).sum();
            let typical_count =
                get_cells(index).filter(|cell| syntax.rate_value(cell) == Plausibility::Typical).count();
            (typical_count, score > 0 && get_header(index).is_some(), score)
        };
        let best_score = (0..column_count).map(score_column).max().filter(|(.., score)| *score > 0);
        let best_score = best_score.context("it has no values; write one on each line")?;
        // A few mistyped or missing values must not silently disqualify the only column with a header.
        let is_candidate = |&index: &usize| {
            let score @ (typical_count, has_header, _) = score_column(index);
            score == best_score || (has_header && !best_score.1 && 2 * typical_count > best_score.0)
        };
        let indices: Vec<_> = (0..column_count).filter(is_candidate).collect();
        let preamble_row_count = count_preamble_rows(indices[0]);
        // Without a header, a row of nothing but values is a comma-separated list.
        let is_value = |cell: &String| cell.is_empty() || syntax.rate_value(cell) > Plausibility::None;
        let is_flat_list = preamble_row_count == 0 && rows.iter().all(|(_, cells)| cells.iter().all(is_value));
        let has_equal_rows = rows.len() > 1 && rows.iter().all(|(_, cells)| cells.len() == column_count);
        let column_index = match indices[..] {
            _ if is_flat_list && (column_count == 1 || !has_equal_rows) => None,
            [first, second, ..] => bail!(
                "columns {} and {} both contain values; remove one, or add a header that names only one of them {}",
                first + 1,
                second + 1,
                syntax.header_names[0]
            ),
            _ => Some(indices[0]),
        };
        for (line_number, cells) in &rows[..preamble_row_count] {
            if !cells.get(indices[0]).is_some_and(String::is_empty)
                && let Some(word) = cells.iter().find_map(|cell| syntax.find_typical_word(cell))
            {
                bail!("line {line_number} has {word:?} among other text; write one value, or start a title with #");
            }
        }
        let header = get_header(indices[0]).map(String::from);
        Ok(Self { delimiter, column_index, first_line_number: rows[preamble_row_count].0, header })
    }
}

/// A malformed row ends the sample. Reading the whole file reports it.
fn parse_rows(lines: &[(usize, &str)], delimiter: char) -> Vec<Row> {
    let (mut parser, mut rows, mut row_start) = (RowParser::new(delimiter), Vec::new(), None);
    for &(line_number, line) in lines {
        let first_line_number = *row_start.get_or_insert(line_number);
        let Ok(row) = parser.parse_line(line) else { break };
        if let Some(cells) = row {
            rows.push((first_line_number, cells.iter().map(|cell| clean_cell(cell).to_owned()).collect()));
            row_start = None;
        }
    }
    rows
}
