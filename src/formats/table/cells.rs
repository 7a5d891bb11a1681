//! Splits one table row into cells. csv-core parses quoted cells; a stray quote is kept as text.

use std::borrow::Cow;
use std::cell::RefCell;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::memchr;

use crate::text::decode_utf8_lossy;

/// Visits each cell, trimmed and unquoted. Returns false if the row ends inside quotes, which are then kept as text.
pub fn for_each_cell<'a>(delimiter: u8, row: &'a str, mut visit: impl FnMut(Cow<'a, str>)) -> bool {
    let (mut rest, mut is_closed) = (row, true);
    loop {
        // A space after the delimiter is common, and would prevent csv-core from recognising the quote.
        rest = rest.trim_start_matches(' ');
        let quoted = (is_closed && rest.starts_with('"')).then(|| parse_quoted_cell(delimiter, rest));
        is_closed &= quoted != Some(None);
        let enclosed = quoted.flatten().filter(|(_, length)| rest[..*length].trim_end().ends_with('"'));
        let length = if let Some((cell, length)) = enclosed {
            visit(cell.into());
            length
        } else {
            let length = memchr(delimiter, rest.as_bytes()).unwrap_or(rest.len());
            visit(rest[..length].trim().into());
            length
        };
        match rest.get(length + 1..) {
            Some(after) => rest = after,
            None => return is_closed,
        }
    }
}

/// Returns the quoted cell at the start of `text`, and its length including the quotes.
fn parse_quoted_cell(delimiter: u8, text: &str) -> Option<(String, usize)> {
    thread_local! {
        // Building a reader is far slower than parsing a row, so one is cached for each delimiter.
        static READERS: RefCell<Vec<(u8, Reader)>> = const { RefCell::new(Vec::new()) };
    }
    READERS.with_borrow_mut(|readers| {
        let reader_index = readers.iter().position(|(known, _)| *known == delimiter).unwrap_or_else(|| {
            readers.push((delimiter, ReaderBuilder::new().delimiter(delimiter).build()));
            readers.len() - 1
        });
        let reader = &mut readers[reader_index].1;
        reader.reset();
        let (mut cell, mut length, mut output) = (Vec::new(), 0, [0; 256]);
        loop {
            // An appended delimiter ends the last cell, unless a quote is still open.
            let input = text
                .as_bytes()
                .get(length..)
                .map(|rest| if rest.is_empty() { std::slice::from_ref(&delimiter) } else { rest })?;
            let (result, read_count, written_count) = reader.read_field(input, &mut output);
            cell.extend_from_slice(&output[..written_count]);
            length += read_count;
            if matches!(result, ReadFieldResult::Field { .. }) {
                return Some((decode_utf8_lossy(&cell).trim().replace("\r\n", "\n"), length - 1));
            }
        }
    })
}
