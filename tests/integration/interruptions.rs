//! `index populate` runs that are killed, signalled, stopped by `--time-limit`, or started concurrently.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Corpus, ErrorResponse, Fault, IndexFixture, Node};

#[test]
fn same_delta_after_kill_completes_pending_target() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 50").assert_success();
    fixture.kill_during_run("--doc-delta 400");
    assert!((51..450).contains(&fixture.index.count_documents()));
    let status = fixture.get_status();
    assert!(status["running"] == false && !status["unfinished"].is_null(), "{status}");
    fixture.kill_during_run("--doc-delta 400");
    fixture.populate_index("--doc-delta 400").assert_success().assert_counters("total=450");
    fixture.assert_first_documents(450);
    assert_eq!(fixture.get_status()["unfinished"], Value::Null);
}

#[test]
fn different_delta_after_kill_counts_from_indexed_documents() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.kill_during_run("--doc-delta 300");
    let indexed_count = fixture.index.count_documents();
    fixture.populate_index("--doc-delta 400").assert_success();
    fixture.assert_first_documents(indexed_count + 400);
}

#[test]
fn total_after_kill_is_rejected_if_smaller_and_exact_if_larger() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.kill_during_run("--doc-total 300");
    fixture.populate_index("--doc-total 20").run().assert_exit(1, "aborted");
    fixture.populate_index("--doc-total 350").assert_success();
    fixture.assert_first_documents(350);
}

#[test]
fn gap_left_by_kill_is_never_replaced_by_later_documents() {
    let fixture = IndexFixture::with_small_corpus();
    fixture
        .proxy
        .set_bulk_rule(|bulk| if (2..5).contains(&bulk.bulk_index) { Fault::DropRequest } else { Fault::None });
    let mut run = fixture.populate_in_small_bulks("--doc-total 300 --worker-amount 4").spawn();
    run.wait_until("bulks after the dropped ones have been sent", |_| fixture.proxy.list_bulks().len() > 10);
    run.kill();
    fixture.proxy.wait_until_idle();
    fixture.proxy.clear_faults();
    let total_count = fixture.index.count_documents() + 1;
    fixture.populate_index(&format!("--doc-total {total_count}")).run().assert_exit(1, "aborted");
    fixture.populate_index("--doc-total 300").assert_success();
    fixture.assert_first_documents(300);
}

#[test]
fn signal_drains_in_flight_bulks_and_saves_checkpoint() {
    for (signal, exit_code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let fixture = IndexFixture::with_small_corpus();
        let run = fixture.spawn_blocked_run("--doc-delta 590");
        run.send_signal(signal);
        fixture.proxy.inject_after_bulks(0, Fault::Delay(Duration::from_millis(200)));
        let output = run.wait().assert_exit(exit_code, "interrupted");
        let indexed_count = fixture.index.count_documents();
        output.assert_counters(&format!("records={indexed_count} ops_remaining={}", 590 - indexed_count));
        assert_eq!(fixture.get_status()["document_count"], indexed_count);
        fixture.assert_populate_completes(590);
        assert_eq!(fixture.proxy.list_sent_ids().len(), 590 - indexed_count);
    }
}

#[test]
fn second_signal_exits_immediately() {
    let fixture = IndexFixture::with_small_corpus();
    let mut run = fixture.spawn_blocked_run("--doc-delta 300");
    run.send_signal(Signal::INT);
    run.wait_for_stderr("second signal");
    run.send_signal(Signal::INT);
    run.wait().assert_exit(130, "interrupted");
    fixture.assert_populate_completes(300);
}

#[test]
fn time_limit_exits_cleanly_and_rerun_completes_target() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.inject_after_bulks(0, Fault::Delay(Duration::from_millis(200)));
    let output = fixture
        .populate_in_small_bulks("--doc-delta 500 --worker-amount 2 --time-limit 1s")
        .run()
        .assert_exit(0, "time-limit");
    fixture.assert_first_documents(output.parse_done_line().get_number("records") as usize);
    fixture.assert_populate_completes(500);
}

#[test]
fn time_limit_without_any_accepted_document_aborts() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.inject_after_bulks(0, Fault::Reject(ErrorResponse::QUEUE_FULL));
    fixture
        .populate_index("--doc-delta 500 --time-limit 8s")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["--time-limit"]);
    fixture.assert_populate_completes(500);
}

#[test]
fn concurrent_populate_is_rejected_with_lock_holder_pid() {
    let fixture = IndexFixture::with_small_corpus();
    let first_run = fixture.spawn_blocked_run("--doc-delta 300");
    fixture
        .populate_index("--doc-delta 10")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[&first_run.pid().to_string()]);
    fixture.proxy.clear_faults();
    first_run.wait().assert_exit(0, "completed");
    fixture.assert_first_documents(300);
}

#[test]
fn concurrent_runs_on_different_indices_share_state_store() {
    let (blocked_fixture, mut other_fixture) =
        (IndexFixture::with_small_corpus(), IndexFixture::without_index(&Node::get_shared(), Corpus::new(2, 100)));
    let run = blocked_fixture.spawn_blocked_run("--doc-delta 300");
    other_fixture.sandbox = blocked_fixture.sandbox.clone();
    other_fixture.create_index("").assert_success();
    other_fixture.assert_populate_completes(150);
    blocked_fixture.proxy.clear_faults();
    run.wait().assert_exit(0, "completed");
    blocked_fixture.assert_first_documents(300);
    assert_eq!(blocked_fixture.list_records().as_array().unwrap().len(), 2);
}

#[test]
fn state_store_write_failure_aborts_and_names_records() {
    let fixture = IndexFixture::with_small_corpus();
    fixture
        .populate_with_file_size_limit(8, "--doc-delta 300")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["records"]);
    fixture.assert_populate_completes(300);
}
