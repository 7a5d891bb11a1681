//! Parses the `Name: value` header lines of WARC records and HTTP messages.

use std::borrow::Cow;

use memchr::memchr;
use percent_encoding::percent_encode_byte;

use crate::text::decode_utf8_lossy;

/// Yields each field's name and value up to the first empty line. Lines may end in LF alone, as ClueWeb's do.
#[derive(Clone)]
pub struct HeaderFields<'a> {
    remaining: &'a [u8],
    has_ended: bool,
}

impl<'a> HeaderFields<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { remaining: bytes, has_ended: false }
    }

    /// The bytes after the empty line, once the iterator has reached it.
    pub fn body(&self) -> Option<&'a [u8]> {
        self.has_ended.then_some(self.remaining)
    }
}

impl<'a> Iterator for HeaderFields<'a> {
    /// A line without a colon has an empty name. A folded value keeps its line ends; see [`unfold`].
    type Item = (&'a [u8], &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let mut line_end = memchr(b'\n', self.remaining)?;
        if matches!(&self.remaining[..line_end], b"" | b"\r") {
            self.remaining = &self.remaining[line_end + 1..];
            self.has_ended = true;
            return None;
        }
        while matches!(self.remaining.get(line_end + 1), Some(b' ' | b'\t')) {
            line_end += 1 + memchr(b'\n', &self.remaining[line_end + 1..])?;
        }
        let line = &self.remaining[..line_end];
        self.remaining = &self.remaining[line_end + 1..];
        Some(match memchr(b':', line) {
            Some(colon_offset) => (line[..colon_offset].trim_ascii_end(), line[colon_offset + 1..].trim_ascii()),
            None => (b"", line),
        })
    }
}

/// Decodes a header value, and replaces each line fold with one space.
pub fn unfold(value: &[u8]) -> Cow<'_, str> {
    let text = decode_utf8_lossy(value);
    if memchr(b'\n', value).is_none() {
        return text;
    }
    Cow::Owned(text.lines().map(str::trim_ascii).collect::<Vec<_>>().join(" "))
}

/// Like [`unfold`], but bytes that are not UTF-8 are percent-encoded, which preserves the URI.
pub fn unfold_uri(value: &[u8]) -> Cow<'_, str> {
    let text = unfold(value);
    if matches!(text, Cow::Borrowed(_)) {
        return text;
    }
    let mut escaped = String::new();
    for chunk in value.utf8_chunks() {
        escaped.push_str(chunk.valid());
        escaped.extend(chunk.invalid().iter().map(|&byte| percent_encode_byte(byte)));
    }
    unfold(escaped.as_bytes()).into_owned().into()
}
