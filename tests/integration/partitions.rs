//! `--partitions`: several hosts, each with its own state store, populate one index.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::support::{Command, Compression, Corpus, Fault, IndexFixture, Record, Sandbox};

const PARTITION_COUNT: usize = 3;

fn create_partitioned_fixture() -> IndexFixture {
    IndexFixture::new(Corpus::new(7, 150), "--partitions 3")
}

/// Partition 0 gets its number from `--partition`, 1 from `JOB_COMPLETION_INDEX`, and 2 from `SLURM_ARRAY_TASK_ID`. The
/// conflicting variables test the precedence.
fn build_partition_command(
    fixture: &IndexFixture,
    sandbox: &Sandbox,
    partition: usize,
    target_option: &str,
) -> Command {
    let command = sandbox
        .build_shell_command(&format!("exec {} \"$@\"", fixture.format_populate_command(target_option)))
        .args("sh --bulk-size 12KB");
    match partition {
        0 => command.args("--partition 0").env("JOB_COMPLETION_INDEX", "2"),
        1 => command.env("JOB_COMPLETION_INDEX", "1").env("SLURM_ARRAY_TASK_ID", "0"),
        _ => command.env("SLURM_ARRAY_TASK_ID", "2"),
    }
}

fn run_all_partitions(fixture: &IndexFixture, sandboxes: &[Sandbox; PARTITION_COUNT], target_option: &str) {
    let runs = [0, 1, 2]
        .map(|partition| build_partition_command(fixture, &sandboxes[partition], partition, target_option).spawn());
    for run in runs {
        run.wait().assert_exit(0, "completed");
    }
}

fn create_sandboxes() -> [Sandbox; PARTITION_COUNT] {
    std::array::from_fn(|_| Sandbox::new())
}

/// Files are assigned round robin, and partition `i` indexes the first `document_counts[i]` documents of its files.
fn list_expected_ids(corpus: &Corpus, document_counts: [usize; PARTITION_COUNT]) -> Vec<String> {
    let iter_partition_ids =
        |partition| corpus.files.iter().skip(partition).step_by(PARTITION_COUNT).flatten().map(|page| page.get_id());
    document_counts
        .into_iter()
        .enumerate()
        .flat_map(|(partition, document_count)| iter_partition_ids(partition).take(document_count))
        .collect()
}

#[test]
fn concurrent_partitions_split_target_exactly_and_status_shows_total() {
    let (fixture, sandboxes) = (create_partitioned_fixture(), create_sandboxes());
    run_all_partitions(&fixture, &sandboxes, "--doc-total 500");
    fixture.index.assert_document_ids(&list_expected_ids(&fixture.corpus, [167, 167, 166]));
    run_all_partitions(&fixture, &sandboxes, "--doc-delta 100");
    assert_eq!(fixture.index.count_documents(), 600);
    run_all_partitions(&fixture, &sandboxes, "--doc-total 700");
    fixture.index.assert_document_ids(&list_expected_ids(&fixture.corpus, [234, 233, 233]));
    let status = fixture.get_status();
    assert!(status["live_count"] == 700 && status["document_count"] == 700, "{status}");
    fixture.verify_index("").assert_success();
}

#[test]
fn partitions_without_target_index_each_document_once() {
    let fixture = create_partitioned_fixture();
    run_all_partitions(&fixture, &create_sandboxes(), "");
    fixture.assert_first_documents(1050);
    assert_eq!(fixture.proxy.list_sent_ids().len(), 1050);
}

#[test]
fn killed_partitions_resume_without_duplicates_with_or_without_state_store() {
    for target_option in ["--doc-total 840", "--doc-delta 840"] {
        let (fixture, mut sandboxes) = (create_partitioned_fixture(), create_sandboxes());
        fixture.proxy.inject_after_bulks(0, Fault::Delay(Duration::from_millis(100)));
        for partition in [0, 1, 2] {
            let initial_bulk_count = fixture.proxy.list_bulks().len();
            let mut run = build_partition_command(&fixture, &sandboxes[partition], partition, target_option)
                .args("--worker-amount 2")
                .spawn();
            run.wait_until("the partition has sent more than 6 bulks", |_| {
                fixture.proxy.list_bulks().len() > initial_bulk_count + 6
            });
            run.kill();
        }
        fixture.proxy.clear_faults();
        sandboxes[1] = Sandbox::new();
        run_all_partitions(&fixture, &sandboxes, target_option);
        fixture.index.assert_document_ids(&list_expected_ids(&fixture.corpus, [280; 3]));
    }
}

#[test]
fn completed_partition_rerun_without_state_store_adds_nothing() {
    let fixture = create_partitioned_fixture();
    for _ in 0..2 {
        run_all_partitions(&fixture, &create_sandboxes(), "--doc-total 600");
        fixture.index.assert_document_ids(&list_expected_ids(&fixture.corpus, [200; 3]));
    }
}

#[test]
fn populate_with_invalid_partition_options_is_rejected() {
    let fixture = create_partitioned_fixture();
    for options in ["--doc-total 30", "--doc-total 30 --partition 3", "--target-size 1MB --partition 0"] {
        fixture.populate_index(options).run().assert_failure().assert_stderr_contains(&["partition"]);
    }
    assert_eq!(fixture.index.count_documents(), 0);
}

#[test]
fn scheduler_variable_is_ignored_for_unpartitioned_index() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 30").env("SLURM_ARRAY_TASK_ID", "5").assert_success();
    fixture.assert_first_documents(30);
}

#[test]
fn partition_rerun_before_others_complete_adds_no_second_delta() {
    let (fixture, sandboxes) = (create_partitioned_fixture(), create_sandboxes());
    for total_count in [300, 600] {
        build_partition_command(&fixture, &sandboxes[0], 0, "--doc-delta 300").assert_success();
        run_all_partitions(&fixture, &sandboxes, "--doc-delta 300");
        fixture.index.assert_document_ids(&list_expected_ids(&fixture.corpus, [total_count / 3; 3]));
    }
}

#[test]
fn slow_metadata_update_preserves_other_partitions() {
    let fixture = IndexFixture::new(Corpus::new(3, 100), "--partitions 3 --number-of-replicas 1");
    let update_count = AtomicUsize::new(0);
    fixture.proxy.set_request_rule(move |request| {
        let is_first = request.path().ends_with("/_mapping") && update_count.fetch_add(1, Ordering::SeqCst) == 0;
        if is_first { Fault::Delay(Duration::from_secs(4)) } else { Fault::None }
    });
    run_all_partitions(&fixture, &create_sandboxes(), "--doc-total 90 --defer-replicas");
    let status = fixture.get_status();
    assert!(status["document_count"] == 90 && status["number_of_replicas"] == 1, "{status}");
}

#[test]
fn metadata_lock_of_killed_partition_expires() {
    let (fixture, sandboxes) = (create_partitioned_fixture(), create_sandboxes());
    fixture.proxy.set_request_rule(|request| {
        if request.path().ends_with("/_mapping") { Fault::DropRequest } else { Fault::None }
    });
    let mut run = build_partition_command(&fixture, &sandboxes[0], 0, "--doc-total 90").spawn();
    run.wait_until("the partition has acquired the metadata lock", |_| {
        fixture.proxy.list_requests().iter().any(|request| request.path().ends_with("/_mapping"))
    });
    run.kill();
    fixture.proxy.clear_faults();
    run_all_partitions(&fixture, &sandboxes, "--doc-total 90");
    fixture.index.assert_document_ids(&list_expected_ids(&fixture.corpus, [30; 3]));
}

#[test]
fn deferred_replicas_are_restored_when_partitions_stop_early() {
    let fixture = IndexFixture::new(Corpus::new(3, 10), "--partitions 3 --number-of-replicas 1");
    for partition in [0, 1] {
        let output =
            build_partition_command(&fixture, &Sandbox::new(), partition, "--doc-total 90 --defer-replicas").run();
        output.assert_exit(1, "source-exhausted").assert_stderr_contains(&[
            &format!("partition {partition}"),
            "only 10",
            "30",
        ]);
        assert_eq!(fixture.index.get_setting("number_of_replicas"), "1");
    }
}

#[test]
fn duplicate_ids_across_partitions_fail_count_check() {
    let generate_pages = |numbers: std::ops::Range<usize>| numbers.map(|number| Record::page(number, 300)).collect();
    let fixture = IndexFixture::new(
        Corpus::from_records(vec![generate_pages(0..20), generate_pages(15..35)], Compression::PerRecord),
        "--partitions 2",
    );
    fixture.populate_index("--doc-total 40 --partition 0").assert_success();
    fixture
        .populate_index("--doc-total 40 --partition 1 --no-verify")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["35", "verify"]);
    fixture
        .verify_index("")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["5 records repeat", "one partition"]);
}
