//! Parses the records of ARC, the predecessor of WARC, and converts them to WARC records.
//!
//! A record is a line `URL IP DATE TYPE … LENGTH`, a block of that length, and a line feed.

use std::io::Write;
use std::sync::LazyLock;

use memchr::memchr;
use regex::bytes::Regex;
use xxhash_rust::xxh3::xxh3_128;

use super::parser::{InputEnd, MAX_BLOCK_BYTES, TRUNCATED_REASON, measure_padding};

pub const FILE_HEADER_PREFIX: &[u8] = b"filedesc:";
pub const MAX_HEADER_LINE_BYTES: usize = 16 << 10;

pub enum ArcParseResult {
    /// The length of a valid record, with the padding after it.
    Record(usize),
    /// The slice must have at least this length for another attempt.
    Incomplete(usize),
    /// The next record starts after at least `skipped_len` bytes.
    Corrupt { reason: &'static str, skipped_len: usize },
}

struct ArcHeader<'a> {
    url: &'a [u8],
    ip_address: &'a [u8],
    /// `YYYYMMDDhhmmss`, or a prefix of it.
    date: &'a str,
    media_type: &'a [u8],
    line_len: usize,
    block_len: usize,
}

impl<'a> ArcHeader<'a> {
    /// Crawlers wrote URLs and media types with spaces, so the fields are found from the date and the end of the line.
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let line_len = memchr(b'\n', &bytes[..bytes.len().min(MAX_HEADER_LINE_BYTES)])? + 1;
        let line = bytes[..line_len].trim_ascii_end();
        let scheme_len = line.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        if scheme_len == 0 || line.get(scheme_len) != Some(&b':') {
            return None;
        }
        let fields: Vec<_> = line.split(|&byte| byte == b' ').collect();
        let is_date = |field: &[u8]| matches!(field.len(), 12 | 14) && field.iter().all(u8::is_ascii_digit);
        let date_index = (2..fields.len().saturating_sub(2)).find(|&index| is_date(fields[index]))?;
        let url_len = fields[..date_index - 1].iter().map(|field| field.len() + 1).sum::<usize>() - 1;
        Some(Self {
            url: &line[..url_len],
            ip_address: fields[date_index - 1],
            date: str::from_utf8(fields[date_index]).ok()?,
            media_type: fields[date_index + 1],
            line_len,
            block_len: str::from_utf8(fields.last()?).ok()?.parse().ok()?,
        })
    }
}

/// Returns the offset of the first probable header line. It may be in the middle of a line, after a truncated record.
pub fn find_record_start(bytes: &[u8]) -> Option<usize> {
    static HEADER_LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(?:https?|ftp|dns|filedesc):\S* [0-9A-Fa-f.:-]+ [0-9]{14} [^\n]* [0-9]+\r?\n")
            .expect("a valid pattern")
    });
    HEADER_LINE.find_iter(bytes).find(|line| line.len() <= MAX_HEADER_LINE_BYTES).map(|line| line.start())
}

/// Parses the record that `bytes` starts with.
pub fn parse_record(bytes: &[u8], input_end: InputEnd) -> ArcParseResult {
    let lacks_line = |bytes: &[u8]| bytes.len() < MAX_HEADER_LINE_BYTES && memchr(b'\n', bytes).is_none();
    let Some(header) = ArcHeader::parse(bytes) else {
        return match lacks_line(bytes) {
            true if input_end != InputEnd::Eof => ArcParseResult::Incomplete(bytes.len() + 1),
            true => ArcParseResult::Corrupt { reason: TRUNCATED_REASON, skipped_len: bytes.len() },
            false => {
                ArcParseResult::Corrupt { reason: "expected an ARC header line, but found other bytes", skipped_len: 1 }
            }
        };
    };
    let build_corrupt = |reason| ArcParseResult::Corrupt { reason, skipped_len: header.line_len };
    if header.block_len > MAX_BLOCK_BYTES {
        return build_corrupt("the ARC record's length exceeds the limit of 64 MiB");
    }
    let block_end = header.line_len + header.block_len;
    let Some(after_block) = bytes.get(block_end..) else {
        return if input_end == InputEnd::Eof {
            build_corrupt(TRUNCATED_REASON)
        } else {
            ArcParseResult::Incomplete(block_end)
        };
    };
    let padding_len = measure_padding(&after_block[..after_block.len().min(MAX_HEADER_LINE_BYTES)]);
    let after_padding = &after_block[padding_len..];
    let is_at_boundary = after_padding.is_empty() && input_end != InputEnd::Partial;
    if !is_at_boundary && lacks_line(after_padding) && input_end != InputEnd::Eof {
        return ArcParseResult::Incomplete(bytes.len() + 1);
    }
    // Invalid bytes after a correct terminator belong to the next item, unless this block contains other records.
    let is_valid_end = is_at_boundary
        || ArcHeader::parse(after_padding).is_some()
        || (after_block.starts_with(b"\n") && find_record_start(&bytes[header.line_len..block_end]).is_none());
    match is_valid_end {
        true => ArcParseResult::Record(block_end + padding_len),
        false => build_corrupt("the length of the ARC record does not match its header line"),
    }
}

/// Appends the WARC form of `record`, which [`parse_record`] has accepted. ARC has no ids, so the id is a hash.
pub fn convert_record(record: &[u8], output: &mut Vec<u8>) {
    let ArcHeader { url, ip_address, date, media_type, line_len, block_len } =
        ArcHeader::parse(record).expect("the record has been parsed");
    let (block, id) =
        (&record[line_len..][..block_len], uuid::Uuid::from_u128(xxh3_128(&record[..line_len + block_len])));
    let (record_type, url_header, content_type): (_, _, &[u8]) = match () {
        _ if url.starts_with(FILE_HEADER_PREFIX) => ("warcinfo", "WARC-Filename", media_type),
        _ if block.starts_with(b"HTTP/") => ("response", "WARC-Target-URI", b"application/http; msgtype=response"),
        _ => ("resource", "WARC-Target-URI", media_type),
    };
    let date = format!("{date:0<14}");
    let [year, month, day, hour, minute, second] = [0..4, 4..6, 6..8, 8..10, 10..12, 12..14].map(|range| &date[range]);
    write!(
        output,
        "WARC/1.0\r\nWARC-Type: {record_type}\r\nWARC-Record-ID: <urn:uuid:{id}>\r\n\
         WARC-Date: {year}-{month}-{day}T{hour}:{minute}:{second}Z\r\nContent-Length: {block_len}\r\n"
    )
    .expect("a Vec accepts all bytes");
    let url = url.strip_prefix(b"filedesc://").unwrap_or(url);
    for (name, value) in [(url_header, url), ("WARC-IP-Address", ip_address), ("Content-Type", content_type)] {
        [name.as_bytes(), b": ", value, b"\r\n"].iter().for_each(|part| output.extend_from_slice(part));
    }
    [b"\r\n", block, b"\r\n\r\n"].iter().for_each(|part| output.extend_from_slice(part));
}
