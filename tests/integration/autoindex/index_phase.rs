//! The links and the progress lines of the `index` phase.

use super::DirectoryFixture;
use crate::support::{Compression, Fault, Record};

#[test]
fn archive_inside_a_record_adds_no_edges_and_no_undecodable_bodies() {
    let build_page = |number: usize| {
        let html = format!("<a href='/{}'>next</a>{}", number + 1, " filler".repeat(1500));
        Record::response(number, "Content-Type: text/html\r\n", html.as_bytes())
    };
    let undecodable = Record::response(99, "Content-Type: text/html\r\n", &[1; 100]);
    let inner_records: Vec<_> = (0..60).map(build_page).chain([undecodable]).collect();
    let container = Record::new("resource", 0, Compression::None.compress_records(&inner_records));
    let directory = DirectoryFixture::new();
    directory
        .write_file("outer.warc", Compression::None.compress_records(&[build_page(100), container, build_page(101)]));
    let output =
        directory.build_command("data --progress plain").run().assert_exit(0, "completed").assert_counters("records=3");
    assert_eq!(output.parse_done_line().get("undecodable_bodies"), None);
    assert_eq!(directory.list_field_values("edges", "dst_path"), serde_json::json!(["https://site.example/101"]));
}

#[test]
fn index_phase_reports_file_while_waiting_for_node() {
    let directory = DirectoryFixture::new();
    directory.write_file("app.log", super::generate_log_lines(0..100));
    directory.proxy.inject_after_bulks(0, Fault::Block);
    let mut running = directory.build_plain_command().args("--progress-interval 0.05").spawn();
    running.wait_until("a bulk request is blocked", |_| directory.proxy.blocked_count() > 0);
    let count_reports = |stderr: String| stderr.matches("phase=index").count();
    let previous_count = count_reports(running.read_stderr());
    running.wait_until("ten more progress lines are printed", |running| {
        count_reports(running.read_stderr()) > previous_count + 10
    });
    directory.proxy.clear_faults();
    let output = running
        .wait()
        .assert_exit(0, "completed")
        .assert_stderr_contains(&["waiting_on=app.log(4.", "waiting on app.log(4."]);
    let lines = output.parse_progress_lines();
    let mut labels =
        lines.iter().filter(|line| line.get_text("phase") == "index").filter_map(|line| line.get("waiting_on"));
    assert!(labels.all(|label| label.starts_with("app.log(")), "{output}");
}
