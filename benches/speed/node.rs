//! The `node`, `features` and `replicas` groups: wall time against a real node, with default tuning options.

use std::time::Instant;

use parking_lot::Mutex;

use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::corpus::Corpus;
use crate::http::send_request;
use crate::measure::{Timing, time_command};
use crate::server::Server;
use crate::unique_name::generate_unique_name;

const DOCUMENT_COUNT: &str = "32000";
const MAX_BULK_BYTES: usize = 5 << 20;
const POSTING_THREAD_COUNT: usize = 4;

pub fn start_opensearch() -> Server {
    start_opensearch_with(&[])
}

fn start_opensearch_with(options: &[&str]) -> Server {
    Server::start_with_env("opensearch", options, &[("OPENSEARCH_HEAP", "4g"), ("OPENSEARCH_JAVA_OPTS", "")])
}

/// Splits a `_bulk` body at document boundaries into bulks of at most `MAX_BULK_BYTES`.
pub fn split_into_bulks(body: &[u8]) -> Vec<Vec<u8>> {
    let lines: Vec<_> = body.split_inclusive(|&byte| byte == b'\n').collect();
    let mut bulks = vec![Vec::new()];
    for document in lines.chunks(2).map(<[_]>::concat) {
        if bulks.last().unwrap().len() + document.len() > MAX_BULK_BYTES {
            bulks.push(Vec::new());
        }
        bulks.last_mut().unwrap().extend(document);
    }
    bulks
}

/// Posts `bulks` from `POSTING_THREAD_COUNT` threads. The time includes the final refresh.
pub fn post_bulks(index_url: &str, bulks: &[Vec<u8>]) -> Timing {
    let (started_at, bulks) = (Instant::now(), Mutex::new(bulks.iter()));
    let take_next_bulk = || bulks.lock().next();
    std::thread::scope(|scope| {
        for _ in 0..POSTING_THREAD_COUNT {
            scope.spawn(|| {
                while let Some(bulk) = take_next_bulk() {
                    let headers = [("Content-Type", "application/x-ndjson")];
                    let response =
                        send_request("POST", &format!("{index_url}/_bulk?filter_path=errors"), &headers, bulk).unwrap();
                    assert_eq!(response.parse_json()["errors"], false);
                }
            });
        }
    });
    send_request("POST", &format!("{index_url}/_refresh"), &[], b"").unwrap();
    Timing::from_wall_seconds(started_at.elapsed().as_secs_f64())
}

pub fn measure_node_max_throughput(bench: &Bench) {
    let node = start_opensearch();
    compare_with_prebuilt_bulks(bench, &node, "WET", &bench.wet);
    compare_with_prebuilt_bulks(bench, &node, "WARC", &bench.warc);
}

fn compare_with_prebuilt_bulks(bench: &Bench, node: &Server, label: &str, corpus: &Corpus) {
    let runner = BinaryRunner::new(&node.url);
    let paths_option = ["--paths", corpus.directory.to_str().unwrap()];
    let bulks = split_into_bulks(
        &runner.build_command(&["export", "--doc-total", DOCUMENT_COUNT]).args(paths_option).output().unwrap().stdout,
    );
    let time_on_new_index = |populate_index: &dyn Fn(&str) -> Timing| {
        let name = runner.create_index(&paths_option);
        let timing = populate_index(&name);
        send_request("DELETE", &format!("{}/{name}", node.url), &[], b"").unwrap();
        timing
    };
    let time_prebuilt_bulks = || time_on_new_index(&|name| post_bulks(&format!("{}/{name}", node.url), &bulks));
    let time_populate = || {
        time_on_new_index(&|name| {
            time_command(&mut runner.build_command(&[
                "index",
                "populate",
                "--index-name",
                name,
                "--doc-total",
                DOCUMENT_COUNT,
            ]))
        })
    };
    // Warm-up: the JVM's JIT compiler is active for about the first minute.
    let _ = (time_prebuilt_bulks(), time_populate(), time_prebuilt_bulks(), time_populate());
    let (ratio, baseline) = bench.measure_ratio(time_populate, time_prebuilt_bulks);
    println!(
        "  {DOCUMENT_COUNT} {label} documents: {:.0}% of the throughput of prebuilt bulks ({:.1} s)",
        100.0 / ratio.wall_ratio,
        baseline.wall_seconds
    );
}

/// Measures partitions, `verify`, `clone` and `status`, each relative to a default `populate` of the same documents.
pub fn measure_index_commands(bench: &Bench) {
    let node = start_opensearch();
    let runner = BinaryRunner::new(&node.url);
    let paths_option = ["--paths", bench.wet.directory.to_str().unwrap()];
    let run_index_command = |name: &str, arguments: &[&str]| {
        time_command(runner.build_command(&["index"]).args(arguments).args(["--index-name", name]))
    };
    let populate_index = |name: &str| run_index_command(name, &["populate", "--doc-total", DOCUMENT_COUNT]);
    let time_on_new_index = |options: &[&str], operation: &dyn Fn(&str) -> Timing| {
        let name = runner.create_index(&[&paths_option, options].concat());
        let timing = operation(&name);
        send_request("DELETE", &format!("{}/{name}", node.url), &[], b"").unwrap();
        timing
    };
    let populated_index = runner.create_index(&paths_option);
    populate_index(&populated_index);
    let populate_both_partitions = |name: &str| {
        let started_at = Instant::now();
        std::thread::scope(|scope| {
            for partition in ["0", "1"] {
                scope.spawn(move || {
                    run_index_command(name, &["populate", "--doc-total", DOCUMENT_COUNT, "--partition", partition])
                });
            }
        });
        Timing::from_wall_seconds(started_at.elapsed().as_secs_f64())
    };
    let cases: [(&str, &dyn Fn() -> Timing); 4] = [
        ("two parallel partitions", &|| time_on_new_index(&["--partitions", "2"], &populate_both_partitions)),
        ("verify", &|| run_index_command(&populated_index, &["verify"])),
        ("clone", &|| run_index_command(&generate_unique_name(), &["clone", "--from", &populated_index])),
        ("status", &|| run_index_command(&populated_index, &["status"])),
    ];
    for (label, time_case) in cases {
        let (ratio, baseline) = bench.measure_ratio(time_case, || time_on_new_index(&[], &populate_index));
        println!(
            "  {label:<24} {:.3} x the wall time of a default run ({:.1} s)",
            ratio.wall_ratio, baseline.wall_seconds
        );
    }
}

/// Measures `--defer-replicas` on two nodes. The time ends when the index health is green.
pub fn measure_deferred_replicas(bench: &Bench) {
    let first_node = start_opensearch();
    let second_node = start_opensearch_with(&["--join", &first_node.name]);
    let runner = BinaryRunner::new(&format!("{},{}", first_node.url, second_node.url));
    let time_populate_until_green = |options: &[&str]| {
        let name =
            runner.create_index(&["--paths", bench.wet.directory.to_str().unwrap(), "--number-of-replicas", "1"]);
        let wait_for_green = || {
            let health_url = format!("{}/_cluster/health/{name}?wait_for_status=green&timeout=5m", first_node.url);
            assert_eq!(send_request("GET", &health_url, &[], b"").unwrap().status, 200);
        };
        wait_for_green();
        let started_at = Instant::now();
        time_command(
            runner
                .build_command(&["index", "populate", "--index-name", &name, "--doc-total", DOCUMENT_COUNT])
                .args(options),
        );
        wait_for_green();
        let timing = Timing::from_wall_seconds(started_at.elapsed().as_secs_f64());
        send_request("DELETE", &format!("{}/{name}", first_node.url), &[], b"").unwrap();
        timing
    };
    let _warm_up = (time_populate_until_green(&[]), time_populate_until_green(&[]));
    let (ratio, baseline) =
        bench.measure_ratio(|| time_populate_until_green(&["--defer-replicas"]), || time_populate_until_green(&[]));
    println!(
        "  --defer-replicas takes {:.2} x the wall time of a default run ({:.1} s)",
        ratio.wall_ratio, baseline.wall_seconds
    );
}
