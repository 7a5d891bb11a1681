//! `index list` and `index delete`.

use serde_json::{Value, json};

use crate::support::{COLLECTION, IndexFixture, generate_unique_name};

fn find_listed_index(fixture: &IndexFixture, name: &str) -> Option<Value> {
    let indices = fixture.build_command("list --json").assert_success().parse_json();
    indices.as_array().unwrap().iter().find(|index| index["index_name"] == name).cloned()
}

#[test]
fn list_shows_only_managed_indices_even_if_closed_or_without_records() {
    let mut fixture = IndexFixture::with_small_corpus();
    let (foreign, newer) = (fixture.index.node.reserve_index(), fixture.index.node.reserve_index());
    foreign.request_json("PUT", "", json!({}));
    newer.request_json("PUT", "", json!({"mappings": {"_meta": {"vesiro_indexer": {"format": 99}}}}));
    fixture.populate_index("--doc-total 70").assert_success();
    fixture.replace_sandbox();

    let output = fixture.build_command("list").assert_success().assert_stderr_contains(&[&newer.name, "newer release"]);
    let rows: Vec<Vec<_>> = output.stdout.lines().map(|line| line.split('\t').collect()).collect();
    let row = rows.iter().find(|row| row[0] == fixture.index.name).unwrap();
    assert_eq!([row[1], row[2], row[3], row[5]], [COLLECTION, "cc-wet", "70", "completed"]);
    assert!(row[4].ends_with('B') && rows.iter().all(|row| row[0] != foreign.name), "{output}");

    fixture.index.post_without_body("_close");
    let listed = find_listed_index(&fixture, &fixture.index.name).unwrap();
    let keys: Vec<_> = listed.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["index_name", "uuid", "recipe", "document_count", "size_bytes", "running", "last_run"]);
    assert_eq!(listed["document_count"], 70);
    fixture.build_index_command("delete").assert_success();
    assert!(!fixture.index.exists());
}

#[test]
fn delete_is_refused_during_a_run_and_then_removes_the_index_and_its_record() {
    let fixture = IndexFixture::with_small_corpus();
    let run = fixture.spawn_blocked_run("--doc-total 500");
    assert_eq!(find_listed_index(&fixture, &fixture.index.name).unwrap()["running"], true);
    for arguments in ["delete", "delete --records-path other"] {
        fixture.build_index_command(arguments).run().assert_exit_code(1).assert_stderr_contains(&["another run"]);
    }
    run.kill();
    fixture.proxy.clear_faults();
    fixture.proxy.wait_until_idle();
    fixture.build_index_command("delete").assert_success();
    assert!(!fixture.index.exists());
    assert_eq!(fixture.list_records(), json!([]));
    fixture.build_index_command("delete").run().assert_exit_code(1).assert_stderr_contains(&["there is no index"]);
}

#[test]
fn delete_removes_the_record_of_an_index_that_is_already_deleted() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.index.delete();
    fixture.build_index_command("delete").assert_success();
    assert_eq!(fixture.list_records(), json!([]));
}

#[test]
fn delete_refuses_patterns_aliases_variables_and_foreign_indices() {
    let (fixture, alias) = (IndexFixture::with_small_corpus(), generate_unique_name());
    let name = &fixture.index.name;
    let delete = |name: &str| fixture.build_command("delete --index-name").arg(name).run();
    for pattern in [format!("{name}*"), format!("{name},{alias}")] {
        delete(&pattern).assert_exit_code(2).assert_stderr_contains(&["wildcard"]);
    }
    fixture.build_command("delete").env("VESIRO_INDEXER_INDEX_NAME", name).run().assert_exit_code(2);
    fixture.index.request_json("PUT", &format!("_alias/{alias}"), json!({}));
    delete(&alias).assert_exit_code(1).assert_stderr_contains(&["alias", name]);

    // Another client recreates the index under the recorded name.
    fixture.index.delete();
    fixture.index.request_json("PUT", "", json!({}));
    delete(name).assert_exit_code(1).assert_stderr_contains(&["not created by"]);
    assert!(fixture.index.exists());
}
