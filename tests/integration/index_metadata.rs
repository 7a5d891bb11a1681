//! Resuming from the checkpoint in the index's `_meta`: on a host without a state store, and after a snapshot restore.

use serde_json::json;

use crate::support::{Corpus, IndexFixture, Node};

#[test]
fn populate_without_state_store_resumes_from_metadata() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 250").assert_success();
    let first_sandbox = fixture.replace_sandbox();
    assert_eq!(fixture.get_status()["live_count"], 250);
    fixture.populate_index("--doc-delta 100").assert_success().assert_counters("total=350");
    fixture.sandbox = first_sandbox;
    fixture.populate_index("--doc-delta 100").assert_success().assert_counters("total=450");
    fixture.assert_first_documents(450);
    assert_eq!(fixture.proxy.list_sent_ids().len(), 450);
}

#[test]
fn populate_without_state_store_completes_run_killed_on_other_host() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 50").assert_success();
    fixture.kill_during_run("--doc-total 400");
    fixture.replace_sandbox();
    fixture.populate_index("--doc-total 400").assert_success();
    fixture.assert_first_documents(400);
}

#[test]
fn populate_after_snapshot_restore_resumes_from_restored_checkpoint() {
    let (_server, node) = Node::lock_exclusive();
    let mut fixture = IndexFixture::without_index(&node, Corpus::new(3, 200)).with_index("");
    let (name, restored_index) = (fixture.index.name.clone(), node.reserve_index());
    let call_snapshot_api =
        |method, path: &str, body| node.request_json(method, &format!("_snapshot/{name}{path}"), body);
    fixture.populate_index("--doc-total 250").assert_success();
    call_snapshot_api("PUT", "", json!({"type": "fs", "settings": {"location": name}}));
    call_snapshot_api("PUT", "/early?wait_for_completion=true", json!({"indices": name}));
    fixture.populate_index("--doc-total 500").assert_success();

    // An in-place restore keeps the index uuid, but reverts the documents and `_meta`.
    let restore_snapshot = |body| call_snapshot_api("POST", "/early/_restore?wait_for_completion=true", body);
    fixture.index.post_without_body("_close");
    restore_snapshot(json!({}));
    fixture.populate_index("--doc-delta 30").assert_success().assert_stderr_contains(&["WARN", "restored"]);
    fixture.assert_first_documents(280);

    let run = fixture.spawn_blocked_run("--doc-total 590");
    fixture.index.post_without_body("_close");
    restore_snapshot(json!({}));
    fixture.proxy.clear_faults();
    run.wait().assert_exit(1, "aborted").assert_stderr_contains(&["--repair"]);
    fixture.verify_index("--repair").assert_success();
    fixture.populate_index("--doc-total 590").assert_success();
    fixture.assert_first_documents(590);

    restore_snapshot(json!({"rename_pattern": ".+", "rename_replacement": restored_index.name}));
    fixture.index = restored_index;
    fixture.populate_index("--doc-delta 70").assert_success();
    fixture.assert_first_documents(320);
}
