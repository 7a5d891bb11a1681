//! Format detection and value conversion, on the real node.

use std::io::Read;

use serde_json::json;

use super::{DirectoryFixture, generate_log_lines};
use crate::support::{Compression, Record, gzip};

fn compress_bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast()).read_to_end(&mut compressed).unwrap();
    compressed
}

#[test]
fn ambiguous_columns_stay_text_and_the_run_names_the_cause() {
    let directory = DirectoryFixture::new();
    let rows = "1,01/02/2025,01/02/2025,\"1,5\",48.137,12/25/55\r2,03/04/2025,25/04/2025,3,11.575,01/31/62\n";
    directory.write_file("a.csv", format!("id,us,uk,rate,latitude,born\r\n{rows}"));
    directory.run_autoindex().assert_counters("records=2").assert_stderr_contains(&[
        "us is kept as text: day and month",
        "latitude is kept as text: in \"48.137\"",
        "born is kept as text: in \"12/25/55\", the century",
    ]);
    let first = &directory.list_documents("csv")[0];
    let values = ["us", "uk", "rate", "latitude", "born"].map(|name| first[name].clone());
    assert_eq!(json!(values), json!(["01/02/2025", "2025-02-01", 1.5, "48.137", "12/25/55"]));
}

#[test]
fn log_continues_after_a_run_of_nul() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..3)).run_autoindex();
    for appended in [
        "\0".repeat(1024),
        generate_log_lines(3..5),
        "2025-03-01T01:00:00Z INFO cut".into(),
        "\0".repeat(4096) + &generate_log_lines(5..6),
    ] {
        directory.append_to_file("a.log", &appended);
        directory.run_autoindex();
    }
    assert_eq!(directory.list_field_values("logs", "n"), json!([0, 1, 2, 3, 4, null, 5]));
    directory.assert_equals_fresh_run("logs");
}

#[test]
fn archives_are_read_in_bzip2_and_after_a_byte_order_mark() {
    let directory = DirectoryFixture::new();
    let pack_page = |number| Compression::None.compress_records(&[Record::page(number, 200)]);
    directory.write_file("crawl/a.bz2", compress_bzip2(&pack_page(0)));
    directory.write_file("crawl/b", ["\u{feff}".as_bytes(), &pack_page(1)].concat());
    directory.run_autoindex().assert_counters("records=2 datasets=1");
    for number in 0..2 {
        assert_eq!(
            directory.search_documents("crawl", json!({"ids": {"values": [Record::page(number, 200).get_id()]}})).len(),
            1
        );
    }
}

#[test]
fn header_row_option_rereads_tables() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.csv", "Ann,Oslo\nBo,Rome\nCy,Lima\n");
    directory.run_autoindex().assert_counters("records=2").assert_stderr_contains(&["--header-row no"]);
    directory
        .build_plain_command()
        .args("--header-row no")
        .run()
        .assert_exit(0, "completed")
        .assert_output_excludes("resembles");
    assert_eq!(directory.list_field_values("csv", "column_1"), json!(["Ann", "Bo", "Cy"]));
}

#[test]
fn log_takes_its_date_order_from_the_other_logs_while_they_agree() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("app-1.log", "01/02/2025 10:00:00 INFO a\n")
        .run_autoindex()
        .assert_stderr_contains(&["day and month"]);
    directory
        .write_file("app-2.log", "13/02/2025 10:00:00 INFO b\n")
        .run_autoindex()
        .assert_output_excludes("day and month");
    assert_eq!(directory.list_field_values("logs", "timestamp"), json!(["2025-02-01T10:00:00", "2025-02-13T10:00:00"]));
    directory
        .write_file("app-3.log", "02/13/2025 10:00:00 INFO c\n")
        .run_autoindex()
        .assert_stderr_contains(&["day and month"]);
    assert_eq!(directory.list_documents("logs")[0]["timestamp_as_text"], "01/02/2025 10:00:00");
    directory.assert_equals_fresh_run("logs");
}

#[test]
fn legacy_text_after_an_ascii_sample_is_decoded_with_a_warning() {
    let directory = DirectoryFixture::new();
    let ascii_lines = format!("2025-03-01T00:00:00Z INFO {}\n", "word ".repeat(200)).repeat(300);
    directory.write_file("a.log.gz", gzip(&[ascii_lines.as_bytes(), b"2025-03-01T01:00:00Z INFO K\xf6ln\n"].concat()));
    directory.run_autoindex().assert_stderr_contains(&["line 301 is not UTF-8", "windows-1252"]);
    assert_eq!(directory.list_documents("logs")[300]["message"], "Köln");
}
