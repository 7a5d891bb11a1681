//! Parses the HTTP head (start line and headers) at the start of a record block.

use memchr::{memchr, memrchr};

use super::header_fields::HeaderFields;
use crate::text::is_binary;

/// The header values are those of the final response, after any interim ones.
#[derive(Default)]
pub struct HttpHead<'a> {
    /// Includes the empty line. Empty if the block has no head.
    pub bytes: &'a [u8],
    /// `None` for a request.
    pub status: Option<u16>,
    pub content_type: &'a [u8],
    pub content_length: &'a [u8],
    /// The values of all `Content-Encoding` headers, in order.
    pub content_codings: Vec<&'a [u8]>,
    pub transfer_codings: Vec<&'a [u8]>,
}

impl<'a> HttpHead<'a> {
    pub fn parse(block: &'a [u8]) -> Self {
        let mut head = Self::default();
        while let Some(next_head) = Self::parse_at(block, head.bytes.len()) {
            let status = block[head.bytes.len()..].split(|&byte| byte == b' ').nth(1);
            head = next_head;
            if !matches!(status, Some([b'1', ..])) || !block[head.bytes.len()..].starts_with(b"HTTP/") {
                break;
            }
        }
        head
    }

    fn parse_at(block: &'a [u8], offset: usize) -> Option<Self> {
        let (first_line, header_lines) = block[offset..].split_at(memchr(b'\n', &block[offset..])? + 1);
        if !is_start_line(first_line.trim_ascii()) {
            return None;
        }
        let (mut head, mut fields, mut has_malformed_line) = (Self::default(), HeaderFields::new(header_lines), false);
        head.status = parse_status(first_line);
        for (name, value) in &mut fields {
            if name.eq_ignore_ascii_case(b"content-type") {
                head.content_type = value;
            } else if name.eq_ignore_ascii_case(b"content-length") {
                head.content_length = value;
            } else if name.eq_ignore_ascii_case(b"content-encoding") {
                head.content_codings.push(value);
            } else if name.eq_ignore_ascii_case(b"transfer-encoding") {
                head.transfer_codings.push(value);
            }
            has_malformed_line |= name.is_empty();
        }
        head.bytes = &block[..block.len() - fields.body().map_or(0, <[u8]>::len)];
        // Without its empty line, the head would include a binary body.
        if (has_malformed_line || fields.body().is_none()) && is_binary(head.bytes) {
            let text_bytes = head.bytes.iter().take_while(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
            head.bytes = &block[..memrchr(b'\n', &block[..text_bytes.count()])? + 1];
        }
        Some(head)
    }
}

fn parse_status(start_line: &[u8]) -> Option<u16> {
    match start_line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).nth(1)? {
        digits @ [b'1'..=b'9', _, _] => str::from_utf8(digits).ok()?.parse().ok(),
        _ => None,
    }
}

/// Whether `line` is a status line or a request line.
fn is_start_line(line: &[u8]) -> bool {
    let is_version = |word: &[u8]| word.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case(b"HTTP"));
    let ends_with_version = || matches!(line, [.., b' ', b'H', b'T', b'T', b'P', b'/', _, b'.', _]);
    is_version(line) || line.starts_with(b"ICY ") || ends_with_version()
}
