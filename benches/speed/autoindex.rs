//! The `autoindex-*` groups: client CPU and memory, throughput against a real node, and the cost of relations.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::json;

use crate::autoindex_inputs::{self, LineGenerator, SINGLE_FILE_NAME};
use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::http::{send_request, start_http_server};
use crate::measure::{Timing, compute_median, profile_command, time_command};
use crate::mock_servers::MockNode;
use crate::node::{post_bulks, split_into_bulks, start_opensearch};
use crate::unique_name::generate_unique_name;

const JSON_HEADERS: [(&str, &str); 1] = [("Content-Type", "application/json")];

fn build_autoindex_command(runner: &BinaryRunner, directory: &Path, prefix: &str, options: &[&str]) -> Command {
    let mut command = runner.build_command(&["autoindex", "--prefix", prefix]);
    command.arg(directory).args(options);
    command
}

fn run_against_mock_node<T>(directory: &Path, measure: impl Fn(&mut Command) -> T) -> T {
    let runner = BinaryRunner::new(&MockNode::start(0.0).url);
    measure(&mut build_autoindex_command(&runner, directory, "bench", &["--no-graph", "--workers", "4"]))
}

fn get_file_size_mb(directory: &Path) -> f64 {
    directory.join(SINGLE_FILE_NAME).metadata().unwrap().len() as f64 / 1e6
}

pub fn measure_client_cpu(bench: &Bench) {
    let formats: [(&str, LineGenerator, u64); 5] = [
        ("log", autoindex_inputs::generate_log_line, 2_000_000),
        ("access-log", autoindex_inputs::generate_access_log_line, 1_000_000),
        ("syslog", autoindex_inputs::generate_syslog_line, 2_000_000),
        ("jsonl-events", autoindex_inputs::generate_event_line, 1_000_000),
        ("jsonl-articles", autoindex_inputs::generate_article_line, 100_000),
    ];
    for (name, generate_line, line_count) in formats {
        let directory = autoindex_inputs::generate_single_file(name, generate_line, line_count, 1);
        let (size_mb, cpu_seconds) = (
            get_file_size_mb(&directory),
            compute_median(
                (0..bench.run_count).map(|_| run_against_mock_node(&directory, time_command).cpu_seconds).collect(),
            ),
        );
        println!(
            "  {name:<16} {:5.0} bytes/line   {:4.0} MB read/CPU s",
            size_mb * 1e6 / line_count as f64,
            size_mb / cpu_seconds
        );
    }
}

pub fn measure_peak_memory(_: &Bench) {
    for repeat_count in [2, 50] {
        let directory = autoindex_inputs::generate_single_file(
            &format!("log-{repeat_count}"),
            autoindex_inputs::generate_log_line,
            1_000_000,
            repeat_count,
        );
        println!(
            "  log of {:4.0} MB   peak {} MiB",
            get_file_size_mb(&directory),
            run_against_mock_node(&directory, profile_command).peak_mib
        );
        std::fs::remove_dir_all(directory).unwrap();
    }
}

/// Calls `run` with a node URL and the number of warm-up runs that it needs. The node at `VESIRO_TEST_NODE_URL` is
/// assumed to be warm; without that variable, a new node is started.
fn run_with_node(run: impl Fn(&str, usize)) {
    match std::env::var("VESIRO_TEST_NODE_URL") {
        Ok(url) => run(&url, 0),
        // The JVM's JIT compiler is active for about the first minute.
        Err(_) => run(&start_opensearch().url, 4),
    }
}

fn delete_indices(url: &str, prefix: &str) {
    let indices = send_request("GET", &format!("{url}/{prefix}-*/_alias"), &[], b"").unwrap().parse_json();
    indices
        .as_object()
        .unwrap()
        .keys()
        .for_each(|name| drop(send_request("DELETE", &format!("{url}/{name}"), &[], b"").unwrap()));
}

/// Times a run with an empty journal and no existing indices.
fn time_first_run(url: &str, directory: &Path, options: &[&str]) -> Timing {
    let prefix = generate_unique_name();
    let timing = time_command(&mut build_autoindex_command(&BinaryRunner::new(url), directory, &prefix, options));
    delete_indices(url, &prefix);
    timing
}

/// Runs `autoindex` through a recording proxy, and returns the concatenated `_bulk` bodies.
fn record_bulk_bodies(url: &str, directory: &Path, prefix: &str) -> Vec<u8> {
    let (bodies, url) = (Arc::<Mutex<Vec<u8>>>::default(), url.to_owned());
    let handler_bodies = bodies.clone();
    let proxy = start_http_server(move |request, connection| {
        let body = connection.read_body(request)?;
        if request.path().ends_with("_bulk") {
            handler_bodies.lock().extend(&body);
        }
        let response =
            send_request(&request.method, &format!("{url}{}", request.target), &JSON_HEADERS, &body).unwrap();
        connection.send_json_response(response.status, &response.body)
    });
    time_command(&mut build_autoindex_command(&BinaryRunner::new(&proxy), directory, prefix, &["--no-graph"]));
    std::mem::take(&mut bodies.lock())
}

/// Compares a whole `autoindex` run with creating the same index and posting the same documents as prebuilt bulks.
fn compare_with_prebuilt_bulks(bench: &Bench, label: &str, directory: &Path) {
    run_with_node(|url, warm_up_count| {
        let prefix = generate_unique_name();
        let (name, bulks) = (format!("{prefix}-logs"), split_into_bulks(&record_bulk_bodies(url, directory, &prefix)));
        let index_url = format!("{url}/{name}");
        let mappings = send_request("GET", &index_url, &[], b"").unwrap().parse_json()[&name]["mappings"].take();
        let definition = json!({"settings": {"number_of_replicas": 0}, "mappings": mappings}).to_string();
        delete_indices(url, &prefix);
        let time_prebuilt_bulks = || {
            let started_at = Instant::now();
            send_request("PUT", &index_url, &JSON_HEADERS, definition.as_bytes()).unwrap();
            post_bulks(&index_url, &bulks);
            let timing = Timing::from_wall_seconds(started_at.elapsed().as_secs_f64());
            delete_indices(url, &prefix);
            timing
        };
        (0..warm_up_count).for_each(|_| _ = time_prebuilt_bulks());
        let (ratio, baseline) =
            bench.measure_ratio(|| time_first_run(url, directory, &["--no-graph"]), time_prebuilt_bulks);
        println!(
            "  {label}: {:.0}% of the throughput of prebuilt bulks ({:.1} s)",
            100.0 / ratio.wall_ratio,
            baseline.wall_seconds
        );
    });
}

pub fn measure_single_log(bench: &Bench) {
    compare_with_prebuilt_bulks(
        bench,
        "log of 164,441 lines",
        &autoindex_inputs::generate_single_file("one-log", autoindex_inputs::generate_log_line, 164_441, 1),
    );
}

pub fn measure_small_files(bench: &Bench) {
    compare_with_prebuilt_bulks(bench, "10,000 logs of 16 lines", &autoindex_inputs::generate_small_logs());
}

pub fn measure_unchanged_files(bench: &Bench) {
    run_with_node(|url, _| {
        let (runner, prefix) = (BinaryRunner::new(url), generate_unique_name());
        let time_run = || {
            time_command(&mut build_autoindex_command(&runner, &autoindex_inputs::generate_small_logs(), &prefix, &[]))
                .wall_seconds
        };
        time_run();
        println!(
            "  10,000 unchanged files: {:.2} s",
            compute_median((0..bench.run_count).map(|_| time_run()).collect())
        );
        delete_indices(url, &prefix);
    });
}

pub fn measure_relation_overhead(bench: &Bench) {
    run_with_node(|url, warm_up_count| {
        let directory = autoindex_inputs::generate_linked_notes();
        (0..warm_up_count).for_each(|_| _ = time_first_run(url, &directory, &[]));
        let (ratio, baseline) = bench.measure_ratio(
            || time_first_run(url, &directory, &[]),
            || time_first_run(url, &directory, &["--no-graph"]),
        );
        println!(
            "  10,000 linked notes, a log and a table: relations add {:.0}% to {:.1} s",
            100.0 * (ratio.wall_ratio - 1.0),
            baseline.wall_seconds
        );
    });
}
