//! Recovery after kills, restores and the loss of the state store.

use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::{Compression, Corpus, Fault, IndexFixture, Node};

fn list_scratch_indices(fixture: &IndexFixture) -> Value {
    let hash = xxhash_rust::xxh3::xxh3_64(fixture.index.get_uuid().as_bytes());
    fixture.index.node.get_json(&format!("_cat/indices/vesiro-scratch-{hash:016x}-*?format=json&h=index"))
}

fn create_async_index(node: &Node, options: &str) -> IndexFixture {
    let fixture = IndexFixture::without_index(node, Corpus::new(3, 200));
    fixture
        .sandbox
        .write_file("body.json", r#"{"settings": {"translog": {"durability": "async", "sync_interval": "1h"}}}"#);
    fixture.with_index(&format!("--index-body body.json {options}"))
}

#[test]
fn clone_finishes_after_a_kill_at_any_request() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 100").assert_success();
    for kill_point in 0.. {
        let clone_target = fixture.index.node.reserve_index();
        let clone = || {
            fixture.build_command(&format!("clone --from {} --index-name {}", fixture.index.name, clone_target.name))
        };
        let write_count = AtomicUsize::new(0);
        fixture.proxy.set_request_rule(move |request| {
            let is_kill_point = request.method != "GET" && write_count.fetch_add(1, Ordering::SeqCst) == kill_point;
            if is_kill_point { Fault::Block } else { Fault::None }
        });
        let mut run = clone().spawn();
        crate::support::wait_until("the run has reached the kill point", || {
            fixture.proxy.blocked_count() > 0 || run.has_exited()
        });
        let has_finished = run.kill().exit_code.is_some();
        fixture.proxy.clear_faults();
        crate::support::wait_until("the blocked request is applied", || fixture.proxy.blocked_count() == 0);
        assert_eq!(clone().assert_success().stdout.trim(), clone_target.get_uuid(), "kill point {kill_point}");
        assert!([&clone_target, &fixture.index].iter().all(|index| index.get_setting("blocks.write") != "true"));
        clone_target.assert_document_ids(&fixture.corpus.list_first_ids(100));
        if has_finished {
            assert!(kill_point > 5);
            fixture
                .build_command(&format!(
                    "populate --index-name {} --doc-total 110 {}",
                    clone_target.name, fixture.source_options
                ))
                .assert_success();
            clone().run().assert_exit_code(1).assert_stderr_contains(&["already exists"]);
            break;
        }
    }
}

#[test]
fn next_command_removes_the_scratch_index_of_a_killed_run() {
    let fixture = IndexFixture::new(Corpus::generate(1, 1000, 3000, Compression::PerRecordStored), "");
    for next_command in
        [fixture.build_index_command("status"), fixture.verify_index(""), fixture.populate_index("--doc-delta 1")]
    {
        fixture.proxy.set_request_rule(|request| {
            if request.path().ends_with("/_forcemerge") { Fault::DropRequest } else { Fault::None }
        });
        let earlier_count = fixture.proxy.list_requests().len();
        let mut run = fixture.populate_index("--target-size 1MB").spawn();
        run.wait_until("the measurement has started", |_| {
            fixture.proxy.list_requests()[earlier_count..]
                .iter()
                .any(|request| request.path().ends_with("/_forcemerge"))
        });
        fixture.build_index_command("status --records-path other").assert_success();
        run.kill();
        assert_ne!(list_scratch_indices(&fixture), json!([]));
        next_command.assert_success();
        assert_eq!(list_scratch_indices(&fixture), json!([]));
    }
}

#[test]
fn partition_resends_after_a_restore_although_another_has_raised_the_count() {
    let (_server, node) = Node::lock_exclusive();
    let fixture = IndexFixture::without_index(&node, Corpus::new(4, 300)).with_index("--partitions 2");
    let name = &fixture.index.name;
    let populate =
        |partition, total| fixture.populate_in_small_bulks(&format!("--partition {partition} --doc-total {total}"));
    let populate_all = |total| (0..2).for_each(|partition| drop(populate(partition, total).assert_success()));
    populate_all(400);
    node.request_json("PUT", &format!("_snapshot/{name}"), json!({"type": "fs", "settings": {"location": name}}));
    node.request_json("PUT", &format!("_snapshot/{name}/early?wait_for_completion=true"), json!({"indices": name}));
    populate_all(1000);
    fixture.index.post_without_body("_close");
    node.request_json("POST", &format!("_snapshot/{name}/early/_restore?wait_for_completion=true"), json!({}));

    fixture
        .proxy
        .set_request_rule(|request| if request.path().ends_with("/_mget") { Fault::DropRequest } else { Fault::None });
    let mut run = populate(1, 1000).spawn();
    run.wait_for_stderr("phase=finalize-verify");
    run.kill();
    fixture.proxy.clear_faults();
    populate(0, 1000).assert_success().assert_counters("records=300");
    populate(1, 1000).assert_success();
    assert_eq!(fixture.index.count_documents(), 1000);
    fixture.verify_index("").assert_success();
}

#[test]
fn async_translog_loses_no_document_when_the_node_crashes() {
    let (server, node) = Node::lock_exclusive();
    let (finished, running) = (create_async_index(&node, ""), create_async_index(&node, ""));
    finished.populate_index("--doc-total 500 --no-verify").assert_success();
    let run = running.spawn_blocked_run("--doc-total 500");
    server.run_action("kill");
    server.run_action("start");
    running.proxy.clear_faults();
    run.wait().assert_exit(0, "completed");
    finished.assert_first_documents(500);
    running.assert_first_documents(500);
}

#[test]
fn replica_count_set_by_the_user_after_a_kill_is_kept() {
    for options in ["", "--defer-replicas"] {
        let fixture = IndexFixture::new(Corpus::new(2, 200), "--number-of-replicas 1");
        fixture.kill_during_run("--doc-total 300 --defer-replicas");
        fixture.index.put_setting("number_of_replicas", json!(3));
        fixture.populate_index("--doc-total 300").args(options).assert_success();
        assert_eq!(fixture.index.get_setting("number_of_replicas"), "3");
    }
}

#[test]
fn rekey_onto_an_index_with_another_spec_fails() {
    let (fixture, other) = (IndexFixture::with_small_corpus(), IndexFixture::new(Corpus::new(1, 50), "--language deu"));
    fixture.populate_index("--doc-total 10").assert_success();
    let arguments = format!("records rekey --from={} --to={}", fixture.index.get_uuid(), other.index.get_uuid());
    fixture.sandbox.build_command(&arguments).run().assert_exit_code(1).assert_stderr_contains(&["another recipe"]);
    assert_eq!(fixture.list_records()[0]["uuid"], fixture.index.get_uuid());

    // Without a node, the mismatch is found when the index is opened.
    fixture.proxy.set_request_rule(|_| Fault::Reset);
    fixture.sandbox.build_command(&arguments).assert_success();
    fixture.proxy.clear_faults();
    let populate =
        fixture.build_command(&format!("populate --index-name {} {}", other.index.name, fixture.source_options));
    populate.run().assert_exit(1, "aborted").assert_stderr_contains(&["another recipe", "records delete"]);
    assert_eq!(other.index.count_documents(), 0);
}

#[test]
fn truncated_state_store_error_names_the_file_and_the_next_step() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 300").assert_success();
    let path = fixture.sandbox.get_home_directory().join(".local/share/vesiro-indexer/records/data.mdb");
    for length in [path.metadata().unwrap().len() - 100, 12_288, 8192, 4096, 10] {
        File::options().write(true).open(&path).unwrap().set_len(length).unwrap();
        fixture
            .sandbox
            .build_command("records list")
            .run()
            .assert_exit_code(1)
            .assert_stderr_contains(&["data.mdb", "move"]);
        fixture
            .populate_index("--doc-total 400")
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&["data.mdb", "move"]);
    }
    fixture.delete_state_store();
    fixture.populate_index("--doc-total 400").assert_success();
    fixture.assert_first_documents(400);
}

#[test]
fn state_store_opens_after_its_creation_failed_on_a_full_disk() {
    let fixture = IndexFixture::with_small_corpus();
    // With the lock file in place, the limit on file size truncates the header of data.mdb.
    fixture.sandbox.write_file("other/lock.mdb", vec![0; 128 << 10]);
    let options = "--doc-total 10 --records-path other";
    fixture
        .populate_with_file_size_limit(4, options)
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["data.mdb", "space"]);
    fixture.populate_index(options).assert_success();
}

#[test]
fn partition_with_async_translog_resends_a_lost_document() {
    let fixture = create_async_index(&Node::get_shared(), "--partitions 2");
    let populate = |partition| fixture.populate_index(&format!("--partition {partition} --doc-total 200"));
    populate(0).assert_success();
    populate(1).assert_success();
    let expected_ids = fixture.index.list_ids();
    fixture.index.delete_documents(&fixture.corpus.list_first_ids(1));
    populate(0).assert_success();
    fixture.index.assert_document_ids(&expected_ids);
}
