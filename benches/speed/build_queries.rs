//! The `build-queries` group: the size and the query time of a restored index, against a force-merged twin.

use std::time::Instant;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::build::{MeasuredNode, prepare_build};
use crate::http::send_request;
use crate::measure::{Timing, time_command};
use crate::node::start_opensearch;
use crate::unique_name::generate_unique_name;

const QUERY_COUNT: usize = 1000;
const QUERY_KINDS: [&str; 6] = ["term", "AND", "OR", "phrase", "range", "count"];

pub fn measure_size_and_queries(bench: &Bench) {
    let server = start_opensearch();
    let (node, runner) = (MeasuredNode::new(&server.url), BinaryRunner::new(&server.url));
    let cases = [
        ("WET", &bench.wet, "60MB", ""),
        ("WARC", &bench.warc, "30MB", ""),
        ("WET", &bench.wet, "40MB", "--enable-source"),
        ("WET", &bench.wet, "30MB", "--enable-source --codec best_compression"),
    ];
    for (case_index, (label, corpus, size, options)) in cases.into_iter().enumerate() {
        let (paths, options) =
            (["--paths", corpus.directory.to_str().unwrap()], Vec::from_iter(options.split_whitespace()));
        let (twin, built) = (runner.create_index(&[&paths, &options[..]].concat()), generate_unique_name());
        // This target ends with a force merge that also drops the recovery source.
        time_command(&mut runner.build_command(&["index", "populate", "--index-name", &twin, "--target-size", size]));
        let count = node.request_json("GET", &format!("{twin}/_count"), json!(null))["count"].as_u64().unwrap();
        time_command(prepare_build(&runner, corpus, count, &node.output).args(&options));
        time_command(runner.build_command(&["index", "restore", "--index-name", &built, "--from"]).arg(&node.output));
        let sum_sizes = |name: &str| {
            let rows = node.request_json("GET", &format!("_cat/segments/{name}?format=json&bytes=b"), json!(null));
            rows.as_array()
                .unwrap()
                .iter()
                .map(|row| row["size"].as_str().unwrap().parse::<f64>().unwrap())
                .sum::<f64>()
        };
        println!(
            "  {label:<5} {:<42} size {:.3} x the twin's",
            options.join(" "),
            sum_sizes(&built) / sum_sizes(&twin)
        );
        if case_index == 0 {
            let documents =
                runner.build_command(&["export", "--format", "docs", "--doc-total", "2000"]).args(paths).output();
            let documents: Vec<Value> =
                serde_json::Deserializer::from_slice(&documents.unwrap().stdout).into_iter().flatten().collect();
            compare_queries(bench, &node, [&built, &twin], &documents);
        }
    }
}

fn compare_queries(bench: &Bench, node: &MeasuredNode, [built, twin]: [&str; 2], documents: &[Value]) {
    let mut random = Rng::with_seed(1);
    for kind in QUERY_KINDS {
        let searches = (0..QUERY_COUNT).map(|_| generate_search(kind, random.choice(documents).unwrap(), &mut random));
        let body: String = searches.map(|search| format!("{{\"request_cache\":false}}\n{search}\n")).collect();
        let time_searches = |name: &str| {
            node.request_json("POST", &format!("{name}/_cache/clear"), json!(null));
            let (url, started_at) = (
                format!("{}/{name}/_msearch?max_concurrent_searches=1&filter_path=**.error", node.url),
                Instant::now(),
            );
            let response = send_request("POST", &url, &[("Content-Type", "application/x-ndjson")], body.as_bytes());
            assert_eq!(response.unwrap().parse_json(), json!({}));
            Timing::from_wall_seconds(started_at.elapsed().as_secs_f64())
        };
        (0..3).for_each(|_| _ = (time_searches(built), time_searches(twin)));
        let (ratio, baseline) = bench.measure_ratio(|| time_searches(built), || time_searches(twin));
        let milliseconds = 1000.0 * baseline.wall_seconds / QUERY_COUNT as f64;
        println!("    {kind:<7} {:.2} x the twin's time ({milliseconds:.2} ms)", ratio.wall_ratio);
    }
}

fn generate_search(kind: &str, document: &Value, random: &mut Rng) -> Value {
    let words: Vec<_> = document["content"].as_str().unwrap().split_whitespace().take(300).collect();
    let start = random.usize(..words.len().max(1));
    let join_words = |count: usize| words[start..words.len().min(start + count)].join(" ");
    let query = match kind {
        "term" => json!({"match": {"content": join_words(1)}}),
        "AND" | "count" => json!({"match": {"content": {"query": join_words(2), "operator": "and"}}}),
        "OR" => json!({"match": {"content": join_words(4)}}),
        "phrase" => json!({"match_phrase": {"content": join_words(2)}}),
        _ => json!({"range": {"content_length": {"gte": document["content_length"]}}}),
    };
    let is_count = matches!(kind, "count" | "range");
    json!({"query": query, "size": if is_count { 0 } else { 10 }, "track_total_hits": is_count})
}
