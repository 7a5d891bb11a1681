//! Downloads from an HTTP source: retries, range requests, spooling, the `--data-dir` cache and rate limits.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::support::{
    COLLECTION, Compression, Corpus, IndexFixture, LISTING_KEY, Record, Request, ResponseFault, Sandbox, Server,
    SourceServer,
};

fn create_fixture_with_source() -> (IndexFixture, SourceServer) {
    let mut fixture = IndexFixture::with_small_corpus();
    let source = fixture.start_source();
    (fixture, source)
}

/// Applies `faults` to the first requests for file 1, asserts an exact index, and returns that file's requests.
#[track_caller]
fn assert_completes_with_faults(faults: &[ResponseFault]) -> Vec<Request> {
    let (fixture, source) = create_fixture_with_source();
    source.set_fault_sequence(1, faults);
    fixture.assert_populate_completes(500);
    source.list_requests_for(&Corpus::format_key(1))
}

#[test]
fn throttled_download_is_retried_after_at_least_one_second() {
    let requests = assert_completes_with_faults(&[ResponseFault::Status(503), ResponseFault::Status(429)]);
    assert_eq!(requests.len(), 3);
    assert!(requests.windows(2).all(|pair| pair[1].received_at - pair[0].received_at >= Duration::from_secs(1)));
}

#[test]
fn truncated_download_resumes_at_offset_with_if_match() {
    let requests =
        assert_completes_with_faults(&[ResponseFault::TruncateAt(20_000), ResponseFault::TruncateAt(50_001)]);
    let start_offsets =
        Vec::from_iter(requests.iter().map(|request| request.parse_range().map_or(0, |(first_byte, _)| first_byte)));
    assert_eq!(start_offsets, [0, 20_000, 50_001]);
    assert!(requests[1..].iter().all(|request| request.get_header("if-match").is_some()));
}

#[test]
fn download_from_server_ignoring_range_yields_correct_documents() {
    assert_completes_with_faults(&[ResponseFault::TruncateAt(20_000), ResponseFault::IgnoreConditions]);
    let (fixture, source) = create_fixture_with_source();
    source.set_request_rule(|_, _| ResponseFault::IgnoreConditions);
    fixture.populate_index("--doc-delta 120").assert_success();
    fixture.populate_index("--doc-delta 120").assert_success();
    fixture.assert_first_documents(240);
}

#[test]
fn stalled_download_is_retried() {
    let (fixture, source) = create_fixture_with_source();
    source.set_fault_sequence(1, &[ResponseFault::StallAt(20_000)]);
    fixture.populate_index("--doc-delta 500 --patience 12s").run().assert_exit(0, "completed");
    fixture.assert_first_documents(500);
}

#[test]
fn object_changed_during_download_aborts_without_mixing_versions() {
    for retry_fault in [ResponseFault::None, ResponseFault::IgnoreConditions] {
        let (fixture, source) = create_fixture_with_source();
        let (path, new_records) =
            (fixture.corpus.get_path(0), Vec::from_iter((5000..5200).map(|number| Record::page(number, 300))));
        let new_ids = Vec::from_iter(new_records.iter().map(Record::get_id));
        source.set_request_rule(move |request, attempt| match attempt {
            _ if !request.path().ends_with(&Corpus::format_key(0)) => ResponseFault::None,
            0 => ResponseFault::TruncateAt(20_000),
            _ => {
                fs::write(&path, Compression::PerRecord.compress_records(&new_records)).unwrap();
                retry_fault.clone()
            }
        });
        fixture
            .populate_index("--doc-delta 150")
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&[&Corpus::format_file_name(0), "changed"]);
        assert!(fixture.index.list_ids().iter().all(|id| !new_ids.contains(id)));
    }
}

#[test]
fn object_changed_between_runs_aborts_resume() {
    let (fixture, _source) = create_fixture_with_source();
    fixture.populate_index("--doc-delta 100").assert_success();
    fs::write(fixture.corpus.get_path(0), fixture.corpus.read_file(2)).unwrap();
    fixture
        .populate_index("--doc-delta 50")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[&Corpus::format_file_name(0), "changed"]);
    fixture.assert_first_documents(100);
}

#[test]
fn unavailable_object_aborts_run_without_being_skipped() {
    for (status, expected_message) in [(404, "not exist"), (403, "403"), (503, "503")] {
        let (fixture, source) = create_fixture_with_source();
        source.set_fault_sequence(1, &vec![ResponseFault::Status(status); 99]);
        let output = fixture.populate_index("--doc-delta 500 --patience 2s").run().assert_exit(1, "aborted");
        output.assert_stderr_contains(&[&Corpus::format_file_name(1), expected_message]);
        fixture.assert_first_documents(fixture.index.count_documents().min(200));
        source.clear_faults();
        fixture.assert_populate_completes(500);
    }
}

#[test]
fn empty_or_html_response_is_rejected_and_not_cached() {
    for response_body in ["", "<html>Please log in</html>"] {
        let (fixture, _source) = create_fixture_with_source();
        let original_bytes = fixture.corpus.read_file(1);
        fs::write(fixture.corpus.get_path(1), response_body).unwrap();
        let output = fixture.populate_index("--doc-delta 500 --data-dir cache").run().assert_exit(1, "aborted");
        output.assert_stderr_contains(&[&Corpus::format_file_name(1), "no archive"]);
        assert!(!fixture.sandbox.get_path("cache").join(Corpus::format_key(1)).exists());
        fs::write(fixture.corpus.get_path(1), original_bytes).unwrap();
        fixture.assert_populate_completes(500);
    }
}

#[test]
fn missing_object_beyond_target_is_ignored() {
    let (fixture, _source) = create_fixture_with_source();
    fs::remove_file(fixture.corpus.get_path(1)).unwrap();
    fixture.assert_populate_completes(200);
}

#[test]
fn corruption_in_transit_is_downloaded_again_without_junk() {
    assert_eq!(assert_completes_with_faults(&[ResponseFault::FlipByteAt(30_000)]).len(), 2);
}

#[test]
fn corruption_at_source_is_downloaded_twice_and_recorded_as_junk() {
    let (fixture, source) = create_fixture_with_source();
    fixture.corpus.corrupt_record(1, 70);
    fixture
        .populate_index("--doc-delta 500")
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("junk_records=1");
    fixture
        .index
        .assert_document_ids(&fixture.corpus.list_first_ids_without(500, &[fixture.corpus.files[1][70].get_id()]));
    assert_eq!(source.list_requests_for(&Corpus::format_key(1)).len(), 2);
}

#[test]
fn small_runs_on_large_files_download_only_needed_ranges() {
    let mut fixture = IndexFixture::new(Corpus::generate(2, 2000, 3000, Compression::PerRecordStored), "");
    let source = fixture.start_source();
    for file_index in 0..2 {
        // Grows the file to 70 MB. Neither run reads as far as the duplicated records.
        fs::write(fixture.corpus.get_path(file_index), fixture.corpus.read_file(file_index).repeat(11)).unwrap();
    }
    fixture.populate_index("--doc-delta 1000").assert_success();
    let earlier_request_count = source.list_requests().len();
    fixture.populate_index("--doc-delta 990").assert_success();
    fixture.assert_first_documents(1990);
    assert!(source.bytes_sent() < 50_000_000, "{} bytes were fetched", source.bytes_sent());
    let later_requests = &source.list_requests()[earlier_request_count..];
    assert!(
        later_requests
            .iter()
            .all(|request| request.parse_range().is_some_and(|(first_byte, _)| first_byte > 3_000_000)),
        "{later_requests:?}"
    );
}

#[test]
fn indexing_starts_before_download_completes() {
    let mut fixture = IndexFixture::new(Corpus::generate(1, 1500, 3000, Compression::PerRecordStored), "");
    fixture.start_source().set_fault_sequence(0, &[ResponseFault::StallAt(4_000_000)]);
    let mut run = fixture.populate_index("--bulk-size 200KB").spawn();
    run.wait_until("the proxy has received a bulk", |_| !fixture.proxy.list_bulks().is_empty());
    assert!(!run.read_stderr().contains("WARN"), "expected a bulk before the first download retry");
}

#[test]
fn populate_with_spool_smaller_than_file_completes() {
    let mut fixture = IndexFixture::new(Corpus::generate(2, 700, 10_000, Compression::PerRecordStored), "");
    fixture.start_source();
    fixture.populate_index("--spool-size 4MB").run().assert_exit(0, "completed");
    fixture.assert_first_documents(1400);
}

#[test]
fn killed_run_leaves_no_spool_files() {
    let (fixture, _source) = create_fixture_with_source();
    fs::create_dir(fixture.sandbox.get_path("spool")).unwrap();
    fixture.kill_during_run("--doc-delta 500 --spool-dir spool");
    fixture.kill_during_run("--doc-delta 500");
    assert_eq!(fixture.sandbox.list_files("spool").len() + fixture.sandbox.list_files("../tmp").len(), 0);
}

#[test]
fn spool_write_failure_aborts_and_names_spool() {
    let mut fixture = IndexFixture::new(Corpus::generate(1, 1000, 3000, Compression::PerRecordStored), "");
    fixture.start_source();
    fixture
        .populate_with_file_size_limit(1000, "--doc-delta 900")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["spool"]);
    fixture.assert_populate_completes(900);
}

#[test]
fn data_dir_serves_cached_downloads_to_next_index() {
    let (fixture, source) = create_fixture_with_source();
    fixture.populate_index("--data-dir cache").assert_success();
    assert!(fixture.sandbox.read_file(&format!("cache/{}", Corpus::format_key(2))) == fixture.corpus.read_file(2));
    source.set_request_rule(|_, _| ResponseFault::Status(404));
    for options in [source.format_source_options(), "--object-source local".to_owned()] {
        fixture.index.delete();
        fixture.create_index("").assert_success();
        fixture.build_index_command(&format!("populate --data-dir cache {options}")).assert_success();
        fixture.assert_first_documents(600);
    }
}

#[test]
fn data_dir_never_publishes_partial_or_corrupt_download() {
    let (fixture, source) = create_fixture_with_source();
    source.set_fault_sequence(0, &[ResponseFault::FlipByteAt(30_000)]);
    fixture.populate_index("--data-dir cache --doc-delta 250").run().assert_exit(0, "completed");
    for file_index in 0..3 {
        let cached = fs::read(fixture.sandbox.get_path("cache").join(Corpus::format_key(file_index)));
        assert!(cached.ok().is_none_or(|cached| cached == fixture.corpus.read_file(file_index)), "file {file_index}");
    }
}

#[test]
fn populate_with_different_source_resumes_mid_file() {
    let (fixture, source) = create_fixture_with_source();
    let nginx = Server::start("nginx", &["--folder", fixture.corpus.directory().to_str().unwrap(), "--prefix", "/cc"]);
    let nginx_options = format!("--object-source server --server-url {}", nginx.url);
    for options in [
        &source.format_source_options(),
        &nginx_options,
        &fixture.corpus.format_source_options(),
        "--object-source https",
    ] {
        let command = fixture.build_index_command(&format!("populate --doc-delta 130 {options}"));
        command.env("VESIRO_INDEXER_HTTPS_URL", &source.url).assert_success();
    }
    fixture.assert_first_documents(520);
}

#[test]
fn https_source_sends_user_agent_and_pauses_all_downloads_when_throttled() {
    for status in [503, 403] {
        let mut fixture = IndexFixture::new(Corpus::new(30, 10), "");
        let source = fixture.start_source();
        source.set_fault_sequence(12, &[ResponseFault::Status(status)]);
        fixture
            .build_index_command("populate --object-source https")
            .env("VESIRO_INDEXER_HTTPS_URL", &source.url)
            .assert_success();
        fixture.assert_first_documents(300);

        let requests = source.list_requests();
        let user_agent = concat!("vesiro-indexer/", env!("CARGO_PKG_VERSION"));
        assert!(requests.iter().all(|request| request.get_header("user-agent").unwrap().starts_with(user_agent)));
        assert_eq!(requests.len(), 32, "expected 1 listing request, 30 file requests and 1 retry");
        assert_eq!(source.list_requests_for(LISTING_KEY).len(), 1);
        // Requests already in flight may arrive up to 500 ms after the throttled one.
        let throttled_at = source.list_requests_for(&Corpus::format_key(12))[0].received_at;
        let pause = throttled_at + Duration::from_millis(500)..throttled_at + Duration::from_secs(1);
        assert!(!requests.iter().any(|request| pause.contains(&request.received_at)));
    }
}

/// Exports `corpus` from a source that delays each response, and returns the peak number of concurrent requests.
fn measure_peak_download_count(corpus: &Corpus, source_kind: &str) -> usize {
    let (source, peak_count) = (SourceServer::new(corpus.directory()), Arc::new(AtomicUsize::new(0)));
    let (rule_peak_count, active_count) = (peak_count.clone(), AtomicUsize::new(0));
    source.set_request_rule(move |_, _| {
        rule_peak_count.fetch_max(active_count.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(100));
        active_count.fetch_sub(1, Ordering::SeqCst);
        ResponseFault::None
    });
    let sandbox = Sandbox::new();
    let command = sandbox.build_command(&format!("export --collection {COLLECTION} --object-source {source_kind}"));
    let command = command.env("VESIRO_INDEXER_SERVER_URL", &source.url).env("AWS_ENDPOINT_URL", &source.url);
    let command = command.env("AWS_ACCESS_KEY_ID", "local-key").env("AWS_SECRET_ACCESS_KEY", "local-secret");
    assert_eq!(command.assert_success().parse_ids(), corpus.list_ids());
    peak_count.load(Ordering::SeqCst)
}

#[test]
fn only_small_files_from_own_server_exceed_eight_concurrent_downloads() {
    let small_files = Corpus::new(120, 3);
    assert!((9..=32).contains(&measure_peak_download_count(&small_files, "server")));
    assert!(measure_peak_download_count(&small_files, "s3") <= 8);
    let large_files = Corpus::new(40, 3);
    for file_index in 0..large_files.files.len() {
        // Zeros after the last gzip member are padding.
        fs::File::options().write(true).open(large_files.get_path(file_index)).unwrap().set_len(4_300_000).unwrap();
    }
    assert!(measure_peak_download_count(&large_files, "server") <= 8);
}

#[test]
fn overloaded_public_host_is_retried_without_backoff_and_errors_name_status_page() {
    let (fixture, source) = create_fixture_with_source();
    let run_populate = |options: &str| {
        let command = fixture.build_index_command("populate --object-source https --doc-delta 10").args(options);
        command.env("VESIRO_INDEXER_HTTPS_URL", &source.url).env("RUST_LOG", "debug").run()
    };
    for (status, expected) in [(503, "overloaded"), (403, "rate-limited or blocked")] {
        source.set_request_rule(move |_, _| ResponseFault::Status(status));
        run_populate("--patience 1s").assert_exit_code(1).assert_stderr_contains(&[expected, "status.commoncrawl.org"]);
    }
    let earlier_count = source.list_requests_for(LISTING_KEY).len();
    source.set_request_rule(move |request, attempt_index| {
        let is_overloaded = request.path().ends_with(LISTING_KEY) && attempt_index < earlier_count + 3;
        if is_overloaded { ResponseFault::Status(503) } else { ResponseFault::None }
    });
    assert_eq!(run_populate("").assert_exit_code(0).stderr.matches("retrying in 1.").count(), 3);
}

#[test]
fn large_gzip_member_is_read_with_any_spool_size() {
    let corpus = Corpus::generate(2, 100, 100_000, Compression::WholeFile);
    for options in ["", "--spool-size 1MiB"] {
        let output = corpus.export_documents(&Sandbox::new(), options).assert_success();
        assert_eq!(output.parse_ids(), corpus.list_ids());
    }
}
