//! The `client`, `peer`, `export`, `stages` and `start` groups: the binary's own cost, measured without a real node.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use vesiro_indexer::gzip;

use crate::bench::{Bench, print_baseline_comparison};
use crate::binary_runner::{BinaryRunner, set_server_source};
use crate::corpus::Corpus;
use crate::measure::{Timing, compute_median, measure_inflate_baseline, profile_command, time_command};
use crate::mock_servers::{self, MockNode};
use crate::python::prepare_python;

pub fn measure_client_cpu(bench: &Bench) {
    let mock_node = MockNode::start(0.0);
    let runner = BinaryRunner::new(&mock_node.url);
    for (name, corpus) in [("WET", &bench.wet), ("WARC", &bench.warc)] {
        let server = corpus.start_nginx(&[]);
        print_baseline_comparison(bench, &format!("{name} over HTTP"), &mock_node, corpus, || {
            set_server_source(runner.prepare_populate(corpus, &[]), &server.url)
        });
        print_baseline_comparison(bench, &format!("{name} from local files"), &mock_node, corpus, || {
            runner.prepare_populate(corpus, &[])
        });
        let (linked_ratio, _) =
            bench.measure_ratio(|| measure_linked_inflate(corpus), || measure_inflate_baseline(corpus));
        println!("  {:<36} CPU {:5.2} x baseline", format!("{name}, linked libdeflate only"), linked_ratio.cpu_ratio);
    }
}

/// Times the libdeflate that the binary links, which may be newer than the one in `libdeflate-gunzip`.
fn measure_linked_inflate(corpus: &Corpus) -> Timing {
    let (mut inflater, mut seconds) = (gzip::Inflater::default(), 0.0);
    for bytes in corpus.iter_paths().map(|path| fs::read(path).unwrap()) {
        let (started_at, mut offset) = (Instant::now(), 0);
        while let Some((consumed_bytes, _)) = inflater.inflate_member(&bytes[offset..]) {
            offset += consumed_bytes;
        }
        seconds += started_at.elapsed().as_secs_f64();
    }
    Timing::from_wall_seconds(seconds)
}

pub fn measure_peer_loader(bench: &Bench) {
    let python_path = prepare_python("python", &["fastwarc", "orjson"]);
    let mock_node = MockNode::start(0.0);
    let runner = BinaryRunner::new(&mock_node.url);
    for (name, corpus) in [("WET", &bench.wet), ("WARC", &bench.warc)] {
        let loader_path = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/speed/peer.py");
        let run_peer =
            || time_command(Command::new(&python_path).arg(&loader_path).arg(&mock_node.url).args(corpus.iter_paths()));
        let (indexer_ratio, _) =
            bench.measure_ratio(|| time_command(&mut runner.prepare_populate(corpus, &[])), run_peer);
        let (peer_ratio, _) = bench.measure_ratio(run_peer, || measure_inflate_baseline(corpus));
        println!(
            "  {name:<5} FastWARC and orjson: CPU {:.2} x baseline; vesiro-indexer on the same files: {:.2} x the peer",
            peer_ratio.cpu_ratio, indexer_ratio.cpu_ratio
        );
    }
}

pub fn measure_export(bench: &Bench) {
    let (runner, file) = (BinaryRunner::new(""), bench.wet.select_first_file());
    let path = file.iter_paths().next().unwrap();
    for (label, output) in
        [("to /dev/null", "-"), ("to a file", "export.ndjson"), ("to a .gz file", "export.ndjson.gz")]
    {
        let run_export = || {
            let _ = fs::remove_file(runner.home_directory.path().join(output));
            time_command(&mut runner.build_command(&["export", "--paths", path.to_str().unwrap(), "--output", output]))
        };
        let (ratio, _) = bench.measure_ratio(run_export, || measure_inflate_baseline(&file));
        println!("  one WET file {label:<23} CPU {:5.2} x baseline   wall {:5.2} x", ratio.cpu_ratio, ratio.wall_ratio);
    }
}

pub fn measure_stage_cpu(bench: &Bench) {
    let mock_node = MockNode::start(0.0);
    let server = bench.wet.start_nginx(&[]);
    let runner = BinaryRunner::new(&mock_node.url);
    for (name, cpu_fraction) in
        profile_command(&mut set_server_source(runner.prepare_populate(&bench.wet, &[]), &server.url)).cpu_fractions
    {
        println!("  {name:<16} {:5.1}% of the CPU time", 100.0 * cpu_fraction);
    }
}

/// Measures the startup cost for a collection of 900,000 keys, which all resolve to the same file.
pub fn measure_startup(bench: &Bench) {
    let mock_node = MockNode::start(0.0);
    let runner = BinaryRunner::new(&mock_node.url);
    let (listing_directory, file) = (runner.home_directory.path().to_owned(), bench.wet.iter_paths().next().unwrap());
    let source_url =
        mock_servers::start_source_server(Duration::ZERO, move |key| match key.split('/').collect::<Vec<_>>()[..] {
            [_, crawl, "wet.paths.gz"] => write_crawl_listing(&listing_directory, crawl),
            _ => file.clone(),
        });
    let name = runner.create_index(&["--collection", "cc-wet2024-shuffled"]);
    let build_populate_command = |option, count| {
        set_server_source(
            runner.build_command(&["index", "populate", "--index-name", &name, option, count]),
            &source_url,
        )
    };
    println!(
        "  first run (lists and shuffles the files): peak {} MiB",
        profile_command(&mut build_populate_command("--doc-total", "1000")).peak_mib
    );
    let no_op_seconds = compute_median(
        (0..bench.run_count)
            .map(|_| time_command(&mut build_populate_command("--doc-total", "1000")).wall_seconds)
            .collect(),
    );
    println!("  run with the target already reached: {no_op_seconds:.3} s");
    let measure_first_bulk_delay = |_| {
        mock_node.state.lock().first_bulk_at = None;
        let started_at = Instant::now();
        time_command(&mut build_populate_command("--doc-delta", "1000"));
        (mock_node.state.lock().first_bulk_at.unwrap() - started_at).as_secs_f64()
    };
    println!(
        "  time to the first bulk of a resumed run: {:.3} s",
        compute_median((0..bench.run_count).map(measure_first_bulk_delay).collect())
    );
}

/// Writes a gzip listing of 90,000 keys for `crawl` into `directory`, and returns its path.
fn write_crawl_listing(directory: &Path, crawl: &str) -> PathBuf {
    let format_key = |key_index: usize| {
        let (segment, part) = (key_index / 900, key_index % 900);
        let file_name = format!("CC-MAIN-20240220211055-202402210010{segment:02}-{part:05}.warc.wet.gz");
        format!("crawl-data/{crawl}/segments/17079474733{segment:02}.0/wet/{file_name}\n")
    };
    let listing: String = (0..90_000).map(format_key).collect();
    let path = directory.join(crawl);
    fs::write(&path, gzip::compress(listing.as_bytes())).unwrap();
    path
}
