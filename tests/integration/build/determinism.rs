//! The same options and count give the same Lucene files, whatever the resources, the source and the history.

use std::fs;

use rustix::process::Signal;

use super::{BuildFixture, stall_last_file};
use crate::support::Corpus;

const OPTIONS: &str = "--number-of-shards 2 --enable-source --segment-size 400KB";

#[test]
fn threads_memory_and_source_do_not_change_the_files() {
    let mut fixture = BuildFixture::new(Corpus::new(4, 900));
    fixture.build_output("expected", "--doc-total 3.3k --threads 1").assert_success();
    fixture.build_output("threads", "--doc-total 3300 --threads 64 --memory-limit 4GiB").assert_success();
    let _source = fixture.base.start_source();
    fixture.build_output("http", "--doc-total 3300 --threads 3 --memory-limit 256MB").assert_success();
    for output in ["threads", "http"] {
        fixture.assert_same_files("expected", output, 3300);
    }
}

#[test]
fn each_step_of_a_ladder_equals_a_direct_build_and_shares_the_full_segments() {
    let fixture = BuildFixture::new(Corpus::new(4, 600));
    for count in [300, 1500, 1501, 2400] {
        let output = fixture.build_output("ladder", &format!("{OPTIONS} --doc-total {count}")).run();
        output.assert_exit(0, "completed").assert_counters(&format!("total={count}"));
    }
    for count in [1500, 2400] {
        fixture.build_output(&format!("direct-{count}"), &format!("{OPTIONS} --doc-total {count}")).assert_success();
        fixture.assert_same_files(&format!("direct-{count}"), "ladder", count);
    }
    let [smaller, larger] = [1500, 2400].map(|count| fixture.list_lucene_files("ladder", count));
    let first_segment = ("0".to_owned(), "_0.si".to_owned());
    assert_eq!(smaller[&first_segment], larger[&first_segment]);

    for (options, count) in [("--doc-total 300", 300), ("--doc-total 1501", 1501), ("", 2400)] {
        fixture.restore_output("ladder", options).assert_success();
        fixture.base.assert_first_documents(count);
        fixture.base.index.delete();
    }
    fixture.build_output("ladder", &format!("{OPTIONS} --doc-total 300")).run().assert_counters("records=0 total=300");
    let output = fixture.build_output("ladder", &format!("{OPTIONS} --doc-total 200")).run();
    output.assert_failure().assert_stderr_contains(&["has full segments", "--doc-total 200"]);
}

#[test]
fn killed_builds_finish_with_the_same_files() {
    let fixture = BuildFixture::new(Corpus::new(4, 600));
    let options = format!("{OPTIONS} --doc-total 2300 --progress plain");
    fixture.build_output("expected", &options).assert_success();
    let (mut random, mut kill_count) = (fastrand::Rng::with_seed(3), 0);
    // Each run ends at a random time after the start of a phase.
    for phase in ["index", "merge", "merge", "index", "merge", "finalize-snapshot"].into_iter().cycle().take(9) {
        let mut run = fixture.build_output("killed", &options).spawn();
        run.wait_until("the phase has begun", |run| {
            [&format!("phase={phase}"), "xerj-done"].iter().any(|text| run.read_stderr().contains(text))
        });
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..250)));
        kill_count += usize::from(!run.kill().stderr.contains("xerj-done"));
    }
    assert!(kill_count > 0);
    fixture.build_output("killed", &options).assert_success();
    fixture.assert_same_files("expected", "killed", 2300);
    let count_files = |output| fs::read_dir(fixture.get_output_path(output).join("indices/vesiro/0")).unwrap().count();
    assert_eq!(count_files("killed"), count_files("expected"));
}

#[test]
fn interrupted_build_resumes_from_its_runs_unless_they_are_damaged() {
    let mut fixture = BuildFixture::new(Corpus::new(3, 600));
    fixture.build_output("expected", "--doc-total 1700").assert_success();
    let source = fixture.base.start_source();
    stall_last_file(&source);
    let mut run = fixture.build_output("intact", "--doc-total 1700 --progress plain --progress-interval 0.1").spawn();
    run.wait_for_stderr("items=1200/1700");
    run.send_signal(Signal::TERM);
    run.wait().assert_exit(143, "interrupted");
    let output = fixture.restore_output("intact", "").run();
    output.assert_failure().assert_stderr_contains(&["no finished snapshot", "interrupted"]);
    let [intact, damaged] = ["intact", "damaged"].map(|output| fixture.get_output_path(output).display().to_string());
    fixture.base.sandbox.build_shell_command(&format!("cp -r {intact} {damaged}")).assert_success();
    let path = format!("{damaged}/vesiro-build/partition-0/temporary/runs");
    fs::write(&path, vec![0; fs::metadata(&path).unwrap().len() as usize]).unwrap();

    source.clear_faults();
    for (output, expected_message) in [("intact", "resuming after 1200"), ("damaged", "their input is read again")] {
        fixture.build_output(output, "--doc-total 1700").assert_success().assert_stderr_contains(&[expected_message]);
        fixture.assert_same_files("expected", output, 1700);
    }
}
