//! Tests `mirror serve` at its resource limits, and its cache after unusual requests.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;

use crate::support::{
    Corpus, LISTING_KEY, MirrorFixture, MirrorProcess, ResponseFault, Sandbox, gunzip, read_status_code, send_request,
    start_http_server, write_listing,
};

/// Starts a mirror in a shell, with `prefix` in front of its command line.
fn start_mirror_with_shell_prefix(prefix: &str, fixture: &MirrorFixture) -> MirrorProcess {
    let serve = format!("{prefix} vesiro-indexer mirror serve --data-dir mirror --upstream https \"$@\"");
    MirrorProcess::start(
        fixture.sandbox.build_shell_command(&serve).arg("bash").env("VESIRO_INDEXER_HTTPS_URL", &fixture.source.url),
    )
}

#[test]
fn serve_admits_new_client_when_idle_connections_exceed_a_limit() {
    // The process limit does not apply to root, so threads are limited through the address space for their stacks.
    for prefix in ["ulimit -n 128; exec", "ulimit -v 17000000; RUST_MIN_STACK=268435456 MALLOC_ARENA_MAX=1 exec"] {
        let fixture = MirrorFixture::new(Corpus::new(1, 10));
        let mirror = start_mirror_with_shell_prefix(prefix, &fixture);
        let mut idle_clients = Vec::from_iter((0..150).map(|_| TcpStream::connect(&mirror.address).unwrap()));
        for client in idle_clients.iter_mut().step_by(2) {
            let _ = client.write_all(b"GET /crawl-data/ HTTP/1.1\r\nHost: unfini");
        }
        assert!(mirror.get_object(&Corpus::format_key(0), &[]).body == fixture.corpus.read_file(0), "{prefix}");
    }
}

#[test]
fn serve_rejects_oversized_and_malformed_requests() {
    let (corpus, sandbox) = (Corpus::new(1, 10), Sandbox::new());
    let mirror = MirrorProcess::serve_directory(corpus.directory(), &sandbox);
    for (request, expected_status) in [
        (format!("GET /{LISTING_KEY} HTTP/1.1\r\nCookie: {}\r\n\r\n", "a".repeat(100_000)), 431),
        (format!("GET /{LISTING_KEY} HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(200)), 431),
        (format!("GET /{LISTING_KEY} HTTP/1.1\r\nCookie: {}\r\n\r\n", "a".repeat(30_000)), 200),
        ("\x16\x03\x01 TLS handshake".to_owned(), 400),
    ] {
        let mut client = TcpStream::connect(&mirror.address).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        assert_eq!(read_status_code(&mut client), expected_status);
    }
}

#[test]
fn serve_answers_pipelined_requests_in_order() {
    let (corpus, sandbox) = (Corpus::new(1, 10), Sandbox::new());
    let (mirror, key) = (MirrorProcess::serve_directory(corpus.directory(), &sandbox), Corpus::format_key(0));
    let client = TcpStream::connect(&mirror.address).unwrap();
    let build_request = |offset| format!("GET /{key} HTTP/1.1\r\nRange: bytes={offset}-{offset}\r\n\r\n");
    let requests = (0..500).map(build_request).collect::<String>() + &format!("HEAD /{key} HTTP/1.0\r\n\r\n");
    std::thread::scope(|scope| {
        scope.spawn(|| (&client).write_all(requests.as_bytes()).unwrap());
        let mut responses = BufReader::new(&client);
        for expected in &corpus.read_file(0)[..500] {
            (&mut responses).lines().find(|line| line.as_ref().unwrap().is_empty()).unwrap().unwrap();
            let mut body = [0];
            responses.read_exact(&mut body).unwrap();
            assert_eq!(body, [*expected]);
        }
        let last_response = std::io::read_to_string(responses).unwrap();
        assert!(last_response.ends_with(&format!("Content-Length: {}\r\n\r\n", corpus.read_file(0).len())));
    });
}

#[test]
fn serve_returns_only_regular_files_of_the_bucket() {
    let fixture = MirrorFixture::new(Corpus::new(1, 10));
    let sandbox = &fixture.sandbox;
    sandbox.write_file("mirror/crawl-data/public", "public");
    sandbox.build_shell_command("mkfifo mirror/crawl-data/fifo").assert_success();
    let private_targets = ["../.env", "../notes.txt", ".hidden", "a.part", "../../outside"];
    for (index, target) in private_targets.iter().enumerate() {
        sandbox.write_file(&format!("mirror/crawl-data/{target}"), "private");
        symlink(target, sandbox.get_path(&format!("mirror/crawl-data/link-{index}"))).unwrap();
    }
    symlink("..", sandbox.get_path("mirror/crawl-data/parent")).unwrap();
    symlink("public", sandbox.get_path("mirror/crawl-data/alias")).unwrap();
    for mirror in [MirrorProcess::serve_directory(&sandbox.get_path("mirror"), sandbox), fixture.start_mirror()] {
        let links = (0..private_targets.len()).map(|index| format!("link-{index}"));
        for name in links.chain(["fifo".into(), "parent/notes.txt".into()]) {
            assert_eq!(read_status_code(&mut mirror.send_raw_request(&format!("crawl-data/{name}"))), 404, "{name}");
        }
        assert_eq!(mirror.get_object("crawl-data/alias", &[]).body, b"public");
    }
}

#[test]
fn request_below_a_key_does_not_block_that_key() {
    let fixture = MirrorFixture::new(Corpus::new(2, 10));
    let mirror = fixture.start_mirror();
    for suffix in ["/x", "/x/y", ".part/x"] {
        assert_eq!(mirror.get_object(&(Corpus::format_key(0) + suffix), &[]).status, 404);
    }
    assert_eq!(fs::read_dir(fixture.sandbox.get_path("mirror")).unwrap().count(), 0);
    fs::create_dir_all(fixture.sandbox.get_path("mirror").join(Corpus::format_key(1)).join("x")).unwrap();
    for file_index in 0..2 {
        assert!(mirror.get_object(&Corpus::format_key(file_index), &[]).body == fixture.corpus.read_file(file_index));
    }
    assert_eq!(fixture.check_mirrored_files(), [true, true]);
    assert_eq!(mirror.get_object(&(Corpus::format_key(0) + "/x"), &[]).status, 404);
}

#[test]
fn directory_index_from_upstream_is_not_cached_as_a_file() {
    let upstream_url = start_http_server(|request, connection| match request.path() {
        path if path.ends_with('/') => connection.send_json_response(200, b"<html>Index</html>"),
        path => connection.send_head(301, &format!("Location: {path}/\r\n"), 0),
    });
    let sandbox = Sandbox::new();
    let mirror = MirrorProcess::start(
        sandbox.build_command("mirror serve --data-dir mirror --upstream server --server-url").arg(upstream_url),
    );
    let url = format!("http://{}/crawl-data/CC-MAIN-2025-33", mirror.address);
    assert_eq!(send_request("GET", &url, &[], &[]).unwrap().status, 404);
    assert!(sandbox.list_files("mirror").is_empty());
}

#[test]
fn news_listing_is_refreshed_and_falls_back_to_cache() {
    const NEWS_LISTING: &str = "crawl-data/CC-NEWS/2025/01/warc.paths.gz";
    let fixture = MirrorFixture::new(Corpus::new(2, 10));
    let mirror = fixture.start_mirror();
    let count_listed_files = || gunzip(&mirror.get_object(NEWS_LISTING, &[]).body).lines().count();
    let export =
        format!("export --collection cc-news2025-01 --data-dir cache {}", fixture.source.format_source_options());
    for file_count in 1..=2 {
        write_listing(fixture.corpus.directory(), NEWS_LISTING, (0..file_count).map(Corpus::format_key));
        assert_eq!(count_listed_files(), file_count);
        assert_eq!(fixture.sandbox.build_command(&export).assert_success().parse_ids().len(), 10 * file_count);
        assert_eq!(mirror.get_object(LISTING_KEY, &[]).status, 200);
    }
    assert_eq!(fixture.source.list_requests_for(LISTING_KEY).len(), 1);
    fixture.source.set_request_rule(|_, _| ResponseFault::Status(404));
    assert_eq!(count_listed_files(), 2);
}
