//! Classification of node errors and timeouts.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Compression, Corpus, ErrorResponse, Fault, IndexFixture, Node, generate_unique_name};

const OVERSIZED_OPERATION: ErrorResponse = ErrorResponse(
    429,
    "es_rejected_execution_exception",
    "Request contains an operation of size [12000000] bytes, which exceeds the maximum allowed limit of [5000000] bytes",
);
const INDEXING_PRESSURE: ErrorResponse = ErrorResponse(
    429,
    "es_rejected_execution_exception",
    "rejected execution of primary operation [coordinating_and_primary_bytes=0, primary_operation_bytes=60000000]",
);

#[test]
fn index_name_does_not_affect_the_classification_of_errors() {
    for suffix in ["throttled", "flood"] {
        let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 50));
        fixture.index = fixture.index.node.get_index_handle(&format!("{}-{suffix}", generate_unique_name()));
        fixture.create_index("").assert_success();
        fixture.index.put_setting("blocks.write", json!(true));
        fixture
            .populate_index("--patience 5s")
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&["the index is blocked"])
            .assert_output_excludes("disk is full");
    }
}

#[test]
fn missing_ingest_pipeline_stops_the_run_and_skips_nothing() {
    let fixture = IndexFixture::with_small_corpus();
    let run = fixture.spawn_blocked_run("--doc-delta 300");
    fixture.index.put_setting("default_pipeline", json!("absent-pipeline"));
    let (node, path) = (fixture.index.node.clone(), format!("{}/_settings", fixture.index.name));
    fixture.proxy.set_bulk_rule(move |bulk| {
        if bulk.bulk_index == 2 {
            node.request_json("PUT", &path, json!({"index.default_pipeline": null}));
        }
        Fault::None
    });
    run.wait().assert_exit(1, "aborted").assert_stderr_contains(&["absent-pipeline"]);
    fixture.index.put_setting("default_pipeline", Value::Null);
    fixture.assert_populate_completes(300);
}

#[test]
fn item_errors_of_the_index_stop_the_run_and_skip_nothing() {
    for (error_type, reason) in [
        ("illegal_argument_exception", "Number of documents in the shard cannot exceed [2147483519]"),
        (
            "illegal_argument_exception",
            "Number of documents in shard [a][0] exceeds the limit of [9] documents per shard",
        ),
        ("illegal_argument_exception", "Number of documents in the index can't exceed [2147483519]"),
        ("illegal_argument_exception", "Limit of total fields [1000] has been exceeded"),
        ("strict_dynamic_mapping_exception", "mapping set to strict"),
        ("script_exception", "runtime error"),
    ] {
        let fixture = IndexFixture::new(Corpus::new(1, 100), "");
        let every_second_id = fixture.corpus.list_ids().into_iter().step_by(2).collect();
        fixture
            .proxy
            .inject_after_bulks(0, Fault::RejectItems(ErrorResponse(400, error_type, reason), every_second_id));
        fixture.populate_index("--doc-delta 40").run().assert_exit(1, "aborted").assert_stderr_contains(&[reason]);
        fixture.assert_populate_completes(40);
    }
}

#[test]
fn oversized_term_invalidates_only_its_document() {
    let mut files = Corpus::new(1, 20).files;
    files[0][5].block = vec![b'x'; 40_000];
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::from_records(files, Compression::PerRecord));
    fixture.sandbox.write_file("body.json", r#"{"mappings": {"properties": {"content": {"type": "keyword"}}}}"#);
    fixture.create_index("--index-body body.json").assert_success();
    fixture.populate_index("").run().assert_exit(3, "completed-with-junk").assert_counters("records=19 junk_records=1");
}

#[test]
fn document_exceeding_node_memory_is_isolated_and_skipped() {
    for error in [OVERSIZED_OPERATION, INDEXING_PRESSURE] {
        let fixture = IndexFixture::new(Corpus::new(1, 50), "");
        let oversized_ids = [fixture.corpus.list_ids()[20].clone()];
        let id = oversized_ids[0].clone();
        fixture.proxy.set_bulk_rule(move |bulk| match bulk.ids.contains(&id) {
            true => Fault::RejectItems(error, bulk.ids.clone()),
            false => Fault::None,
        });
        fixture
            .populate_index("--patience 8s")
            .run()
            .assert_exit(3, "completed-with-junk")
            .assert_counters("records=49 junk_records=1");
        fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(49, &oversized_ids));
    }
}

#[test]
fn node_wide_memory_pressure_skips_no_document() {
    let fixture = IndexFixture::new(Corpus::new(1, 50), "");
    fixture.proxy.set_bulk_rule(|bulk| match bulk.bulk_index {
        0..2 => Fault::None,
        _ => Fault::RejectItems(INDEXING_PRESSURE, bulk.ids.clone()),
    });
    let options = "--doc-delta 50 --bulk-size 1 --worker-amount 1 --patience 4s";
    fixture.populate_index(options).run().assert_exit(1, "server-backpressure");
    fixture.assert_populate_completes(50);
}

#[test]
fn slow_response_ends_at_the_stall_timeout() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.inject_after_bulks(2, Fault::SlowResponse);
    fixture
        .populate_in_small_bulks("--doc-delta 200 --patience 2s")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["gave up"]);
    fixture.assert_populate_completes(200);
}

#[test]
fn slow_response_ends_on_signal_or_time_limit() {
    let [signalled, limited] = [IndexFixture::with_small_corpus(), IndexFixture::with_small_corpus()];
    // The default timeout of one request, 90 s, is too long to be what ends either run.
    let runs = [(&signalled, ""), (&limited, "--time-limit 3s")].map(|(fixture, options)| {
        fixture.proxy.inject_after_bulks(2, Fault::SlowResponse);
        let mut run = fixture.populate_in_small_bulks("--doc-delta 200").args(options).spawn();
        run.wait_until("a slow response has started", |_| fixture.proxy.list_bulks().len() > 2);
        run
    });
    runs[0].send_signal(Signal::TERM);
    let [signalled_output, limited_output] = runs.map(|run| run.wait());
    signalled_output.assert_exit(143, "interrupted");
    limited_output.assert_exit(0, "time-limit");
    signalled.assert_populate_completes(200);
    limited.assert_populate_completes(200);
}

#[test]
fn slow_link_reduces_bulk_size_and_is_reported() {
    const BYTES_PER_SECOND: f64 = 250_000.0;
    let fixture = IndexFixture::new(Corpus::generate(1, 500, 4000, Compression::PerRecord), "");
    let link = Mutex::new(());
    fixture.proxy.set_bulk_rule(move |bulk| {
        let _link_guard = link.lock();
        std::thread::sleep(Duration::from_secs_f64(bulk.body_bytes as f64 / BYTES_PER_SECOND));
        Fault::None
    });
    fixture
        .populate_index("--patience 24s --worker-amount 4")
        .run()
        .assert_exit(0, "completed")
        .assert_stderr_contains(&["limited by the network link"]);
    fixture.assert_first_documents(500);
    assert_eq!(fixture.proxy.list_sent_ids().len(), 500, "no upload is repeated");
}

#[test]
fn process_suspension_does_not_count_towards_the_stall_timeout() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.inject_after_bulks(4, Fault::Reject(ErrorResponse::QUEUE_FULL));
    let mut run = fixture.populate_in_small_bulks("--doc-delta 200 --patience 4s").spawn();
    run.wait_for_stderr("shedding load");
    run.send_signal(Signal::STOP);
    std::thread::sleep(Duration::from_secs(5));
    fixture
        .proxy
        .set_bulk_rule(|bulk| if bulk.bulk_index < 4 { Fault::Reject(ErrorResponse::QUEUE_FULL) } else { Fault::None });
    run.send_signal(Signal::CONT);
    run.wait().assert_exit(0, "completed");
    fixture.assert_first_documents(200);
}

#[test]
fn count_is_polled_where_refresh_is_not_permitted() {
    for (status, options) in [(403, ""), (404, "--no-verify"), (404, "")] {
        let fixture = IndexFixture::with_small_corpus();
        fixture.index.put_setting("refresh_interval", json!("1s"));
        fixture.proxy.set_request_rule(move |request| match request.path().ends_with("/_refresh") {
            true => Fault::Respond(status, ""),
            false => Fault::None,
        });
        for total in [100, 250] {
            fixture
                .populate_index(&format!("--doc-total {total} {options}"))
                .assert_success()
                .assert_counters(&format!("total={total}"));
        }
        fixture.verify_index("").assert_success();
        fixture.assert_first_documents(250);
    }
}

#[test]
fn failed_request_is_named_in_the_error() {
    let (fixture, count_request_count) = (IndexFixture::with_small_corpus(), AtomicUsize::new(0));
    fixture.proxy.set_request_rule(move |request| {
        let is_denied = request.path().ends_with("/_count") && count_request_count.fetch_add(1, Ordering::SeqCst) == 0;
        if is_denied { Fault::Reject(ErrorResponse::FORBIDDEN) } else { Fault::None }
    });
    fixture
        .populate_index("")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[&format!("GET /{}/_count", fixture.index.name)]);
}

#[test]
fn target_size_reaches_the_same_count_where_refresh_is_not_permitted() {
    let counts = [false, true].map(|is_denied| {
        let fixture =
            IndexFixture::new(Corpus::generate(1, 1000, 3000, Compression::PerRecordStored), "--enable-source");
        fixture.index.put_setting("refresh_interval", json!("1s"));
        fixture.proxy.set_request_rule(move |request| match is_denied && request.path().ends_with("/_refresh") {
            true => Fault::Reject(ErrorResponse::FORBIDDEN),
            false => Fault::None,
        });
        fixture.populate_index("--target-size 1MB").assert_success();
        fixture.index.count_documents()
    });
    assert!(counts[0].abs_diff(counts[1]) <= counts[0] / 20, "{counts:?}");
}

#[test]
fn amazon_plain_text_throttling_is_retried_and_write_block_is_explained() {
    let fixture = IndexFixture::with_small_corpus();
    let block = ErrorResponse(403, "cluster_block_exception", "index [a] blocked by: [FORBIDDEN/8/index write (api)];");
    fixture.proxy.set_bulk_rule(move |bulk| match bulk.bulk_index {
        0..2 => Fault::Respond(403, "403 Request throttled due to too many requests /_bulk"),
        2..4 => Fault::None,
        _ => Fault::Reject(block),
    });
    let output = fixture.populate_in_small_bulks("--doc-delta 200 --worker-amount 1").run().assert_exit(1, "aborted");
    output.assert_stderr_contains(&["shedding load", "Request throttled", "JVM memory pressure"]);
    fixture.assert_populate_completes(200);
}
