//! The `workload` group: the cost of the term statistics and the queries, relative to `export` of the same documents.

use std::fs;
use std::io::{BufRead, BufReader};

use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::measure::{profile_command, time_command};

pub fn measure_workload_cost(bench: &Bench) {
    let runner = BinaryRunner::new("");
    let (export_path, workload_path) =
        (runner.home_directory.path().join("export.ndjson"), runner.home_directory.path().join("workload"));
    for (mapping, corpus) in [("cc-wet", &bench.wet), ("cc-warc", &bench.warc), ("cc-page", &bench.warc)] {
        let document_options = ["--paths", corpus.directory.to_str().unwrap(), "--mapping", mapping];
        let run_export = || {
            let _ = fs::remove_file(&export_path);
            let mut command = runner.build_command(&["export", "--format", "docs", "--output", "export.ndjson"]);
            time_command(command.args(document_options))
        };
        run_export();
        let document_count = BufReader::new(fs::File::open(&export_path).unwrap()).split(b'\n').count().to_string();
        let build_command = || {
            let _ = fs::remove_dir_all(&workload_path);
            let mut command = runner.build_command(&["workload", "--doc-total", &document_count, "-o", "workload"]);
            command.args(document_options);
            command
        };
        let (ratio, baseline) = bench.measure_ratio(|| time_command(&mut build_command()), run_export);
        println!(
            "  {mapping:<8} {document_count:>7} documents: CPU {:.2} x export ({:.2} s)   wall {:.2} x   peak {} MiB",
            ratio.cpu_ratio,
            baseline.cpu_seconds,
            ratio.wall_ratio,
            profile_command(&mut build_command()).peak_mib
        );
    }
}
