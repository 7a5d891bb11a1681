//! A restored index answers every search as a twin does that `populate` has filled with the same documents.

use serde_json::json;

use super::BuildFixture;
use super::check_index::assert_index_is_valid;
use super::queries::{assert_same_results, generate_searches};
use crate::support::{Compression, Corpus, Record};

/// Compares the indices at `document_count` documents, and again after `populate` has added the rest and a merge.
fn compare_with_twin(fixture: &BuildFixture, index_options: &str, build_options: &str, document_count: usize) {
    let (base, twin) = (&fixture.base, fixture.base.index.node.reserve_index());
    let options = format!("{} {index_options} --index-name {}", fixture.document_options, twin.name);
    let populate_twin = |target: &str| {
        base.build_command(&format!("populate --index-name {} {} {target}", twin.name, base.source_options))
            .assert_success()
    };
    base.build_command(&format!("create {options}")).assert_success();
    populate_twin(&format!("--doc-total {document_count}"));
    fixture
        .build_output("twin", &format!("{index_options} {build_options} --doc-total {document_count}"))
        .assert_success();
    assert_index_is_valid(fixture, "twin", document_count);
    fixture.restore_output("twin", "").assert_success();

    let export = format!("export {} {}", fixture.document_options, base.source_options);
    let documents = base.sandbox.build_command(&export).assert_success().parse_documents();
    assert_same_results(&base.index, &twin, &generate_searches(&twin, &documents[..document_count], 1));
    let remove_meta = |mut definition: serde_json::Value| definition["mappings"]["properties"].take();
    assert_eq!(remove_meta(base.index.get_definition()), remove_meta(twin.get_definition()));

    base.verify_index("").assert_success();
    base.populate_index("")
        .run()
        .assert_exit(0, "completed")
        .assert_counters(&format!("records={}", documents.len() - document_count));
    populate_twin("");
    base.index.post_without_body("_forcemerge?max_num_segments=1");
    assert_same_results(&base.index, &twin, &generate_searches(&twin, &documents, 2));
    let overwritten = base.index.request_json(
        "PUT",
        &format!("_doc/{}", documents[0].0.replace('/', "%2F")),
        json!({"content": "new"}),
    );
    assert_eq!(overwritten["_version"], 2);
}

#[test]
fn wet_index_with_several_shards_and_segments_equals_its_twin() {
    let build_page = |number: usize| {
        let page = Record::page(number, 500)
            .with_header("WARC-Date", &format!("2025-08-{:02}T10:20:{:02}.{number}Z", 1 + number % 28, number % 60));
        match number % 100 {
            // Every encoding of an id, a URL around `ignore_above`, a text without tokens, and other forms of dates.
            1 => page.with_header("WARC-Record-ID", &format!("{number}")),
            2 => page.with_header("WARC-Record-ID", &format!("_w{number:04}AA")),
            3 => page.with_header("WARC-Record-ID", &format!("é😀 {number}")),
            4 => page.with_header("WARC-Target-URI", &"😀".repeat(128 + number / 100 % 2)),
            5 => Record { block: b"...".into(), ..page.without_header("WARC-Target-URI") },
            6 => page.with_header("WARC-Date", ["1969-12-31T23:59:59.9995Z", "2024", "2024-02"][number % 3]),
            7 => page.with_header("Content-Type", "").with_header("WARC-Identified-Content-Language", "eng,eng,deu"),
            _ => page,
        }
    };
    let files = (0..3).map(|file_index| (file_index * 600..(file_index + 1) * 600).map(build_page).collect());
    let fixture = BuildFixture::new(Corpus::from_records(files.collect(), Compression::PerRecord));
    compare_with_twin(&fixture, "--number-of-shards 3", "--segment-size 100KB", 1500);
}

fn build_warc_fixture() -> BuildFixture {
    let build_response = |number: usize| {
        let text = String::from_utf8(Record::page(number, 600).block).unwrap();
        let html =
            format!("<html><title>Page {number}</title><body><nav>Home</nav><p class=\"a\">{text}</p></body></html>");
        let address =
            if number.is_multiple_of(3) { format!("2001:db8::{number:x}") } else { format!("10.0.{}.9", number % 200) };
        let record = Record::response(number, "Content-Type: text/html; charset=utf-8\r\n", html.as_bytes())
            .with_header(
                "WARC-Target-URI",
                &format!("https://www.site{}.example/{}", number % 9, "p".repeat(number % 300)),
            )
            .with_header("WARC-IP-Address", &address);
        (0..number % 3)
            .fold(record, |record, index| record.with_repeated_header("WARC-Protocol", ["h2", "tls/1.3"][index]))
    };
    let mut fixture = BuildFixture::new(Corpus::new(1, 1));
    let records: Vec<_> = [Record::warcinfo(0)].into_iter().chain((0..700).map(build_response)).collect();
    fixture.base.sandbox.write_file("pages.warc.gz", Compression::PerRecord.compress_records(&records));
    fixture.document_options = "--paths pages.warc.gz".into();
    fixture
}

#[test]
fn warc_index_with_source_and_best_compression_equals_its_twin() {
    let fixture = build_warc_fixture();
    // A further field that indexes each value of an array as text.
    let body = json!({"mappings": {"properties": {"protocol": {"fields": {"words": {"type": "text"}}}}}});
    fixture.base.sandbox.write_file("body.json", body.to_string());
    compare_with_twin(&fixture, "--enable-source --codec best_compression --index-body body.json", "", 600);
}

#[test]
fn page_index_with_filters_equals_its_twin() {
    let mut fixture = build_warc_fixture();
    fixture.document_options += " --mapping cc-page --sample 90% --exclude-domain site3.example";
    compare_with_twin(&fixture, "", "", 400);
}
