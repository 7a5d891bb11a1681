//! The `records` commands, which list, show, rekey and delete index entries in the state store.

use serde_json::json;

use crate::support::{COLLECTION, CommandOutput, Corpus, IndexFixture, Sandbox};

fn run_records_delete(fixture: &IndexFixture, uuid: &str, options: &str) -> CommandOutput {
    let command = fixture.sandbox.build_command(&format!("records delete --uuid {uuid} {options}"));
    command.env("VESIRO_INDEXER_NODE_URL", &fixture.node_url).run()
}

#[test]
fn records_list_prints_json_or_tab_separated_rows() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 42").assert_success();
    let (uuid, name) = (fixture.index.get_uuid(), &fixture.index.name);
    let row = json!({
        "uuid": uuid, "index_name": name, "collection": COLLECTION, "mapping": "CcWet", "document_count": 42,
        "busy": false,
    });
    assert_eq!(fixture.list_records(), json!([row]));
    let table = fixture.sandbox.build_command("records list").assert_success().stdout;
    assert_eq!(table, format!("{uuid}\t{name}\t{COLLECTION}\tCcWet\t42\n"));
    let other_store_command = fixture.sandbox.build_command("--records-path other records list --display-mode json");
    assert_eq!(other_store_command.assert_success().parse_json(), json!([]));
}

#[test]
fn records_list_shows_live_count_and_delete_rejects_busy_record() {
    let fixture = IndexFixture::with_small_corpus();
    let mut run = fixture.spawn_blocked_run("--doc-delta 500");
    run.wait_until("`records list` shows a nonzero document_count", |_| {
        fixture.list_records()[0]["document_count"] != 0
    });
    assert_eq!(fixture.list_records()[0]["busy"], true);
    run_records_delete(&fixture, &fixture.index.get_uuid(), "").assert_exit_code(1);
    run.kill();
    assert_eq!(fixture.list_records()[0]["busy"], false);
}

#[test]
fn records_show_lists_completed_files_and_runs() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 250").assert_success();
    fixture.populate_index("--doc-delta 200").assert_success();
    let record = fixture.get_record();
    assert_eq!(record["runs"].as_array().unwrap().len(), 2);
    let completed =
        [0, 1, 2].map(|file_index| record["files"].to_string().contains(&Corpus::format_file_name(file_index)));
    assert_eq!(completed, [true, true, false]);
    fixture
        .sandbox
        .build_command("records show --uuid mistyped")
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&["mistyped"]);
}

#[test]
fn records_rekey_preserves_checkpoint_and_junk() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.corpus.corrupt_record(0, 5);
    fixture.populate_index("--doc-delta 42").run().assert_exit_code(3);
    let (uuid, original_record) = (fixture.index.get_uuid(), fixture.get_record());
    let build_rekey_command =
        |from: &str, to: &str| fixture.sandbox.build_command(&format!("records rekey --from {from} --to {to}"));
    build_rekey_command(&uuid, "AAAAAAAAAAAAAAAAAAAAAA").assert_success();
    assert_eq!(fixture.list_records()[0]["uuid"], "AAAAAAAAAAAAAAAAAAAAAA");
    build_rekey_command(&uuid, "BBBBBBBBBBBBBBBBBBBBBB").run().assert_exit_code(1);
    build_rekey_command("AAAAAAAAAAAAAAAAAAAAAA", &uuid).assert_success();
    assert_eq!(fixture.get_record(), original_record);
}

#[test]
fn records_delete_removes_index_only_with_node_url_flag() {
    for has_node_url_flag in [false, true] {
        let fixture = IndexFixture::with_small_corpus();
        let options = if has_node_url_flag { format!("--node-url {}", fixture.node_url) } else { String::new() };
        run_records_delete(&fixture, &fixture.index.get_uuid(), &options).assert_exit_code(0);
        assert_eq!((fixture.list_records(), fixture.index.exists()), (json!([]), !has_node_url_flag));
    }
}

#[test]
fn records_delete_keeps_newer_index_with_same_name() {
    let fixture = IndexFixture::with_small_corpus();
    let old_uuid = fixture.index.get_uuid();
    fixture.index.delete();
    fixture.create_index("").assert_success();
    run_records_delete(&fixture, &old_uuid, &format!("--node-url {}", fixture.node_url));
    assert!(!fixture.list_records().to_string().contains(&old_uuid));
    fixture.assert_populate_completes(10);
}

#[test]
fn process_id_conflict_with_another_container_is_explained() {
    let sandbox = Sandbox::new();
    let build_command = || sandbox.build_command("--records-path records records list");
    build_command().assert_success();
    // Covers the byte that LMDB locks for any process id, as a process with the same id in another namespace does.
    let lock_file = std::fs::File::open(sandbox.get_path("records/lock.mdb")).unwrap();
    rustix::fs::fcntl_lock(&lock_file, rustix::fs::FlockOperation::LockShared).unwrap();
    build_command().run().assert_exit_code(1).assert_stderr_contains(&["--records-path", "another container"]);
}
