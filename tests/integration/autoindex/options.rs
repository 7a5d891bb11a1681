//! Tests `autoindex` with `--header-row`, with index templates (data stream, async translog), and its progress output.

use serde_json::{Value, json};

use super::{DirectoryFixture, generate_log_lines};
use crate::support::{Fault, Node};

#[test]
fn changed_header_row_resends_only_affected_tables() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.csv", "name,city\nann,Lund\nbo,Oslo\n").write_file("a.log", generate_log_lines(0..3));
    directory
        .build_plain_command()
        .args("--header-row yes")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("records=5");
    directory
        .build_plain_command()
        .args("--header-row no")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("files=1 records=3 total=6");
    directory
        .build_plain_command()
        .args("--header-row no")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("records=0");
    directory
        .build_plain_command()
        .args("--header-row maybe")
        .run()
        .assert_exit_code(2)
        .assert_stderr_contains(&["yes or no"]);
}

#[test]
fn prefix_matching_data_stream_template_fails_the_run() {
    let directory = DirectoryFixture::new();
    let template = format!("_index_template/{}", directory.prefix);
    let definition =
        json!({"index_patterns": [format!("{}-*-*", directory.prefix)], "data_stream": {}, "priority": 100});
    directory.node.request_json("PUT", &template, definition);
    let output = directory
        .write_file("app/a.csv", "a,b\n1,2\n")
        .write_file("nginx/prod/a.log", generate_log_lines(0..3))
        .build_plain_command()
        .run();
    directory.node.request_json("DELETE", &template, Value::Null);
    output.assert_exit(1, "aborted").assert_stderr_contains(&["data stream template", "another --prefix"]);
    assert_eq!(directory.list_indices(), [""; 0]);
}

#[test]
fn progress_counts_source_bytes_and_datasets() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("a.log", generate_log_lines(0..20))
        .write_file("a.txt", "Some words.")
        .write_file("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    directory
        .build_plain_command()
        .arg("--dry-run")
        .run()
        .assert_exit(0, "dry-run")
        .assert_counters("files=2 datasets=2 junk_files=1");
    let progress = directory
        .build_plain_command()
        .args("--max-minutes 0")
        .run()
        .assert_exit(3, "completed-with-junk")
        .parse_progress_lines();
    let get_total = |phase: &str| {
        let line = progress.iter().find(|line| line.get_text("phase") == phase).unwrap();
        format!("{} {}", line.get_text(line.get_text("basis")).split_once('/').unwrap().1, line.get_text("basis"))
    };
    let byte_count = generate_log_lines(0..20).len() + 11;
    assert_eq!(
        ["scan", "snapshot"].map(get_total),
        [byte_count + 16, byte_count].map(|total| format!("{total} bytes"))
    );
    assert_eq!(["prepare", "finalize-catalog"].map(get_total), ["2 items"; 2]);
}

#[test]
fn finalize_count_phase_reports_index_name() {
    let directory = DirectoryFixture::new();
    directory
        .proxy
        .set_request_rule(|request| if request.path().ends_with("/_search") { Fault::Block } else { Fault::None });
    let mut running = directory
        .write_file("a.log", generate_log_lines(0..3))
        .build_command("data --progress plain --progress-interval 0.05")
        .spawn();
    let expected_suffix = format!("waiting_on={}", directory.get_index_name("logs"));
    running.wait_until("a progress line names the index", |running| {
        running
            .read_stderr()
            .lines()
            .any(|line| line.contains("phase=finalize-count") && line.ends_with(&expected_suffix))
    });
    directory.proxy.clear_faults();
    running.wait().assert_exit(0, "completed");
}

#[test]
fn indices_with_an_asynchronous_translog_are_flushed() {
    let directory = DirectoryFixture::new();
    let template = format!("_index_template/{}", directory.prefix);
    let settings = json!({"settings": {"index.translog.durability": "async"}});
    directory.node.request_json(
        "PUT",
        &template,
        json!({"index_patterns": [format!("{}-*", directory.prefix)], "template": settings}),
    );
    let output = directory.write_file("a.md", "[b](b.md)").write_file("b.md", "# B").build_command("data").run();
    directory.node.request_json("DELETE", &template, Value::Null);
    output.assert_exit(0, "completed");
    for name in ["catalog", "edges", "markdown"] {
        let path = format!("/{}/_flush", directory.get_index_name(name));
        assert!(directory.proxy.list_requests().iter().any(|request| request.path() == path), "{name}");
    }
}

#[test]
fn number_of_shards_applies_to_datasets_and_office_lock_files_are_ignored() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..50)).write_file("~$a.xlsx", [5, 0, 0, 1]);
    let output = directory.build_plain_command().args("--number-of-shards 3").run();
    output.assert_exit(0, "completed").assert_counters("records=50 files_ignored=1");
    let get_shard_count = |dataset| {
        let name = directory.get_index_name(dataset);
        Node::get_shared().get_json(&name)[&name]["settings"]["index"]["number_of_shards"].take()
    };
    assert_eq!(["logs", "catalog"].map(get_shard_count), ["3", "1"]);
}
