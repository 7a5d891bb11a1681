//! The `inputs`, `routes` and `scale` groups: client cost for other archive layouts, transports and input sizes.

use std::fs;
use std::process::Command;
use std::time::Duration;

use s3::creds::Credentials;
use s3::{Bucket, BucketConfiguration, Region};

use crate::bench::{Bench, print_baseline_comparison};
use crate::binary_runner::{BinaryRunner, set_server_source};
use crate::corpus::{Corpus, CorpusSpec, GzipLayout, PageFormat};
use crate::http::send_request;
use crate::measure::{profile_command, time_command};
use crate::mock_servers::{self, MockNode};
use crate::server::Server;

const SMALL_WET: CorpusSpec = CorpusSpec { records_per_file: 10_000, ..CorpusSpec::WET };
const MINIO_CREDENTIALS: [&str; 2] = ["local-access-key", "local-secret-key"];

pub fn measure_input_formats(bench: &Bench) {
    let mock_node = MockNode::start(0.0);
    let runner = BinaryRunner::new(&mock_node.url);
    print_baseline_comparison(bench, "raw mapping", &mock_node, &bench.wet, || {
        runner.prepare_populate(&bench.wet, &["--mapping", "raw"])
    });
    print_baseline_comparison(bench, "URL filter that matches all records", &mock_node, &bench.wet, || {
        runner.prepare_populate(&bench.wet, &["--url-match", "^https?:"])
    });
    for (label, spec) in [
        ("one gzip member per record", SMALL_WET),
        ("uncompressed (baseline: row above)", CorpusSpec { gzip_layout: GzipLayout::Plain, ..SMALL_WET }),
        ("one gzip member per file", CorpusSpec { gzip_layout: GzipLayout::WholeFile, ..SMALL_WET }),
        ("100-byte records", CorpusSpec { records_per_file: 100_000, mean_block_bytes: 100, ..SMALL_WET }),
        ("5 MiB records", CorpusSpec { records_per_file: 15, mean_block_bytes: 5 << 20, ..SMALL_WET }),
        ("10,000 small files", CorpusSpec::SMALL_FILES),
        (
            "pages in Windows-1251",
            CorpusSpec { page_format: PageFormat::LegacyHtml, records_per_file: 4000, ..CorpusSpec::WARC },
        ),
    ] {
        let corpus = Corpus::load_or_generate(spec);
        let baseline_corpus =
            Corpus::load_or_generate(if spec.gzip_layout == GzipLayout::Plain { SMALL_WET } else { spec });
        print_baseline_comparison(bench, label, &mock_node, &baseline_corpus, || runner.prepare_populate(&corpus, &[]));
    }
}

pub fn measure_transports(bench: &Bench) {
    let (mock_node, wet) = (MockNode::start(0.0), &bench.wet);
    let runner = BinaryRunner::new(&mock_node.url);

    let minio = start_minio_with_corpus(wet);
    print_baseline_comparison(bench, "s3, from MinIO", &mock_node, wet, || {
        let mut command = runner.prepare_populate(wet, &[]);
        command
            .args(["--object-source", "s3"])
            .env_remove("VESIRO_INDEXER_DATA_DIR")
            .env("AWS_ENDPOINT_URL", &minio.url);
        command.envs(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].into_iter().zip(MINIO_CREDENTIALS));
        command
    });

    let ca_cert_path = runner.home_directory.path().join("authority.pem");
    let tls_options = ["--tls", ca_cert_path.to_str().unwrap()];
    let add_ca_cert = |mut command: Command| {
        command.arg("--ca-cert").arg(&ca_cert_path);
        command
    };
    let server = wet.start_nginx(&tls_options);
    print_baseline_comparison(bench, "TLS from the source", &mock_node, wet, || {
        add_ca_cert(set_server_source(runner.prepare_populate(wet, &[]), &server.url))
    });
    let proxy = Server::start("nginx", &[&["--upstream", &mock_node.url], &tls_options[..]].concat());
    print_baseline_comparison(bench, "TLS to the node", &mock_node, wet, || {
        let mut command = add_ca_cert(runner.prepare_populate(wet, &[]));
        command.args(["--node-url", &proxy.url]);
        command
    });

    let many_files_corpus =
        Corpus::load_or_generate(CorpusSpec { file_count: 400, records_per_file: 100, ..CorpusSpec::WET });
    for (label, corpus) in [("50 ms latency", wet), ("50 ms latency, 400 x 100 records", &many_files_corpus)] {
        let directory = corpus.directory.clone();
        let source_url = mock_servers::start_source_server(Duration::from_millis(50), move |key| directory.join(key));
        print_baseline_comparison(bench, label, &mock_node, corpus, || {
            set_server_source(runner.prepare_populate(corpus, &[]), &source_url)
        });
    }

    let rejecting_node = MockNode::start(0.1);
    let runner = BinaryRunner::new(&rejecting_node.url);
    print_baseline_comparison(bench, "10% of items rejected", &rejecting_node, wet, || {
        runner.prepare_populate(wet, &[])
    });
}

fn start_minio_with_corpus(corpus: &Corpus) -> Server {
    let minio = Server::start("minio", &[]);
    let region = Region::Custom { region: "us-east-1".into(), endpoint: minio.url.clone() };
    let credentials =
        Credentials::new(Some(MINIO_CREDENTIALS[0]), Some(MINIO_CREDENTIALS[1]), None, None, None).unwrap();
    let bucket = Bucket::create_with_path_style("commoncrawl", region, credentials, BucketConfiguration::default())
        .unwrap()
        .bucket;
    for (key, path) in corpus.keys.iter().zip(corpus.iter_paths()) {
        let url = bucket.presign_put(format!("/{key}"), 600, None, None).unwrap();
        assert_eq!(send_request("PUT", &url, &[], &fs::read(path).unwrap()).unwrap().status, 200);
    }
    minio
}

pub fn measure_scaling(bench: &Bench) {
    let mock_node = MockNode::start(0.0);
    let runner = BinaryRunner::new(&mock_node.url);
    let server = bench.wet.start_nginx(&[]);
    // The mock node does not detect duplicate ids, so listing each file ten times simulates ten times the input.
    let tenfold_corpus =
        Corpus { directory: bench.wet.directory.clone(), keys: vec![bench.wet.keys.clone(); 10].concat() };
    let build_command = |corpus| set_server_source(runner.prepare_populate(corpus, &[]), &server.url);
    let (ratio, _) = bench.measure_ratio(
        || time_command(&mut build_command(&tenfold_corpus)),
        || time_command(&mut build_command(&bench.wet)),
    );
    let [original_peak_mib, tenfold_peak_mib] =
        [&bench.wet, &tenfold_corpus].map(|corpus| profile_command(&mut build_command(corpus)).peak_mib);
    println!(
        "  10 x the input: CPU {:.1} x, wall {:.1} x, peak {tenfold_peak_mib} MiB versus {original_peak_mib} MiB",
        ratio.cpu_ratio, ratio.wall_ratio
    );
}
