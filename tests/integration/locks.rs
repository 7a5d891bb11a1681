//! Mutual exclusion between commands on one index.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Corpus, ErrorResponse, Fault, IndexFixture};

const LOCK_INDEX: &str = "vesiro-indexer-locks";
const FLOOD_STAGE_BLOCK: ErrorResponse = ErrorResponse(
    429,
    "cluster_block_exception",
    "index [vesiro-indexer-locks] blocked by: [TOO_MANY_REQUESTS/12/disk usage exceeded flood-stage watermark];",
);

fn reject_lock_writes(fixture: &IndexFixture, error: ErrorResponse) {
    fixture.proxy.set_request_rule(move |request| {
        match request.method != "GET" && request.path().contains(LOCK_INDEX) {
            true => Fault::Reject(error),
            false => Fault::None,
        }
    });
}

/// Starts two runs with different state stores, and returns their sorted exit codes.
fn run_simultaneously(fixture: &IndexFixture) -> Vec<Option<i32>> {
    // Without blocking, one run could end before the other has started.
    fixture.proxy.inject_after_bulks(0, Fault::Block);
    let mut runs = ["a", "b"].map(|store_path| {
        fixture.populate_in_small_bulks(&format!("--doc-total 500 --records-path {store_path}")).spawn()
    });
    crate::support::wait_until("one run has exited", || runs.iter_mut().any(|run| run.has_exited()));
    fixture.proxy.set_bulk_rule(|_| Fault::None);
    let mut outputs = runs.map(|run| run.wait());
    outputs.sort_by_key(|output| output.exit_code);
    assert!(outputs[1].stderr.contains("another run is working"), "{}", outputs[1]);
    outputs.iter().map(|output| output.exit_code).collect()
}

fn build_lock_path(fixture: &IndexFixture, suffix: &str) -> String {
    format!("{LOCK_INDEX}/_doc/{}{suffix}", fixture.index.get_uuid())
}

/// Writes the lock document of a process on another machine.
fn put_foreign_lock(fixture: &IndexFixture, suffix: &str) {
    let process = json!({"host": "other-host", "pid": 1, "since": "2025-01-01T00:00:00Z", "namespace": "other"});
    fixture.index.node.request_json(
        "PUT",
        &build_lock_path(fixture, suffix),
        json!({"holder": "other", "process": process}),
    );
}

#[test]
fn simultaneous_runs_with_different_state_stores_exclude_each_other() {
    for _ in 0..3 {
        let fixture = IndexFixture::with_directory(Corpus::new(3, 400), "");
        assert_eq!(run_simultaneously(&fixture), [Some(0), Some(1)]);
        fixture.assert_first_documents(500);
        fixture.populate_index("--doc-total 600").assert_success();
        assert_eq!(fixture.index.node.try_request_json("GET", &build_lock_path(&fixture, ":0"), Value::Null).0, 404);
    }
}

#[test]
fn simultaneous_runs_are_excluded_without_permission_for_the_lock_index() {
    let fixture = IndexFixture::with_directory(Corpus::new(3, 400), "");
    fixture.proxy.set_request_rule(|request| match request.path().contains(LOCK_INDEX) {
        true => Fault::Reject(ErrorResponse::FORBIDDEN),
        false => Fault::None,
    });
    assert_eq!(run_simultaneously(&fixture), [Some(0), Some(1)]);
    fixture.assert_first_documents(500);
    fixture.verify_index("").assert_success();
}

#[test]
fn foreign_lock_excludes_while_renewed_and_then_expires() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 10").assert_success();
    put_foreign_lock(&fixture, ":0");
    let mut run = fixture.populate_index("--doc-total 20").spawn();
    run.wait_for_stderr("waiting up to 30s");
    put_foreign_lock(&fixture, ":0");
    run.wait().assert_exit(1, "aborted").assert_stderr_contains(&["another run", "other-host"]);
    fixture.populate_index("--doc-total 20").assert_success();
    fixture.assert_first_documents(20);
}

#[test]
fn suspended_run_stops_when_its_lock_was_taken_over() {
    let fixture = IndexFixture::with_directory(Corpus::new(3, 400), "");
    let suspended_run = fixture.spawn_blocked_run("--doc-total 500");
    suspended_run.send_signal(Signal::STOP);
    // Another machine deletes a lock that has not been renewed for 30 s.
    std::thread::sleep(std::time::Duration::from_secs(26));
    fixture.index.node.request_json("DELETE", &build_lock_path(&fixture, ":0"), Value::Null);
    fixture.proxy.clear_faults();
    fixture.proxy.wait_until_idle();
    // On another machine the suspended run's lock file would not be visible.
    std::fs::remove_dir_all(fixture.sandbox.get_home_directory().join(".local/share/vesiro-indexer/records/locks"))
        .unwrap();
    fixture.populate_index("--doc-total 500 --records-path other").assert_success();
    suspended_run.send_signal(Signal::CONT);
    suspended_run.wait().assert_exit(1, "aborted").assert_stderr_contains(&["lock", "taken over"]);
    fixture.assert_first_documents(500);
    fixture.populate_index("--doc-total 600").assert_success();
    fixture.assert_first_documents(600);
}

#[test]
fn populate_fails_during_verify_or_clone() {
    let fixture = IndexFixture::new(Corpus::new(4, 100), "--partitions 2");
    fixture.populate_index("--doc-total 100 --partition 0").assert_success();
    let clone_target = fixture.index.node.reserve_index();
    let clone =
        fixture.build_command(&format!("clone --from {} --index-name {}", fixture.index.name, clone_target.name));
    for (command, blocked_path) in [(fixture.verify_index(""), "/_mget"), (clone, "/_flush")] {
        fixture.proxy.set_request_rule(
            move |request| if request.path().ends_with(blocked_path) { Fault::Block } else { Fault::None },
        );
        let mut run = command.spawn();
        run.wait_until("the run holds the lock", |_| fixture.proxy.blocked_count() > 0);
        for store_option in ["", "--records-path other"] {
            fixture
                .populate_index("--doc-total 100 --partition 1")
                .args(store_option)
                .run()
                .assert_exit(1, "aborted")
                .assert_stderr_contains(&["another run"]);
        }
        fixture.proxy.clear_faults();
        run.wait().assert_exit_code(0);
    }
    assert_eq!(fixture.index.count_documents(), 50);
}

#[test]
fn whole_index_commands_fail_while_any_partition_runs() {
    let fixture = IndexFixture::new(Corpus::new(4, 300), "--partitions 2");
    let (uuid, clone_target) = (fixture.index.get_uuid(), fixture.index.node.reserve_index());
    let run = fixture.spawn_blocked_run("--doc-total 800 --partition 1 --records-path other");
    for command in [
        fixture.verify_index(""),
        fixture.build_command(&format!("clone --from {} --index-name {}", fixture.index.name, clone_target.name)),
        fixture.sandbox.build_command(&format!("records delete --uuid={uuid} --node-url {}", fixture.node_url)),
        fixture.sandbox.build_command(&format!("--records-path other records delete --uuid={uuid}")),
        fixture.sandbox.build_command(&format!("--records-path other records rekey --from={uuid} --to x")),
    ] {
        command.run().assert_exit_code(1).assert_stderr_contains(&["another run", &run.pid().to_string()]);
    }
    fixture.proxy.clear_faults();
    run.wait().assert_exit(0, "completed");
}

#[test]
fn metadata_lock_wait_ends_on_signal() {
    let fixture = IndexFixture::new(Corpus::new(2, 50), "--partitions 2");
    fixture.populate_index("--doc-total 20 --partition 0").assert_success();
    fixture
        .proxy
        .set_request_rule(|request| if request.path().ends_with("/_mapping") { Fault::Block } else { Fault::None });
    let mut holder = fixture.populate_index("--doc-total 40 --partition 0").spawn();
    holder.wait_until("the run holds the lock", |_| fixture.proxy.blocked_count() > 0);
    let mut waiter = fixture.populate_index("--doc-total 40 --partition 1").spawn();
    waiter.wait_for_stderr("phase=walk");
    waiter.send_signal(Signal::TERM);
    waiter.wait().assert_exit(143, "interrupted");
    fixture.proxy.clear_faults();
    holder.wait().assert_exit(0, "completed");
}

#[test]
fn commands_work_while_the_lock_index_is_blocked_or_unallocated() {
    for error in [FLOOD_STAGE_BLOCK, ErrorResponse(503, "no_shard_available_action_exception", "No shard available")] {
        let fixture = IndexFixture::with_small_corpus();
        reject_lock_writes(&fixture, error);
        fixture.populate_index("--doc-total 10 --patience 20s").assert_success();
        fixture.verify_index("--patience 20s").assert_success();
        let arguments = format!("records delete --uuid={} --node-url {}", fixture.index.get_uuid(), fixture.node_url);
        fixture.sandbox.build_command(&arguments).assert_success();
        assert!(!fixture.index.exists());
    }
}

#[test]
fn running_holder_is_detected_in_a_blocked_lock_index() {
    let fixture = IndexFixture::new(Corpus::new(4, 300), "--partitions 2");
    fixture.kill_during_run("--doc-total 800 --partition 0");
    let run = fixture.spawn_blocked_run("--doc-total 800 --partition 1 --records-path other");
    reject_lock_writes(&fixture, FLOOD_STAGE_BLOCK);
    let arguments = format!("records delete --uuid={} --node-url {}", fixture.index.get_uuid(), fixture.node_url);
    fixture
        .sandbox
        .build_command(&arguments)
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&["another run", &run.pid().to_string()]);
    fixture.proxy.clear_faults();
    run.wait().assert_exit(0, "completed");
}
