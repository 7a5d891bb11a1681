//! `index bench`.

use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{COLLECTION, Command, Corpus, Fault, IndexFixture, Node, RunningCommand, assert_same_ids};

/// Only one benchmark can run on a cluster.
static CLUSTER_LOCK: Mutex<()> = Mutex::new(());

fn create_fixture() -> IndexFixture {
    IndexFixture::without_index(&Node::get_shared(), Corpus::new(2, 100))
}

fn build_bench_command(fixture: &IndexFixture, options: &str) -> Command {
    fixture.build_command(&format!("bench --collection {COLLECTION} {} {options}", fixture.source_options))
}

fn has_scratch_index(fixture: &IndexFixture) -> bool {
    fixture.index.node.get_json("vesiro-scratch-*-bench") != json!({})
}

#[test]
fn combinations_are_interleaved_on_the_same_documents_and_the_fastest_is_best() {
    let (_lock, mut fixture) = (CLUSTER_LOCK.lock(), create_fixture());
    let source = fixture.start_source();
    // Each request takes this long, so the combination with the fewest is the fastest.
    fixture.proxy.set_bulk_rule(|_| Fault::Delay(Duration::from_millis(100)));
    let options = "--doc-total 150 --bulk-size 1MB,12KB --worker-amount 1 --repeat 2 --json";
    let output = build_bench_command(&fixture, options).run().assert_exit(0, "completed");
    let results = output.parse_json();
    assert_eq!(results["best"]["options"], "--bulk-size 1MB --worker-amount 1");
    let describe_result = |result: &Value| json!([result["bulk_size"], result["trials"].as_array().unwrap().len()]);
    assert_eq!(
        Value::from_iter(results["results"].as_array().unwrap().iter().map(describe_result)),
        json!([[12_000, 2], [1_000_000, 2]])
    );

    let trial_lines = output.stderr.lines().filter(|line| line.contains("] round "));
    let order: Vec<_> =
        trial_lines.map(|line| line.split("--bulk-size ").nth(1).unwrap().split(' ').next().unwrap()).collect();
    assert_eq!(order, ["12KB", "1MB", "1MB", "12KB"]);
    let sent_ids = fixture.proxy.list_sent_ids();
    assert_eq!(sent_ids.len(), 150 * (4 + results["warm_up_count"].as_u64().unwrap() as usize));
    sent_ids.chunks(150).for_each(|ids| assert_same_ids(ids, &fixture.corpus.list_first_ids(150)));
    assert_eq!(source.list_requests_for(&Corpus::format_key(0)).len(), 1);
    assert!(!has_scratch_index(&fixture) && fixture.sandbox.list_files("../tmp").is_empty());
}

#[test]
fn scratch_index_is_deleted_after_a_signal_and_by_the_run_after_a_kill() {
    let (_lock, fixture) = (CLUSTER_LOCK.lock(), create_fixture());
    let build_command = || build_bench_command(&fixture, "--doc-total 50 --bulk-size 1MB --worker-amount 1 --repeat 1");
    let spawn_blocked_run = || -> RunningCommand {
        fixture.proxy.inject_after_bulks(0, Fault::Block);
        let mut run = build_command().spawn();
        run.wait_until("a bulk is blocked", |_| fixture.proxy.blocked_count() > 0);
        run
    };
    let mut run = spawn_blocked_run();
    build_command().run().assert_exit(1, "aborted").assert_stderr_contains(&["another `index bench`"]);
    run.send_signal(Signal::TERM);
    run.wait_for_stderr("stopping");
    fixture.proxy.clear_faults();
    run.wait().assert_exit(143, "interrupted");
    assert!(!has_scratch_index(&fixture));

    spawn_blocked_run().kill();
    fixture.proxy.clear_faults();
    fixture.proxy.wait_until_idle();
    assert!(has_scratch_index(&fixture));
    let output = build_command().run().assert_exit(0, "completed");
    assert!(output.stdout.contains("best: --bulk-size 1MB --worker-amount 1\n"), "{output}");
    assert!(!has_scratch_index(&fixture));
}

#[test]
fn invalid_lists_and_too_few_documents_name_the_cause() {
    let (_lock, fixture) = (CLUSTER_LOCK.lock(), create_fixture());
    for (options, exit_code, cause) in [
        ("--doc-total 10 --bulk-size 1,5MB", 2, "give each size its unit"),
        ("--doc-total 10 --worker-amount 2,0", 2, "--worker-amount has an invalid value"),
        ("--doc-total 1000", 1, "only 200 documents"),
    ] {
        build_bench_command(&fixture, options).run().assert_exit_code(exit_code).assert_stderr_contains(&[cause]);
    }
}
