//! Memory use and bytes read, from `/proc` of a run that is blocked in its last phase.
#![cfg(target_os = "linux")]

use std::io::Write;

use super::{DirectoryFixture, generate_log_lines};
use crate::support::{Compression, Fault, Record};

/// Returns the number after `key` in `/proc/<pid>/<file_name>`, after the run has sent all documents.
fn measure_run(directory: &DirectoryFixture, file_name: &str, key: &str) -> usize {
    directory
        .proxy
        .set_request_rule(|request| if request.path().contains("-catalog/_doc") { Fault::Block } else { Fault::None });
    let mut running = directory.build_plain_command().spawn();
    running.wait_until("the catalog request is blocked", |_| directory.proxy.blocked_count() > 0);
    let report = std::fs::read_to_string(format!("/proc/{}/{file_name}", running.pid())).unwrap();
    directory.proxy.clear_faults();
    running.wait().assert_exit(0, "completed");
    report.lines().find_map(|line| line.strip_prefix(key)).unwrap().trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn run_after_append_reads_file_once() {
    let directory = DirectoryFixture::new();
    let padding = " and more".repeat(500);
    let content: String = generate_log_lines(0..2500).lines().map(|line| format!("{line}{padding}\n")).collect();
    directory.write_file("a.log", &content).run_autoindex();
    for appended in ["2025-03-01T10:00:00Z ERROR bo", "om\n"] {
        directory.append_to_file("a.log", appended);
        let byte_count = measure_run(&directory, "io", "rchar:");
        assert!(byte_count < content.len() * 5 / 4, "{byte_count} bytes were read of {}", content.len());
    }
    directory.assert_equals_fresh_run("logs");
}

#[test]
fn memory_is_bounded_across_long_gap_in_compressed_archive() {
    let directory = DirectoryFixture::new();
    let pack_record = |number| Compression::None.compress_records(&[Record::page(number, 200)]);
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(&pack_record(0)).unwrap();
    let blank_lines = vec![b'\n'; 1 << 20];
    (0..300).for_each(|_| encoder.write_all(&blank_lines).unwrap());
    encoder.write_all(&pack_record(1)).unwrap();
    directory.write_file("a.warc.zst", encoder.finish().unwrap());
    let peak_kib = measure_run(&directory, "status", "VmHWM:");
    assert!(peak_kib < 200 << 10, "the peak was {peak_kib} KiB");
    assert_eq!(directory.list_documents("wet").len(), 2);
}
