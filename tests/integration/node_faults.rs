//! `index populate` against a node that applies backpressure, drops connections and rejects documents.

use std::time::Duration;

use serde_json::json;

use crate::support::{
    CommandOutput, Compression, Corpus, ErrorResponse, Fault, IndexFixture, Node, Record, RecordedBulk, Server, gzip,
};

/// Applies `fault` to bulks 0, 5, 11 and 17, and asserts exit code 0, an exact index and at least one retry.
#[track_caller]
fn assert_completes_with_bulk_faults(
    fixture: &IndexFixture,
    fault: impl Fn(&RecordedBulk) -> Fault + Send + Sync + 'static,
) -> CommandOutput {
    fixture
        .proxy
        .set_bulk_rule(move |bulk| if [0, 5, 11, 17].contains(&bulk.bulk_index) { fault(bulk) } else { Fault::None });
    let output = fixture
        .populate_in_small_bulks("--doc-delta 333 --worker-amount 4")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("records=333");
    fixture.assert_first_documents(333);
    assert!(output.parse_done_line().get_number("bulk_retries") >= 1.0);
    output
}

/// Generates 300 pages, of which the one at index 100 has 200 kB.
fn generate_corpus_with_oversized_page() -> Corpus {
    let mut pages = Vec::from_iter((0..300).map(|number| Record::page(number, 300)));
    pages[100].block = "giant ".repeat(33_000).into_bytes();
    Corpus::from_records(vec![pages], Compression::PerRecord)
}

#[test]
fn bulk_rejected_with_429_is_retried() {
    assert_completes_with_bulk_faults(&IndexFixture::with_small_corpus(), |_| Fault::Reject(ErrorResponse::QUEUE_FULL));
}

#[test]
fn bulk_with_gateway_error_is_retried() {
    assert_completes_with_bulk_faults(&IndexFixture::with_small_corpus(), |bulk| {
        Fault::Respond(502 + bulk.bulk_index as u16 % 3, "<html>upstream</html>")
    });
}

#[test]
fn bulk_with_connection_reset_is_retried() {
    assert_completes_with_bulk_faults(&IndexFixture::with_small_corpus(), |_| Fault::Reset);
}

#[test]
fn bulk_with_lost_response_is_counted_once() {
    let fixture = IndexFixture::with_small_corpus();
    assert_completes_with_bulk_faults(&fixture, |_| Fault::DropResponse);
    assert_eq!(fixture.get_status()["document_count"], 333);
}

#[test]
fn partially_rejected_bulk_resends_only_rejected_items() {
    let unavailable = ErrorResponse(503, "unavailable_shards_exception", "primary shard is not active");
    for error in [ErrorResponse::QUEUE_FULL, unavailable] {
        let fixture = IndexFixture::with_small_corpus();
        let select_every_third_id = |bulk: &RecordedBulk| Vec::from_iter(bulk.ids.iter().step_by(3).cloned());
        assert_completes_with_bulk_faults(&fixture, move |bulk| Fault::RejectItems(error, select_every_third_id(bulk)));
        let rejected_count: usize =
            [0, 5, 11, 17].iter().map(|&number| select_every_third_id(&fixture.proxy.list_bulks()[number]).len()).sum();
        assert_eq!(fixture.proxy.list_sent_ids().len(), 333 + rejected_count);
    }
}

#[test]
fn bulk_response_without_matching_items_fails_run() {
    for response_body in ["<html>Please sign in</html>", r#"{"errors":false,"items":[]}"#] {
        let fixture = IndexFixture::with_small_corpus();
        fixture.proxy.inject_after_bulks(3, Fault::Respond(200, response_body));
        fixture.populate_in_small_bulks("--doc-delta 100 --patience 1s --no-verify").run().assert_exit_code(1);
        fixture.assert_populate_completes(100);
    }
}

#[test]
fn concurrency_decreases_under_backpressure_and_recovers() {
    let fixture = IndexFixture::new(Corpus::new(1, 2500), "");
    fixture.proxy.set_bulk_rule(|bulk| {
        let is_overloaded = bulk.bulk_index < 24;
        // The delay makes requests overlap up to the client's concurrency limit.
        std::thread::sleep(Duration::from_millis(if is_overloaded { 150 } else { 30 }));
        if is_overloaded { Fault::Reject(ErrorResponse::QUEUE_FULL) } else { Fault::None }
    });
    fixture.populate_in_small_bulks("--worker-amount 6").assert_success();
    fixture.assert_first_documents(2500);
    let in_flight_counts = Vec::from_iter(fixture.proxy.list_bulks().iter().map(|bulk| bulk.in_flight_count));
    assert!(in_flight_counts[20..24].iter().all(|&count| count <= 2), "{in_flight_counts:?}");
    assert!(in_flight_counts[24..].iter().any(|&count| count >= 4), "{in_flight_counts:?}");
}

#[test]
fn persistent_rejection_exits_server_backpressure_and_rerun_completes() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.inject_after_bulks(6, Fault::Reject(ErrorResponse::QUEUE_FULL));
    let output =
        fixture.populate_in_small_bulks("--doc-delta 300 --patience 3s").run().assert_exit(1, "server-backpressure");
    let output = output.assert_stderr_contains(&["server is shedding load", ErrorResponse::QUEUE_FULL.2]);
    let done_line = output.parse_done_line();
    assert_eq!(done_line.get_number("ops_applied") + done_line.get_number("ops_remaining"), 300.0);
    let warning_count = output.stderr.matches("server is shedding load").count() as f64;
    assert!(
        warning_count <= 1.0 + done_line.get_text("wall").trim_end_matches('s').parse::<f64>().unwrap() / 5.0,
        "{output}"
    );
    fixture.assert_populate_completes(300);
}

#[test]
fn stall_timeout_restarts_after_progress() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.set_bulk_rule(|bulk| match bulk.bulk_index % 8 {
        7 => Fault::Reject(ErrorResponse::QUEUE_FULL),
        _ => Fault::Delay(Duration::from_millis(150)),
    });
    fixture.populate_in_small_bulks("--doc-delta 400 --worker-amount 1 --patience 5s").assert_success();
    fixture.assert_first_documents(400);
}

#[test]
fn unresponsive_node_fails_run_after_stall_timeout() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.inject_after_bulks(4, Fault::DropRequest);
    fixture.populate_in_small_bulks("--doc-delta 200 --patience 2s").run().assert_exit_code(1);
    fixture.assert_populate_completes(200);
}

#[test]
fn unreachable_node_error_names_url() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.set_request_rule(|_| Fault::Reset);
    fixture
        .populate_index("--doc-delta 10 --patience 1s")
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&[&fixture.proxy.url]);
    fixture.assert_populate_completes(10);
}

#[test]
fn non_bulk_requests_are_retried() {
    let fixture = IndexFixture::with_small_corpus();
    let seen_requests = parking_lot::Mutex::new(std::collections::HashSet::new());
    fixture.proxy.set_request_rule(move |request| {
        match seen_requests.lock().insert(format!("{} {}", request.method, request.path())) {
            true => Fault::Respond(503, ""),
            false => Fault::None,
        }
    });
    fixture.populate_index("--doc-delta 50").run().assert_exit(0, "completed");
    fixture.assert_first_documents(50);
}

#[test]
fn full_disk_block_is_reported_and_retried_until_removed() {
    let (_server, node) = Node::lock_exclusive();
    let fixture = IndexFixture::without_index(&node, Corpus::new(2, 200)).with_index("");
    let mut run = fixture.spawn_blocked_run("--doc-delta 300");
    // Sets the flood-stage block manually. The node would remove it immediately if disk thresholds were enabled.
    let set_disk_threshold_enabled = |enabled| {
        node.request_json(
            "PUT",
            "_cluster/settings",
            json!({"transient": {"cluster.routing.allocation.disk.threshold_enabled": enabled}}),
        )
    };
    set_disk_threshold_enabled(json!(false));
    fixture.index.put_setting("blocks.read_only_allow_delete", json!(true));
    fixture.proxy.clear_faults();
    run.wait_for_stderr("shedding load");
    fixture.index.put_setting("blocks.read_only_allow_delete", json!(null));
    set_disk_threshold_enabled(json!(null));
    run.wait().assert_exit(0, "completed").assert_stderr_contains(&["disk", "full"]);
    fixture.assert_first_documents(300);
}

#[test]
fn bulk_rejected_with_413_is_split_and_size_limit_is_kept() {
    let fixture = IndexFixture::new(Corpus::new(2, 1000), "");
    fixture.proxy.set_bulk_rule(|bulk| if bulk.body_bytes > 40_000 { Fault::Respond(413, "") } else { Fault::None });
    let output = fixture.populate_index("--bulk-size 100KB --worker-amount 1").run().assert_exit(0, "completed");
    fixture.assert_first_documents(2000);
    assert!(output.parse_done_line().get_number("bulk_splits") >= 1.0);
    assert!(fixture.proxy.list_bulks().iter().filter(|bulk| bulk.body_bytes > 40_000).count() <= 4);
}

#[test]
fn connection_reset_during_upload_is_treated_as_size_limit() {
    let fixture = IndexFixture::new(Corpus::generate(1, 600, 20_000, Compression::PerRecordStored), "");
    fixture
        .proxy
        .set_request_rule(|request| if request.content_length() > 4_000_000 { Fault::Reset } else { Fault::None });
    fixture.populate_index("--bulk-size 12MB").run().assert_exit(0, "completed");
    fixture.assert_first_documents(600);
}

#[test]
fn document_over_request_size_limit_is_recorded_as_junk() {
    let mut fixture = IndexFixture::new(generate_corpus_with_oversized_page(), "");
    let nginx = Server::start("nginx", &["--upstream", &fixture.proxy.url, "--max-body", "100k"]);
    fixture.node_url = nginx.url.clone();
    fixture
        .populate_index("--doc-delta 250")
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=250 junk_records=1");
    let oversized_ids = [fixture.corpus.files[0][100].get_id()];
    fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(250, &oversized_ids));
    assert_eq!(fixture.list_invalid_records()[0]["id"], oversized_ids[0]);
}

#[test]
fn rejected_documents_are_recorded_as_junk_and_replaced() {
    let fixture = IndexFixture::with_small_corpus();
    // The first document, one in the middle, the last one of the target, and the first replacement.
    let rejected_ids = [0, 217, 299, 300].map(|document_index| fixture.corpus.list_ids()[document_index].clone());
    fixture.proxy.inject_after_bulks(0, Fault::RejectItems(ErrorResponse::UNPARSABLE, rejected_ids.to_vec()));
    let output = fixture
        .populate_in_small_bulks("--doc-delta 300 --worker-amount 4")
        .run()
        .assert_exit(3, "completed-with-junk");
    output.assert_counters("records=300 junk_records=4");
    fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(300, &rejected_ids));
    let invalid_record = fixture
        .list_invalid_records()
        .into_iter()
        .find(|invalid_record| invalid_record["id"] == rejected_ids[1])
        .unwrap();
    assert!(invalid_record["file"].as_str().unwrap().ends_with(&Corpus::format_file_name(1)));
    assert_eq!(invalid_record["offset"], fixture.corpus.compute_record_offset(1, 17));
    assert!(invalid_record["reason"].as_str().unwrap().contains(ErrorResponse::UNPARSABLE.2));

    fixture.populate_index("--doc-delta 50").run().assert_exit(0, "completed");
    fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(350, &rejected_ids));
    fixture.verify_index("").run().assert_counters("ok=true");
}

#[test]
fn kill_with_rejected_documents_keeps_exact_count() {
    let fixture = IndexFixture::with_small_corpus();
    let rejected_ids = Vec::from_iter(fixture.corpus.list_ids().into_iter().step_by(37));
    let rejection = Fault::RejectItems(ErrorResponse::UNPARSABLE, rejected_ids.clone());
    let (initial_fault, dropped_id) = (rejection.clone(), rejected_ids[1].clone());
    fixture.proxy.set_bulk_rule(move |bulk| {
        if bulk.ids.contains(&dropped_id) { Fault::DropRequest } else { initial_fault.clone() }
    });
    let mut run = fixture.populate_in_small_bulks("--doc-delta 300 --worker-amount 4").spawn();
    run.wait_until("bulks after the dropped one have been sent", |_| fixture.proxy.list_bulks().len() > 12);
    run.kill();
    fixture.proxy.wait_until_idle();
    fixture.proxy.inject_after_bulks(0, rejection);
    fixture.populate_index("--doc-delta 300").run().assert_exit(3, "completed-with-junk");
    fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(300, &rejected_ids));
    assert_eq!(fixture.list_invalid_records().len(), 9);
}

#[test]
fn high_rejection_rate_aborts_without_recording_junk() {
    for page_count in [50, 3000] {
        let fixture = IndexFixture::new(Corpus::new(1, page_count), "");
        fixture.proxy.set_bulk_rule(|bulk| Fault::RejectItems(ErrorResponse::UNPARSABLE, bulk.ids.clone()));
        fixture
            .populate_index("--doc-delta 50")
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&[ErrorResponse::UNPARSABLE.2]);
        assert!(fixture.proxy.list_sent_ids().len() < 2000, "expected an abort before 2000 documents were sent");
        fixture.assert_populate_completes(50);
    }
}

#[test]
fn authorization_or_shard_limit_error_aborts_and_keeps_checkpoint() {
    let unauthorized = ErrorResponse(401, "security_exception", "unable to authenticate user");
    let shard_limit =
        ErrorResponse(400, "illegal_argument_exception", "Number of documents in the shard cannot exceed [2147483519]");
    for (error, is_per_item) in [
        (unauthorized, false),
        (ErrorResponse::FORBIDDEN, false),
        (ErrorResponse::FORBIDDEN, true),
        (shard_limit, true),
    ] {
        let fixture = IndexFixture::with_small_corpus();
        let fault =
            if is_per_item { Fault::RejectItems(error, fixture.corpus.list_ids()) } else { Fault::Reject(error) };
        fixture.proxy.inject_after_bulks(5, fault);
        fixture
            .populate_in_small_bulks("--doc-delta 200")
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&[error.2]);
        fixture.assert_populate_completes(200);
    }
}

/// `archive` is a few megabytes that expand to at least 500 MB of documents.
#[cfg(target_os = "linux")]
#[track_caller]
fn assert_bounded_memory_with_stalled_node(archive: Vec<u8>) {
    let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 0));
    fixture.source_options.clear();
    fixture.sandbox.write_file("input.gz", archive);
    fixture.build_index_command("create --paths input.gz").assert_success();
    fixture.proxy.inject_after_bulks(0, Fault::DropRequest);
    fixture.populate_index("--worker-amount 2").assert_bounded_memory_while_stalled();
}

#[cfg(target_os = "linux")]
#[test]
fn memory_is_bounded_while_node_stalls() {
    let block = "the same words again ".repeat(50_000);
    let compress_record =
        |page| Compression::PerRecord.compress_records([&Record::new("conversion", page, block.as_str())]);
    assert_bounded_memory_with_stalled_node((0..500).flat_map(compress_record).collect());
}

#[cfg(target_os = "linux")]
#[test]
fn memory_is_bounded_for_single_member_with_many_compressed_bodies() {
    let body = gzip("the same words again ".repeat(100_000).as_bytes());
    let pages: Vec<_> = (0..500).map(|page| Record::response(page, "Content-Encoding: gzip\r\n", &body)).collect();
    assert_bounded_memory_with_stalled_node(Compression::WholeFile.compress_records(&pages));
}
