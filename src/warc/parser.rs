//! Parses one WARC record from a slice, without copying.
//!
//! A block is exactly `Content-Length` bytes. Version lines such as `WARC/1.0` are only searched for to find split
//! boundaries and to recover from corruption.

use infer::archive::{is_bz2, is_xz, is_zst};
use memchr::memmem;

use super::header_fields::HeaderFields;
use super::record::{HeaderField, Record};

/// A record with a longer block is invalid. Common Crawl truncates pages at 5 MiB.
pub const MAX_BLOCK_BYTES: usize = 64 << 20;
const MAX_HEADER_BYTES: usize = 1 << 20;

const VERSION_PREFIX: &[u8] = b"WARC/";
const RECORD_TERMINATOR: &[u8] = b"\r\n\r\n";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
pub(super) const MAX_VERSION_LINE_BYTES: usize = 16;
/// A header that ends within this length is parsed without a search for further version lines.
const TYPICAL_HEADER_BYTES: usize = 2 << 10;

pub(super) const TRUNCATED_REASON: &str = "the record is truncated";
const WRONG_LENGTH_REASON: &str = "the length of the record does not match its Content-Length";

/// What follows the end of the slice that is being parsed.
#[derive(Clone, Copy, PartialEq)]
pub enum InputEnd {
    /// More input follows.
    Partial,
    /// The slice ends with a gzip member or a split. A record may end here, or continue.
    MemberBoundary,
    /// Nothing follows.
    Eof,
}

#[expect(clippy::large_enum_variant, reason = "boxing would allocate for every record")]
pub enum ParseResult<'a> {
    /// A record, and its length including the padding after it.
    Record(Record<'a>, usize),
    /// The slice must have at least this length for another attempt.
    Incomplete(usize),
    Corrupt {
        reason: &'static str,
        id: Option<String>,
    },
}

/// Returns the length of the leading padding. Writers differ in the number and kind of line ends between records,
/// CC-NEWS has extra NUL bytes, and editors prepend a byte-order mark.
pub fn measure_padding(bytes: &[u8]) -> usize {
    let blank_len = bytes.iter().take_while(|byte| matches!(byte, b'\r' | b'\n' | 0)).count();
    blank_len + if bytes[blank_len..].starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }
}

/// Returns the offset of the first version line. It may be in the middle of a line, after a truncated record.
pub fn find_record_start(bytes: &[u8]) -> Option<usize> {
    find_record_starts(bytes).next()
}

fn find_record_starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memmem::find_iter(bytes, VERSION_PREFIX).filter(|&offset| parse_version_line(&bytes[offset..]).is_some())
}

/// Returns the version and the bytes after its line.
fn parse_version_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().take(MAX_VERSION_LINE_BYTES).position(|&byte| byte == b'\n')?;
    let version = bytes[..end].trim_ascii_end();
    match version.strip_prefix(VERSION_PREFIX)? {
        [b'0'..=b'9', b'.', minor @ ..] if !minor.is_empty() && minor.iter().all(u8::is_ascii_digit) => {
            Some((version, &bytes[end + 1..]))
        }
        _ => None,
    }
}

/// Parses the record that `bytes` starts with.
pub fn parse_record(bytes: &[u8], input_end: InputEnd) -> ParseResult<'_> {
    let Some((version, after_version)) = parse_version_line(bytes) else {
        let is_version_line_prefix = bytes.len() < MAX_VERSION_LINE_BYTES
            && (bytes.starts_with(VERSION_PREFIX) || VERSION_PREFIX.starts_with(bytes));
        return match input_end {
            InputEnd::Eof if is_version_line_prefix => ParseResult::Corrupt { reason: TRUNCATED_REASON, id: None },
            InputEnd::Partial | InputEnd::MemberBoundary if bytes.len() < MAX_VERSION_LINE_BYTES => {
                ParseResult::Incomplete(bytes.len() + 1)
            }
            _ if [is_zst, is_bz2, is_xz].iter().any(|has_magic| has_magic(bytes)) => ParseResult::Corrupt {
                reason: "the data is compressed with zstd, bzip2 or xz instead of gzip; decompress it first",
                id: None,
            },
            _ => ParseResult::Corrupt { reason: "expected a WARC version line, but found other bytes", id: None },
        };
    };
    let header_window = &after_version[..after_version.len().min(MAX_HEADER_BYTES)];
    let mut record =
        Record { version, block: b"", header: b"", first_values: [b""; HeaderField::COUNT], repeated_mask: 0 };
    let mut header = parse_header(&mut record, &header_window[..header_window.len().min(TYPICAL_HEADER_BYTES)]);
    let mut reaches_next_records = false;
    if header.is_none() && header_window.len() > TYPICAL_HEADER_BYTES {
        // Without this bound, a sequence of version lines would take quadratic time.
        let end = find_record_starts(header_window).nth(1);
        header = parse_header(&mut record, &header_window[..end.unwrap_or(header_window.len())]);
        reaches_next_records = end.is_some();
    }
    let build_corrupt = |record: &Record, reason| ParseResult::Corrupt {
        reason,
        id: record.get(HeaderField::RecordId).map(Into::into),
    };
    let Some(HeaderSummary { is_irregular }) = header else {
        return match input_end {
            _ if reaches_next_records => build_corrupt(&record, TRUNCATED_REASON),
            _ if header_window.len() == MAX_HEADER_BYTES => {
                build_corrupt(&record, "the record's header exceeds the limit of 1 MiB")
            }
            InputEnd::Eof => build_corrupt(&record, TRUNCATED_REASON),
            // Requiring 25% more input avoids reparsing a long header after each small read.
            _ => ParseResult::Incomplete(bytes.len() + 1 + bytes.len() / 4096 * 1024),
        };
    };
    if is_irregular && find_record_start(record.header).is_some() {
        return build_corrupt(&record, TRUNCATED_REASON);
    }
    let block_len = match parse_content_length(&record) {
        Ok(block_len) => block_len,
        Err(reason) => return build_corrupt(&record, reason),
    };
    let block_start = bytes.len() - after_version.len() + record.header.len();
    let block_end = block_start + block_len;
    if block_end > bytes.len() {
        return if input_end == InputEnd::Eof {
            build_corrupt(&record, TRUNCATED_REASON)
        } else {
            ParseResult::Incomplete(block_end)
        };
    }
    record.block = &bytes[block_start..block_end];

    let after_block = &bytes[block_end..];
    let padding_len = measure_padding(after_block);
    let after_padding = &after_block[padding_len..];
    let needs_more_input = after_padding.len() < MAX_VERSION_LINE_BYTES
        && padding_len < MAX_HEADER_BYTES
        && !(after_padding.is_empty() && input_end == InputEnd::MemberBoundary);
    if needs_more_input && input_end != InputEnd::Eof {
        return ParseResult::Incomplete(bytes.len() + 1);
    }
    // Invalid bytes after a correct terminator belong to the next item, unless this block contains other records.
    let is_valid_end = after_padding.starts_with(VERSION_PREFIX)
        || VERSION_PREFIX.starts_with(after_padding)
        || (after_block.starts_with(RECORD_TERMINATOR) && find_record_start(record.block).is_none());
    // A NUL before any line end is the rest of the block, as in a gzip body whose Content-Length is too small.
    if is_valid_end && after_block.first() != Some(&0) {
        ParseResult::Record(record, block_end + padding_len)
    } else {
        build_corrupt(&record, WRONG_LENGTH_REASON)
    }
}

struct HeaderSummary {
    /// Whether the header has a line without a name, or a repeated field.
    is_irregular: bool,
}

/// Sets the header fields of `record`. Returns `None` if the header does not end within `bytes`.
fn parse_header<'a>(record: &mut Record<'a>, bytes: &'a [u8]) -> Option<HeaderSummary> {
    record.first_values.fill(b"");
    record.repeated_mask = 0;
    let (mut fields, mut has_nameless_line) = (HeaderFields::new(bytes), false);
    for (name, value) in &mut fields {
        match HeaderField::from_name(name) {
            Some(field) if record.first_values[field as usize].is_empty() => {
                record.first_values[field as usize] = value
            }
            Some(field) => record.repeated_mask |= 1 << field as u32,
            // ClueWeb09 has line ends inside its URIs, so such a line alone is not corruption.
            None => has_nameless_line |= name.is_empty(),
        }
    }
    record.header = &bytes[..bytes.len() - fields.body()?.len()];
    Some(HeaderSummary { is_irregular: has_nameless_line || record.repeated_mask != 0 })
}

fn parse_content_length(record: &Record) -> Result<usize, &'static str> {
    let text = record.get(HeaderField::ContentLength).ok_or("the record has no Content-Length")?;
    if record.is_repeated(HeaderField::ContentLength)
        && record.get_all(HeaderField::ContentLength).any(|other| other != text)
    {
        return Err("the record has two different Content-Length values");
    }
    match text.parse::<u128>() {
        Ok(block_len) if block_len <= MAX_BLOCK_BYTES as u128 => Ok(block_len as usize),
        Ok(_) => Err("the record's Content-Length exceeds the limit of 64 MiB"),
        Err(_) => Err("the record's Content-Length is not a number"),
    }
}

/// `bytes` starts with a record whose block extends past the end of the input. Returns the offset of a sequence of
/// valid records that reaches exactly that end. If there is one, the outer record was truncated or has a wrong length.
pub(super) fn find_embedded_records(bytes: &[u8]) -> Option<usize> {
    let mut first_offset = 1 + find_record_start(bytes.get(1..)?)?;
    let mut offset = first_offset;
    while offset < bytes.len() {
        match parse_record(&bytes[offset..], InputEnd::Eof) {
            ParseResult::Record(_, record_len) => offset += record_len,
            _ => {
                first_offset = offset + 1 + find_record_start(&bytes[offset + 1..])?;
                offset = first_offset;
            }
        }
    }
    bytes.ends_with(b"\n").then_some(first_offset)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::warc::testing::build_record;

    #[test]
    fn long_header_is_parsed_unless_it_contains_further_version_lines() {
        let record =
            build_record(format!("X-Long: {}\r\n", "a".repeat(100_000)).as_bytes(), b"WARC/1.0\r\nWARC/1.0\r\n");
        assert!(matches!(parse_record(&record, InputEnd::Eof), ParseResult::Record(_, len) if len == record.len()));
        assert!(matches!(
            parse_record(&b"WARC/1.0\r\n".repeat(1000), InputEnd::Partial),
            ParseResult::Corrupt { reason: TRUNCATED_REASON, .. }
        ));
    }
}
