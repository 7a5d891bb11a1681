//! `mirror fetch` and `mirror serve`: resumable downloads, range requests, key validation and upstream pass-through.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::support::{
    COLLECTION, Corpus, IndexFixture, LISTING_KEY, MirrorFixture, MirrorProcess, ResponseFault, Sandbox,
    read_status_code, send_request, wait_until,
};

#[test]
fn fetch_downloads_listing_and_first_files_then_only_remaining_files() {
    let origin = MirrorFixture::new(Corpus::new(4, 50));
    origin
        .fetch_collection("--files 2")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("files=2")
        .assert_stderr_contains(&["xerj-progress"]);
    assert_eq!(origin.check_mirrored_files(), [true, true, false, false]);
    origin.fetch_collection("").assert_success();
    assert_eq!(origin.check_mirrored_files(), [true; 4]);
    assert_eq!(origin.source.list_requests_for(".wet.gz").len(), 4);
    let export_command = format!("export --collection {COLLECTION} --object-source local --data-dir mirror");
    assert_eq!(origin.sandbox.build_command(&export_command).assert_success().parse_ids(), origin.corpus.list_ids());
}

#[test]
fn fetch_continues_other_downloads_while_one_stalls() {
    let origin = MirrorFixture::new(Corpus::new(3, 50));
    origin.source.set_fault_sequence(0, &[ResponseFault::StallAt(1000)]);
    let mut run = origin.fetch_collection("").spawn();
    run.wait_until("files 1 and 2 are downloaded", |_| origin.check_mirrored_files()[1..] == [true, true]);
    assert!(!origin.check_mirrored_files()[0]);
}

#[test]
fn killed_fetch_resumes_mid_file_and_partial_file_is_not_served() {
    let origin = MirrorFixture::with_large_file();
    origin.source.set_fault_sequence(0, &[ResponseFault::StallAt(2_500_000)]);
    let mut run = origin.fetch_collection("").spawn();
    let is_large = |path: &Path| fs::metadata(path).is_ok_and(|metadata| metadata.len() > 1_000_000);
    run.wait_until("the partial file exceeds 1 MB", |_| {
        origin.sandbox.list_files("mirror").iter().any(|path| is_large(path))
    });
    run.kill();
    assert_eq!(origin.check_mirrored_files(), [false]);

    let mirror_directory = origin.sandbox.get_path("mirror");
    let mirror = MirrorProcess::serve_directory(&mirror_directory, &origin.sandbox);
    let partial_path = origin.sandbox.list_files("mirror").into_iter().find(|path| is_large(path)).unwrap();
    assert_eq!(
        mirror.get_object(partial_path.strip_prefix(&mirror_directory).unwrap().to_str().unwrap(), &[]).status,
        404
    );
    assert_eq!(mirror.get_object(&Corpus::format_key(0), &[]).status, 404);

    origin.fetch_collection("").assert_success();
    assert_eq!(origin.check_mirrored_files(), [true]);
    assert!(origin.source.list_requests_for(&Corpus::format_key(0))[1].parse_range().unwrap().0 > 1_000_000);
}

#[test]
fn fetch_validates_download_before_publishing() {
    let origin = MirrorFixture::new(Corpus::new(2, 50));
    origin.source.set_fault_sequence(1, &[ResponseFault::FlipByteAt(9000)]);
    origin.fetch_collection("").run().assert_exit(0, "completed");
    assert_eq!(origin.check_mirrored_files(), [true, true]);
}

#[test]
fn fetch_reports_corrupt_or_missing_source_file() {
    let origin = MirrorFixture::new(Corpus::new(2, 50));
    origin.corpus.corrupt_record(0, 20);
    let output = origin.fetch_collection("").run().assert_stderr_contains(&[&Corpus::format_file_name(0)]);
    assert!(matches!(output.exit_code, Some(1 | 3)), "{output}");

    let origin = MirrorFixture::new(Corpus::new(2, 50));
    fs::remove_file(origin.corpus.get_path(1)).unwrap();
    origin.fetch_collection("").run().assert_exit(1, "aborted").assert_stderr_contains(&[&Corpus::format_file_name(1)]);
}

#[test]
fn populate_from_served_directory_completes() {
    let mut fixture = IndexFixture::with_small_corpus();
    let mirror = MirrorProcess::serve_directory(fixture.corpus.directory(), &fixture.sandbox);
    fixture.source_options = format!("--object-source server --server-url http://{}", mirror.address);
    fixture.populate_index("--doc-delta 250").assert_success();
    fixture.populate_index("--doc-delta 250").assert_success();
    fixture.assert_first_documents(500);
}

#[test]
fn serve_supports_range_and_if_match() {
    let (corpus, sandbox) = (Corpus::new(1, 200), Sandbox::new());
    let mirror = MirrorProcess::serve_directory(corpus.directory(), &sandbox);
    let (key, bytes) = (Corpus::format_key(0), corpus.read_file(0));
    let size = bytes.len();
    let full_response = mirror.get_object(&key, &[]);
    assert!(full_response.body == bytes && full_response.get_header("content-length") == size.to_string());
    for (range, expected_range) in
        [("10-19", 10..20), ("1000-", 1000..size), ("-7", size - 7..size), ("5-99999999", 5..size)]
    {
        let range_response = mirror
            .get_object(&key, &[("Range", &format!("bytes={range}")), ("If-Match", full_response.get_header("etag"))]);
        assert_eq!(range_response.status, 206);
        assert_eq!(
            range_response.get_header("content-range"),
            format!("bytes {}-{}/{size}", expected_range.start, expected_range.end - 1)
        );
        assert!(range_response.body == bytes[expected_range]);
    }
    assert_eq!(mirror.get_object(&key, &[("Range", &format!("bytes={size}-"))]).status, 416);
    fs::write(corpus.get_path(0), &bytes[1..]).unwrap();
    assert_eq!(mirror.get_object(&key, &[("If-Match", full_response.get_header("etag"))]).status, 412);
}

#[test]
fn serve_rejects_paths_outside_bucket_keys() {
    let sandbox = Sandbox::new();
    let outside_path = sandbox.write_file("outside.warc.gz", "private");
    sandbox.write_file("mirror/notes.txt", "private");
    sandbox.write_file(&format!("mirror/{LISTING_KEY}"), "public");
    let mirror = MirrorProcess::serve_directory(&sandbox.get_path("mirror"), &sandbox);
    assert_eq!(read_status_code(&mut mirror.send_raw_request(LISTING_KEY)), 200);
    let traversal_paths =
        ["../outside.warc.gz", "crawl-data/../../outside.warc.gz", "crawl-data/%2e%2e/%2e%2e/outside.warc.gz"];
    for path in
        ["", "notes.txt", "crawl-data", "crawl-data/", outside_path.to_str().unwrap()].iter().chain(&traversal_paths)
    {
        assert!((400..500).contains(&read_status_code(&mut mirror.send_raw_request(path))), "/{path}");
    }
    let put_response = send_request("PUT", &format!("http://{}/{LISTING_KEY}", mirror.address), &[], b"other").unwrap();
    assert_eq!(put_response.status, 405);
}

#[test]
fn serve_responds_while_64_clients_stall() {
    let (corpus, sandbox) = (Corpus::new(2, 10), Sandbox::new());
    // Larger than the socket buffers, so that writing each response blocks.
    fs::File::create(corpus.get_path(0)).unwrap().set_len(100_000_000).unwrap();
    let mirror = MirrorProcess::serve_directory(corpus.directory(), &sandbox);
    let mut stalled_clients = Vec::from_iter((0..64).map(|_| mirror.send_raw_request(&Corpus::format_key(0))));
    assert!(stalled_clients.iter_mut().all(|client| read_status_code(client) == 200));
    assert!(mirror.get_object(&Corpus::format_key(1), &[]).body == corpus.read_file(1));
}

#[test]
fn serve_downloads_uncached_object_once_for_concurrent_clients() {
    let origin = MirrorFixture::with_large_file();
    origin.source.set_request_rule(|_, _| ResponseFault::Slow(Duration::from_millis(5)));
    let (mirror, key, bytes) = (origin.start_mirror(), Corpus::format_key(0), origin.corpus.read_file(0));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert!(mirror.get_object(&key, &[]).body == bytes));
        }
        assert!(mirror.get_object(&key, &[("Range", "bytes=2000000-")]).body == bytes[2_000_000..]);
    });
    assert!(mirror.get_object(&key, &[]).body == bytes);
    assert_eq!(origin.source.list_requests().len(), 1);
    wait_until("the file is cached", || origin.check_mirrored_files() == [true]);
    assert_eq!(mirror.get_object(&Corpus::format_key(9), &[]).status, 404);
}

#[test]
fn serve_streams_object_during_upstream_download() {
    let origin = MirrorFixture::with_large_file();
    origin.source.set_fault_sequence(0, &vec![ResponseFault::StallAt(2_500_000); 99]);
    let mirror = origin.start_mirror();
    let mut client = mirror.send_raw_request(&Corpus::format_key(0));
    assert_eq!(read_status_code(&mut client), 200);
    client.read_exact(&mut vec![0; 1_000_000]).unwrap();
    assert_eq!(origin.check_mirrored_files(), [false]);
}

#[test]
fn serve_never_completes_response_after_upstream_fails_mid_file() {
    let origin = MirrorFixture::with_large_file();
    origin.source.set_fault_sequence(0, &[ResponseFault::TruncateAt(1_000_000), ResponseFault::Status(404)]);
    let mirror = origin.start_mirror();
    match mirror.try_get_object(&Corpus::format_key(0), &[]) {
        Ok(response) => assert!(response.status >= 400),
        Err(error) => assert!(!matches!(error, ureq::Error::Timeout(_)), "the request timed out instead of failing"),
    }
    assert_eq!(origin.check_mirrored_files(), [false]);
    assert!(mirror.get_object(&Corpus::format_key(0), &[]).body == origin.corpus.read_file(0));
}

#[test]
fn populate_through_empty_mirror_completes() {
    let (origin, mut fixture) = (MirrorFixture::new(Corpus::new(3, 200)), IndexFixture::with_small_corpus());
    let mirror = origin.start_mirror();
    fixture.source_options = format!("--object-source server --server-url http://{}", mirror.address);
    origin.source.set_fault_sequence(1, &[ResponseFault::TruncateAt(20_000)]);
    fixture.assert_populate_completes(500);
}
