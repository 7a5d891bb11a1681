//! Line ends, runs of NUL, compression and encodings.

use std::io::{self, Read as _, Seek, SeekFrom};

use encoding_rs::{WINDOWS_1251, WINDOWS_1252};

use super::support::*;
use crate::formats::{decode, line_ends};

/// `printf 'n\n1\n2\n' | xz -0 --check=crc32`
const XZ_TABLE: &[u8] =
    b"\xfd\x37\x7a\x58\x5a\x00\x00\x01\x69\x22\xde\x36\x02\x00\x21\x01\x0c\x00\x00\x00\x8f\x98\x41\x9c\x01\
    \x00\x05\x6e\x0a\x31\x0a\x32\x0a\x00\x00\x00\x55\x70\x29\x81\x00\x01\x1a\x06\xc5\xea\xc8\x79\x90\x42\
    \x99\x0d\x01\x00\x00\x00\x00\x01\x59\x5a";

fn build_log(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("2025-03-01 10:00:00 INFO entry {number}\n")).collect()
}

fn get_line_numbers(file: &ParsedFile) -> Vec<u64> {
    file.positions.iter().map(|position| position.line).collect()
}

#[test]
fn any_mix_of_line_ends_gives_the_same_entries() {
    let files = [
        ("a.csv", ["id,name", "1,a", "2,b", "3,c"]),
        ("a.jsonl", [r#"{"n":0}"#, r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#]),
        ("a.log", ["2025-03-01 10:00:00 a", "  at b", "2025-03-01 10:00:01 c", "2025-03-01 10:00:02 d"]),
    ];
    for (name, lines) in files {
        let expected = parse_file(name, lines.join("\n"));
        for combination in 0..81usize {
            let get_line_end = |index: u32| ["\r", "\n", "\r\n"][combination / 3usize.pow(index) % 3];
            let text: String = (0..).zip(lines).flat_map(|(index, line)| [line, get_line_end(index)]).collect();
            let actual = parse_file(name, &text);
            assert_eq!(actual.documents, expected.documents, "{text:?}");
            assert_eq!(get_line_numbers(&actual), get_line_numbers(&expected), "{text:?}");
        }
    }
}

#[test]
fn carriage_return_in_a_cell_does_not_end_its_row() {
    for (cell, expected) in [("a\rb", "a\rb"), ("\"a\rb\"", "a\rb"), ("a\rb\rc\rd\re\rf", "a\rb\rc\rd\re\rf")] {
        for (row_count, line_end) in [(2, "\n"), (2, "\r\n"), (60_000, "\n")] {
            let text = format!("id,note,n\n{}1,{cell},5\n", "2,c,6\n".repeat(row_count)).replace('\n', line_end);
            for table in [parse_file("a.csv", &text), parse_file("a.csv.gz", compress_gzip(text.as_bytes()))] {
                assert_eq!(table.documents[row_count..], [json!({"id": 1, "note": expected, "n": 5})], "{cell:?}");
            }
        }
    }
}

#[test]
fn carriage_returns_end_rows_after_a_head_with_line_feeds() {
    let text = format!("id,note\n{}{}", "1,abcdef\n".repeat(40_000), "2,b\r".repeat(3));
    // The sample of a compressed file does not include the last rows.
    for table in [parse_file("a.csv", &text), parse_file("a.csv.gz", compress_gzip(text.as_bytes()))] {
        assert_eq!((table.documents.len(), table.invalid_entries), (40_003, vec![]));
    }
}

#[test]
fn line_ends_do_not_depend_on_read_sizes() {
    for size in 1..6 {
        let (mut reader, mut text) = (line_ends::LineEndReader::new(&b"a\r\nb\rc\r\r\n\r"[..]), Vec::new());
        while decode::fill_buffer(&mut reader, &mut text, size).unwrap() {}
        assert_eq!(text, b"a\r\nb\nc\n\r\n\n");
    }
}

#[test]
fn runs_of_nul_are_skipped_and_offsets_stay_file_offsets() {
    let files = [
        ("a.log", build_log(0..2), build_log(2..4)),
        ("a.jsonl", "{\"n\":1}\n{\"n\":2}\n".into(), "{\"n\":3}\n".into()),
        ("a.csv", "n,s\n1,a\n2,b\n".into(), "3,c\n".into()),
    ];
    for (name, first, second) in files {
        let expected = parse_file(name, [&*first, &second].concat());
        for nuls in [1, 40, 4096, 600_000].map(|length| "\0".repeat(length)) {
            for parts in [[&*nuls, &first, &second], [&first, &nuls, &second], [&first, &second, &nuls]] {
                let text = parts.concat();
                let actual = parse_file(name, &text);
                assert_eq!(actual.documents, expected.documents, "{name} with {} NULs", nuls.len());
                assert_eq!(
                    (get_line_numbers(&actual), &actual.invalid_entries),
                    (get_line_numbers(&expected), &vec![])
                );
                let last = actual.positions.last().unwrap();
                assert_eq!(Some(&text[last.offset as usize..last.end as usize]), second.lines().last());
            }
        }
    }
}

#[test]
fn run_of_nul_ends_a_partial_line_and_may_exceed_the_entry_limit() {
    let text = format!(
        "{}2025-03-01 10:00:00 INFO ent{}{}",
        build_log(0..1),
        "\0".repeat(MAX_ENTRY_BYTES + 1),
        build_log(2..3)
    );
    let log = parse_file("a.log", text);
    assert_eq!((log.get_column("message"), log.invalid_entries), (json!(["entry 0", "ent", "entry 2"]), vec![]));
    assert_eq!(parse_file("a.txt", format!("One.\n{}Two.\n", "\0".repeat(900))).documents[0]["text"], "One.\nTwo.");
}

#[test]
fn binary_files_with_runs_of_nul_are_invalid() {
    let mut tar = [&b"a.txt"[..], &[0; 252], b"ustar\x0000", &[0; 247], &b"Some words.\n".repeat(500)].concat();
    tar.resize(10_240, 0);
    let utf16: Vec<u8> = "id,name\n1,a\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [vec![0; 100], vec![0; 600_000], [vec![0; 1000], (0..=255).collect()].concat(), tar, utf16] {
        assert!(matches!(scan_bytes("a.log", &bytes), ScanOutcome::Invalid(reason) if reason.contains("binary")));
    }
}

#[test]
fn xz_and_bzip2_are_read_with_all_their_streams() {
    assert_eq!(parse_file("a.csv.xz", XZ_TABLE).get_column("n"), json!([1, 2]));
    assert_eq!(parse_file("a.csv.xz", XZ_TABLE.repeat(2)).documents.len(), 5);
    let compress = |text: &str| {
        let mut bytes = Vec::new();
        bzip2::read::BzEncoder::new(text.as_bytes(), bzip2::Compression::fast()).read_to_end(&mut bytes).unwrap();
        bytes
    };
    assert_eq!(
        parse_file("a.csv.1.bz2", [compress("n\n1\n"), compress("2\n")].concat()).get_column("n"),
        json!([1, 2])
    );
    assert_eq!(parse_file("a", "BZh9 begins this text.").parse_options.compression, FileCompression::None);
}

#[test]
fn corrupt_character_does_not_change_the_encoding_of_a_utf8_file() {
    for corrupt_bytes in [&b"caf\xc3"[..], b"caf\xe2\x82", b"caf\xff"] {
        for (before, after) in [(0, 0), (9000, 0), (9000, 80_000)] {
            let (before, after) = (build_log(0..before), build_log(0..after));
            let bytes = [
                b"2025-03-01 09:00:00 INFO ",
                corrupt_bytes,
                b"\n",
                before.as_bytes(),
                "2025-03-01 11:00:00 Köln\n".as_bytes(),
                after.as_bytes(),
            ]
            .concat();
            let parse_options =
                parse_scanned_file(scan_bytes("a.log", &bytes), &bytes[..bytes.len() - after.len()], 0).unwrap();
            assert_eq!(parse_options.documents.last().unwrap()["message"], "Köln");
            // A lone 0xFF, with no valid character in the sample, is as likely a letter of a legacy encoding.
            if after.is_empty() || corrupt_bytes != b"caf\xff" {
                assert_eq!(parse_options.documents[0]["message"], "caf\u{fffd}");
            }
        }
    }
}

#[test]
fn legacy_text_outside_an_ascii_sample_is_decoded_and_flagged() {
    for (encoding, city) in [(WINDOWS_1252, "Malmö och Köln"), (WINDOWS_1251, "Это обычный русский текст")]
    {
        let text = format!("n,city\n{}2,{city}\n", "1,an ASCII city with a long name\n".repeat(10_000));
        let bytes = compress_gzip(&encoding.encode(&text).0);
        let table = parse_file("a.csv.gz", &bytes);
        assert_eq!(table.documents.last().unwrap()["city"], city);
        let mut guesses = Vec::new();
        for split in TextSplitter::new(&table.parse_options, &bytes[..], 0).unwrap() {
            split.for_each_entry(&table.parse_options.format, |entry| guesses.extend(entry.guessed_encoding));
        }
        assert_eq!(guesses, [encoding]);
    }
}

#[test]
fn html_is_decoded_as_it_declares() {
    let page = encoding_rs::WINDOWS_1250.encode("<html><meta charset=windows-1250><p>Ł5").0;
    assert_eq!(parse_file("a.html", page).documents[0]["text"], "Ł5");
}

#[test]
fn archive_may_begin_with_a_byte_order_mark() {
    assert_eq!(parse_file("a", "\u{feff}WARC/1.0\r\nWARC-Type: conversion\r\n").parse_options.format.name(), "wet");
}

struct CountingFile(Cursor<String>, usize);

impl io::Read for CountingFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| self.1 += length)
    }
}

impl Seek for CountingFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.0.seek(position)
    }
}

#[test]
fn scan_reads_a_bounded_part_of_an_ascii_file() {
    let text = build_log(0..1).repeat(200_000);
    let (length, mut file) = (text.len() as u64, CountingFile(Cursor::new(text), 0));
    scan_file(&mut file, length, &ScanOptions::new("a.log", date(2025, 3, 10))).unwrap();
    assert!(file.1 < 800 << 10, "{} bytes", file.1);
}

#[test]
fn first_utf8_character_in_appended_text_does_not_restart_a_file() {
    let earlier = parse_file("a.log", build_log(0..2)).parse_options;
    assert!(
        earlier
            .extend_for_append(&parse_file("a.log", build_log(0..2) + "2025-03-01 11:00:00 Köln\n").parse_options)
            .is_some()
    );
}

#[test]
fn format_1_options_match_unless_they_misparsed_the_file() {
    let stored: ParseOptions = serde_json::from_value(json!({
        "compression": "none", "encoding": "UTF-8", "carriage_returns": false, "start": 0, "layout": {"log": "stamped"},
        "spelling": {"day_first": null, "decimal_comma": false, "latest_day": null},
    }))
    .unwrap();
    for (last_line, expected) in [
        ("2025-03-01T10:00:00.5+01:00 Köln\r\n", true),
        ("2025-03-01 10:00:00 +03 a\n", false),
        ("2025-03-01 10:00:00 -1200 EUR\n", false),
        ("2025-03-01 02:00:00 PM a\n", false),
        ("25/03/01 10:00:00 a\n", false),
        ("2025-03-01 10:00:00 a\r2025-03-01 10:00:01 b\n", false),
        ("\x002025-03-01 10:00:00 a\n", false),
    ] {
        let text = build_log(0..30) + last_line;
        let matches = matches_format_1(&parse_file("a.log", &text).parse_options, &stored, text.as_bytes()).unwrap();
        assert_eq!(matches, expected, "{last_line:?}");
    }
}

#[test]
fn legacy_encoding_is_detected_at_the_end_of_a_large_file() {
    let text = format!("n,city\n{}2,Malmö och Köln\n", "1,Oslo\n".repeat(100_000));
    let table = parse_file("a.csv", encoding_rs::WINDOWS_1252.encode(&text).0);
    assert_eq!(table.documents.last().unwrap()["city"], "Malmö och Köln");
}

#[test]
fn encoding_of_a_short_file_is_detected() {
    let truncated = ["n,who\n1,Åsa Öberg\n2,Malmö\n3,".as_bytes(), b"\xc3\n"].concat();
    assert_eq!(parse_file("a.csv", truncated).get_column("who"), json!(["Åsa Öberg", "Malmö", "\u{fffd}"]));
    for (encoding, cell) in [
        (encoding_rs::WINDOWS_1252, "£5"),
        (encoding_rs::WINDOWS_1251, "Это обычный русский текст в таблице"),
        (encoding_rs::SHIFT_JIS, "これは日本語の普通の文章です"),
    ] {
        assert_eq!(parse_file("a.csv", encoding.encode(&format!("n,s\n1,{cell}\n")).0).documents[0]["s"], cell);
    }
}

#[test]
fn truncated_gzip_gives_its_complete_lines_and_one_invalid_entry() {
    let text: String = (0..5000).map(|number| format!("2025-01-01 10:00:00 INFO line {number} ends here\n")).collect();
    let compressed = compress_gzip(text.as_bytes());
    let log = parse_file("a", &compressed[..compressed.len() / 2]);
    assert!(
        log.documents.len() > 1000
            && log.documents.iter().all(|line| line["message"].as_str().unwrap().ends_with("here"))
    );
    assert_eq!(log.invalid_entries.len(), 1);
}
