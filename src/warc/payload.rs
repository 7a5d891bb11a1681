//! Splits a record block into its HTTP head and body, removes the codings of the body, and decodes it to text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memmem;

use super::coding::{DecodedBody, decode_coding, decode_undeclared_coding};
use super::http_head::HttpHead;
use super::parser::MAX_BLOCK_BYTES;
use super::record::{HeaderField, Record};
use crate::text::{decode_text, find_declared_encodings, is_binary, parse_charset};

const MEDIA_SAMPLE_BYTES: usize = 1024;
const MAX_CODING_COUNT: usize = 4;
/// Pages have a ratio of about 10. Some servers send decompression bombs to crawlers.
const MAX_COMPRESSION_RATIO: usize = 250;

pub struct Payload<'a> {
    /// The HTTP head with its empty line. Empty for a block that is not HTTP.
    pub head: &'a [u8],
    /// The Content-Type of the body.
    pub content_type: &'a [u8],
    /// A `WARC-Truncated` value, if the body is evidently incomplete.
    pub truncation_reason: Option<&'static str>,
    body: Cow<'a, [u8]>,
    charset: Option<&'static Encoding>,
    is_binary: bool,
}

impl<'a> Payload<'a> {
    pub fn from_record(record: &Record<'a>) -> Self {
        Self::decode_within(record, MAX_BLOCK_BYTES).expect("no block or body exceeds MAX_BLOCK_BYTES")
    }

    /// Returns `None` if the body decompresses to more than `max_body_bytes`.
    pub fn decode_within(record: &Record<'a>, max_body_bytes: usize) -> Option<Self> {
        let block = record.block;
        let (head, is_http) = parse_head(record);
        let stored_body = &block[head.bytes.len()..];
        let mut payload = Self {
            head: head.bytes,
            content_type: head.content_type,
            truncation_reason: is_shorter_than_declared(record, &head, stored_body).then_some("unspecified"),
            body: stored_body.into(),
            charset: parse_charset(head.content_type),
            is_binary: false,
        };
        let max_decoded_bytes = (stored_body.len() * MAX_COMPRESSION_RATIO)
            .clamp(64 << 10, MAX_BLOCK_BYTES)
            .min(max_body_bytes.saturating_add(1));
        let coding_lists = head.content_codings.iter().chain(&head.transfer_codings).rev();
        // Common Crawl stores bodies decoded, in older crawls under the original headers, so each coding is optional.
        for coding in coding_lists.flat_map(|list| list.rsplit(|&byte| byte == b',')).take(MAX_CODING_COUNT) {
            if let Some(decoded) =
                decode_coding(&coding.trim_ascii().to_ascii_lowercase(), &payload.body, max_decoded_bytes)
            {
                payload.replace_body(decoded, max_decoded_bytes, max_body_bytes)?;
            }
        }
        payload.is_binary = payload.detect_binary();
        for _ in 0..MAX_CODING_COUNT {
            let may_be_coded = is_http && payload.is_binary && payload.is_declared_text();
            let Some(decoded) =
                may_be_coded.then(|| decode_undeclared_coding(&payload.body, max_decoded_bytes)).flatten()
            else {
                break;
            };
            payload.replace_body(decoded, max_decoded_bytes, max_body_bytes)?;
            payload.is_binary = payload.detect_binary();
        }
        Some(payload)
    }

    /// The body without its codings.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Returns the body as text, or `None` if it is binary.
    pub fn decode_text(&self) -> Option<Cow<'_, str>> {
        let is_text = !self.is_binary && !self.body.starts_with(b"%PDF-") && !self.is_media();
        is_text.then(|| decode_text(&self.body, self.charset, find_declared_encodings(&self.body)))
    }

    /// Whether a body that is declared as text is still compressed, or is binary data in no known format.
    pub fn is_undecodable(&self) -> bool {
        let is_compressed = |kind: infer::Type| matches!(kind.extension(), "gz" | "zst" | "bz2" | "xz" | "Z");
        self.is_binary
            && !self.content_type.is_empty()
            && self.is_declared_text()
            && infer::get(&self.body).is_none_or(is_compressed)
    }

    /// Returns `None` if the new body exceeds `max_body_bytes`.
    fn replace_body(&mut self, decoded: DecodedBody, max_decoded_bytes: usize, max_body_bytes: usize) -> Option<()> {
        if decoded.bytes.len() == max_decoded_bytes {
            self.truncation_reason = Some("length");
        } else if !decoded.is_complete {
            self.truncation_reason = Some("unspecified");
        }
        self.body = decoded.bytes.into();
        (self.body.len() <= max_body_bytes).then_some(())
    }

    fn detect_binary(&self) -> bool {
        let encoding = Encoding::for_bom(&self.body).map(|(encoding, _)| encoding).or(self.charset).unwrap_or(UTF_8);
        let is_utf16 = (encoding == UTF_16LE || encoding == UTF_16BE) && !self.body.starts_with(crate::gzip::MAGIC);
        !is_utf16 && is_binary(&self.body)
    }

    /// A missing Content-Type counts as text.
    fn is_declared_text(&self) -> bool {
        let content_type = self.content_type.to_ascii_lowercase();
        let media_type = content_type.split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii();
        media_type.is_empty()
            || media_type.starts_with(b"text/")
            || ["html", "xml", "json", "script"].iter().any(|suffix| media_type.ends_with(suffix.as_bytes()))
    }

    /// Whether both the Content-Type and the body indicate a binary format. Error pages can have such a type too.
    fn is_media(&self) -> bool {
        let media_types = ["image/", "audio/", "video/", "font/", "application/pdf"];
        let sample = &self.body[..self.body.len().min(MEDIA_SAMPLE_BYTES)];
        let is_markup = || sample.strip_prefix(b"\xef\xbb\xbf").unwrap_or(sample).trim_ascii_start().starts_with(b"<");
        let is_plain_text = || {
            infer::get(sample).is_none()
                && memmem::find(sample, b"%PDF-").is_none()
                && str::from_utf8(&self.body).is_ok()
        };
        media_types.iter().any(|prefix| starts_with_ignoring_case(self.content_type, prefix))
            && !is_markup()
            && !is_plain_text()
    }
}

/// What the headers of a record say about its body.
pub struct PayloadLabels {
    /// The status of an HTTP response.
    pub status: Option<u16>,
    /// In lower case and without parameters. If the server sent none, it is the one that the crawler identified.
    pub media_type: Option<String>,
}

impl PayloadLabels {
    pub fn parse(record: &Record) -> Self {
        let (head, _) = parse_head(record);
        let identified_type = record.first_values[HeaderField::IdentifiedPayloadType as usize];
        let parse_media_type = |value: &[u8]| {
            let name = value.split(|byte| b"; ,\t".contains(byte)).next().and_then(|name| str::from_utf8(name).ok());
            name.map(|name| name.trim_matches('"').to_ascii_lowercase()).filter(|name| name.contains('/'))
        };
        let media_type = parse_media_type(head.content_type).or_else(|| parse_media_type(identified_type));
        Self { status: head.status, media_type }
    }
}

/// Also returns whether the block is an HTTP message. Any other block has an empty head with the record's Content-Type.
fn parse_head<'a>(record: &Record<'a>) -> (HttpHead<'a>, bool) {
    let block_type = record.first_values[HeaderField::ContentType as usize];
    let is_http = starts_with_ignoring_case(block_type, "application/http")
        || (record.block.starts_with(b"HTTP/") && (record.is_type("response") || record.is_type("revisit")));
    let head =
        if is_http { HttpHead::parse(record.block) } else { HttpHead { content_type: block_type, ..<_>::default() } };
    (head, is_http)
}

/// An empty body is not evidence: responses to HEAD have one. The other record types omit bodies on purpose.
fn is_shorter_than_declared(record: &Record, head: &HttpHead, stored_body: &[u8]) -> bool {
    let declared_len = str::from_utf8(head.content_length).ok().and_then(|text| text.parse::<usize>().ok());
    declared_len.is_some_and(|declared_len| (1..declared_len).contains(&stored_body.len()))
        && head.transfer_codings.is_empty()
        && record.is_type("response")
        && record.get(HeaderField::SegmentNumber).is_none()
}

fn starts_with_ignoring_case(bytes: &[u8], prefix: &str) -> bool {
    bytes.get(..prefix.len()).is_some_and(|actual| actual.eq_ignore_ascii_case(prefix.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::warc::{InputEnd, ParseResult, parse_record, testing};

    #[test]
    fn decompression_bomb_is_truncated_at_the_maximum_ratio() {
        let compressed = zstd::encode_all(&vec![b'a'; 20 << 20][..], 1).unwrap();
        let block = [b"HTTP/1.1 200 OK\r\nContent-Encoding: zstd\r\n\r\n", &compressed[..]].concat();
        let bytes = testing::build_record(b"WARC-Type: response\r\n", &block);
        let ParseResult::Record(record, _) = parse_record(&bytes, InputEnd::Eof) else { panic!("no record") };
        let payload = Payload::from_record(&record);
        assert_eq!(payload.decode_text().unwrap().len(), compressed.len() * MAX_COMPRESSION_RATIO);
        assert_eq!(payload.truncation_reason, Some("length"));
        assert!(Payload::decode_within(&record, compressed.len()).is_none());
    }
}
