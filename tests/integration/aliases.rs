//! An alias as `--index-name`.

use serde_json::json;

use crate::support::{COLLECTION, Fault, IndexFixture, generate_unique_name};

fn add_alias(fixture: &IndexFixture, alias: &str) {
    fixture.index.request_json("PUT", &format!("_alias/{alias}"), json!({}));
}

#[test]
fn alias_of_one_index_selects_that_index_and_its_record() {
    let (fixture, alias) = (IndexFixture::with_small_corpus(), generate_unique_name());
    add_alias(&fixture, &alias);
    let run_on_alias =
        |arguments: &str| fixture.build_command(arguments).arg("--index-name").arg(&alias).assert_success();
    fixture.populate_index("--doc-delta 30").assert_success();
    run_on_alias(&format!("populate --doc-delta 70 {}", fixture.source_options)).assert_counters("total=100");
    run_on_alias(&format!("verify {}", fixture.source_options));
    assert_eq!(run_on_alias("status --json").parse_json()["index_name"], fixture.index.name);
    fixture.assert_first_documents(100);
    assert_eq!(fixture.list_records().as_array().unwrap().len(), 1);

    let copy = fixture.index.node.reserve_index();
    fixture.build_command(&format!("clone --from {alias} --index-name {}", copy.name)).assert_success();
    assert_eq!(copy.count_documents(), 100);
    fixture
        .build_command(&format!("create --collection {COLLECTION} --index-name {alias}"))
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&["alias", &fixture.index.name, "another --index-name"]);
}

#[test]
fn alias_of_several_indices_is_rejected_with_their_names() {
    let (fixtures, alias) = ([(); 2].map(|()| IndexFixture::with_small_corpus()), generate_unique_name());
    fixtures.iter().for_each(|fixture| add_alias(fixture, &alias));
    let [first, second] = &fixtures;
    first
        .build_command(&format!("populate --doc-delta 10 --index-name {alias} {}", first.source_options))
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["alias", &first.index.name, &second.index.name]);
    assert!(first.proxy.list_bulks().is_empty());
}

#[test]
fn alias_moved_during_a_run_does_not_redirect_it() {
    let ([fixture, other], alias) = ([(); 2].map(|()| IndexFixture::with_small_corpus()), generate_unique_name());
    add_alias(&fixture, &alias);
    fixture.proxy.inject_after_bulks(2, Fault::Block);
    let arguments =
        format!("populate --doc-delta 300 --bulk-size 12KB --index-name {alias} {}", fixture.source_options);
    let mut run = fixture.build_command(&arguments).spawn();
    run.wait_until("a bulk is blocked", |_| fixture.proxy.blocked_count() > 0);
    fixture.index.request_json("DELETE", &format!("_alias/{alias}"), json!(null));
    add_alias(&other, &alias);
    fixture.proxy.clear_faults();
    run.wait().assert_exit(0, "completed");
    fixture.assert_first_documents(300);
    assert_eq!(other.index.count_documents(), 0);
}
