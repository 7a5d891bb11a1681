//! Progress output, `index status`, `--dry-run` and the `--max-minutes` estimate.

use std::time::Duration;

use serde_json::Value;

use crate::support::{CommandOutput, Corpus, Fault, IndexFixture, ProgressLine, Sandbox};

fn parse_index_phase_lines(output: &CommandOutput) -> Vec<ProgressLine> {
    output.parse_progress_lines().into_iter().filter(|line| line.get_text("phase") == "index").collect()
}

/// Creates an index over one file, behind a proxy that delays each bulk by 100 ms.
fn create_slow_fixture(page_count: usize) -> IndexFixture {
    let fixture = IndexFixture::new(Corpus::new(1, page_count), "");
    fixture.proxy.inject_after_bulks(0, Fault::Delay(Duration::from_millis(100)));
    fixture
}

#[test]
fn progress_reports_every_phase_in_fixed_line_format() {
    let fixture = IndexFixture::with_small_corpus();
    for second_phase in ["walk", "replay"] {
        let output = fixture
            .populate_index("--doc-delta 100")
            .assert_success()
            .assert_output_excludes("\x1b")
            .assert_stderr_contains(&["xerj-bar ["]);
        let phases = ["starting", second_phase, "index", "finalize-refresh", "finalize-count", "finalize-verify"];
        assert_eq!(output.list_phases(), phases);
        assert_eq!(output.stdout, "");
        for line in output.parse_progress_lines() {
            let keys = Vec::from_iter(line.0.iter().map(|(key, _)| key.as_str())).join(" ");
            let expected =
                "phase basis pct items bytes rate eta_s eta_quality since_progress_s phase_elapsed_s elapsed_s";
            assert_eq!(keys.trim_end_matches(" waiting_on"), expected);
            assert_eq!(line.get_text("elapsed_s"), format!("{:.1}", line.get_number("elapsed_s")));
        }
        assert_eq!(
            parse_index_phase_lines(&output)[0].get_text("items"),
            "0/100",
            "progress must count only this run's documents"
        );
    }
}

#[test]
fn progress_percentage_advances_within_single_file() {
    for target_option in ["--doc-delta 280", ""] {
        let output = create_slow_fixture(300)
            .populate_in_small_bulks(target_option)
            .args("--worker-amount 1 --progress-interval 1")
            .assert_success();
        let percentages = Vec::from_iter(
            parse_index_phase_lines(&output).iter().filter_map(|line| line.get_text("pct").parse().ok()),
        );
        assert!(percentages.is_sorted(), "{output}");
        assert!(
            percentages.iter().filter(|&&percent: &&f64| 0.0 < percent && percent < 100.0).count() >= 2,
            "{output}"
        );
    }
}

#[test]
fn eta_at_50_percent_is_within_20_percent_of_actual_time() {
    let fixture = IndexFixture::new(Corpus::new(1, 400), "");
    // Each bulk has an absolute deadline, so that CPU load on the host does not change the throughput.
    let start = std::sync::OnceLock::new();
    fixture.proxy.set_bulk_rule(move |bulk| {
        let deadline = Duration::from_millis(350) * (bulk.bulk_index as u32 + 1);
        Fault::Delay(deadline.saturating_sub(start.get_or_init(std::time::Instant::now).elapsed()))
    });
    let output =
        fixture.populate_in_small_bulks("--doc-delta 400 --worker-amount 1 --progress-interval 1").assert_success();
    let lines = parse_index_phase_lines(&output);
    assert!(
        lines
            .iter()
            .filter(|line| line.get_number("phase_elapsed_s") < 4.9)
            .all(|line| line.get_text("eta_s") == "unknown")
    );
    let halfway_line =
        lines.iter().find(|line| line.get_text("eta_quality") == "good" && line.get_number("pct") >= 45.0).unwrap();
    let refresh_line =
        output.parse_progress_lines().into_iter().find(|line| line.get_text("phase") == "finalize-refresh").unwrap();
    let actual_seconds = refresh_line.get_number("elapsed_s") - halfway_line.get_number("elapsed_s");
    assert!((halfway_line.get_number("eta_s") - actual_seconds).abs() <= actual_seconds / 5.0, "{output}");
}

#[test]
fn blocked_run_reports_stalled_and_counts_only_acknowledged_documents() {
    let fixture = IndexFixture::with_small_corpus();
    let mut run = fixture.spawn_blocked_run("--doc-delta 500 --progress-interval 1");
    run.wait_for_stderr("eta_quality=stalled");
    let line = parse_index_phase_lines(&run.kill()).pop().unwrap();
    assert!(line.get_number("since_progress_s") >= 15.0);
    assert_eq!(line.get_text("eta_s"), "unknown");
    assert_eq!(line.get_text("items"), format!("{}/500", fixture.index.count_documents()));
    assert_eq!(line.get_text("waiting_on"), fixture.index.name);
}

#[test]
fn file_name_cannot_inject_progress_pairs_or_lines() {
    let (corpus, sandbox) = (Corpus::new(1, 2000), Sandbox::new());
    corpus.corrupt_record(0, 10);
    sandbox.write_file("input/a b=c%\nxerj-done ok=true.warc.gz", corpus.read_file(0));
    // The pipe's reader sleeps for 2 s, so that progress lines are printed while the file is open.
    let export_command =
        "vesiro-indexer export --paths input --mapping cc-wet --progress-interval 1 > >(sleep 2; wc -l)";
    let output = sandbox.build_shell_command(export_command).run().assert_exit(3, "completed-with-junk");
    assert!(output.parse_progress_lines().iter().all(|line| line.0.len() <= 12), "{output}");
}

#[test]
fn json_progress_writes_one_object_per_line_including_logs() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.corpus.corrupt_record(0, 10);
    let output =
        fixture.populate_index("--doc-delta 100").env("VESIRO_INDEXER_PROGRESS", "json").run().assert_exit_code(3);
    let events = Vec::from_iter(output.stderr.lines().map(|line| serde_json::from_str::<Value>(line).expect(line)));
    assert!(events.iter().all(|event| event["event"].is_string()));
    assert!(events.iter().any(|event| event["phase"] == "index"));
    assert!(
        events.iter().any(|event| event["event"] == "log" && event.to_string().contains(&Corpus::format_file_name(0)))
    );
    let done_event = events.last().unwrap();
    assert!(done_event["ok"] == true && done_event["exit"] == 3 && done_event["records"] == 100, "{done_event}");
}

#[test]
fn quiet_prints_only_errors() {
    let fixture = IndexFixture::with_small_corpus();
    assert_eq!(fixture.populate_index("--doc-delta 100 --quiet").assert_success().stderr, "");
    fixture
        .populate_index("--doc-total 50 --quiet")
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&["100"])
        .assert_output_excludes("xerj-");
    fixture.populate_index("--doc-delta 1 --progress none").assert_success().assert_output_excludes("xerj-");
}

#[cfg(target_os = "linux")]
#[test]
fn terminal_shows_progress_bar_then_done_line() {
    let fixture = create_slow_fixture(200);
    let populate_command = fixture.format_populate_command("--bulk-size 12KB --worker-amount 1");
    let script_command = format!("TERM=xterm script -qec 'stty cols 120 rows 30; {populate_command}' /dev/null");
    let terminal_output = fixture.sandbox.build_shell_command(&script_command).assert_success().stdout;
    assert!(
        terminal_output.contains("\x1b[")
            && terminal_output.contains('%')
            && !terminal_output.contains("xerj-progress"),
        "{terminal_output}"
    );
    assert!(terminal_output.trim_end().lines().last().unwrap().contains("xerj-done ok=true"), "{terminal_output}");
}

#[test]
fn status_reports_state_before_during_and_after_run() {
    let fixture = IndexFixture::with_small_corpus();
    let get_status_summary = || {
        let status = fixture.get_status();
        (status["running"] == true, status["live_count"].as_u64().unwrap(), status["unfinished"].is_null())
    };
    assert_eq!(get_status_summary(), (false, 0, true));
    let run = fixture.spawn_blocked_run("--doc-delta 300");
    assert!(matches!(get_status_summary(), (true, 0..300, _)));
    fixture.proxy.clear_faults();
    run.wait().assert_exit_code(0);
    assert_eq!(get_status_summary(), (false, 300, true));
    assert!(fixture.get_status()["last_run"].to_string().contains("completed"));
    let text = fixture.build_index_command("status").assert_success().stdout;
    assert!(text.contains(&fixture.index.name) && text.contains("300"), "{text}");
}

#[test]
fn dry_run_prints_plan_and_writes_nothing() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.start_source();
    let hash_files = |sandbox: &Sandbox| {
        // Read transactions also write to LMDB's lock file.
        let files = sandbox.list_files("..").into_iter().filter(|path| !path.ends_with("lock.mdb"));
        Vec::from_iter(files.map(|path| (xxhash_rust::xxh3::xxh3_64(&std::fs::read(&path).unwrap()), path)))
    };
    let initial_state = (hash_files(&fixture.sandbox), fixture.index.get_definition());
    let plan = fixture
        .populate_index("--doc-delta 321 --dry-run --data-dir kept")
        .run()
        .assert_exit(0, "dry-run")
        .parse_json();
    assert!(plan.to_string().contains("321"), "{plan}");
    assert_eq!((hash_files(&fixture.sandbox), fixture.index.get_definition()), initial_state);
    assert!(fixture.proxy.list_bulks().is_empty());
}

#[test]
fn max_minutes_probes_scratch_index_and_leaves_target_unchanged() {
    let fixture = IndexFixture::with_small_corpus();
    let decision = fixture
        .populate_index("--doc-delta 50000000 --max-minutes 1")
        .run()
        .assert_exit(4, "needs-decision")
        .parse_json();
    assert_eq!(decision["max_minutes"].as_f64(), Some(1.0));
    let get_estimate = |key: &str| decision["estimate"][key].as_f64().unwrap();
    assert!(
        get_estimate("low_seconds") <= get_estimate("high_seconds") && get_estimate("high_seconds") > 60.0,
        "{decision}"
    );
    assert!(decision["reason"].is_string() && decision["estimate"]["basis"].is_string(), "{decision}");
    assert!(decision["options"].as_array().unwrap().iter().all(|option| option.to_string().contains("populate")));
    assert_eq!((fixture.index.count_documents(), &fixture.get_status()["unfinished"]), (0, &Value::Null));

    let probe_request =
        fixture.proxy.list_requests().into_iter().find(|request| request.path().ends_with("/_bulk")).unwrap();
    assert!(
        !fixture.index.node.get_index_handle(probe_request.path().split('/').nth(1).unwrap()).exists(),
        "scratch index not deleted"
    );
    fixture.populate_index("--doc-delta 100 --max-minutes 60").run().assert_exit(0, "completed");
    fixture.assert_first_documents(100);
}

#[test]
fn max_minutes_estimate_includes_node_latency() {
    let fixture = create_slow_fixture(2000);
    fixture.populate_in_small_bulks("--doc-delta 600 --worker-amount 1").assert_success();
    fixture
        .populate_in_small_bulks("--doc-delta 30000 --worker-amount 1 --max-minutes 1")
        .run()
        .assert_exit(4, "needs-decision");
    fixture.assert_first_documents(600);
}
