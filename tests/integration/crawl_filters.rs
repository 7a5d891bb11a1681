//! The filters that select a part of a crawl: domains, status, media type, date, `--sample` and `--dedupe`.

use std::collections::HashSet;

use serde_json::json;

use crate::support::{Compression, Corpus, IndexFixture, Node, Record, Sandbox};

/// Exports an archive, and returns the indices of the selected records.
struct FilterFixture {
    sandbox: Sandbox,
    ids: Vec<String>,
}

impl FilterFixture {
    fn new(records: &[Record]) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write_file("a.gz", Compression::PerRecord.compress_records(records));
        Self { sandbox, ids: records.iter().map(Record::get_id).collect() }
    }

    fn with_header_values(name: &str, values: &[&str]) -> Self {
        Self::new(&Vec::from_iter(
            (0..).zip(values).map(|(number, value)| Record::page(number, 10).with_header(name, value)),
        ))
    }

    #[track_caller]
    fn select(&self, options: &str) -> Vec<usize> {
        let documents =
            self.sandbox.build_command(&format!("export --paths a.gz {options}")).assert_success().parse_documents();
        documents
            .iter()
            .map(|(_, document)| self.ids.iter().position(|id| document["record_id"] == **id).unwrap())
            .collect()
    }

    #[track_caller]
    fn assert_usage_error(&self, options: &str, fragments: &[&str]) {
        self.sandbox
            .build_command(&format!("export --paths a.gz {options}"))
            .run()
            .assert_exit_code(2)
            .assert_stderr_contains(fragments);
    }
}

fn create_url_fixture() -> FilterFixture {
    let urls = [
        "https://example.org/a",
        "http://WWW.Example.ORG.:8080/b",
        "https://notexample.org/example.org",
        "https://xn--mnchen-3ya.de/",
        "https://example.org@www.münchen.de/",
        "http://192.0.2.1/",
        "dns:example.org",
    ];
    FilterFixture::with_header_values("WARC-Target-URI", &urls)
}

#[test]
fn domain_filters_match_whole_labels_in_any_spelling() {
    let fixture = create_url_fixture();
    assert_eq!(fixture.select("--domain EXAMPLE.org."), [0, 1]);
    assert_eq!(fixture.select("--domain München.de --domain 192.0.2.1"), [3, 4, 5]);
    assert_eq!(fixture.select("--domain de,*.example.org --exclude-domain www.xn--mnchen-3ya.de"), [0, 1, 3]);
    assert_eq!(fixture.select("--exclude-domain org,2.1"), [3, 4, 5, 6]);
    assert_eq!(fixture.select("--url-exclude ^https"), [1, 5, 6]);
    fixture.assert_usage_error("--domain example.org/blog", &["example.org/blog", "--url-match"]);
    fixture.assert_usage_error("--domain ,", &["--domain is empty"]);
}

#[test]
fn domain_list_is_read_as_people_save_it() {
    let fixture = create_url_fixture();
    let utf16: Vec<_> = "\u{feff}example.org\t\r\nmünchen.de\t\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        "# sites\nexample.org # the first\n\n  münchen.de".as_bytes(),
        "\u{feff}Domain\r\n\"example.org\"\r\n\"https://münchen.de/\"\r\n,\r\n".as_bytes(),
        "Our sites, March 2025;;\n;;\nRang;Adresse;Notiz\n1;example.org;\"a; b\nc\"\n2;münchen.de;1.5\n".as_bytes(),
        "country,referrer,domain\nde,a.com,example.org\nde,b.com,münchen.de\n".as_bytes(),
        "Name,Homepage\nBBC,example.org\nGoogle,münchen.de\n".as_bytes(),
        "Site,Domain name\nBBC,example.org\nCity,münchen.de\n".as_bytes(),
        "site\rexample.org\rmünchen.de\r".as_bytes(),
        "1,example.org\r2,münchen.de\n".as_bytes(),
        "example.org, münchen.de\n".as_bytes(),
        b"example.org\nm\xfcnchen.de\n",
        &utf16,
    ] {
        fixture.sandbox.write_file("list.csv", content);
        assert_eq!(fixture.select("--domain @list.csv"), [0, 1, 3, 4], "{}", String::from_utf8_lossy(content));
    }
    for (content, expected) in [
        ("example.org\nnot a domain\n", "line 2"),
        ("example..org\nexample.org\n", "line 1"),
        ("a.org,b.org\nc.org,d.org\n", "columns 1 and 2"),
        ("referrer,domain\na.org,b.org\nc.org,d.org\ne.org,f.ogr\n", "columns 1 and 2"),
        ("a.com (news)\nexample.org\n", "line 1"),
        ("Our sites\na.com b.org\nexample.org\n", "line 2"),
        ("domain\n", "no values"),
    ] {
        fixture.sandbox.write_file("list.csv", content);
        fixture.assert_usage_error("--domain @list.csv", &["list.csv", expected]);
    }
}

#[test]
fn list_file_without_at_sign_is_refused() {
    let fixture = create_url_fixture();
    fixture.sandbox.write_file("example.org", "de");
    fixture.assert_usage_error("--exclude-domain example.org", &["use @example.org"]);
    assert_eq!(fixture.select("--domain example.org."), [0, 1]);
}

#[test]
fn empty_filter_value_is_refused() {
    let fixture = create_url_fixture();
    for option in ["--language", "--status", "--mime", "--record-type", "--url-exclude"] {
        let output = fixture.sandbox.build_command("export --paths a.gz").arg(option).arg("").run();
        output.assert_exit_code(2).assert_stderr_contains(&[&format!("{option} is empty")]);
    }
}

#[test]
fn short_domain_list_is_stored_and_long_one_must_not_change() {
    for (filler_count, is_stored) in [(100, true), (30_000, false)] {
        let mut fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 70));
        let list: String = (0..filler_count).map(|number| format!("filler{number}.org\n")).collect();
        let path = fixture.sandbox.write_file("list.txt", format!("{list}site3.example"));
        fixture.create_index("--domain @list.txt").assert_success();
        let _first_sandbox = fixture.replace_sandbox();
        fixture.populate_index("--doc-total 5").assert_success();
        std::fs::write(path, list).unwrap();
        let output = fixture.populate_index("").run();
        let expected_ids = fixture.corpus.list_ids_where(|page| page.get_header("WARC-Target-URI").contains("site3"));
        fixture.index.assert_document_ids(&expected_ids[..if is_stored { 10 } else { 5 }]);
        if !is_stored {
            output.assert_failure().assert_stderr_contains(&["list.txt has changed", "30001"]);
        }
    }
}

#[test]
fn status_and_media_type_filters_read_the_http_head() {
    let heads = [(200, "text/html; charset=x"), (301, "TEXT/plain"), (304, "image/png"), (404, "text/html")];
    let build_response = |(status, media_type)| {
        Record::new("response", status, format!("HTTP/1.1 {status} X\r\ncontent-type: {media_type}\r\n\r\n"))
    };
    let fixture = FilterFixture::new(&heads.map(build_response));
    assert_eq!(fixture.select("--status 200,3XX"), [0, 1, 2]);
    assert_eq!(fixture.select("--mime text/* --status 301 --status 404"), [1, 3]);
    fixture.sandbox.write_file("types.txt", "mime\nText/HTML\nimage/png\n");
    assert_eq!(fixture.select("--mime @types.txt"), [0, 2, 3]);
    assert_eq!(fixture.select("--mapping cc-page --mime text/*"), [0]);
    fixture.assert_usage_error("--mapping cc-page --mime image/*", &["image/* matches no page", "cc-warc"]);
    fixture.assert_usage_error("--status ok", &["such as 200"]);
    fixture.assert_usage_error("--mime html", &["such as text/html"]);
    create_url_fixture().assert_usage_error("--status 200", &["--status needs WARC files"]);
}

#[test]
fn date_range_includes_both_ends() {
    let dates =
        ["2024-02-29T23:59:59Z", "2024-03-01T00:00:00Z", "2024-03-31T23:59:59.5Z", "2024-04-01T00:00:00Z", "never"];
    let fixture = FilterFixture::with_header_values("WARC-Date", &dates);
    for range in
        ["2024-03-01 --date-to 2024/3/31", "2024-03 --date-to 2024-03", "20240301 --date-to 2024-04-01T01:59:59+02:00"]
    {
        assert_eq!(fixture.select(&format!("--date-from {range}")), [1, 2], "{range}");
    }
    assert_eq!(fixture.select("--date-to 2024"), [0, 1, 2, 3]);
    fixture.assert_usage_error("--date-from 01/03/2024", &["year first"]);
    fixture.assert_usage_error("--date-from 2025 --date-to 2024", &["is later than"]);
}

#[test]
fn sample_is_pinned_nested_and_depends_on_the_seed() {
    let fixture = FilterFixture::new(&Vec::from_iter((0..2000).map(|number| Record::page(number, 10))));
    let (small, large) = (fixture.select("--sample 0.05"), fixture.select("--sample 50%"));
    assert!(
        (70..130).contains(&small.len())
            && (930..1070).contains(&large.len())
            && small.iter().all(|index| large.contains(index))
    );
    // An index must be reproducible from its recipe, so these values must never change.
    assert_eq!(small[..4], [3, 78, 131, 172]);
    assert_eq!(fixture.select("--sample 5% --mapping cc-page"), small);
    assert_ne!(fixture.select("--sample 5% --seed 1"), small);
    for rate in ["0", "5", "NaN"] {
        fixture.assert_usage_error(&format!("--sample {rate}"), &["such as 1%"]);
    }
    Corpus::new(1, 1).export_documents(&fixture.sandbox, "--sample 1% --seed 1").assert_success();
}

#[test]
fn dedupe_compares_urls_or_bodies() {
    let responses = [("a", "x"), ("b", "x"), ("a", "y")].into_iter().enumerate().map(|(number, (path, body))| {
        Record::response(number, &format!("Age: {number}\r\n"), body.as_bytes())
            .with_header("WARC-Target-URI", &format!("http://a.org/{path}"))
    });
    let fixture = FilterFixture::new(&Vec::from_iter(responses));
    assert_eq!((fixture.select("--dedupe url"), fixture.select("--dedupe content")), (vec![0, 1], vec![0, 2]));
}

#[test]
fn deduplicated_sample_stays_exact_through_kills_lost_records_clones_and_repairs() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut build_page =
        |number| Record { block: Record::page(rng.usize(..600), 900).block, ..Record::page(number, 0) };
    let files = (0..3).map(|file| (0..700).map(|page| build_page(700 * file + page)).collect()).collect();
    let options = "--dedupe content --sample 80%";
    let mut fixture =
        IndexFixture::new(Corpus::from_records(files, Compression::PerRecord), &format!("{options} --enable-source"));
    let export = fixture.corpus.export_documents(&fixture.sandbox, options).assert_success();
    let (documents, filtered_count) = (export.parse_documents(), export.parse_done_line().get_number("filtered"));
    assert_eq!(
        documents.iter().map(|(_, document)| document["content"].as_str()).collect::<HashSet<_>>().len(),
        documents.len()
    );
    let assert_first_documents = |fixture: &IndexFixture, count: usize| {
        let hits = fixture.index.search_all(json!({"_source": ["record_id"]}));
        let actual: HashSet<_> = hits.iter().map(|hit| &hit["_source"]["record_id"]).collect();
        assert!(
            actual == documents[..count].iter().map(|(_, document)| &document["record_id"]).collect(),
            "{} of {count}",
            actual.len()
        );
    };
    fixture.populate_in_small_bulks("--doc-total 50").assert_success();
    fixture.kill_during_run("--doc-total 250");
    fixture.populate_in_small_bulks("--doc-total 250").assert_success();
    assert_first_documents(&fixture, 250);
    fixture.kill_during_run("--doc-total 400");
    fixture.delete_state_store();
    fixture.populate_in_small_bulks("--doc-total 400").assert_success();
    assert_first_documents(&fixture, 400);

    let clone = fixture.index.node.reserve_index();
    fixture.build_command(&format!("clone --from {} --index-name {}", fixture.index.name, clone.name)).assert_success();
    fixture.index = clone;
    fixture.populate_in_small_bulks("").assert_success();
    assert_eq!(
        fixture.index.get_definition()["mappings"]["_meta"]["vesiro_indexer"]["shares"]["0"]["tally"]["filtered"],
        filtered_count as u64
    );
    fixture.index.delete_documents(&Vec::from_iter(documents[..100].iter().map(|(id, _)| id.clone())));
    fixture.verify_index("--repair").assert_success().assert_counters("records=100");
    assert_first_documents(&fixture, documents.len());
}

#[test]
fn dedupe_with_partitions_is_refused() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 1));
    let output = fixture.create_index("--dedupe url --partitions 2").run();
    output.assert_exit_code(2).assert_stderr_contains(&["--dedupe cannot be combined with --partitions 2"]);
}

#[test]
fn only_a_new_filter_raises_the_stored_format_and_an_unknown_one_is_refused() {
    let get_metadata = |fixture: &IndexFixture| fixture.index.get_definition()["mappings"]["_meta"].take();
    assert_eq!(get_metadata(&IndexFixture::new(Corpus::new(1, 1), "--language eng"))["vesiro_indexer"]["format"], 1);
    let fixture = IndexFixture::new(Corpus::new(1, 1), "--date-from 2024");
    let mut metadata = get_metadata(&fixture);
    assert_eq!(metadata["vesiro_indexer"]["format"], 2);
    metadata["vesiro_indexer"]["recipe"]["filters"]["future_filter"] = json!(true);
    fixture.index.request_json("PUT", "_mapping", json!({"_meta": metadata}));
    fixture.populate_index("").run().assert_failure().assert_stderr_contains(&["future_filter"]);
}
