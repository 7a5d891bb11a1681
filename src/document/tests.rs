//! Tests of the conversion of records to documents.

use std::borrow::Cow;
use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::field::{DocumentField, FieldVisitor, Origin};
use super::{Mapping, typed};
use crate::gzip;
use crate::warc::testing::{build_record, build_seeded_config};
use crate::warc::{self, InputEnd, ParseResult};

fn build_document(mapping: Mapping, headers: &[u8], block: &[u8]) -> Option<Value> {
    let bytes = build_record(headers, block);
    let ParseResult::Record(record, _) = warc::parse_record(&bytes, InputEnd::Eof) else { return None };
    let mut output = Vec::new();
    mapping.write_document(&record, None, usize::MAX, &mut output);
    assert!(!output.contains(&b'\n') && mapping.compute_id(&record).len() <= 512);
    serde_json::from_str::<Value>(&format!("{{{}}}", mapping.encode_warc_info(&record).unwrap())).unwrap();
    Some(serde_json::from_slice(&output).unwrap())
}

/// Returns the value of the `cc-warc` field `name` for a record with `header`.
fn encode_header(header: &str, name: &str) -> Value {
    build_document(Mapping::CcWarc, format!("{header}\r\n").as_bytes(), b"").unwrap()[name].take()
}

/// Returns the part of `content` after the HTTP head.
fn decode_body(http_headers: &str, stored_bytes: &[u8]) -> String {
    let head = format!("HTTP/1.1 200 OK\r\n{http_headers}\r\n\r\n");
    let value =
        build_document(Mapping::CcWarc, b"WARC-Type: response\r\n", &[head.as_bytes(), stored_bytes].concat()).unwrap();
    value["content"].as_str().unwrap().strip_prefix(&head).unwrap().into()
}

proptest! {
    #![proptest_config(build_seeded_config(500))]
    #[test]
    fn any_record_is_encoded_as_valid_json(
        headers in prop::collection::vec((
            "WARC-(Type|Date|Record-ID|Target-URI|IP-Address|Protocol|Identified-Content-Language)|Content|[!-9;-~]{1,9}",
            proptest::string::bytes_regex("(?s-u)[^\n]{0,40}(\r\n [^\n]{1,600})?").unwrap(),
        ), 0..9),
        block in proptest::string::bytes_regex(
            "(?s-u)(HTTP/1.1 200 OK\r\n((Transfer|Content)-Encoding: (chunked|gzip|deflate|br|zstd)\r\n){0,2}\r\n([0-9a-f]{1,17}\r\n)?)?.{0,200}"
        ).unwrap(),
    ) {
        let lines = headers.iter().flat_map(|(name, value)| [name.as_bytes(), b": ", value, b"\r\n"].concat());
        let headers: Vec<_> = b"Content-Type: application/http\r\n".iter().copied().chain(lines).collect();
        prop_assert!(build_document(Mapping::CcWarc, &headers, &block).unwrap()["content"].is_string());
        prop_assert_eq!(&build_document(Mapping::CcWet, &headers, &block).unwrap()["content"], &*String::from_utf8_lossy(&block));
        prop_assert_eq!(&build_document(Mapping::Raw, &headers, &block).unwrap()["entry"]["Content"], &*String::from_utf8_lossy(&block));
    }
}

#[test]
fn date_is_kept_normalized_or_omitted() {
    for (header_value, expected) in [
        ("2024-02-29T23:59:59Z", json!("2024-02-29T23:59:59Z")),
        ("2024-02-29T23:59:59.123456789Z", json!("2024-02-29T23:59:59.123456789Z")),
        ("2024-02", json!("2024-02")),
        ("2024-02-29T12:30Z", json!("2024-02-29T12:30:00Z")),
        ("2009-03-05T08:43:19-0800", json!("2009-03-05T16:43:19Z")),
        ("2024-02-29 01:02:03", json!("2024-02-29T01:02:03Z")),
        ("2016-12-31T23:59:60Z", json!("2016-12-31T23:59:59Z")),
        ("2023-02-29T00:00:00Z", Value::Null),
        ("2009-03-65T08:43:19-0800", Value::Null),
        ("2024-13", Value::Null),
        ("yesterday", Value::Null),
    ] {
        assert_eq!(encode_header(&format!("WARC-Date: {header_value}"), "date"), expected, "{header_value}");
    }
}

#[test]
fn value_invalid_for_its_field_type_is_omitted() {
    assert_eq!(encode_header("WARC-IP-Address: 2001:db8::1", "ip_address"), "2001:db8::1");
    assert_eq!(encode_header("WARC-IP-Address: 300.1.1.1", "ip_address"), Value::Null);
    assert_eq!(encode_header(&format!("WARC-Truncated: {}", "x".repeat(40_000)), "truncated"), Value::Null);
}

#[test]
fn body_is_decoded_with_its_declared_charset() {
    assert_eq!(decode_body("content-type: text/html; Charset=\"Windows-1251\"", b"\xe4\xeb\xff"), "для");
    assert_eq!(decode_body("Content-Type: text/html", b"<META charset=gbk>\xb5\xc4"), "<META charset=gbk>的");
    assert_eq!(
        decode_body("Content-Type: text/html; charset=utf-8", b"<meta charset=gbk>f\xc3\xbcr"),
        "<meta charset=gbk>für"
    );
    assert_eq!(decode_body("Content-Type: text/html; charset=nonsense", b"f\xfcr"), "für");
    assert_eq!(decode_body("Content-Type: text/plain", b"\xff\xfef\0\xfc\0r\0"), "für");
}

#[test]
fn content_coding_is_removed_only_if_the_body_has_it() {
    let gzipped = gzip::compress(b"hello");
    let chunked = [format!("{:x};x=y\r\n", gzipped.len()).as_bytes(), &gzipped, b"\r\n0\r\n\r\n"].concat();
    assert_eq!(decode_body("Transfer-Encoding: chunked\r\nContent-Encoding: GZIP", &chunked), "hello");
    assert_eq!(decode_body("Content-Encoding: zstd", &zstd::encode_all(&b"hello"[..], 1).unwrap()), "hello");
    assert_eq!(decode_body("Content-Encoding: br", b"\x0b\x02\x80hello\x03"), "hello");
    assert_eq!(decode_body("Transfer-Encoding: chunked", b"2\r\nhe\r\n9\r\nllo"), "hello");
    for coding in ["gzip", "deflate", "br", "zstd"] {
        for plain in ["<html>hello</html>", "add\r\nmore", "\r\nhello"] {
            assert_eq!(
                decode_body(&format!("Transfer-Encoding: chunked\r\nContent-Encoding: {coding}"), plain.as_bytes()),
                plain
            );
        }
    }
}

#[test]
fn binary_body_is_omitted() {
    assert_eq!(decode_body("Content-Type: image/gif", b"GIF89a"), "");
    assert_eq!(decode_body("Content-Type: text/html", b"%PDF-1.7 text"), "");
    assert_eq!(decode_body("Content-Type: application/octet-stream", b"PK\x03\x04\0\0\x08\0"), "");
    assert_eq!(decode_body("Content-Type: image/svg+xml", b"<svg/>"), "<svg/>");
}

/// Collects the mapping type of each visited field, by field name.
#[derive(Default)]
struct TypeCollector(BTreeMap<&'static str, &'static str>);

impl TypeCollector {
    fn insert_type(&mut self, field: DocumentField, field_type: &'static str) {
        assert_eq!(self.0.insert(field.name(), field_type), None, "{field:?} was visited twice");
    }

    #[track_caller]
    fn assert_matches(&self, properties: &Value) {
        let mapped_types = properties.as_object().unwrap().iter().filter(|(name, _)| *name != "warc_info");
        let expected = mapped_types.map(|(name, field)| (name.as_str(), field["type"].as_str().unwrap()));
        assert_eq!(self.0, expected.collect());
    }
}

impl FieldVisitor for TypeCollector {
    fn visit_keyword(&mut self, field: DocumentField, _: &str) {
        self.insert_type(field, "keyword");
    }

    fn visit_keywords<'a>(&mut self, field: DocumentField, _: impl Iterator<Item = Cow<'a, str>>) {
        self.insert_type(field, "keyword");
    }

    fn visit_text(&mut self, field: DocumentField, _: &[&str]) {
        self.insert_type(field, "text");
    }

    fn visit_long(&mut self, field: DocumentField, _: u64) {
        self.insert_type(field, "long");
    }

    fn visit_date(&mut self, field: DocumentField, _: &str) {
        self.insert_type(field, "date");
    }

    fn visit_ip(&mut self, field: DocumentField, _: &str) {
        self.insert_type(field, "ip");
    }
}

#[test]
fn visited_fields_have_the_names_and_types_of_the_mapping_files() {
    let header_names = "Type Record-ID Target-URI Refers-To Block-Digest Payload-Digest Identified-Content-Language \
                        Identified-Payload-Type Warcinfo-ID Concurrent-To Truncated Protocol Protocol \
                        Cipher-Suite Filename";
    let mut headers = String::from("Content-Type: a\r\nWARC-Date: 2024-02-29\r\nWARC-IP-Address: 192.0.2.1\r\n");
    headers.extend(header_names.split(' ').map(|name| format!("WARC-{name}: a\r\n")));
    let bytes = build_record(headers.as_bytes(), b"text");
    let ParseResult::Record(record, _) = warc::parse_record(&bytes, InputEnd::Eof) else { panic!("no record") };
    for mapping in [Mapping::CcWet, Mapping::CcWarc] {
        let (mut document_types, mut warcinfo_types) = (TypeCollector::default(), TypeCollector::default());
        mapping.visit_fields(&record, usize::MAX, &mut document_types);
        typed::visit_warcinfo_fields(&record, &mut warcinfo_types);
        let properties = &mapping.load_definition()["properties"];
        document_types.assert_matches(properties);
        warcinfo_types.assert_matches(&properties["warc_info"]["properties"]);
    }
}

#[test]
fn origin_is_written_last_in_every_mapping() {
    let bytes = build_record(b"", b"text");
    let ParseResult::Record(record, _) = warc::parse_record(&bytes, InputEnd::Eof) else { panic!("no record") };
    for mapping in [Mapping::Raw, Mapping::CcWet, Mapping::CcWarc] {
        let mut output = Vec::new();
        mapping.write_document(&record, Some(Origin { path: "a\"b", offset: 7 }), usize::MAX, &mut output);
        assert!(output.ends_with(br#","ax_path":"a\"b","ax_offset":7}"#), "{mapping:?}");
    }
}
