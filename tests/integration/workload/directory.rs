//! The output directory: identical for the same options, complete after a rerun, and never overwritten.

use std::fs;

use rustix::process::Signal;

use super::{read_directory, write_workload};
use crate::support::{Corpus, IndexFixture, Node, ResponseFault};

fn create_fixture() -> IndexFixture {
    IndexFixture::without_index(&Node::get_shared(), Corpus::new(3, 50))
}

#[test]
fn interrupted_run_writes_nothing_and_rerun_is_identical() {
    let mut fixture = create_fixture();
    let output = write_workload(&fixture, "expected", "--doc-total 120").env("RAYON_NUM_THREADS", "1").assert_success();
    assert_eq!(output.list_phases(), ["starting", "walk", "index", "queries", "finalize-write"]);
    let expected = read_directory(&fixture.sandbox, "expected");

    let source = fixture.start_source();
    source.set_request_rule(|request, _| match request.path().ends_with(&Corpus::format_key(2)) {
        true => ResponseFault::StallAt(0),
        false => ResponseFault::None,
    });
    let spawn_stalled_run = || {
        let mut run = write_workload(&fixture, "out", "--doc-total 120 --progress-interval 0.05").spawn();
        run.wait_for_stderr("items=100/120");
        run
    };
    let run = spawn_stalled_run();
    write_workload(&fixture, "out", "--doc-total 120")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["another `workload`"]);
    run.kill();
    let run = spawn_stalled_run();
    run.send_signal(Signal::INT);
    run.wait().assert_exit(130, "interrupted");
    write_workload(&fixture, "out", "--doc-total 120 --time-limit 0.3s").run().assert_exit(1, "aborted");
    assert_eq!(read_directory(&fixture.sandbox, "out").len(), 0);

    source.clear_faults();
    write_workload(&fixture, "out", "--doc-total 120").env("RAYON_NUM_THREADS", "5").assert_success();
    assert!(read_directory(&fixture.sandbox, "out") == expected);

    // The state after a kill between two commits.
    for name in ["workload.json", "queries.ndjson"] {
        fs::remove_file(fixture.sandbox.get_path("out").join(name)).unwrap();
    }
    write_workload(&fixture, "out", "--doc-total 120").assert_success();
    assert!(read_directory(&fixture.sandbox, "out") == expected);
}

#[test]
fn query_seed_changes_only_the_queries() {
    let fixture = create_fixture();
    let [first, second] = [1, 2].map(|seed| {
        let output = format!("seed{seed}");
        write_workload(&fixture, &output, &format!("--doc-total 50 --query-count 20 --query-seed {seed}"))
            .assert_success();
        read_directory(&fixture.sandbox, &output)
    });
    let changed_names: Vec<_> = first.keys().filter(|name| first[*name] != second[*name]).collect();
    assert_eq!(changed_names, ["queries.ndjson", "vesiro-workload.json"]);
}

#[test]
fn directory_with_other_content_is_refused_and_unchanged() {
    let fixture = create_fixture();
    let assert_refused = |output: &str, document_count: u32, expected_message: &str| {
        let expected = read_directory(&fixture.sandbox, "");
        write_workload(&fixture, output, &format!("--doc-total {document_count} --query-count 20"))
            .run()
            .assert_failure()
            .assert_stderr_contains(&[expected_message]);
        assert!(read_directory(&fixture.sandbox, "") == expected);
    };
    fixture.sandbox.write_file("other/notes", "text");
    assert_refused("other", 50, "contains \"notes\"");
    assert_refused("other/notes", 50, "cannot use --output");
    assert_refused("web-2.5m", 50, "web-2_5m");
    assert_refused("out", 151, "only 150 documents");

    write_workload(&fixture, "out", "--doc-total 50 --query-count 20").assert_success();
    assert_refused("out", 60, "doc_total is 50 there, and 60 now");
    let mut edited_body = fixture.sandbox.read_file("out/index.json");
    *edited_body.last_mut().unwrap() = b' ';
    fixture.sandbox.write_file("out/index.json", edited_body);
    fs::remove_file(fixture.sandbox.get_path("out/workload.json")).unwrap();
    assert_refused("out", 50, "index.json differs");
}
