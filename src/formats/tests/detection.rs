//! Format detection.

use super::support::*;

#[test]
fn format_is_detected_from_content() {
    let samples = [
        ("jsonl", "{\"a\":1}\n{\"a\":2}\n"),
        ("json", "[\n {\"a\": 1},\n {\"a\": 2}\n]"),
        ("json", "{\n \"a\": [\n{\"b\":1},\n{\"b\":2},\n{\"b\":3},\n{\"b\":4}\n]}"),
        ("csv", SAMPLE_TABLE),
        ("csv", "at,who\n2025-01-01 10:00:00,ann\n2025-01-01 10:00:01,bo\n"),
        ("tsv", "at\twho\n2025-01-01 10:00:00\tann\n2025-01-01 10:00:01\tbo\n"),
        (
            "logs",
            "[2025-01-01 10:00:00,001] INFO a\n[2025-01-01 10:00:00,002] INFO b\n[2025-01-01 10:00:00,003] INFO c\n",
        ),
        ("html", "<!DOCTYPE html><p>Hello"),
        ("markdown", "# Title\n\nSome words.\n"),
        ("code", "#!/bin/sh\necho hello\n"),
        ("text", "Dear reader, hello.\nIt rains, as always.\nYours, the weather.\n"),
        ("text", "[1] A footnote.\n"),
        ("wet", "WARC/1.0\r\nWARC-Type: conversion\r\n"),
    ];
    for (format, text) in samples {
        assert_eq!(parse_file("file.txt", text).parse_options.format.name(), format, "{text}");
    }
    assert!(matches!(scan_bytes("a.csv", b" \n"), ScanOutcome::Empty));
    assert!(
        matches!(scan_bytes("a.txt", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), ScanOutcome::Invalid(reason) if reason.contains("image/png"))
    );
}
