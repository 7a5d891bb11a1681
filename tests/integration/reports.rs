//! `--report` of `populate` and `build`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{COLLECTION, Corpus, ErrorResponse, Fault, IndexFixture, Node, ResponseFault, Sandbox};

const ALL_FORMATS: &str = "--report r.json --report r.md --report r.HTML";

fn read_text(sandbox: &Sandbox, path: &str) -> String {
    String::from_utf8(sandbox.read_file(path)).unwrap()
}

fn read_report(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&sandbox.read_file("r.json")).unwrap()
}

fn get_number(value: &Value, pointer: &str) -> f64 {
    value.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("{pointer} is not a number in {value}"))
}

/// Returns the integral of a rate of the timeline.
fn integrate_timeline(report: &Value, key: &str) -> f64 {
    let integrate_point =
        |point| get_number(point, key) * (get_number(point, "/end_seconds") - get_number(point, "/start_seconds"));
    report["timeline"].as_array().unwrap().iter().map(integrate_point).sum()
}

#[test]
fn populate_report_agrees_with_the_requests_that_the_node_received() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.set_bulk_rule(|bulk| {
        if bulk.bulk_index == 3 { Fault::Delay(Duration::from_millis(1500)) } else { Fault::None }
    });
    fixture.populate_in_small_bulks("--doc-total 500 --worker-amount 2 --quiet").args(ALL_FORMATS).assert_success();
    let (report, bulks) = (read_report(&fixture.sandbox), fixture.proxy.list_bulks());
    let sent_bytes: usize = bulks.iter().map(|bulk| bulk.body_bytes).sum();
    let keys = ["reason", "document_count", "document_bytes", "bulk_request_count", "bulk_retries"];
    assert_eq!(json!(keys.map(|key| &report[key])), json!(["completed", 500, sent_bytes, bulks.len(), 0]));
    assert_eq!((get_number(&report, "/documents_per_second") * get_number(&report, "/wall_seconds")).round(), 500.0);
    assert_eq!(integrate_timeline(&report, "/documents_per_second").round(), 500.0);
    assert!(integrate_timeline(&report, "/requests_in_flight") >= 1.5);
    let latencies = ["p50", "p90", "p99", "max"].map(|key| get_number(&report["bulk_latency_ms"], &format!("/{key}")));
    assert!(latencies.is_sorted() && latencies[0] < 1500.0 && latencies[3] >= 1500.0, "{latencies:?}");
    assert_eq!(report["node"]["version"], fixture.index.node.get_json("")["version"]["number"]);
    assert_eq!(report["recipe"], fixture.get_status()["recipe"]);
    assert_eq!(report["index"]["uuid"], fixture.index.get_uuid());
    assert_eq!([&report["options"]["worker_amount"], &report["options"]["bulk_size"]], [2, 12_000]);

    let html = read_text(&fixture.sandbox, "r.HTML");
    assert_eq!(html.matches("<svg").count(), 4);
    assert!(["<script", "src=", "href=", "url(", "NaN"].iter().all(|text| !html.contains(text)), "{html}");
    assert!(read_text(&fixture.sandbox, "r.md").contains("| Documents added | 500 |"));
}

#[test]
fn bottleneck_is_the_part_that_is_slowed_down() {
    let mut fixture = IndexFixture::new(Corpus::new(6, 100), "");
    let find_bottleneck = |fixture: &IndexFixture, options: &str| {
        fixture.populate_in_small_bulks("--doc-delta 100 --report r.json").args(options).assert_success();
        read_report(&fixture.sandbox)["bottleneck"].clone()
    };
    assert_eq!(find_bottleneck(&fixture, "--max-rate 50/s"), "client");

    fixture.proxy.set_bulk_rule(|_| Fault::Delay(Duration::from_millis(600)));
    assert_eq!(find_bottleneck(&fixture, ""), "network");

    fixture
        .proxy
        .set_bulk_rule(|bulk| if bulk.bulk_index < 5 { Fault::Reject(ErrorResponse::QUEUE_FULL) } else { Fault::None });
    assert_eq!(find_bottleneck(&fixture, "--worker-amount 1"), "node");
    let report = read_report(&fixture.sandbox);
    assert_eq!([&report["bulk_retries"], &report["failed_bulk_request_count"]], [5, 5]);

    fixture.proxy.clear_faults();
    fixture.start_source().set_request_rule(|request, _| match request.path().ends_with(".wet.gz") {
        true => ResponseFault::Slow(Duration::from_secs(2)),
        false => ResponseFault::None,
    });
    assert_eq!(find_bottleneck(&fixture, ""), "source");
}

#[test]
fn user_text_stays_text_and_secrets_are_absent() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 50));
    let pattern = "</td><script>alert(1)</script>|`\n# heading";
    fixture.create_index("").arg("--url-exclude").arg(pattern).assert_success();
    let command = fixture.populate_index(ALL_FORMATS).args("--header").arg("X-Token: first-secret");
    command.args("--server-url http://name:second-secret@127.0.0.1:1").assert_success();
    assert_eq!(read_report(&fixture.sandbox)["recipe"]["filters"]["url_exclude"], pattern);
    let html = read_text(&fixture.sandbox, "r.HTML");
    assert!(html.contains("&lt;script&gt;alert(1)") && !html.contains("<script"));
    let markdown = read_text(&fixture.sandbox, "r.md");
    assert!(markdown.contains("`` </td><script>alert(1)</script>|`\\n# heading ``"), "{markdown}");
    ["first-secret", "second-secret"].into_iter().for_each(|secret| fixture.sandbox.assert_no_file_contains(secret));
}

#[test]
fn failed_run_has_a_report_with_its_error() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 1000").args(ALL_FORMATS).run().assert_exit(1, "source-exhausted");
    let report = read_report(&fixture.sandbox);
    assert_eq!(json!([report["ok"], report["exit"], report["document_count"]]), json!([false, 1, 600]));
    assert!(read_text(&fixture.sandbox, "r.HTML").contains(report["error"].as_str().unwrap()));

    fixture.index.delete();
    fixture.populate_index(ALL_FORMATS).run().assert_exit(1, "aborted");
    let report = read_report(&fixture.sandbox);
    assert_eq!(
        json!([report["document_count"], report["bottleneck"], report["bulk_latency_ms"]]),
        json!([0, null, null])
    );
}

#[test]
fn unusable_path_is_refused_before_the_run_and_a_dry_run_writes_nothing() {
    let fixture = IndexFixture::with_small_corpus();
    for (options, cause) in [
        ("--report r.txt", ".json, .md or .html"),
        ("--report missing/r.json", "missing/r.json"),
        ("--metrics-file /dev/null", "not a regular file"),
    ] {
        fixture.populate_index(options).run().assert_exit_code(2).assert_stderr_contains(&[cause]);
    }
    fixture.populate_index("--dry-run --metrics-file m.prom").args(ALL_FORMATS).assert_success();
    assert_eq!((fixture.index.count_documents(), fixture.sandbox.list_files(".").len()), (0, 0));
}

#[test]
fn build_report_describes_the_snapshot() {
    let (corpus, sandbox) = (Corpus::new(2, 100), Sandbox::new());
    let arguments =
        format!("build --collection {COLLECTION} {} --output out --doc-total 150", corpus.format_source_options());
    sandbox.build_command(&arguments).args(ALL_FORMATS).assert_success();
    let report = read_report(&sandbox);
    assert_eq!([&report["document_count"], &report["index"]["document_count"]], [150, 150]);
    assert_eq!(json!([report["command"], report["node"], report["bulk_latency_ms"]]), json!(["build", null, null]));
    assert!(get_number(&report, "/phase_seconds/merge") > 0.0 && get_number(&report, "/client_cpu_seconds") > 0.0);
    assert_eq!(read_text(&sandbox, "r.HTML").matches("<svg").count(), 2);
}
