//! Tests of the character encodings and content codings of `cc-warc` bodies.

use std::io::Write;

use encoding_rs::{Encoding, SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};
use serde_json::Value;

use crate::support::{CommandOutput, Compression, Record, Sandbox, gzip};

const GERMAN: &str = "Die Fähre fährt täglich über den großen Fluss";
const RUSSIAN: &str = "Паром отправляется с острова каждое утро в семь часов";
const JAPANESE: &str = "フェリーは毎朝七時に島を出発します";
const HTML: &str = "Content-Type: text/html\r\n";

fn build_page(sentence: &str, encoding: &'static Encoding, head: &str) -> Vec<u8> {
    encoding.encode(&format!("<html><head>{head}</head>\n<p>{sentence}</p></html>")).0.into_owned()
}

fn build_response(extra_headers: &str, body: &[u8]) -> Record {
    Record::response(0, &format!("{HTML}{extra_headers}"), body)
}

fn build_response_with_block(block: impl Into<Vec<u8>>) -> Record {
    Record { block: block.into(), ..build_response("", b"") }
}

fn export_archive(archive: &[u8], options: &str) -> CommandOutput {
    let sandbox = Sandbox::new();
    sandbox.write_file("input.warc", archive);
    sandbox.build_command("export --paths input.warc --format docs").args(options).run().assert_exit(0, "completed")
}

fn export_document(record: &Record) -> Value {
    let output = export_archive(&record.to_bytes(), "").assert_output_excludes("WARN");
    output.parse_json_lines().remove(0)
}

#[track_caller]
fn assert_content_contains(record: &Record, expected: &str) {
    let document = export_document(record);
    let content = document["content"].as_str().unwrap();
    assert!(content.contains(expected) && !content.contains('\u{fffd}'), "{content:.500}");
}

#[test]
fn body_with_missing_or_wrong_charset_is_decoded() {
    for (sentence, encoding, parameter, head) in [
        (GERMAN, WINDOWS_1252, "", ""),
        (RUSSIAN, WINDOWS_1251, "", ""),
        (JAPANESE, SHIFT_JIS, "", ""),
        (GERMAN, WINDOWS_1252, "; charset=latin-1", ""),
        (GERMAN, UTF_8, "; charset=ISO-8859-1", "<meta charset=utf-8>"),
        (RUSSIAN, WINDOWS_1251, "; charset=utf-8", "<meta charset=windows-1251>"),
        (RUSSIAN, WINDOWS_1251, "; charset=ISO-8859-1", "<meta charset=windows-1251>"),
        (GERMAN, UTF_8, "", "<!-- <meta charset=iso-8859-1> --><meta charset=utf-8>"),
        (RUSSIAN, WINDOWS_1251, "", "<!--\n<meta charset=koi8-r> -->"),
    ] {
        let headers = format!("Content-Type: text/html{parameter}\r\n");
        assert_content_contains(&Record::response(0, &headers, &build_page(sentence, encoding, head)), sentence);
    }
}

#[test]
fn repeated_missing_or_wrong_content_encoding_is_decoded() {
    let page = build_page(GERMAN, UTF_8, "");
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(&page).unwrap();
    for (headers, body) in [
        ("Content-Encoding: gzip\r\nContent-Encoding: identity\r\n", gzip(&page)),
        ("Content-Encoding: gzip\r\nContent-Encoding: gzip\r\n", gzip(&gzip(&page))),
        ("Content-Encoding: gzip\r\n", gzip(&gzip(&page))),
        ("Content-Encoding: gzip\r\n", [gzip(&page[..30]), gzip(&page[30..]), b"\r\n".to_vec()].concat()),
        ("Content-Encoding: br\r\n", gzip(&page)),
        ("", gzip(&page)),
        ("", zstd::encode_all(&page[..], 1).unwrap()),
        ("", zlib.finish().unwrap()),
    ] {
        let record = build_response(headers, &body);
        assert_content_contains(&record, GERMAN);
        assert_eq!(export_document(&record)["truncated"], Value::Null, "{headers}");
    }
}

#[test]
fn truncated_first_chunk_is_decoded_up_to_the_truncation() {
    let body = gzip(&[build_page(GERMAN, UTF_8, ""), Record::page(0, 20_000).block].concat());
    let stored_body = [format!("{:x}\r\n", body.len()).as_bytes(), &body[..1500]].concat();
    let record = build_response("Transfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n", &stored_body);
    assert_content_contains(&record, GERMAN);
    assert_eq!(export_document(&record)["truncated"], "unspecified");
    assert_eq!(export_document(&record.with_header("WARC-Truncated", "time"))["truncated"], "time");
}

#[test]
fn interim_responses_are_part_of_the_head() {
    let response = build_response("Content-Encoding: gzip\r\n", &gzip(&build_page(GERMAN, UTF_8, "")));
    let interim = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n";
    let record = build_response_with_block([interim, &response.block[..]].concat());
    assert_content_contains(&record, GERMAN);
    assert_content_contains(&record, "100 Continue");
}

#[test]
fn text_body_with_a_media_content_type_is_kept() {
    for (content_type, body) in
        [("image/jpeg", build_page(GERMAN, WINDOWS_1252, "")), ("application/pdf", GERMAN.into())]
    {
        assert_content_contains(&Record::response(0, &format!("Content-Type: {content_type}\r\n"), &body), GERMAN);
    }
}

#[test]
fn block_without_a_complete_head_is_read_as_a_body() {
    let image: Vec<u8> = b"\xff\xd8\xff\xe0\n".iter().copied().chain((0..=255).cycle().take(600)).collect();
    assert_eq!(export_document(&build_response_with_block(image.clone()))["content"], "");
    let head = "HTTP/1.1 200 OK\r\nContent-Type: image/jpeg\r\n";
    assert_eq!(export_document(&build_response_with_block([head.as_bytes(), &image].concat()))["content"], head);
    assert_content_contains(&build_response_with_block(build_page(RUSSIAN, WINDOWS_1251, "")), RUSSIAN);
}

#[test]
fn body_shorter_than_its_content_length_is_marked_truncated() {
    let get_truncated = |record: Record| export_document(&record)["truncated"].take();
    assert_eq!(get_truncated(build_response("Content-Length: 99\r\n", b"<html>")), "unspecified");
    assert_eq!(get_truncated(build_response("Content-Length: 6\r\n", b"<html>")), Value::Null);
    assert_eq!(get_truncated(build_response("Content-Length: 99\r\n", b"")), Value::Null);
}

#[test]
fn uri_bytes_that_are_not_utf8_are_percent_encoded() {
    let record = build_response("", b"").with_header("WARC-Target-URI", "http://site.example/f~hre/é");
    let archive: Vec<_> = record.to_bytes().into_iter().map(|byte| if byte == b'~' { 0xe4 } else { byte }).collect();
    let expected = "http://site.example/f%E4hre/é";
    assert_eq!(export_archive(&archive, "--url-match %E4").parse_json_lines()[0]["target_uri"], expected);
    assert_eq!(export_archive(&archive, "--mapping raw").parse_json_lines()[0]["entry"]["WARC-Target-URI"], expected);
}

#[test]
fn undecodable_bodies_are_counted_once_and_located() {
    let records: Vec<_> = (0..300)
        .map(|record_index| match record_index % 3 {
            0 => Record::response(record_index, &format!("{HTML}Content-Encoding: gzip\r\n"), &gzip(b"text")[..10]),
            1 => Record::response(record_index, "Content-Type: image/png\r\n", &[0; 2000]),
            _ => Record::response(record_index, HTML, b"text"),
        })
        .collect();
    for compression in Compression::ALL {
        let archive = compression.compress_records(&records);
        export_archive(&archive, "")
            .assert_counters("records=300 undecodable_bodies=100")
            .assert_stderr_contains(&["input.warc at offset 0"]);
        export_archive(&archive, "--doc-total 30").assert_counters("undecodable_bodies=10");
    }
}
