//! The `mirror` group: download time from `mirror serve`, relative to nginx.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use crate::bench::Bench;
use crate::binary_runner::BinaryRunner;
use crate::corpus::{Corpus, CorpusSpec};
use crate::measure::Timing;

pub fn measure_mirror_serve(bench: &Bench) {
    let runner = BinaryRunner::new("");
    for (label, corpus, round_count) in
        [("large files", &bench.wet, 8), ("small files", &Corpus::load_or_generate(CorpusSpec::SMALL_FILES), 1)]
    {
        let mut serve_command = runner.build_command(&[
            "mirror",
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--data-dir",
            corpus.directory.to_str().unwrap(),
        ]);
        let mut mirror_process = serve_command.stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(mirror_process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let nginx = corpus.start_nginx(&[]);
        let (ratio, _) = bench.measure_ratio(
            || time_downloads(&url, corpus, round_count),
            || time_downloads(&nginx.url, corpus, round_count),
        );
        println!("  {label}, four clients: `mirror serve` takes {:.2} x the wall time of nginx", ratio.wall_ratio);
        mirror_process.kill().and_then(|()| mirror_process.wait()).unwrap();
    }
}

/// Four clients each download a quarter of `corpus`, `round_count` times.
fn time_downloads(url: &str, corpus: &Corpus, round_count: usize) -> Timing {
    let started_at = Instant::now();
    std::thread::scope(|scope| {
        for keys in corpus.keys.chunks(corpus.keys.len().div_ceil(4)) {
            scope.spawn(move || {
                let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
                for key in keys.iter().cycle().take(round_count * keys.len()) {
                    let body = agent.get(format!("{url}/{key}")).call().unwrap().into_body().into_reader();
                    std::io::copy(&mut BufReader::with_capacity(128 << 10, body), &mut std::io::sink()).unwrap();
                }
            });
        }
    });
    Timing::from_wall_seconds(started_at.elapsed().as_secs_f64())
}
