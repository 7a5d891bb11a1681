//! Record filters: which records each option selects, and exact document counts in a filtered index.

use crate::support::{Compression, Corpus, IndexFixture, Record, Sandbox};

const LANGUAGE_HEADER: &str = "WARC-Identified-Content-Language";

#[test]
fn each_filter_selects_exactly_matching_records() {
    let (corpus, sandbox) = (Corpus::new(2, 100), Sandbox::new());
    let assert_filter_selects = |options: &str, predicate: &dyn Fn(&Record) -> bool| {
        let expected = corpus.list_ids_where(predicate);
        assert!((1..200).contains(&expected.len()));
        let output = corpus
            .export_documents(&sandbox, options)
            .assert_success()
            .assert_counters(&format!("filtered={}", 200 - expected.len()));
        assert_eq!(output.parse_ids(), expected, "{options}");
    };
    let length = corpus.files[0][0].block.len();
    assert_filter_selects("--language eng", &|page| page.get_header(LANGUAGE_HEADER).contains("eng"));
    assert_filter_selects("--language rus,zho", &|page| ["rus", "zho"].contains(&page.get_header(LANGUAGE_HEADER)));
    assert_filter_selects(&format!("--min-length {length}"), &|page| page.block.len() >= length);
    assert_filter_selects(&format!("--max-length {length}"), &|page| page.block.len() <= length);
    assert_filter_selects(r"--url-match ^https://site3\. --language deu", &|page| {
        page.get_header("WARC-Target-URI").contains("site3") && page.get_header(LANGUAGE_HEADER).contains("deu")
    });
}

#[test]
fn record_type_filter_accepts_list() {
    let records = ["request", "response", "metadata", "revisit"].map(|warc_type| Record::new(warc_type, 0, "x"));
    let corpus = Corpus::from_records(vec![records.to_vec()], Compression::PerRecord);
    let output = corpus.export_documents(&Sandbox::new(), "--record-type response,revisit").assert_success();
    assert_eq!(output.parse_ids(), [records[1].get_id(), records[3].get_id()]);
}

#[test]
fn filtered_index_stays_exact_across_runs_kills_and_hosts() {
    let mut fixture = IndexFixture::new(Corpus::new(3, 600), "--language rus");
    let russian_ids = fixture.corpus.list_ids_where(|page| page.get_header(LANGUAGE_HEADER) == "rus");
    fixture.populate_index("--doc-delta 33").assert_success();
    fixture.kill_during_run("--doc-delta 250");
    fixture.populate_index("--doc-delta 250").assert_success();
    fixture.index.assert_document_ids(&russian_ids[..283]);
    fixture.replace_sandbox();
    fixture.populate_index("--doc-total 300").assert_success();
    fixture.index.assert_document_ids(&russian_ids[..300]);
    fixture.verify_index("").assert_success();
}

#[test]
fn language_filter_without_language_headers_names_missing_header() {
    let pages = (0..300).map(|number| Record::page(number, 50).without_header(LANGUAGE_HEADER)).collect();
    let fixture = IndexFixture::new(Corpus::from_records(vec![pages], Compression::PerRecord), "--language deu");
    fixture
        .populate_index("--doc-delta 1")
        .run()
        .assert_exit(1, "source-exhausted")
        .assert_stderr_contains(&[LANGUAGE_HEADER]);
}

#[test]
fn filter_matching_no_record_logs_warning() {
    let output = Corpus::new(1, 300).export_documents(&Sandbox::new(), "--url-match nowhere").assert_success();
    output.assert_counters("records=0 filtered=300").assert_stderr_contains(&["WARN", "filter"]);
}

#[test]
fn unknown_language_code_is_rejected_with_suggestion() {
    let (corpus, sandbox) = (Corpus::new(1, 5), Sandbox::new());
    for (code, expected) in [("ger", "use deu"), ("fr", "use fra"), ("pt-BR", "use por"), ("qqq", "ISO 639-3")] {
        corpus
            .export_documents(&sandbox, &format!("--language eng,{code}"))
            .run()
            .assert_exit_code(2)
            .assert_stderr_contains(&[code, expected]);
    }
    corpus.export_documents(&sandbox, "--language eng,bih,blu,sux,zho").assert_success();
}

#[test]
fn stored_spec_with_unknown_language_code_still_opens() {
    let mut fixture = IndexFixture::new(Corpus::new(1, 50), "--language rus");
    let mut metadata_json = fixture.index.get_definition()["mappings"]["_meta"].to_string();
    metadata_json = metadata_json.replace("\"rus\"", "\"rus\",\"ger\"");
    fixture.index.request_json(
        "PUT",
        "_mapping",
        serde_json::from_str(&format!("{{\"_meta\":{metadata_json}}}")).unwrap(),
    );
    fixture.replace_sandbox();
    fixture.populate_index("--doc-total 5").run().assert_exit(0, "completed");
    assert!(fixture.get_status().to_string().contains("\"ger\""));
}

#[test]
fn exhausted_source_error_names_the_rejecting_filters() {
    let fixture = IndexFixture::new(Corpus::new(1, 100), "--language rus --min-length 999999 --max-length 2m");
    let russian_count = fixture.corpus.list_ids_where(|page| page.get_header(LANGUAGE_HEADER) == "rus").len();
    let language_cause = format!("--language rus rejected {}", 100 - russian_count);
    let length_cause = format!("--min-length 999999 rejected {russian_count}");
    let run_populate = || fixture.populate_index("--doc-delta 1 --quiet").run().assert_exit_code(1);
    run_populate().assert_stderr_contains(&[&language_cause, &length_cause]).assert_output_excludes("--max-length");
    // The second run reads no record.
    run_populate().assert_stderr_contains(&["its filters are --language rus --min-length 999999"]);
    let output = fixture.corpus.export_documents(&fixture.sandbox, "--doc-total 1 --domain de").run();
    output.assert_exit(1, "source-exhausted").assert_stderr_contains(&["--domain de rejected 100"]);
}
