//! WARC parsing through `export`: header variants, gzip member layouts, and recovery from corrupt records.

use crate::support::{CommandOutput, Compression, Corpus, Record, Sandbox, gzip};

fn export_archive(archive: &[u8]) -> CommandOutput {
    let sandbox = Sandbox::new();
    // The extension is always `.gz`: the compression must be detected from the content.
    sandbox.write_file("input.warc.gz", archive);
    sandbox.build_command("export --paths input.warc.gz --mapping cc-wet").run()
}

fn generate_pages(page_count: usize) -> Vec<Record> {
    (0..page_count).map(|number| Record::page(number, 300)).collect()
}

#[track_caller]
fn assert_exported_records<'a>(output: &CommandOutput, records: impl IntoIterator<Item = &'a Record>) {
    let (documents, records) = (output.parse_documents(), Vec::from_iter(records));
    assert_eq!(documents.len(), records.len(), "{output}");
    for ((id, document), record) in documents.iter().zip(records) {
        assert_eq!(id, &record.get_id());
        assert!(document["content"] == *String::from_utf8_lossy(&record.block), "the content of {id} differs");
    }
}

/// Applies `corrupt` to the fourth of seven records, and asserts that only that record is skipped.
#[track_caller]
fn assert_only_corrupt_record_skipped(corrupt: impl Fn(String) -> String) {
    let records = generate_pages(7);
    let mut parts: Vec<_> = records.iter().map(Record::to_bytes).collect();
    parts[3] = corrupt(String::from_utf8(parts[3].clone()).unwrap()).into_bytes();
    for parts in [parts.iter().map(|part| gzip(part)).collect(), parts] {
        let offset = parts[..3].concat().len().to_string();
        let output = export_archive(&parts.concat())
            .assert_exit(3, "completed-with-junk")
            .assert_stderr_contains(&["input.warc.gz", &offset]);
        assert_exported_records(&output, records[..3].iter().chain(&records[4..]));
    }
}

#[test]
fn export_reads_large_file_identically_in_every_compression() {
    let records = Vec::from_iter((0..1500).map(|number| Record::page(number, 4000)));
    for compression in Compression::ALL {
        assert_exported_records(
            &export_archive(&compression.compress_records(&records)).assert_exit(0, "completed"),
            &records,
        );
    }
}

#[test]
fn export_accepts_every_warc_version_and_header_style() {
    let archive = "WARC/0.18\nWARC-Type: conversion\nWARC-Record-ID: <a>\nContent-Length: 3\n\none\n\n\
                WARC/1.1\r\ncontent-length:3\r\nwarc-record-id:   <b>\r\nWARC-TYPE: conversion\r\n\r\ntwo\r\n\
                WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Record-ID:\r\n\t<c>\r\nX-Unknown: 1\r\nX-Unknown: 2\r\n\
                Content-Length: 5\r\nContent-Length: 5\r\n\r\nthree\r\n\r\n\r\n\0\
                WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Record-ID: <d>\r\nContent-Length: 4\r\n\r\nfour";
    for archive in [archive.as_bytes().to_vec(), gzip(archive.as_bytes())] {
        let documents = export_archive(&archive).assert_exit(0, "completed").parse_documents();
        let summary = documents.iter().map(|(id, fields)| format!("{id} {} {}", fields["version"], fields["content"]));
        assert_eq!(
            Vec::from_iter(summary).join(", ").replace('"', ""),
            "a WARC/0.18 one, b WARC/1.1 two, c WARC/1.0 three, d WARC/1.0 four"
        );
    }
}

#[test]
fn export_treats_nested_archive_as_record_content() {
    // Stored deflate blocks expose the nested gzip headers, and make the file large enough for several splits.
    let nested_records = Vec::from_iter((100..1100).map(|number| Record::page(number, 3000)));
    let mut records = generate_pages(4);
    records[1].block = Compression::PerRecord.compress_records(&nested_records);
    records[2].block = Compression::None.compress_records(&nested_records);
    for compression in [Compression::None, Compression::PerRecordStored] {
        assert_exported_records(
            &export_archive(&compression.compress_records(&records)).assert_exit(0, "completed"),
            &records,
        );
    }
}

#[test]
fn export_reads_12_mb_record() {
    let mut records = generate_pages(3);
    records[1].block = "long page ".repeat(1_200_000).into_bytes();
    assert_exported_records(
        &export_archive(&Compression::PerRecord.compress_records(&records)).assert_exit(0, "completed"),
        &records,
    );
}

#[test]
fn export_of_truncated_file_keeps_complete_records_and_reports_file() {
    let records = generate_pages(40);
    for compression in Compression::ALL {
        let archive = compression.compress_records(&records);
        let output = export_archive(&archive[..archive.len() - 60])
            .assert_exit(3, "completed-with-junk")
            .assert_stderr_contains(&["input.warc.gz"]);
        assert_exported_records(&output, &records[..39]);
    }
}

#[test]
fn export_skips_member_with_bad_checksum_and_continues() {
    let corpus = Corpus::new(1, 9);
    let offset = corpus.corrupt_record(0, 4).to_string();
    let output = export_archive(&corpus.read_file(0))
        .assert_exit(3, "completed-with-junk")
        .assert_counters("junk_records=1")
        .assert_stderr_contains(&[&offset]);
    assert_exported_records(&output, corpus.files[0][..4].iter().chain(&corpus.files[0][5..]));
}

#[test]
fn export_skips_record_with_wrong_content_length_and_continues() {
    let length = Record::page(3, 300).block.len();
    for wrong_length in
        [length - 20, length + 20, length + 900, 1 << 40].map(|value| value.to_string()).iter().chain([&"x".into()])
    {
        assert_only_corrupt_record_skipped(|text| {
            text.replace(&format!("Length: {length}"), &format!("Length: {wrong_length}"))
        });
    }
    assert_only_corrupt_record_skipped(|text| text.replace("Content-Length", "Content-Length: 1\r\nContent-Length"));
}

#[test]
fn export_skips_record_truncated_mid_file_and_continues() {
    assert_only_corrupt_record_skipped(|text| text[..70].to_owned());
    assert_only_corrupt_record_skipped(|text| text[..text.len() - 30].to_owned());
    assert_only_corrupt_record_skipped(|_| "this is no record at all\r\n".to_owned());
}

#[test]
fn export_of_non_archive_file_reports_junk() {
    let output = export_archive(b"<html>Access denied</html>\n")
        .assert_exit(3, "completed-with-junk")
        .assert_stderr_contains(&["input.warc.gz"]);
    assert_eq!(output.stdout, "");
}
