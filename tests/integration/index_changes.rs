//! `index populate` on an index that is externally blocked, closed, deleted, replaced or modified.

use serde_json::{Value, json};

use crate::support::{Fault, IndexFixture};

#[test]
fn populate_on_write_block_aborts_without_recording_junk() {
    let fixture = IndexFixture::with_small_corpus();
    let run = fixture.spawn_blocked_run("--doc-delta 300");
    fixture.index.put_setting("blocks.write", json!(true));
    fixture.proxy.clear_faults();
    run.wait().assert_exit(1, "aborted").assert_stderr_contains(&["block"]);
    fixture.index.put_setting("blocks.write", Value::Null);
    fixture.assert_populate_completes(300);
}

#[test]
fn populate_on_closed_index_aborts_without_recording_junk() {
    let fixture = IndexFixture::with_small_corpus();
    let run = fixture.spawn_blocked_run("--doc-delta 300");
    fixture.index.post_without_body("_close");
    fixture.proxy.clear_faults();
    run.wait().assert_exit(1, "aborted").assert_stderr_contains(&["closed"]);
    fixture.populate_index("--doc-delta 300").run().assert_exit(1, "aborted").assert_stderr_contains(&["closed"]);
    fixture.index.post_without_body("_open");
    fixture.assert_populate_completes(300);
}

#[test]
fn populate_on_deleted_index_aborts_without_recreating_it() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 50").assert_success();
    fixture.index.delete();
    fixture
        .populate_index("--doc-delta 50")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[&fixture.index.name, "create"]);
    assert!(!fixture.index.exists());
}

#[test]
fn populate_on_unmanaged_index_with_same_name_sends_nothing() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 50").assert_success();
    fixture.index.delete();
    fixture.index.request_json("PUT", "", json!({}));
    fixture
        .populate_index("--doc-delta 50")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[&fixture.index.name]);
    assert_eq!(fixture.index.count_documents(), 0);
}

#[test]
fn populate_on_recreated_index_starts_from_first_document() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 50").assert_success();
    fixture.index.delete();
    fixture.create_index("").assert_success();
    fixture.assert_populate_completes(30);
}

#[test]
fn populate_aborts_when_index_is_deleted_mid_run() {
    for options in ["--doc-delta 300", "--doc-delta 300 --no-verify"] {
        let fixture = IndexFixture::with_small_corpus();
        let run = fixture.spawn_blocked_run(options);
        fixture.index.delete();
        fixture.proxy.clear_faults();
        run.wait().assert_exit(1, "aborted").assert_stderr_contains(&["deleted"]).assert_output_excludes(" total=");
        fixture.populate_index(options).run().assert_exit(1, "aborted");
    }
}

#[test]
fn populate_detects_documents_deleted_between_runs_and_repair_restores_them() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 100").assert_success();
    fixture.index.delete_documents(&fixture.corpus.list_ids()[40..43]);
    fixture
        .populate_index("--doc-delta 100")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["verify", "--repair"]);
    fixture.verify_index("--repair").assert_success();
    fixture.populate_index("--doc-total 200").assert_success();
    fixture.assert_first_documents(200);
}

#[test]
fn count_check_fails_when_document_is_deleted_mid_run() {
    let fixture = IndexFixture::with_small_corpus();
    let run = fixture.spawn_blocked_run("--doc-delta 300");
    fixture.index.delete_documents(&fixture.index.list_ids()[..1]);
    fixture.proxy.clear_faults();
    run.wait()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["verify"])
        .assert_counters("total=299 ops_remaining=1");
}

#[test]
fn populate_with_foreign_document_in_index_aborts() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 100").assert_success();
    fixture.index.add_document("foreign");
    fixture.populate_index("--doc-total 200").run().assert_exit(1, "aborted").assert_stderr_contains(&["verify"]);
}

#[test]
fn read_back_detects_wrong_ids_despite_correct_count() {
    let fixture = IndexFixture::with_small_corpus();
    let (index, ids) = (fixture.index.node.get_index_handle(&fixture.index.name), fixture.corpus.list_first_ids(5));
    let replace_documents = std::sync::Once::new();
    fixture.proxy.set_request_rule(move |request| {
        if request.path().ends_with("/_refresh") && index.count_documents() == ids.len() {
            replace_documents.call_once(|| {
                index.delete_documents(&ids);
                ids.iter().for_each(|id| index.add_document(&format!("not-{id}")));
            });
        }
        Fault::None
    });
    fixture.populate_index("--doc-delta 5").run().assert_exit(1, "aborted").assert_stderr_contains(&["verify"]);
}
