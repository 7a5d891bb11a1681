//! The `build` groups: `build` and `index restore` against `populate` and tantivy, and as the input grows.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::corpus::{Corpus, CorpusSpec};
use crate::http::send_request;
use crate::measure::{Timing, profile_command, time_command};
use crate::node::start_opensearch;
use crate::python::prepare_python;
use crate::unique_name::generate_unique_name;

/// The size of the documents that `build` and `populate` are compared on.
const COMPARED_BYTES: u64 = 200_000_000;

/// Returns a command that builds the first `document_count` documents of `corpus` into a new `output`.
pub fn prepare_build(runner: &BinaryRunner, corpus: &Corpus, document_count: u64, output: &Path) -> Command {
    let _ = fs::remove_dir_all(output);
    let mut command = runner.build_command(&["build", "--doc-total", &document_count.to_string()]);
    command.arg("--paths").arg(&corpus.directory).arg("--output").arg(output);
    command
}

/// A real node, whose CPU time is added to that of the commands.
pub struct MeasuredNode {
    pub url: String,
    /// A directory in its `path.repo`.
    pub output: PathBuf,
    process_id: u64,
}

impl MeasuredNode {
    pub fn new(url: &str) -> Self {
        let response = send_request("GET", &format!("{url}/_nodes/settings,process"), &[], b"").unwrap().parse_json();
        let node = response["nodes"].as_object().unwrap().values().next().unwrap();
        let output = Path::new(node["settings"]["path"]["repo"][0].as_str().unwrap()).join("output");
        Self { url: url.into(), output, process_id: node["process"]["id"].as_u64().unwrap() }
    }

    pub fn request_json(&self, method: &str, path: &str, body: Value) -> Value {
        let (body, headers) =
            (if body.is_null() { String::new() } else { body.to_string() }, [("Content-Type", "application/json")]);
        let response = send_request(method, &format!("{}/{path}", self.url), &headers, body.as_bytes()).unwrap();
        assert_eq!(response.status, 200, "{method} /{path}: {}", response.parse_json());
        response.parse_json()
    }

    fn read_cpu_seconds(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/stat", self.process_id)).unwrap();
        // The fields after the command's name, of which these two are the user and the system time.
        let ticks = status.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
        ticks.map(|field| field.parse::<f64>().unwrap()).sum::<f64>() / rustix::param::clock_ticks_per_second() as f64
    }

    /// Times `commands`, which fill the index `name`, and a flush of it. Merges that are still due are not counted.
    fn time_commands(&self, name: &str, commands: Vec<Command>) -> Timing {
        let (started_at, initial_seconds) = (Instant::now(), self.read_cpu_seconds());
        let client_seconds: f64 = commands.into_iter().map(|mut command| time_command(&mut command).cpu_seconds).sum();
        self.request_json("POST", &format!("{name}/_flush"), json!(null));
        let timing = Timing {
            cpu_seconds: client_seconds + self.read_cpu_seconds() - initial_seconds,
            wall_seconds: started_at.elapsed().as_secs_f64(),
        };
        self.request_json("DELETE", name, json!(null));
        timing
    }
}

pub fn measure_build_cost(bench: &Bench) {
    let server = start_opensearch();
    let (node, runner) = (MeasuredNode::new(&server.url), BinaryRunner::new(&server.url));
    let english = Corpus::load_or_generate(CorpusSpec::ENGLISH);
    let inputs = [("WET", &bench.wet), ("English WET", &english), ("WARC", &bench.warc)];
    for (input_index, (label, corpus)) in inputs.into_iter().enumerate() {
        let count = count_compared_documents(&runner, corpus);
        println!("  {label}: {count} documents");
        let time_populate = || {
            let name = runner.create_index(&["--paths", corpus.directory.to_str().unwrap()]);
            let arguments = ["index", "populate", "--index-name", &name, "--doc-total", &count.to_string()];
            node.time_commands(&name, vec![runner.build_command(&arguments)])
        };
        let time_build_and_restore = || {
            let name = generate_unique_name();
            let restore = runner.build_command(&[
                "index",
                "restore",
                "--index-name",
                &name,
                "--from",
                node.output.to_str().unwrap(),
            ]);
            node.time_commands(&name, vec![prepare_build(&runner, corpus, count, &node.output), restore])
        };
        // Warm-up, for the JVM's JIT compiler.
        (0..if input_index == 0 { 2 } else { 0 }).for_each(|_| _ = (time_populate(), time_build_and_restore()));
        let (ratio, populate) = bench.measure_ratio(time_build_and_restore, time_populate);
        println!(
            "  {label:<12} build and restore, against populate, node included: CPU 1/{:.1} ({:.1} s), \
             wall 1/{:.1} ({:.1} s)",
            1.0 / ratio.cpu_ratio,
            populate.cpu_seconds,
            1.0 / ratio.wall_ratio,
            populate.wall_seconds
        );
        compare_with_tantivy(bench, &runner, corpus, count);
    }
}

/// Returns the number of documents in the first `COMPARED_BYTES` of the corpus's JSON.
fn count_compared_documents(runner: &BinaryRunner, corpus: &Corpus) -> u64 {
    let mut export = runner.build_command(&["export", "--format", "docs", "--paths"]);
    let mut child = export.arg(&corpus.directory).stdout(Stdio::piped()).spawn().unwrap();
    let line_count = BufReader::new(child.stdout.take().unwrap().take(COMPARED_BYTES)).split(b'\n').count();
    assert!(child.wait().unwrap().success(), "{export:?} failed");
    line_count as u64
}

fn compare_with_tantivy(bench: &Bench, runner: &BinaryRunner, corpus: &Corpus, count: u64) {
    let [documents_path, output] = ["documents.jsonl", "output"].map(|name| runner.home_directory.path().join(name));
    let mut export = runner.build_command(&["export", "--format", "docs", "--doc-total", &count.to_string()]);
    time_command(export.arg("--paths").arg(&corpus.directory).arg("--output").arg(&documents_path));
    let time_tantivy = || {
        let mut command = Command::new(prepare_python("python-tantivy", &["tantivy"]));
        command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/speed/tantivy_peer.py"));
        let directory = tempfile::tempdir_in(&runner.home_directory).unwrap();
        let printed = command.arg(&documents_path).arg(directory.path()).output().unwrap().stdout;
        Timing::from_wall_seconds(String::from_utf8(printed).unwrap().trim().parse().unwrap())
    };
    let (ratio, tantivy) =
        bench.measure_ratio(|| time_command(&mut prepare_build(runner, corpus, count, &output)), time_tantivy);
    println!(
        "  {:<12} build alone: CPU {:.2} x tantivy ({:.1} s), {:.0} documents/s, {:.2} cores busy",
        "",
        ratio.cpu_ratio,
        tantivy.cpu_seconds,
        count as f64 / (ratio.wall_ratio * tantivy.wall_seconds),
        ratio.cpu_ratio / ratio.wall_ratio
    );
}

/// Measures the options and the sizes that change the cost of `build`, relative to a default build of 12,000 documents.
pub fn measure_build_scaling(bench: &Bench) {
    const BASE_COUNT: u64 = 12_000;
    let (runner, corpus) =
        (BinaryRunner::new(""), Corpus::load_or_generate(CorpusSpec { file_count: 40, ..CorpusSpec::WET }));
    let output = runner.home_directory.path().join("output");
    let time_base = || time_command(&mut prepare_build(&runner, &corpus, BASE_COUNT, &output));
    for (factor, options) in [
        (1, ""),
        (10, ""),
        (100, ""),
        (100, "--memory-limit 256MiB"),
        (10, "--memory-limit 256MiB --threads 64"),
        (10, "--threads 64"),
        (10, "--number-of-shards 30"),
        (10, "--enable-source"),
        (10, "--enable-source --codec best_compression"),
    ] {
        let mut command = prepare_build(&runner, &corpus, factor * BASE_COUNT, &output);
        let profile = profile_command(command.args(options.split_whitespace()));
        let base_seconds =
            crate::measure::compute_median((0..bench.run_count).map(|_| time_base().cpu_seconds).collect());
        let sequential_fraction: f64 = profile
            .cpu_fractions
            .iter()
            .filter(|(name, _)| !["encode", "sink"].contains(&name.as_str()))
            .map(|(_, fraction)| fraction)
            .sum();
        println!(
            "  {factor:>3} x the input {options:<42} CPU per document {:.2} x, {:.2} cores busy, peak {:4} MiB, \
             sequential {:.1}%",
            profile.timing.cpu_seconds / factor as f64 / base_seconds,
            profile.timing.cpu_seconds / profile.timing.wall_seconds,
            profile.peak_mib,
            100.0 * sequential_fraction
        );
    }
}
