//! `index clone`: copying an index with its checkpoint, and removing the write block from the source index.

use crate::support::{Command, Fault, Index, IndexFixture};

fn build_clone_command(fixture: &IndexFixture, target_index: &Index) -> Command {
    fixture.build_command(&format!("clone --from {} --index-name {}", fixture.index.name, target_index.name))
}

#[test]
fn clone_and_source_both_resume_from_source_checkpoint() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 250").assert_success();
    let target_index = fixture.index.node.reserve_index();
    build_clone_command(&fixture, &target_index).assert_success();
    fixture.populate_index("--doc-total 260").assert_success();
    let source_index = std::mem::replace(&mut fixture.index, target_index);
    fixture.populate_index("--doc-total 500").assert_success().assert_counters("records=250");
    fixture.assert_first_documents(500);
    source_index.assert_document_ids(&fixture.corpus.list_first_ids(260));
    assert_eq!(fixture.proxy.list_sent_ids().len(), 510);
}

#[test]
fn populate_after_killed_clone_removes_write_block() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 100").assert_success();
    fixture
        .proxy
        .set_request_rule(|request| if request.path().contains("/_clone/") { Fault::DropRequest } else { Fault::None });
    let mut run = build_clone_command(&fixture, &fixture.index.node.reserve_index()).spawn();
    run.wait_until("the source index has a write block", |_| fixture.index.get_setting("blocks.write") == "true");
    run.kill();
    fixture.populate_index("--doc-total 200").assert_success();
    fixture.assert_first_documents(200);
}

#[test]
fn clone_to_existing_name_fails_and_changes_neither_index() {
    let (fixture, other_fixture) = (IndexFixture::with_small_corpus(), IndexFixture::with_small_corpus());
    fixture.populate_index("--doc-total 100").assert_success();
    build_clone_command(&fixture, &other_fixture.index).run().assert_exit_code(1).assert_stderr_contains(&["exists"]);
    assert_ne!(fixture.index.get_setting("blocks.write"), "true");
    assert_eq!(other_fixture.index.count_documents(), 0);
}

#[test]
fn clone_during_populate_is_rejected() {
    let fixture = IndexFixture::with_small_corpus();
    let (run, target_index) = (fixture.spawn_blocked_run("--doc-total 300"), fixture.index.node.reserve_index());
    build_clone_command(&fixture, &target_index).run().assert_exit_code(1);
    build_clone_command(&fixture, &target_index)
        .args("--records-path other")
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&["other records"]);
    fixture.proxy.clear_faults();
    run.wait().assert_exit(0, "completed");
    assert!(!target_index.exists());
}
