//! The `cc-page` mapping, and the guide that uses it.

use serde_json::{Value, json};

use crate::support::{Compression, Corpus, IndexFixture, Node, Record, Sandbox, SourceServer, gzip, write_listing};

const HTML_HEADER: &str = "Content-Type: text/html; charset=utf-8\r\n";
const ENGLISH: &str = "The town library opens every morning at nine, and everyone who lives here may borrow its books.";
const GERMAN: &str = "Die Bücherei öffnet jeden Morgen um neun Uhr, und alle Einwohner dürfen dort Bücher ausleihen.";

fn export_pages(records: &[Record], options: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write_file("a.gz", Compression::PerRecord.compress_records(records));
    let output = sandbox.build_command(&format!("export --paths a.gz --mapping cc-page --format docs {options}"));
    output.assert_success().parse_json_lines()
}

fn build_page(number: usize, html: &str) -> Record {
    Record::response(number, HTML_HEADER, html.as_bytes())
}

fn list_field(documents: &[Value], field: &str) -> Value {
    documents.iter().map(|document| document[field].clone()).collect()
}

#[test]
fn response_has_all_documented_fields() {
    let html = format!(
        "<title>Bücher &amp; mehr</title><meta name=description content=Zeiten><nav>Start</nav><p>{GERMAN}<p>{GERMAN}\
         <footer>Impressum</footer>"
    );
    let body = gzip(&encoding_rs::WINDOWS_1252.encode(&html).0);
    let record = Record::response(1, "Content-Type: Text/HTML; charset=latin1\r\nContent-Encoding: gzip\r\n", &body)
        .with_header("WARC-Target-URI", "https://user@WWW.Bücher.co.uk.:8443/a");
    let content = format!("{GERMAN}\n{GERMAN}");
    let expected = json!({
        "record_id": record.get_id(), "date": "2025-08-03T10:20:30Z",
        "target_uri": record.get_header("WARC-Target-URI"),
        "host": "www.xn--bcher-kva.co.uk", "domain": "xn--bcher-kva.co.uk", "public_suffix": "co.uk", "status": 200,
        "mime": "text/html", "language": "deu", "title": "Bücher & mehr", "description": "Zeiten",
        "content_length": content.len(), "content": content,
    });
    assert_eq!(export_pages(&[Record::warcinfo(0), record], ""), [expected]);
}

#[test]
fn title_falls_back_and_uncertain_fields_are_absent() {
    let sources = ["<title> </title><meta property=og:title content=A><h1>x</h1>", "<h3>B</h3><h1>x</h1>", "12345"];
    let records = sources.map(|html| build_page(0, html).with_header("WARC-Target-URI", "http://192.0.2.1/"));
    let documents = export_pages(&records, "");
    assert_eq!(list_field(&documents, "title"), json!(["A", "B", null]));
    assert_eq!(
        ["host", "domain", "language"].map(|field| documents[2][field].clone()),
        [json!("192.0.2.1"), Value::Null, Value::Null]
    );
}

#[test]
fn only_successful_text_responses_and_resources_are_pages() {
    let records = [
        build_page(0, "html"),
        Record::response(1, "Content-Type: text/plain\r\n", b"plain <b>text</b>\n"),
        Record::new("resource", 2, "<p>resource").with_header("Content-Type", "application/xhtml+xml"),
        Record::response(3, "", b"<!DOCTYPE html><p>unlabelled"),
        Record::new("response", 4, format!("HTTP/1.1 404 Not Found\r\n{HTML_HEADER}\r\nmissing")),
        Record::response(5, "Content-Type: text/css\r\n", b"p {}"),
        Record::response(6, HTML_HEADER, b"%PDF-1.4"),
        Record::new("request", 7, "GET / HTTP/1.1\r\n\r\n"),
        Record::new("metadata", 8, "text").with_header("Content-Type", "text/plain"),
        Record::new("resource", 9, "log")
            .with_header("Content-Type", "text/plain")
            .with_header("WARC-Target-URI", "<metadata://gnu.org/software/wget/warc/wget.log>"),
    ];
    assert_eq!(
        list_field(&export_pages(&records, ""), "content"),
        json!(["html", "plain <b>text</b>", "resource", "unlabelled"])
    );
    assert_eq!(list_field(&export_pages(&records, "--status 4xx"), "content"), json!(["missing"]));
}

#[test]
fn conversion_has_a_title_line_and_a_labelled_or_detected_language() {
    let record = Record::new("conversion", 0, format!("Library\n{ENGLISH}"));
    let documents =
        export_pages(&[record.clone().with_header("WARC-Identified-Content-Language", "fra,eng"), record], "");
    assert_eq!(list_field(&documents, "language"), json!(["fra", "eng"]));
    assert_eq!(["title", "content"].map(|field| &documents[0][field]), ["Library", ENGLISH]);
}

#[test]
fn language_is_detected_from_running_text_and_not_from_names() {
    let names = "Jürgen Schneider, Ulrich Zimmermann, Friedrich Eichendorff, Gudrun Schweiger, ".repeat(5);
    let html = format!("<p>{names}").repeat(2) + &format!("<p>{ENGLISH}").repeat(7);
    assert_eq!(export_pages(&[build_page(0, &html)], "")[0]["language"], "eng");
}

#[test]
fn pages_without_content_are_not_duplicates() {
    let records = [build_page(0, "<title>Shop</title>"), build_page(1, "<title>Bank</title>")];
    assert_eq!(list_field(&export_pages(&records, "--dedupe content"), "title"), json!(["Shop", "Bank"]));
}

#[test]
fn language_length_and_dedupe_apply_to_the_extracted_text() {
    let texts = [ENGLISH, GERMAN, ENGLISH, "港口的渡轮每天早上七点出发。"];
    let records: Vec<_> = (0..)
        .zip(texts)
        .map(|(number, text)| build_page(number, &format!("<nav>{number}{ENGLISH}</nav><p>{text}")))
        .collect();
    for (options, expected) in [
        ("--language deu,zho", json!([GERMAN, texts[3]])),
        ("--max-length 50", json!([texts[3]])),
        ("--min-length 50 --dedupe content", json!([ENGLISH, GERMAN])),
    ] {
        assert_eq!(list_field(&export_pages(&records, options), "content"), expected, "{options}");
    }
}

#[test]
fn html_beyond_the_size_limit_is_ignored() {
    let html = format!("<p>The start of the page<!--{}--><p>The end", "x".repeat(16 << 20));
    assert_eq!(list_field(&export_pages(&[build_page(0, &html)], ""), "content"), json!(["The start of the page"]));
}

#[test]
fn index_of_another_extractor_version_is_refused() {
    let mut fixture = IndexFixture::new(Corpus::new(1, 5), "--mapping cc-page");
    let mut metadata = fixture.index.get_definition()["mappings"]["_meta"].take();
    assert_eq!(metadata["vesiro_indexer"]["format"], 2);
    assert_eq!(std::mem::replace(&mut metadata["vesiro_indexer"]["recipe"]["extractor_version"], json!(999)), 1);
    fixture.index.request_json("PUT", "_mapping", json!({"_meta": metadata}));
    fixture.replace_sandbox();
    fixture.populate_index("").run().assert_failure().assert_stderr_contains(&["version 999 of the cc-page extractor"]);
}

#[test]
fn guide_commands_give_snippets_and_a_host_facet() {
    let (corpus, sandbox, index) = (Corpus::new(1, 1), Sandbox::new(), Node::get_shared().reserve_index());
    let build_article = |number: usize| {
        let html = format!(
            "<title>Page {number}</title><nav>Menu</nav><p>Number {number}{}",
            format!("<p>{ENGLISH}").repeat(6)
        );
        build_page(number, &html)
            .with_header("WARC-Target-URI", &format!("https://site.{}/{number}", ["org", "com", "edu"][number % 3]))
    };
    let (key, records): (_, Vec<_>) = ("crawl-data/a.warc.gz", (0..1600).map(build_article).collect());
    std::fs::write(corpus.directory().join(key), Compression::PerRecord.compress_records(&records)).unwrap();
    write_listing(corpus.directory(), "crawl-data/CC-MAIN-2024-33/warc.paths.gz", [key.into()]);
    let source = SourceServer::new(corpus.directory());

    // The first block installs the tool and starts a node.
    let blocks = include_str!("../../docs/search.md").split("```sh\n").skip(2);
    let script: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let script =
        script.replace("name web", &format!("name {}", index.name)).replace("/web/", &format!("/{}/", index.name));
    let command = sandbox.build_shell_command(&format!("set -e\n{script}")).env("node", &index.node.url);
    let output = command.env("VESIRO_INDEXER_HTTPS_URL", &source.url).assert_success();
    let response: Value = serde_json::from_str(&output.stdout[output.stdout.find('{').unwrap()..]).unwrap();
    let hit = &response["hits"]["hits"][0];
    assert!(
        hit["_source"]["title"].is_string()
            && hit["highlight"]["content"][0].to_string().contains("town <em>library</em> opens"),
        "{hit}"
    );
    assert_eq!(
        response["aggregations"]["hosts"]["buckets"],
        json!([{"key": "site.edu", "doc_count": 500}, {"key": "site.org", "doc_count": 500}])
    );
}
