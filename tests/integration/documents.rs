//! Conversion of a WARC record to a document under each mapping, checked on the output of `export`.

use serde_json::{Value, json};

use crate::support::{Compression, Record, Sandbox, gzip};

const UUID: &str = "0b7e3c1a-52d4-4f0e-9a6b-3c8d1e2f4a5b";

/// Returns the id and the document of each exported record.
fn export_records(mapping: &str, records: &[Record]) -> Vec<(String, Value)> {
    let sandbox = Sandbox::new();
    sandbox.write_file("input.warc.gz", Compression::PerRecord.compress_records(records));
    sandbox
        .build_command(&format!("export --paths input.warc.gz --mapping {mapping}"))
        .assert_success()
        .parse_documents()
}

fn export_record(mapping: &str, record: Record) -> Value {
    export_records(mapping, &[record]).remove(0).1
}

/// Exports one response record, and returns its `content` without the HTTP head.
fn export_http_body(headers: &str, body: &[u8]) -> String {
    let document = export_record("cc-warc", Record::response(0, headers, body));
    let head = format!("HTTP/1.1 200 OK\r\n{headers}\r\n");
    document["content"].as_str().unwrap().strip_prefix(&head).expect("content must start with the HTTP head").to_owned()
}

#[test]
fn wet_mapping_writes_exactly_documented_fields() {
    let warcinfo = Record::warcinfo(0);
    let page = Record::new("conversion", 1, "für \"alle\"\n")
        .with_header("WARC-Target-URI", "<https://site.example/a>")
        .with_header("WARC-Refers-To", &format!("<urn:uuid:{UUID}>"))
        .with_header("WARC-Block-Digest", "sha1:BLOCK")
        .with_header("WARC-Identified-Content-Language", "deu,eng")
        .with_header("WARC-IP-Address", "192.0.2.1")
        .with_header("Content-Type", "text/plain");
    let expected = json!({
        "content": "für \"alle\"\n", "content_length": 12, "content_type": "text/plain", "version": "WARC/1.0",
        "date": "2025-08-03T10:20:30Z", "record_id": page.get_id(), "warc_type": "conversion",
        "target_uri": "https://site.example/a", "block_digest": "sha1:BLOCK", "refers_to": UUID,
        "identified_content_language": ["deu", "eng"],
        "warc_info": {
            "content": warcinfo.as_text(), "content_length": warcinfo.block.len(), "content_type": "application/warc-fields",
            "version": "WARC/1.0", "date": "2025-08-03T10:20:30Z", "record_id": warcinfo.get_id(), "warc_type": "warcinfo",
            "filename": "part-0.warc.gz",
        },
    });
    assert_eq!(export_records("cc-wet", &[warcinfo, page.clone()]), [(page.get_id(), expected)]);
}

#[test]
fn warc_mapping_writes_exactly_documented_fields() {
    let record = Record::response(1, "Server: test\r\n", b"<p>hello")
        .with_header("WARC-IP-Address", "2001:db8::7")
        .with_header("WARC-Block-Digest", "sha1:BLOCK")
        .with_header("WARC-Payload-Digest", "sha1:PAYLOAD")
        .with_header("WARC-Identified-Payload-Type", "text/html")
        .with_header("WARC-Truncated", "length")
        .with_header("WARC-Warcinfo-ID", &format!("<urn:uuid:{UUID}>"))
        .with_header("WARC-Cipher-Suite", "TLS_AES_256_GCM_SHA384")
        .with_repeated_header("WARC-Concurrent-To", &format!("<urn:uuid:{UUID}>"))
        .with_repeated_header("WARC-Concurrent-To", "<tag:other>")
        .with_repeated_header("WARC-Protocol", "h2")
        .with_repeated_header("WARC-Protocol", "tls/1.3");
    let expected = json!({
        "content": record.as_text(), "content_length": record.block.len(), "version": "WARC/1.0",
        "content_type": "application/http; msgtype=response", "date": "2025-08-03T10:20:30Z",
        "record_id": record.get_id(), "warc_type": "response", "target_uri": "https://site.example/1",
        "block_digest": "sha1:BLOCK", "ip_address": "2001:db8::7", "payload_digest": "sha1:PAYLOAD",
        "identified_payload_type": "text/html", "truncated": "length", "concurrent_to": [UUID, "tag:other"],
        "warcinfo_id": UUID, "protocol": ["h2", "tls/1.3"], "cipher_suite": "TLS_AES_256_GCM_SHA384",
    });
    assert_eq!(export_record("cc-warc", record), expected);
}

#[test]
fn raw_mapping_writes_headers_as_strings_with_canonical_names() {
    let record = Record::new("resource", 1, b"caf\xe9".as_slice()).with_header("warc-target-uri", "file:///a");
    let (id, raw) = export_records("raw", &[Record::warcinfo(0), record.clone()]).remove(0);
    assert_eq!(id, record.get_header("WARC-Record-ID"));
    let entry = json!({
        "Version": "WARC/1.0", "WARC-Type": "resource", "WARC-Date": "2025-08-03T10:20:30Z", "WARC-Record-ID": id,
        "WARC-Target-URI": "file:///a", "Content-Length": "4", "Content": "caf\u{fffd}",
    });
    assert_eq!(raw["entry"], entry);
    assert_eq!(raw["warc_info"]["WARC-Filename"], "part-0.warc.gz");
}

#[test]
fn document_includes_latest_preceding_warcinfo() {
    let page = |number| Record::page(number, 50);
    let records = [page(0), Record::warcinfo(1), page(1), Record::warcinfo(2), page(2)];
    let names =
        export_records("cc-wet", &records).into_iter().map(|(_, document)| document["warc_info"]["filename"].clone());
    assert_eq!(Value::from_iter(names), json!([null, "part-1.warc.gz", "part-2.warc.gz"]));
}

#[test]
fn non_uuid_id_loses_brackets_and_long_id_is_hashed() {
    let long_text = "x".repeat(600);
    let ids = ["<tag:one>".to_owned(), format!("<tag:{long_text}1>"), format!("<tag:{long_text}2>")];
    let documents = export_records("cc-wet", &ids.map(|id| Record::page(0, 50).with_header("WARC-Record-ID", &id)));
    assert_eq!(documents[0].0, "tag:one");
    assert!(documents[1].0.len() <= 512 && documents[1].0 != documents[2].0);
    assert_eq!(documents[1].1["record_id"], format!("tag:{long_text}1"));
}

#[test]
fn invalid_date_and_ip_address_are_omitted() {
    let record = Record::response(0, "", b"")
        .with_header("WARC-Date", "2009-03-65T08:43:19Z")
        .with_header("WARC-IP-Address", "1.2.3");
    let document = export_record("cc-warc", record);
    assert_eq!((document.get("date"), document.get("ip_address")), (None, None));
    assert_eq!(document["warc_type"], "response");
}

#[test]
fn content_replaces_invalid_utf8_and_keeps_control_characters() {
    let record = Record::new("conversion", 0, b"a\xffb\0\x1f\\\xe2\x82".as_slice());
    assert_eq!(export_record("cc-wet", record)["content"], "a\u{fffd}b\0\x1f\\\u{fffd}");
}

#[test]
fn http_body_is_decoded_with_declared_charset() {
    let cyrillic = b"\xe4\xeb\xff";
    assert_eq!(export_http_body("Content-Type: text/html; charset=windows-1251\r\n", cyrillic), "для");
    let meta = "<meta charset=\"windows-1251\">";
    assert_eq!(export_http_body("", &[meta.as_bytes(), cyrillic].concat()), format!("{meta}для"));
    assert_eq!(export_http_body("Content-Type: text/html\r\n", "для".as_bytes()), "для");
}

#[test]
fn http_body_is_dechunked_and_decompressed_only_if_encoded() {
    let headers = "Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n";
    let compressed = gzip(b"the page");
    let chunked = [format!("{:x}\r\n", compressed.len()).as_bytes(), &compressed, b"\r\n0\r\n\r\n"].concat();
    assert_eq!(export_http_body(headers, &chunked), "the page");
    assert_eq!(export_http_body(headers, b"the page"), "the page");
}

#[test]
fn binary_http_body_is_omitted() {
    assert_eq!(export_http_body("Content-Type: image/jpeg\r\n", b"\xff\xd8\xff\xe0\0\x10JFIF\0"), "");
    assert_eq!(export_http_body("", b"%PDF-1.7\n\x01\x02"), "");
}
