//! `--metrics-file`. Every file that a test reads is checked with Prometheus's `promtool`.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;

use crate::support::{Corpus, IndexFixture, Sandbox, Server};

/// Returns the values by metric name without `vesiro_indexer_`, and the text.
fn read_metrics(sandbox: &Sandbox) -> (BTreeMap<String, f64>, String) {
    let text = String::from_utf8(sandbox.read_file("m.prom")).unwrap();
    let mut promtool =
        Server::build_script_command("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success(), "promtool rejects:\n{text}");
    let parse_sample = |line: &str| {
        let name = line.strip_prefix("vesiro_indexer_").unwrap().split('{').next().unwrap();
        (name.to_owned(), line.rsplit(' ').next().unwrap().parse().unwrap())
    };
    (text.lines().filter(|line| !line.starts_with('#')).map(parse_sample).collect(), text)
}

#[test]
fn metrics_follow_a_quiet_run_and_keep_the_last_success() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 100 --metrics-file m.prom").assert_success();
    let (first, text) = read_metrics(&fixture.sandbox);
    assert_eq!(["running", "success", "records", "index_documents"].map(|name| first[name]), [0.0, 1.0, 100.0, 100.0]);
    assert!(
        text.contains(&format!("_exit_code{{command=\"populate\",index=\"{}\"}} 0\n", fixture.index.name)),
        "{text}"
    );
    let success_time = first["last_success_timestamp_seconds"];
    assert!((jiff::Timestamp::now().as_second() as f64 - success_time).abs() < 600.0);

    let mut run = fixture.spawn_blocked_run("--doc-delta 900 --quiet --progress-interval 0.2 --metrics-file m.prom");
    run.wait_until("the metrics show the blocked requests", |_| {
        let (metrics, _) = read_metrics(&fixture.sandbox);
        metrics.get("bulk_requests_in_flight") == Some(&2.0) && metrics.get("since_progress_seconds") > Some(&1.0)
    });
    let overlapping_run = fixture.populate_index("--doc-delta 900 --metrics-file m.prom").run();
    overlapping_run.assert_exit_code(1).assert_stderr_contains(&["still active"]);
    let (blocked, text) = read_metrics(&fixture.sandbox);
    assert_eq!([blocked["running"], blocked["last_success_timestamp_seconds"]], [1.0, success_time]);
    assert!(!blocked.contains_key("success") && text.contains("phase=\"index\""), "{text}");

    fixture.proxy.clear_faults();
    run.wait().assert_exit_code(1);
    let (failed, text) = read_metrics(&fixture.sandbox);
    let names = ["running", "success", "exit_code", "records", "last_success_timestamp_seconds"];
    assert_eq!(names.map(|name| failed[name]), [0.0, 0.0, 1.0, 500.0, success_time]);
    assert!(text.contains("reason=\"source-exhausted\""), "{text}");
    assert_eq!(fixture.sandbox.list_files(".").len(), 1);
}

#[test]
fn label_value_cannot_forge_a_metric() {
    let (corpus, sandbox) = (Corpus::new(1, 20), Sandbox::new());
    let output_name = "a\"} 1\nvesiro_indexer_forged{b=\"\\";
    corpus.export_documents(&sandbox, "--metrics-file m.prom --output").arg(output_name).assert_success();
    let (metrics, _) = read_metrics(&sandbox);
    assert_eq!((metrics["records"], metrics.get("forged")), (20.0, None));
}
