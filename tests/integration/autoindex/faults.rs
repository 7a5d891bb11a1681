//! Runs that are interrupted or killed, or that encounter node errors and concurrent file changes.

use rustix::process::Signal;
use serde_json::json;

use super::{DirectoryFixture, generate_log_lines};
use crate::support::{Command, Compression, ErrorResponse, Fault, Record, RunningCommand, gzip};

fn build_small_bulk_command(directory: &DirectoryFixture) -> Command {
    directory.build_plain_command().args("--workers 2 --bulk-size 50KB --progress-interval 0.05")
}

/// Spawns a run, and waits until the proxy blocks a request after `bulk_count` bulk requests.
fn spawn_blocked_run(directory: &DirectoryFixture, bulk_count: usize) -> RunningCommand {
    directory.proxy.inject_after_bulks(bulk_count, Fault::Block);
    let mut running = build_small_bulk_command(directory).spawn();
    running.wait_until("a bulk request is blocked", |_| directory.proxy.blocked_count() > 0);
    running
}

fn build_archive(page_count: usize) -> Vec<u8> {
    Compression::PerRecord
        .compress_records(&(0..page_count).map(|number| Record::page(number, 2000)).collect::<Vec<_>>())
}

#[test]
fn interrupted_run_replays_exactly_the_planned_bytes() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..8000));
    let mut running = spawn_blocked_run(&directory, 10);
    running.wait_until("the index phase reports progress", |running| {
        running.read_stderr().lines().any(|line| line.contains("phase=index") && !line.contains("pct=0.0"))
    });
    assert_eq!(directory.get_status()["state"], "running");
    directory.build_plain_command().run().assert_exit(1, "aborted").assert_stderr_contains(&["another run"]);
    running.send_signal(Signal::INT);
    directory.proxy.clear_faults();
    let first_count = running
        .wait()
        .assert_exit(130, "interrupted")
        .assert_counters("ops_remaining=1")
        .parse_done_line()
        .get_number("records");
    assert_eq!(directory.get_status()["state"], "stopped");

    let second_output = directory.run_autoindex().assert_counters("total=8000");
    assert_eq!(
        second_output.list_phases().join(" "),
        "starting replay index finalize-catalog finalize-refresh finalize-verify"
    );
    assert_eq!(first_count + second_output.parse_done_line().get_number("records"), 8000.0);
    directory.assert_equals_fresh_run("logs");
}

#[test]
fn run_after_interruption_resumes_appended_file_and_applies_other_changes() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("a.log", generate_log_lines(0..8000) + "2025-03-01T10:00:00Z ERROR bo")
        .write_file("b.log", generate_log_lines(0..5));
    let running = spawn_blocked_run(&directory, 10);
    running.send_signal(Signal::INT);
    directory.proxy.clear_faults();
    let first_count = running.wait().assert_exit(130, "interrupted").parse_done_line().get_number("records");
    assert!(first_count > 0.0);

    directory.append_to_file("a.log", &format!("om\n{}", generate_log_lines(8000..8005)));
    directory.write_file("c.log", generate_log_lines(0..3)).remove_file("b.log");
    let second_count = directory.run_autoindex().assert_counters("total=8009").parse_done_line().get_number("records");
    assert_eq!(first_count + second_count, 8009.0);
    directory.assert_equals_fresh_run("logs");
}

#[test]
fn repeatedly_killed_or_interrupted_runs_equal_fresh_run() {
    let directory = DirectoryFixture::new();
    let rows: String = (0..2000).map(|number| format!("{number},\"two\nlines\"\n")).collect();
    directory
        .write_file("a.csv", format!("n,s\n{rows}"))
        .write_file("a.log.gz", gzip(generate_log_lines(0..9000).as_bytes()))
        .write_file("a.wet.gz", build_archive(200));
    directory.write_file("a.md", "Some words in a paragraph.\n\n".repeat(12_000));
    for run_index in 0.. {
        directory.proxy.inject_after_bulks(4, Fault::Block);
        let mut running = build_small_bulk_command(&directory).spawn();
        crate::support::wait_until("a bulk request is blocked", || {
            directory.proxy.blocked_count() > 0 || running.has_exited()
        });
        if running.has_exited() {
            running.wait().assert_exit(0, "completed");
            assert!(run_index > 6);
            break;
        }
        running.send_signal(if run_index % 3 == 0 { Signal::KILL } else { Signal::TERM });
        directory.proxy.clear_faults();
        running.wait();
        directory.proxy.wait_until_idle();
        if run_index == 0 {
            assert_eq!(directory.get_status()["state"], "dead");
        }
    }
    for dataset in ["csv", "logs", "markdown", "wet"] {
        directory.assert_equals_fresh_run(dataset);
    }
}

#[test]
fn file_rewritten_or_excluded_after_interruption_is_not_replayed() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..3000)).write_file("private.log", generate_log_lines(0..5));
    for (content, exclude) in [(generate_log_lines(5..3000), "nothing"), (generate_log_lines(9..3000), "private.log")] {
        spawn_blocked_run(&directory, 3).kill();
        directory.proxy.clear_faults();
        directory.proxy.wait_until_idle();
        if exclude == "nothing" {
            directory.write_file("a.log", &content);
        }
        directory.build_plain_command().args("--exclude").arg(exclude).run().assert_exit(0, "completed");
        if exclude == "nothing" {
            directory.assert_equals_fresh_run("logs");
            directory
                .write_file("a.log", generate_log_lines(9..3000))
                .write_file("private.log", generate_log_lines(0..6));
        }
    }
    assert_eq!(directory.search_documents("logs", json!({"term": {"ax_path": "private.log"}})).len(), 0);
    assert_eq!(directory.list_documents("logs").len(), 2991);
}

#[test]
fn file_truncated_or_removed_during_read_is_invalid_until_next_run() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("a.log", generate_log_lines(0..150_000))
        .write_file("b.log", generate_log_lines(0..5))
        .write_file("a.wet.gz", build_archive(300));
    let running = spawn_blocked_run(&directory, 1);
    std::fs::File::options()
        .write(true)
        .open(directory.get_path("a.log"))
        .unwrap()
        .set_len(generate_log_lines(0..10).len() as u64)
        .unwrap();
    directory.write_file("a.wet.gz", build_archive(3)).remove_file("b.log");
    directory.proxy.clear_faults();
    running
        .wait()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("junk_files=3")
        .assert_stderr_contains(&["a.log changed while it was read"]);
    assert_eq!(directory.list_documents("logs").len() + directory.list_documents("wet").len(), 0);
    directory.run_autoindex().assert_counters("records=13");
}

#[test]
fn rejections_and_dropped_responses_do_not_change_documents() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..3000));
    directory.proxy.set_bulk_rule(|bulk| match bulk.bulk_index % 5 {
        0 => Fault::Reject(ErrorResponse::QUEUE_FULL),
        1 => Fault::DropResponse,
        2 => Fault::RejectItems(ErrorResponse::QUEUE_FULL, bulk.ids.iter().skip(1).step_by(2).cloned().collect()),
        _ => Fault::None,
    });
    build_small_bulk_command(&directory).run().assert_exit(0, "completed").assert_counters("records=3000");
    directory.assert_equals_fresh_run("logs");

    directory.append_to_file("a.log", &generate_log_lines(0..5));
    directory.proxy.inject_after_bulks(0, Fault::Reject(ErrorResponse::QUEUE_FULL));
    directory.build_plain_command().args("--patience 1s").run().assert_exit(1, "server-backpressure");
    directory.proxy.clear_faults();
    directory.run_autoindex().assert_counters("records=5");
}

#[test]
fn index_deleted_during_run_fails_the_run() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..3000));
    let running = spawn_blocked_run(&directory, 0);
    directory.node.get_index_handle(&directory.get_index_name("logs")).delete();
    directory.proxy.clear_faults();
    running.wait().assert_exit(1, "aborted").assert_stderr_contains(&["deleted during the run"]);
    directory.node.get_index_handle(&directory.get_index_name("logs")).delete();
    directory.run_autoindex().assert_counters("records=3000");
}

#[cfg(target_os = "linux")]
#[test]
fn memory_is_bounded_when_short_rows_produce_long_documents() {
    let directory = DirectoryFixture::new();
    directory.write_file(&format!("{0}/{0}/{0}.csv", "a".repeat(240)), format!("n,m\n{}", "1,2\n".repeat(2_000_000)));
    directory.proxy.inject_after_bulks(0, Fault::DropRequest);
    directory.build_plain_command().args("--workers 2").assert_bounded_memory_while_stalled();
}

#[test]
fn split_spanning_several_chunks_resumes_exactly() {
    let directory = DirectoryFixture::new();
    let format_line =
        |number: usize| if number % 10 == 9 { "x\n".to_owned() } else { format!("{{\"n\":{}}}\n", number % 10) };
    directory.write_file("a.jsonl", (0..40_000).map(format_line).collect::<String>());
    let running = spawn_blocked_run(&directory, 60);
    running.send_signal(Signal::INT);
    directory.proxy.clear_faults();
    running.wait().assert_exit(130, "interrupted");
    directory
        .build_plain_command()
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("total=36000")
        .assert_counters("junk_records=4000");
    let documents = directory.list_documents("jsonl");
    let lines = documents.iter().map(|document| document["ax_line"].as_u64().unwrap());
    assert!(lines.eq((1..=40_000).filter(|line| line % 10 != 0)));
}
