//! Tests inputs that are empty, truncated or in an unsupported format, and the formats of a listing.

use std::fs;
use std::io::{ErrorKind, Write};

use rustix::process::Signal;

use crate::support::{
    COLLECTION, Command, CommandOutput, Compression, Corpus, IndexFixture, LISTING_KEY, MirrorFixture, Node,
    ResponseFault, Sandbox, gzip, start_http_server,
};

fn build_export(mirror_fixture: &MirrorFixture, options: &str) -> Command {
    mirror_fixture.sandbox.build_command(&format!(
        "export --collection {COLLECTION} {} {options}",
        mirror_fixture.source.format_source_options()
    ))
}

fn export_through_mirror(mirror_fixture: &MirrorFixture) -> CommandOutput {
    let mirror = mirror_fixture.start_mirror();
    let source = format!("--object-source server --server-url http://{} --patience 1s", mirror.address);
    mirror_fixture.sandbox.build_command(&format!("export --collection {COLLECTION} {source}")).run()
}

/// Returns two offsets in the first file: one inside a gzip member, and one between two members.
fn compute_truncation_offsets(corpus: &Corpus) -> [usize; 2] {
    [corpus.compute_record_offset(0, 20) + 50, corpus.compute_record_offset(0, 20)]
}

#[test]
fn empty_listed_file_fails_populate_verify_and_export() {
    let fixture = IndexFixture::with_small_corpus();
    let complete_content = fixture.corpus.read_file(1);
    for content in [&b""[..], &[0; 5000], b"<html>Not found</html>"] {
        fs::write(fixture.corpus.get_path(1), content).unwrap();
        for command in
            [fixture.populate_index("--doc-delta 500"), fixture.corpus.export_documents(&fixture.sandbox, "")]
        {
            command
                .run()
                .assert_exit(1, "aborted")
                .assert_stderr_contains(&[&Corpus::format_file_name(1), "no archive"]);
        }
    }
    fs::write(fixture.corpus.get_path(1), complete_content).unwrap();
    fixture.assert_populate_completes(500);
    fs::write(fixture.corpus.get_path(1), "").unwrap();
    fixture.verify_index("").run().assert_exit(1, "aborted").assert_stderr_contains(&[&Corpus::format_file_name(1)]);
}

#[test]
fn empty_object_fails_mirror_fetch() {
    let mirror_fixture = MirrorFixture::new(Corpus::new(1, 10));
    fs::write(mirror_fixture.corpus.get_path(0), "").unwrap();
    mirror_fixture
        .fetch_collection("")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[&Corpus::format_file_name(0), "empty"]);
}

#[test]
fn download_without_length_resumes_after_truncated_response() {
    let corpus = Corpus::new(2, 50);
    let offsets = compute_truncation_offsets(&corpus).map(|offset| offset as u64);
    for offset in offsets {
        // The second response either honours the range, or is again of unknown size.
        for faults in [
            vec![ResponseFault::CloseDelimited(offset)],
            vec![ResponseFault::Chunked(offset), ResponseFault::Chunked(u64::MAX), ResponseFault::Chunked(u64::MAX)],
            [vec![ResponseFault::CloseDelimited(offset)], vec![ResponseFault::CloseDelimited(u64::MAX); 2]].concat(),
        ] {
            let create_fixture = || {
                let mirror_fixture = MirrorFixture::new(Corpus::new(2, 50));
                mirror_fixture.source.set_fault_sequence(0, &faults);
                mirror_fixture
            };
            assert_eq!(build_export(&create_fixture(), "").assert_success().parse_ids(), corpus.list_ids());
            assert_eq!(export_through_mirror(&create_fixture()).assert_exit_code(0).parse_ids(), corpus.list_ids());
            let mirror_fixture = create_fixture();
            mirror_fixture.fetch_collection("").assert_success();
            assert_eq!(mirror_fixture.check_mirrored_files(), [true, true]);
        }
    }
}

#[test]
fn download_without_length_that_always_ends_inside_a_record_is_an_error() {
    let mirror_fixture = MirrorFixture::new(Corpus::new(2, 50));
    mirror_fixture.source.set_fault_sequence(
        0,
        &vec![ResponseFault::CloseDelimited(compute_truncation_offsets(&mirror_fixture.corpus)[0] as u64); 99],
    );
    for command in [
        build_export(&mirror_fixture, ""),
        build_export(&mirror_fixture, "--data-dir mirror"),
        mirror_fixture.fetch_collection(""),
    ] {
        command
            .run()
            .assert_exit(1, "aborted")
            .assert_stderr_contains(&[&Corpus::format_file_name(0), "Content-Length"]);
    }
    export_through_mirror(&mirror_fixture).assert_exit(1, "aborted");
    assert!(!mirror_fixture.check_mirrored_files()[0]);
}

#[test]
fn file_truncated_or_corrupt_at_source_yields_invalid_records() {
    let mirror_fixture = MirrorFixture::new(Corpus::new(1, 50));
    mirror_fixture.corpus.corrupt_record(0, 10);
    mirror_fixture.source.set_request_rule(|_, _| ResponseFault::CloseDelimited(u64::MAX));
    assert_eq!(build_export(&mirror_fixture, "").run().assert_exit(3, "completed-with-junk").parse_ids().len(), 49);
    fs::write(
        mirror_fixture.corpus.get_path(0),
        &mirror_fixture.corpus.read_file(0)[..compute_truncation_offsets(&mirror_fixture.corpus)[0]],
    )
    .unwrap();
    for fault in [ResponseFault::None, ResponseFault::Chunked(u64::MAX)] {
        mirror_fixture.source.set_request_rule(move |_, _| fault.clone());
        assert_eq!(build_export(&mirror_fixture, "").run().assert_exit(3, "completed-with-junk").parse_ids().len(), 19);
    }
}

#[test]
fn truncated_copy_in_data_dir_is_downloaded_again() {
    let mirror_fixture = MirrorFixture::new(Corpus::new(2, 50));
    mirror_fixture.fetch_collection("").assert_success();
    let truncate_copy = |key: &str, size: usize| {
        let file = fs::File::options().write(true).open(mirror_fixture.sandbox.get_path("mirror").join(key)).unwrap();
        file.set_len(size as u64).unwrap();
    };
    let checks: [&dyn Fn(); 3] = [
        &|| {
            assert_eq!(
                build_export(&mirror_fixture, "--data-dir mirror").assert_success().parse_ids(),
                mirror_fixture.corpus.list_ids()
            )
        },
        &|| {
            assert_eq!(
                export_through_mirror(&mirror_fixture).assert_exit_code(0).parse_ids(),
                mirror_fixture.corpus.list_ids()
            )
        },
        &|| drop(mirror_fixture.fetch_collection("").assert_success()),
    ];
    for size in compute_truncation_offsets(&mirror_fixture.corpus).into_iter().chain([0]) {
        for check in checks {
            truncate_copy(&Corpus::format_key(0), size);
            truncate_copy(LISTING_KEY, size.min(30));
            check();
            assert_eq!(mirror_fixture.check_mirrored_files(), [true, true]);
        }
    }
    assert_eq!(
        mirror_fixture.source.list_requests_for(&Corpus::format_key(1)).len(),
        1,
        "an unmodified download needs no check"
    );

    truncate_copy(&Corpus::format_key(0), compute_truncation_offsets(&mirror_fixture.corpus)[0]);
    mirror_fixture.source.set_request_rule(|_, _| ResponseFault::Status(404));
    build_export(&mirror_fixture, "--data-dir mirror")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[&Corpus::format_file_name(0), "incomplete"]);
}

#[test]
fn populate_and_verify_replace_truncated_copy() {
    let mut fixture = IndexFixture::with_small_corpus();
    let _source = fixture.start_source();
    let write_truncated_copy = || {
        fixture.sandbox.write_file(
            &format!("cache/{}", Corpus::format_key(0)),
            &fixture.corpus.read_file(0)[..fixture.corpus.compute_record_offset(0, 20)],
        )
    };
    write_truncated_copy();
    fixture.populate_index("--doc-delta 300 --data-dir cache").run().assert_exit(0, "completed");
    fixture.assert_first_documents(300);
    write_truncated_copy();
    fixture.verify_index("--data-dir cache").assert_success();
}

#[test]
fn unmarked_complete_copy_is_verified_once_and_accepted_after_404() {
    let mirror_fixture = MirrorFixture::new(Corpus::new(1, 50));
    mirror_fixture.sandbox.write_file(&format!("mirror/{}", Corpus::format_key(0)), mirror_fixture.corpus.read_file(0));
    mirror_fixture.source.set_fault_sequence(0, &[ResponseFault::Status(404)]);
    for _ in 0..3 {
        assert_eq!(
            build_export(&mirror_fixture, "--data-dir mirror").assert_success().parse_ids(),
            mirror_fixture.corpus.list_ids()
        );
    }
    let requests = mirror_fixture.source.list_requests_for(&Corpus::format_key(0));
    let last_byte = Some((mirror_fixture.corpus.read_file(0).len() as u64 - 1, None));
    assert_eq!(Vec::from_iter(requests.iter().map(|request| request.parse_range())), [last_byte; 2]);
}

#[test]
fn unverified_copy_is_an_error_when_source_is_unreachable_or_denies_access() {
    let mirror_fixture = MirrorFixture::new(Corpus::new(2, 50));
    mirror_fixture.fetch_collection("").assert_success();
    let unreachable_url = start_http_server(|_, _| Err(ErrorKind::ConnectionAborted.into()));
    let denying_url =
        start_http_server(|_, connection| connection.send_json_response(403, b"<Code>AccessDenied</Code>"));
    let export = format!("export --quiet --collection {COLLECTION} --data-dir mirror --patience 1s --object-source");
    let build_commands = || {
        let s3_command =
            mirror_fixture.sandbox.build_command(&format!("{export} s3")).env("AWS_ENDPOINT_URL", &denying_url);
        [
            mirror_fixture.sandbox.build_command(&format!("{export} server --server-url {unreachable_url}")),
            s3_command.env("AWS_ACCESS_KEY_ID", "key").env("AWS_SECRET_ACCESS_KEY", "secret"),
        ]
    };
    for command in build_commands() {
        assert_eq!(
            command.assert_success().parse_ids(),
            mirror_fixture.corpus.list_ids(),
            "verified copies need no source"
        );
    }
    // The remaining gzip members have valid checksums.
    let truncated_content = &mirror_fixture.corpus.read_file(0)[..mirror_fixture.corpus.compute_record_offset(0, 20)];
    mirror_fixture.sandbox.write_file(&format!("mirror/{}", Corpus::format_key(0)), truncated_content);
    for command in build_commands() {
        command
            .run()
            .assert_exit_code(1)
            .assert_stderr_contains(&[&Corpus::format_file_name(0), "--object-source local"]);
    }
    assert_eq!(mirror_fixture.sandbox.build_command(&format!("{export} local")).assert_success().parse_ids().len(), 70);
}

#[test]
fn endless_response_header_does_not_block_signal_or_timeout() {
    // The listing, a file of `mirror fetch` and the second download of a corrupt file each block in different code.
    for (key, first_attempt, is_export) in
        [(LISTING_KEY.to_owned(), 0, true), (Corpus::format_key(0), 0, false), (Corpus::format_key(0), 1, true)]
    {
        let mirror_fixture = MirrorFixture::new(Corpus::new(1, 50));
        mirror_fixture.corpus.corrupt_record(0, 10);
        let stalled_key = key.clone();
        mirror_fixture.source.set_request_rule(move |request, attempt| match request.path().ends_with(&stalled_key) {
            true if attempt >= first_attempt => ResponseFault::EndlessHeader,
            _ => ResponseFault::None,
        });
        let mut process =
            if is_export { build_export(&mirror_fixture, "") } else { mirror_fixture.fetch_collection("") }.spawn();
        process.wait_until("the request had stalled", |_| {
            mirror_fixture.source.list_requests_for(&key).len() > first_attempt
        });
        process.send_signal(Signal::TERM);
        process.wait().assert_exit(143, "interrupted");
    }
    let mirror_fixture = MirrorFixture::new(Corpus::new(1, 50));
    mirror_fixture.source.set_request_rule(|_, _| ResponseFault::EndlessHeader);
    build_export(&mirror_fixture, "--patience 1s").run().assert_exit(1, "aborted").assert_stderr_contains(&["gave up"]);
}

/// Returns the file name, the expected format name and the content of each unsupported archive.
fn build_unsupported_archives(warc: &[u8]) -> Vec<(&'static str, &'static str, Vec<u8>)> {
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(warc).unwrap();
    vec![
        ("a.warc.bz2", "bzip2", bzip2.finish().unwrap()),
        ("a.warc.xz", "(xz)", b"\xfd7zXZ\0\0\x04".to_vec()),
        ("twice.warc.gz", "compressed twice", gzip(&gzip(warc))),
        ("twice.warc.zst", "twice.warc.zst", zstd::encode_all(&gzip(warc)[..], 1).unwrap()),
    ]
}

#[test]
fn unsupported_archive_is_an_error_as_file_in_directory_and_in_listing() {
    let corpus = Corpus::new(1, 5);
    for (name, format, content) in build_unsupported_archives(&Compression::None.compress_records(corpus.iter_pages()))
    {
        let sandbox = Sandbox::new();
        sandbox.write_file("input/0.warc.gz", corpus.read_file(0));
        sandbox.write_file(&format!("input/{name}"), content);
        sandbox.write_file("keys.paths", format!("input/0.warc.gz\ninput/{name}\n"));
        for paths in [&format!("input/{name}"), "input", "keys.paths", "keys.paths --mapping raw"] {
            let export = format!("export --quiet --object-source local --data-dir . --paths {paths}");
            sandbox.build_command(&export).run().assert_failure().assert_stderr_contains(&[
                name,
                format,
                "not supported",
            ]);
        }
    }
}

#[test]
fn compressed_file_without_archive_in_directory_is_skipped() {
    let (corpus, sandbox) = (Corpus::new(1, 5), Sandbox::new());
    sandbox.write_file("input/a.warc.gz", corpus.read_file(0));
    sandbox.write_file("input/crawl.log.zst", zstd::encode_all(&b"wrote a.warc.gz\n"[..], 1).unwrap());
    sandbox.write_file("input/report.docx", [&b"PK\x03\x04"[..], &[0; 26], b"word/document.xml"].concat());
    sandbox.write_file("input/_SUCCESS", "");
    assert_eq!(sandbox.build_command("export --paths input").assert_success().parse_ids(), corpus.list_ids());
}

#[test]
fn input_with_no_files_is_an_error_in_create_and_export() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 5));
    fixture.sandbox.write_file("no-archives/notes.txt", "text");
    fixture.sandbox.write_file("empty.paths", "");
    fixture.sandbox.write_file("comments.paths.gz", gzip(b"# nothing yet\n"));
    fixture.sandbox.write_file("header.csv", "\"warc_filename\"\n");
    fixture.sandbox.write_file("zero/empty.warc.gz", "");
    for paths in ["no-archives", "empty.paths", "comments.paths.gz", "header.csv", "zero", "zero/empty.warc.gz"] {
        for options in [format!("--paths {paths}"), format!("--paths {paths} --mapping raw")] {
            fixture
                .build_index_command(&format!("create {options}"))
                .run()
                .assert_failure()
                .assert_stderr_contains(&[paths]);
            fixture
                .sandbox
                .build_command(&format!("export {options} {}", fixture.source_options))
                .run()
                .assert_failure()
                .assert_stderr_contains(&[paths]);
        }
    }
    fs::write(fixture.corpus.directory().join(LISTING_KEY), gzip(b"")).unwrap();
    fixture
        .corpus
        .export_documents(&fixture.sandbox, "")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&[LISTING_KEY, "no files"]);
}

#[test]
fn populate_accepts_directory_whose_indexed_files_were_all_removed() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(2, 5));
    let first_path = fixture.sandbox.write_file("input/0.warc.wet.gz", fixture.corpus.read_file(0));
    fixture.build_index_command("create --paths input").assert_success();
    fixture.populate_index("").assert_success();
    fs::remove_file(first_path).unwrap();
    fixture.populate_index("").assert_success();
    fixture.sandbox.write_file("input/1.warc.wet.gz", fixture.corpus.read_file(1));
    fixture.populate_index("").assert_success();
    fixture.assert_first_documents(10);
}

fn export_listing(corpus: &Corpus, name: &str, content: impl AsRef<[u8]>) -> CommandOutput {
    let sandbox = Sandbox::new();
    sandbox.write_file(name, content);
    sandbox.build_command(&format!("export --paths {name} {}", corpus.format_source_options())).run()
}

#[test]
fn listing_is_read_as_urls_and_as_a_table() {
    let corpus = Corpus::new(2, 3);
    let (first_key, second_key) = (Corpus::format_key(0), Corpus::format_key(1));
    for text in [
        format!("https://commoncrawl.s3.amazonaws.com/{first_key}\r\ns3a://commoncrawl/{second_key}"),
        format!("\"warc_filename\"\n\"{first_key}\"\n\"{first_key}\"\n\"{second_key}\"\n"),
        format!("warc_filename\r{first_key}\rwarc_filename\r{second_key}\r"),
        format!(
            "\"url\",\"warc_filename\",\"n\"\n\"https://a.example/b,c.warc\",\"{first_key}\",\"1\"\n\"two\nlines\",\"{second_key}\",\"2\"\n"
        ),
        format!(
            "\u{feff}sep=;\r\nExport of 01/02/2025;\r\n;\r\nSize;File\r\n1,5; {first_key}\r\n;\r\n2;{second_key}\r\n"
        ),
        format!("{first_key}\t10\n{second_key}\t20\n"),
    ] {
        let utf16 =
            [0xfeff].into_iter().chain(text.trim_start_matches('\u{feff}').encode_utf16()).flat_map(u16::to_le_bytes);
        for content in [text.clone().into_bytes(), gzip(text.as_bytes()), utf16.collect()] {
            assert_eq!(
                export_listing(&corpus, "result", content).assert_exit_code(0).parse_ids(),
                corpus.list_ids(),
                "{text}"
            );
        }
    }
}

#[test]
fn listing_with_malformed_entry_is_rejected_with_line_number() {
    let corpus = Corpus::new(2, 3);
    let (first_key, second_key) = (Corpus::format_key(0), Corpus::format_key(1));
    for (text, expected) in [
        (format!("{first_key}\r\n\r\nhttps://example.org/{second_key}\r\n"), "line 3"),
        (format!("n,file\n1,https://example.org/{first_key}\n2,{second_key}\n"), "line 2"),
        (format!("n,file\n1,{first_key}\n2,\n"), "line 3"),
        (format!("n,file\n1,{first_key}\n\"2,{second_key}\n"), "unclosed quote"),
        (format!("wet,warc\n{first_key},{second_key}\n"), "columns 1 and 2"),
        ("name,city\nAda,London\n".to_owned(), "line 1"),
    ] {
        export_listing(&corpus, "keys.csv", text).assert_failure().assert_stderr_contains(&["keys.csv", expected]);
    }
}

#[test]
fn oversized_listing_is_rejected_with_bounded_memory() {
    let (corpus, sandbox) = (Corpus::new(1, 1), Sandbox::new());
    let line = format!("{}\n", Corpus::format_key(0));
    sandbox.write_file("large.paths.gz", gzip(line.repeat((8 << 20) / line.len()).as_bytes()).repeat(129));
    sandbox.write_file("one-line.paths.gz", gzip(&vec![b'a'; 8 << 20]).repeat(64));
    for (name, limit) in [("large.paths.gz", "1 GiB"), ("one-line.paths.gz", "limit of 64 KiB")] {
        let export =
            format!("ulimit -d 200000; exec vesiro-indexer export --paths {name} {}", corpus.format_source_options());
        sandbox.build_shell_command(&export).run().assert_failure().assert_stderr_contains(&[name, limit]);
    }
}
