//! `index status`: its text, and `--check` after each way in which a run can end.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{COLLECTION, CommandOutput, Corpus, ErrorResponse, Fault, IndexFixture, Node, wait_until};

fn run_check(fixture: &IndexFixture, options: &str) -> CommandOutput {
    fixture.build_index_command(&format!("status --check {options}")).run()
}

#[track_caller]
fn assert_check_fails(fixture: &IndexFixture, options: &str, fragments: &[&str]) {
    run_check(fixture, options).assert_exit_code(1).assert_stderr_contains(fragments);
}

#[test]
fn max_age_requires_a_recent_run_even_if_it_added_nothing() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.build_index_command("status --max-age 1h").run().assert_exit_code(2);
    run_check(&fixture, "").assert_exit_code(0);
    assert_check_fails(&fixture, "--max-age 1h", &["no recorded run", "--max-age 1h requires"]);

    fixture.corpus.corrupt_record(0, 5);
    fixture.populate_index("--doc-total 50").run().assert_exit(3, "completed-with-junk");
    let status = run_check(&fixture, "--max-age 1h --json").assert_exit_code(0).parse_json();
    assert_eq!(status["problems"], json!([]));
    assert_check_fails(&fixture, "--max-age 0.001s", &["ago", "--max-age"]);

    fixture.populate_index("--doc-total 50").assert_success();
    let last_start = fixture.get_status()["last_run"]["started"].take();
    assert_ne!(last_start, status["last_run"]["started"]);
    fixture.replace_sandbox();
    let status = run_check(&fixture, "--max-age 1h --json").assert_exit_code(0).parse_json();
    assert_eq!(status["last_run"]["started"], last_start);
}

#[test]
fn active_run_passes_and_killed_or_interrupted_run_fails_with_any_records() {
    let fixture = IndexFixture::with_small_corpus();
    let assert_with_any_records = |exit_code, fragments: &[&str]| {
        for options in ["", "--records-path other"] {
            run_check(&fixture, options).assert_exit_code(exit_code).assert_stderr_contains(fragments);
        }
    };
    let run = fixture.spawn_blocked_run("--doc-total 590");
    assert_with_any_records(0, &[]);
    assert_check_fails(&fixture, "--max-age 0.001s", &["in progress"]);
    fixture.populate_index("--doc-total 590").run().assert_exit(1, "aborted");
    assert_with_any_records(0, &[]);
    run.kill();
    fixture.proxy.clear_faults();
    fixture.proxy.wait_until_idle();
    assert_with_any_records(1, &["was killed", "--doc-total 590"]);

    let run = fixture.spawn_blocked_run("--doc-total 590");
    run.send_signal(Signal::TERM);
    fixture.proxy.inject_after_bulks(0, Fault::Delay(Duration::from_millis(200)));
    run.wait().assert_exit(143, "interrupted");
    assert_with_any_records(1, &["interrupted"]);

    fixture.proxy.clear_faults();
    fixture.populate_index("--doc-total 590").assert_success();
    assert_with_any_records(0, &[]);
}

#[test]
fn time_limit_passes_and_its_continuation_is_quiet() {
    let fixture = IndexFixture::with_small_corpus();
    fixture
        .populate_in_small_bulks("--doc-delta 590 --max-rate 100/s --time-limit 1s")
        .run()
        .assert_exit(0, "time-limit");
    let status = run_check(&fixture, "--max-age 1h --json").assert_exit_code(0).parse_json();
    assert_eq!(status["last_run"]["outcome"], "time-limit");
    assert_eq!(fixture.populate_index("--doc-delta 590 --quiet").assert_success().stderr, "");
}

#[test]
fn run_that_fails_before_its_first_checkpoint_is_reported() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 50").assert_success();
    fixture.proxy.set_request_rule(|_| Fault::Reject(ErrorResponse::FORBIDDEN));
    fixture.populate_index("--doc-total 60 --dry-run").run().assert_exit_code(1);
    fixture.populate_index("--doc-total 60").run().assert_exit_code(1);
    assert_check_fails(&fixture, "", &["403"]);
    fixture.proxy.clear_faults();
    assert_check_fails(&fixture, "", &["has failed", "--doc-total 60", "403"]);

    fixture.populate_index("--doc-total 10").run().assert_exit_code(1);
    assert_check_fails(&fixture, "", &["has failed", "--doc-total 10"]);
    fixture.populate_index("--doc-total 60").assert_success();
    run_check(&fixture, "").assert_exit_code(0);
    assert_eq!(fixture.get_record()["runs"].as_array().unwrap().len(), 4);
}

#[test]
fn counts_are_compared_after_a_refresh_also_in_a_clone() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.index.put_setting("refresh_interval", json!("-1"));
    fixture.populate_index("--doc-total 50 --no-verify").assert_success();
    run_check(&fixture, "").assert_exit_code(0);
    let copy = fixture.index.node.reserve_index();
    fixture.build_command(&format!("clone --from {} --index-name {}", fixture.index.name, copy.name)).assert_success();
    fixture.index.add_document("foreign");
    assert_check_fails(&fixture, "", &["contains 51 documents, but only 50"]);

    fixture.index = copy;
    run_check(&fixture, "--max-age 1h").assert_exit_code(0);
    fixture.index.delete_documents(&fixture.corpus.list_first_ids(2));
    assert_check_fails(&fixture, "", &["contains 48 documents, but 50", "--repair"]);
}

#[test]
fn failed_partition_is_not_hidden_by_a_later_one() {
    let mut fixture = IndexFixture::new(Corpus::new(2, 100), "--partitions 2");
    fixture.proxy.inject_after_bulks(0, Fault::Reject(ErrorResponse::FORBIDDEN));
    fixture.populate_index("--doc-total 100 --partition 0").run().assert_exit_code(1);
    fixture.proxy.clear_faults();
    fixture.replace_sandbox();
    assert_check_fails(&fixture, "--max-age 1h", &["last run of partition 0", "partition 1", "no recorded run"]);
    fixture.populate_index("--doc-total 100 --partition 1").assert_success();
    assert_check_fails(&fixture, "", &["partition 0", "403"]);
    fixture.populate_index("--doc-total 100 --partition 0").assert_success();
    run_check(&fixture, "--max-age 1h").assert_exit_code(0);
}

#[test]
fn run_on_another_machine_is_recognized_by_its_heartbeat() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.kill_during_run("--doc-total 590");
    let (node, path) = (&fixture.index.node, format!("vesiro-indexer-locks/_doc/{}:0", fixture.index.get_uuid()));
    let send_heartbeat = || node.request_json("PUT", &path, json!({"holder": "another machine"}));
    send_heartbeat();
    let mut check = fixture.build_index_command("status --check").spawn();
    wait_until("the check exits", || send_heartbeat().is_object() && check.has_exited());
    assert!(check.wait().assert_exit_code(0).stdout.contains("running on another machine"));
}

#[test]
fn delta_after_failed_runs_names_the_total_that_catches_up() {
    let fixture = IndexFixture::with_small_corpus();
    assert_eq!(fixture.populate_index("--doc-delta 100 --quiet").assert_success().stderr, "");
    fixture.proxy.inject_after_bulks(0, Fault::Reject(ErrorResponse::FORBIDDEN));
    for _ in 0..2 {
        fixture.populate_index("--doc-delta 100 --quiet").run().assert_exit_code(1);
    }
    fixture.proxy.clear_faults();
    let output = fixture.populate_index("--doc-delta 100 --quiet").assert_success();
    output.assert_stderr_contains(&["only completes", "--doc-total 400"]);
    fixture.assert_first_documents(200);
    assert_eq!(fixture.populate_index("--doc-total 400 --quiet").assert_success().stderr, "");

    fixture.proxy.set_request_rule(|_| Fault::Reject(ErrorResponse::FORBIDDEN));
    fixture.populate_index("--doc-delta 50 --quiet").run().assert_exit_code(1);
    fixture.proxy.clear_faults();
    let output = fixture.populate_index("--doc-delta 50 --quiet").assert_success();
    output.assert_stderr_contains(&["before they could start", "--doc-total 500"]);
    assert_eq!(fixture.populate_index("--doc-delta 50 --quiet").assert_success().stderr, "");
}

#[test]
fn status_shows_segment_counts_and_filters_as_options() {
    let filters = "--language deu,eng --min-length 5 --exclude-domain de,fr --url-exclude 'x y|z z' \
                   --date-from 2001-02-03 --date-to 2099-12-31 --sample 99.5%";
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 200));
    let command = format!(
        "vesiro-indexer index --node-url {} create --index-name {} --collection {} --number-of-shards 2 {filters}",
        fixture.node_url, fixture.index.name, COLLECTION
    );
    fixture.sandbox.build_shell_command(&command).assert_success();
    for _ in 0..2 {
        fixture.populate_index("--doc-delta 30").assert_success();
    }
    assert!(fixture.get_status()["segment_count"].as_u64() >= Some(4));
    fixture.index.post_without_body("_forcemerge?max_num_segments=1");
    fixture.index.post_without_body("_refresh");
    let status = fixture.get_status();
    assert_eq!([&status["segment_count"], &status["max_segments_per_shard"]], [2, 1]);
    let output = fixture.build_index_command("status").assert_success().assert_output_excludes("after merges");
    assert!(output.stdout.contains(filters) && output.stdout.contains("2, at most 1 per shard"), "{output}");
}

#[test]
fn dry_run_has_an_estimate_after_a_short_run() {
    let fixture = IndexFixture::with_small_corpus();
    let get_estimate = |options: &str| {
        fixture.populate_index(&format!("--dry-run {options}")).assert_success().parse_json()["estimate"].take()
    };
    assert!(get_estimate("--doc-total 500").is_null());
    fixture.populate_index("--doc-total 50").assert_success();
    for options in ["--doc-total 500", "--target-size 1GB", ""] {
        assert!(get_estimate(options)["high_seconds"].as_f64() > Some(0.0), "{options}");
    }
    assert!(get_estimate("--doc-delta 500 --max-rate 1/s")["high_seconds"].as_f64() >= Some(500.0));
}
