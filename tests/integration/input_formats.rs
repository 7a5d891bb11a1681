//! ARC, zstd and WACZ files, a repeated `--paths`, stdin, and Common Crawl's own collection names.

use serde_json::json;

use crate::support::{
    CommandOutput, Compression, Corpus, IndexFixture, Node, Record, Sandbox, ZipMethod, build_arc_records,
    build_dictionary_frame, build_zip, build_zstd_frame, gzip, write_listing,
};

const DICTIONARY: &[u8] =
    b"WARC/1.0\r\nWARC-Type: response\r\nWARC-Date: 2025-08-03T10:20:30Z\r\nWARC-Record-ID: <urn:uuid:";

pub fn build_responses(count: usize) -> Vec<Record> {
    let build_response =
        |number| Record::response(number, "Content-Type: text/html\r\n", &Record::page(number, 600).block);
    (0..count).map(build_response).collect()
}

/// Returns the name and content of a file with `records` in each format.
pub fn build_format_samples(records: &[Record]) -> Vec<(&'static str, Vec<u8>)> {
    let compress_each = |dictionary| {
        records.iter().flat_map(|record| build_zstd_frame(&record.to_bytes(), dictionary)).collect::<Vec<_>>()
    };
    let (arc_records, (first_half, second_half)) = (build_arc_records(records), records.split_at(records.len() / 2));
    let build_package = |compression: Compression, method| {
        let [first, second] = [first_half, second_half].map(|half| compression.compress_records(half));
        build_zip(
            &[
                ("archive/b.warc.gz", &first),
                ("indexes/index.cdx", b"x"),
                ("archive/a.warc.gz", &second),
                ("datapackage.json", b"{}"),
            ],
            method,
        )
    };
    vec![
        ("plain.arc", arc_records.concat()),
        ("members.arc.gz", arc_records.iter().flat_map(|record| gzip(record)).collect()),
        ("whole.arc.gz", gzip(&arc_records.concat())),
        ("frames.warc.zst", compress_each(b"")),
        ("whole.warc.zst", build_zstd_frame(&Compression::None.compress_records(records), b"")),
        ("dictionary.warc.zst", [build_dictionary_frame(DICTIONARY), compress_each(DICTIONARY)].concat()),
        (
            "packed-dictionary.warc.zst",
            [build_dictionary_frame(&build_zstd_frame(DICTIONARY, b"")), compress_each(DICTIONARY)].concat(),
        ),
        ("members.wacz", build_package(Compression::PerRecord, ZipMethod::Stored)),
        ("plain.wacz", build_package(Compression::None, ZipMethod::Stored)),
        ("deflated.wacz", build_package(Compression::None, ZipMethod::Deflated)),
        ("deflated-members.wacz", build_package(Compression::PerRecord, ZipMethod::Deflated)),
    ]
}

fn list_urls(records: &[Record]) -> Vec<String> {
    records.iter().map(|record| record.get_header("WARC-Target-URI").into()).collect()
}

fn parse_urls(output: &CommandOutput) -> Vec<String> {
    output.parse_documents().iter().map(|(_, document)| document["target_uri"].as_str().unwrap().into()).collect()
}

#[test]
fn each_format_gives_the_same_content_from_a_file_a_directory_and_stdin() {
    let (sandbox, records) = (Sandbox::new(), build_responses(20));
    let expected: Vec<_> = records.iter().map(|record| json!(record.as_text())).collect();
    for (name, bytes) in build_format_samples(&records) {
        sandbox.write_file(&format!("{name}-directory/{name}"), &bytes);
        sandbox.write_file("misnamed/data", &bytes);
        for command in [
            format!("vesiro-indexer export --paths {name}-directory/{name}"),
            format!("vesiro-indexer export --paths {name}-directory"),
            "vesiro-indexer export --paths misnamed".into(),
            "cat misnamed/data | vesiro-indexer export --paths -".into(),
        ] {
            let documents = sandbox.build_shell_command(&command).assert_success().parse_documents();
            let contents: Vec<_> = documents.iter().map(|(_, document)| document["content"].clone()).collect();
            assert!(contents == expected, "{name}: {command}");
        }
    }
}

#[test]
fn arc_record_has_the_fields_of_its_header_line() {
    let (sandbox, mut records) = (Sandbox::new(), build_responses(1));
    records[0] = records[0].clone().with_header("WARC-Target-URI", "http://old.example/a b");
    sandbox.write_file("a.arc", build_arc_records(&records).concat());
    let (id, document) = sandbox.build_command("export --paths a.arc").assert_success().parse_documents().remove(0);
    assert_eq!(
        ["record_id", "target_uri", "date", "ip_address", "warc_type"].map(|field| &document[field]),
        [&*id, "http://old.example/a b", "2009-03-01T10:20:30Z", "192.0.2.1", "response"]
    );
    assert_eq!(document["warc_info"]["filename"], "test.arc");
}

#[test]
fn index_resumes_inside_each_format() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 1));
    let records = build_responses(12 * 8);
    for (index, records) in records.chunks(8).enumerate().take(build_format_samples(&[]).len()) {
        let (name, bytes) = build_format_samples(records).remove(index);
        fixture.sandbox.write_file(&format!("input/{index:02}-{name}"), bytes);
    }
    let expected_ids = fixture.sandbox.build_command("export --paths input").assert_success().parse_ids();
    fixture.build_index_command("create --paths input").assert_success();
    for total in (6..expected_ids.len()).step_by(8).chain([expected_ids.len()]) {
        fixture.populate_index(&format!("--doc-total {total}")).assert_success();
    }
    fixture.index.assert_document_ids(&expected_ids);
    fixture.verify_index("").assert_success();
}

#[test]
fn arc_download_resumes_inside_the_file() {
    let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 1));
    let bytes: Vec<_> = build_arc_records(&build_responses(30)).iter().flat_map(|record| gzip(record)).collect();
    std::fs::write(fixture.corpus.directory().join("crawl-data/old.arc.gz"), &bytes).unwrap();
    fixture.sandbox.write_file("old.arc.gz", bytes);
    fixture.sandbox.write_file("old.paths", "crawl-data/old.arc.gz\n");
    let _source = fixture.start_source();
    fixture.build_index_command("create --paths old.paths").assert_success();
    for total in [10, 30] {
        fixture.populate_index(&format!("--doc-total {total}")).assert_success();
    }
    fixture
        .index
        .assert_document_ids(&fixture.sandbox.build_command("export --paths old.arc.gz").assert_success().parse_ids());
}

#[test]
fn damaged_frame_or_record_is_junk_with_its_offset_and_nothing_else_is_lost() {
    let (sandbox, records) = (Sandbox::new(), build_responses(9));
    let assert_only_fifth_is_lost = |name: &str, bytes: Vec<u8>, offset: usize| {
        sandbox.write_file(name, bytes);
        let output = sandbox.build_command(&format!("export --paths {name}")).run().assert_exit_code(3);
        assert_eq!(parse_urls(&output), list_urls(&[&records[..4], &records[5..]].concat()), "{name}");
        output.assert_counters("junk_records=1").assert_stderr_contains(&[&format!("offset {offset}")]);
    };
    let frames: Vec<_> = records.iter().map(|record| build_zstd_frame(&record.to_bytes(), b"")).collect();
    let members: Vec<_> = records.iter().map(|record| gzip(&record.to_bytes())).collect();
    for is_truncated in [false, true] {
        let damage = |parts: &[Vec<u8>], index: usize| {
            let mut parts = parts.to_vec();
            if is_truncated {
                parts[index].truncate(200)
            } else {
                parts[index][20..60].fill(b'#')
            }
            (parts.concat(), parts[..index].concat().len())
        };
        let (bytes, offset) = damage(&frames, 4);
        assert_only_fifth_is_lost("a.warc.zst", bytes, offset);
        let (bytes, offset) = damage(&build_arc_records(&records), 5);
        assert_only_fifth_is_lost("a.arc", bytes, offset);
        let (bytes, offset) = damage(&members, 4);
        let name = "archive/a.warc.gz";
        assert_only_fifth_is_lost("a.wacz", build_zip(&[(name, &bytes)], ZipMethod::Stored), 30 + name.len() + offset);
    }
}

#[test]
fn damaged_zip_keeps_its_intact_entries() {
    let (sandbox, records) = (Sandbox::new(), build_responses(8));
    for (name, bytes) in build_format_samples(&records).into_iter().filter(|(name, _)| name.ends_with(".wacz")) {
        let export = |bytes: &[u8]| {
            sandbox.write_file(name, bytes);
            sandbox.build_command(&format!("export --paths {name} --mapping cc-warc")).run().assert_exit_code(3)
        };
        let output = export(&bytes[..bytes.len() - 30]).assert_stderr_contains(&["directory is corrupt or missing"]);
        assert_eq!(parse_urls(&output), list_urls(&records), "{name}");
        for offset in [0, 400] {
            let mut damaged = bytes.clone();
            damaged[offset] ^= 0x55;
            assert!(parse_urls(&export(&damaged)).ends_with(&list_urls(&records[4..])), "{name} at {offset}");
        }
    }
}

#[test]
fn zip_without_archives_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write_file("input/a.wacz", build_zip(&[("datapackage.json", b"{}")], ZipMethod::Stored));
    for path in ["input", "input/a.wacz"] {
        let output = sandbox.build_command(&format!("export --paths {path}")).run();
        output.assert_exit_code(2).assert_stderr_contains(&["a.wacz is not a zip file with WARC"]);
    }
}

#[test]
fn repeated_paths_are_read_in_order_and_each_file_once() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(4, 5));
    for (file_index, path) in ["z/0.wet.gz", "a/deep/1.wet.gz", "a/deep/2.wet.gz"].into_iter().enumerate() {
        fixture.sandbox.write_file(path, fixture.corpus.read_file(file_index));
    }
    fixture.build_index_command("create --paths z/0.wet.gz --paths a/deep --paths z").assert_success();
    fixture.populate_index("--doc-total 12").assert_success();
    fixture.assert_first_documents(12);
    fixture.sandbox.write_file("z/3.wet.gz", fixture.corpus.read_file(3));
    fixture.populate_index("").assert_success();
    fixture.assert_first_documents(20);

    fixture.sandbox.write_file("0.paths", Corpus::format_key(0));
    fixture.sandbox.write_file("1.paths", Corpus::format_key(1));
    let export = |paths| fixture.sandbox.build_command(&format!("export {paths} {}", fixture.source_options)).run();
    assert_eq!(export("--paths 0.paths --paths 1.paths").parse_ids(), fixture.corpus.list_first_ids(10));
    export("--paths 0.paths --paths z").assert_exit_code(2).assert_stderr_contains(&["only one kind"]);
}

#[test]
fn stdin_is_streamed_and_only_export_accepts_it() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 50));
    fixture.sandbox.write_file("a.wet.gz", fixture.corpus.read_file(0));
    let command = "while cat a.wet.gz; do :; done | vesiro-indexer export --paths - --doc-total 30";
    assert_eq!(
        fixture.sandbox.build_shell_command(command).assert_success().parse_ids(),
        fixture.corpus.list_first_ids(30)
    );
    let output = fixture.sandbox.build_shell_command("vesiro-indexer export --paths - </dev/null").run();
    output.assert_failure().assert_stderr_contains(&["stdin contains no archive"]);
    fixture
        .build_index_command("create --paths -")
        .run()
        .assert_exit_code(2)
        .assert_stderr_contains(&["only `export`"]);
}

#[test]
fn crawl_name_selects_its_files_by_mapping() {
    let (corpus, sandbox, responses) = (Corpus::new(1, 3), Sandbox::new(), build_responses(2));
    std::fs::write(corpus.directory().join("crawl-data/a.warc"), Compression::None.compress_records(&responses))
        .unwrap();
    write_listing(corpus.directory(), "crawl-data/CC-MAIN-2025-33/warc.paths.gz", ["crawl-data/a.warc".into()]);
    let export = |options: &str| {
        sandbox
            .build_command(&format!("export --collection CC-MAIN-2025-33 {} {options}", corpus.format_source_options()))
            .run()
    };
    assert_eq!(export("--mapping cc-wet").parse_ids(), corpus.list_ids());
    for mapping in ["--mapping cc-warc", "--mapping cc-page"] {
        assert_eq!(parse_urls(&export(mapping)), list_urls(&responses));
    }
    export("").assert_exit_code(2).assert_stderr_contains(&["--mapping", "cc-wet2025-33"]);
}
