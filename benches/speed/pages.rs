//! The `pages` and `filters` groups: the cost of `cc-page` and of the filters, measured with `export`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::corpus::Corpus;
use crate::measure::{Timing, measure_inflate_baseline, profile_command, time_command};
use crate::python::prepare_python;

const LARGE_LIST_LENGTH: usize = 5_000_000;
/// Repeated to fill a page.
const PATHOLOGICAL_MARKUP: [&str; 6] = ["<div>", "<b>a", "<p>a", "<div><span></x>", "<a href=\"", "<table><td>a</li>"];

fn build_export_command(runner: &BinaryRunner, path: &Path, options: &[&str]) -> Command {
    runner.build_command(&[&["export", "--paths", path.to_str().unwrap()], options].concat())
}

pub fn measure_extraction(bench: &Bench) {
    let (runner, corpus) = (BinaryRunner::new(""), &bench.warc);
    let run_export = || time_command(&mut build_export_command(&runner, &corpus.directory, &["--mapping", "cc-page"]));
    let (inflate_ratio, _) = bench.measure_ratio(run_export, || measure_inflate_baseline(corpus));
    let python_path = prepare_python("resiliparse", &["resiliparse", "fastwarc"]);
    let run_resiliparse = || {
        let script_path = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/speed/extraction_peer.py");
        let output = Command::new(&python_path).arg(script_path).args(corpus.iter_paths()).output().unwrap();
        Timing::from_wall_seconds(String::from_utf8(output.stdout).unwrap().trim().parse().unwrap())
    };
    let (peer_ratio, _) = bench.measure_ratio(run_export, run_resiliparse);
    println!(
        "  whole export: CPU {:.2} x baseline, {:.2} x the extraction of Resiliparse alone (goal: 0.5)",
        inflate_ratio.cpu_ratio, peer_ratio.cpu_ratio
    );
    for markup in PATHOLOGICAL_MARKUP {
        let [small_path, large_path] = [2, 16].map(|size_mib| {
            let path = runner.home_directory.path().join(format!("{size_mib}.warc"));
            let page = markup.repeat((size_mib << 20) / markup.len());
            let header = "WARC/1.0\r\nWARC-Type: resource\r\nContent-Type: text/html";
            fs::write(&path, format!("{header}\r\nContent-Length: {}\r\n\r\n{page}\r\n\r\n", page.len())).unwrap();
            path
        });
        let build_command = |path| build_export_command(&runner, path, &["--mapping", "cc-page"]);
        let (ratio, small_timing) = bench.measure_ratio(
            || time_command(&mut build_command(&large_path)),
            || time_command(&mut build_command(&small_path)),
        );
        println!(
            "  16 MiB of {markup:<20} CPU {:4.1} x that of 2 MiB ({:.3} s; linear: 8)   peak {} MiB",
            ratio.cpu_ratio,
            small_timing.cpu_seconds,
            profile_command(&mut build_command(&large_path)).peak_mib
        );
    }
}

pub fn measure_filters(bench: &Bench) {
    let runner = BinaryRunner::new("");
    let list_path = runner.home_directory.path().join("domains.txt");
    let build_command = |corpus: &Corpus| {
        build_export_command(&runner, &corpus.directory, &["--mapping", "cc-page", "--domain", "@domains.txt"])
    };
    for (name, corpus) in [("WET", &bench.wet), ("WARC", &bench.warc)] {
        fs::write(&list_path, list_hosts(&runner, corpus).into_iter().step_by(100).collect::<Vec<_>>().join("\n"))
            .unwrap();
        let (ratio, _) =
            bench.measure_ratio(|| time_command(&mut build_command(corpus)), || measure_inflate_baseline(corpus));
        println!("  {name:<5} 1% of the hosts: CPU {:.2} x baseline (goal: 1.3)", ratio.cpu_ratio);
    }
    fs::write(
        &list_path,
        (0..LARGE_LIST_LENGTH).map(|number| format!("listed-{number}.example.com\n")).collect::<String>(),
    )
    .unwrap();
    let (ratio, baseline) =
        bench.measure_ratio(|| time_command(&mut build_command(&bench.wet)), || measure_inflate_baseline(&bench.wet));
    println!(
        "  WET   a list of {LARGE_LIST_LENGTH} domains: CPU {:.2} x baseline ({:.2} s)   peak {} MiB",
        ratio.cpu_ratio,
        baseline.cpu_seconds,
        profile_command(&mut build_command(&bench.wet)).peak_mib
    );
}

/// Returns the hosts in the first file of `corpus`.
fn list_hosts(runner: &BinaryRunner, corpus: &Corpus) -> BTreeSet<String> {
    let options = ["--mapping", "cc-page", "--format", "docs"];
    let output = build_export_command(runner, &corpus.iter_paths().next().unwrap(), &options).output().unwrap();
    let documents = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    documents.filter_map(|document| document.unwrap()["host"].as_str().map(String::from)).collect()
}
