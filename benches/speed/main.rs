//! Benchmarks of the binary against a decompression baseline, a Python loader and a real node. Most results are
//! ratios of measurements from the same run, so that they depend little on the host.

mod autoindex;
mod autoindex_inputs;
mod bench;
mod binary_runner;
mod build;
mod build_queries;
mod client;
mod corpus;
mod format_inputs;
mod formats;
mod input_variants;
mod link;
mod measure;
mod mirror;
mod mock_servers;
mod node;
mod pages;
mod python;
mod work_directory;
mod workload;

#[allow(dead_code)]
#[path = "../../tests/integration/support/http.rs"]
mod http;
#[allow(dead_code)]
#[path = "../../tests/integration/support/server.rs"]
mod server;
#[path = "../../tests/integration/support/unique_name.rs"]
mod unique_name;

/// Replaces the tests' module of this name, which `http` imports, with a longer request timeout.
mod timeout {
    pub const TEST_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(600);
}

use std::path::PathBuf;

use argh::FromArgs;

use bench::Bench;
use corpus::{Corpus, CorpusSpec};
use work_directory::get_work_directory;

type GroupRunner = fn(&Bench);

const GROUPS: &[(&str, GroupRunner)] = &[
    ("client", client::measure_client_cpu),
    ("peer", client::measure_peer_loader),
    ("export", client::measure_export),
    ("workload", workload::measure_workload_cost),
    ("pages", pages::measure_extraction),
    ("filters", pages::measure_filters),
    ("stages", client::measure_stage_cpu),
    ("start", client::measure_startup),
    ("inputs", input_variants::measure_input_formats),
    ("routes", input_variants::measure_transports),
    ("scale", input_variants::measure_scaling),
    ("compress", link::measure_compression),
    ("max-rate", link::measure_max_rate),
    ("mirror", mirror::measure_mirror_serve),
    ("node", node::measure_node_max_throughput),
    ("features", node::measure_index_commands),
    ("replicas", node::measure_deferred_replicas),
    ("build", build::measure_build_cost),
    ("build-scale", build::measure_build_scaling),
    ("build-queries", build_queries::measure_size_and_queries),
    ("autoindex-client", autoindex::measure_client_cpu),
    ("autoindex-memory", autoindex::measure_peak_memory),
    ("autoindex-formats", formats::measure_text_extraction),
    ("autoindex-log", autoindex::measure_single_log),
    ("autoindex-files", autoindex::measure_small_files),
    ("autoindex-unchanged", autoindex::measure_unchanged_files),
    ("autoindex-relations", autoindex::measure_relation_overhead),
];

/// Run with `cargo bench -- [OPTIONS] [GROUP...]`. Set `VESIRO_BENCH_BINARY` to time another binary.
#[derive(FromArgs)]
struct Arguments {
    /// a directory of WET files (default: generated)
    #[argh(option)]
    wet: Option<PathBuf>,
    /// a directory of WARC files (default: generated)
    #[argh(option)]
    warc: Option<PathBuf>,
    /// the number of runs per median (default: 5)
    #[argh(option, long = "runs", default = "5")]
    run_count: usize,
    /// passed by cargo
    #[argh(switch, long = "bench", hidden_help)]
    _bench: bool,
    /// the groups to run (default: all)
    #[argh(positional)]
    groups: Vec<String>,
}

fn main() {
    let arguments: Arguments = argh::from_env();
    let names: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
    assert!(
        arguments.groups.iter().all(|group| names.contains(&group.as_str())),
        "unknown group in {:?}; expected any of {names:?}",
        arguments.groups
    );
    println!("binary: {}", binary_runner::BINARY_PATH.display());
    std::fs::create_dir_all(get_work_directory()).unwrap();
    let load_corpus = |directory: Option<PathBuf>, spec| {
        directory.map_or_else(|| Corpus::load_or_generate(spec), Corpus::from_directory)
    };
    let bench = Bench {
        wet: load_corpus(arguments.wet, CorpusSpec::WET),
        warc: load_corpus(arguments.warc, CorpusSpec::WARC),
        run_count: arguments.run_count,
    };
    for (name, run_group) in GROUPS {
        if arguments.groups.is_empty() || arguments.groups.iter().any(|selected| selected == name) {
            println!("\n{name}");
            run_group(&bench);
        }
    }
}
