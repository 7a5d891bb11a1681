//! The queries of a workload, run against indices that `populate` made from the same options.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{QUERY_TYPES, read_json_lines, write_workload};
use crate::support::{Compression, Corpus, Index, IndexFixture, Node, Record};

/// Runs the queries of the workload `out`, and returns each with its number of hits.
#[track_caller]
fn assert_queries_have_hits(fixture: &IndexFixture, index: &Index) -> Vec<(Value, u64)> {
    let run_query = |query: Value| {
        let response = index.request_json("POST", "_search", query["body"].clone());
        let hit_count = response["hits"]["total"]["value"].as_u64().unwrap();
        let result = &response["aggregations"]["result"];
        let has_result = result["buckets"][0].is_object() || result["count"].as_u64() > Some(0);
        assert!(hit_count > 0 && has_result == (query["type"] == "aggregation"), "{query} returned {response}");
        (query, hit_count)
    };
    read_json_lines(&fixture.sandbox, "out/queries.ndjson").into_iter().map(run_query).collect()
}

#[track_caller]
fn assert_exact_term_counts(results: &[(Value, u64)]) {
    for (query, hit_count) in results.iter().filter(|(query, _)| query["type"].as_str().unwrap().starts_with("term-")) {
        assert_eq!(query["hits"], *hit_count, "{query}");
    }
}

fn list_query_types(results: &[(Value, u64)]) -> Vec<&str> {
    let mut types: Vec<_> = results.iter().map(|(query, _)| query["type"].as_str().unwrap()).collect();
    types.dedup();
    types
}

#[test]
fn queries_of_the_smallest_size_have_hits_in_it_and_in_a_larger_index() {
    let fixture = IndexFixture::new(Corpus::new(2, 300), "--number-of-shards 2");
    write_workload(&fixture, "out", "--doc-total 400 --query-count 100")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("files=2 records=400");
    let expected = fixture.corpus.export_documents(&fixture.sandbox, "--format docs --doc-total 400").assert_success();
    assert!(fixture.sandbox.read_file("out/documents.ndjson") == expected.stdout.as_bytes());

    fixture.populate_index("--doc-total 400").assert_success();
    let results = assert_queries_have_hits(&fixture, &fixture.index);
    assert_eq!(list_query_types(&results), QUERY_TYPES);
    assert_eq!(BTreeSet::from_iter(results.iter().map(|(query, _)| query.to_string())).len(), 100);
    assert_exact_term_counts(&results);
    let list_counts = |name| results.iter().filter(move |(query, _)| query["type"] == name).map(|(_, count)| count);
    assert!(list_counts("term-rare").max() < list_counts("term-medium").min());
    assert!(list_counts("term-medium").max() < list_counts("term-common").min());

    fixture.populate_index("--doc-total 600").assert_success();
    assert_queries_have_hits(&fixture, &fixture.index);
}

#[test]
fn every_mapping_has_queries_of_all_types_with_hits() {
    let build_response = |number: usize| {
        let text = Record::page(number, 300).as_text().to_owned();
        let html = format!("<title>{{{{ title }}}}</title><p>{{% İstanbul ΟΔΟΣ can't {{# {text}</p>");
        let date = match number % 4 {
            0 => "2024".to_owned(),
            1 => "2024-03-01 10:00:00Z".to_owned(),
            _ => format!("2024-03-{:02}T10:20:30.999Z", 1 + number % 28),
        };
        Record::response(number, "Content-Type: text/html; charset=utf-8\r\n", html.as_bytes())
            .with_header("WARC-Date", &date)
    };
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(0, 0));
    let records: Vec<_> = (0..150).map(build_response).collect();
    fixture.sandbox.write_file("in.warc.gz", Compression::PerRecord.compress_records(&records));
    for mapping in ["cc-warc", "cc-page", "raw"] {
        let options = format!("--paths in.warc.gz --mapping {mapping}");
        let arguments = format!("workload {options} --doc-total 150 --query-count 60 --output out");
        fixture.sandbox.build_command(&arguments).assert_success();
        fixture.build_index_command(&format!("create {options}")).assert_success();
        fixture.populate_index("--doc-total 150").assert_success();
        let results = assert_queries_have_hits(&fixture, &fixture.index);
        assert_eq!(list_query_types(&results), QUERY_TYPES, "{mapping}");
        assert_exact_term_counts(&results);
        fixture.index.delete();
        std::fs::remove_dir_all(fixture.sandbox.get_path("out")).unwrap();
    }
}

#[test]
fn corpus_has_the_documents_of_a_partitioned_index_without_repeated_ids() {
    let mut files: Vec<Vec<_>> =
        (0..2).map(|file| (0..40).map(|page| Record::page(file * 40 + page, 300)).collect()).collect();
    files[0][5] = Record { block: b"absent from the index".into(), ..files[0][4].clone() };
    let fixture = IndexFixture::new(Corpus::from_records(files, Compression::PerRecord), "--partitions 2");
    write_workload(&fixture, "out", "--partitions 2 --doc-total 41 --query-count 30")
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=41 junk_records=1");
    fixture.populate_index("--doc-total 41 --partition 0").run().assert_exit_code(3);
    fixture.populate_index("--doc-total 41 --partition 1").assert_success();
    let documents = read_json_lines(&fixture.sandbox, "out/documents.ndjson");
    let ids = documents.iter().map(|document| document["record_id"].as_str().unwrap().to_owned());
    fixture.index.assert_document_ids(&Vec::from_iter(ids));
    assert_exact_term_counts(&assert_queries_have_hits(&fixture, &fixture.index));
}

#[test]
fn corpus_without_words_has_only_range_queries() {
    let corpus = Corpus::from_records(vec![vec![Record::new("conversion", 0, "1 2 3 🌊")]], Compression::PerRecord);
    let fixture = IndexFixture::new(corpus, "");
    write_workload(&fixture, "out", "--doc-total 1")
        .assert_success()
        .assert_stderr_contains(&["only 2 of 1000 distinct queries", "no query of these types: term-rare"]);
    fixture.populate_index("").assert_success();
    assert_eq!(list_query_types(&assert_queries_have_hits(&fixture, &fixture.index)), ["range"]);
}

#[test]
fn index_body_that_changes_a_queried_field_is_refused() {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 10));
    let default_analyzer = json!({"settings": {"analysis": {"analyzer": {"default": {"type": "english"}}}}});
    let build_body = |name: &str, field| json!({"mappings": {"properties": {name: field}}});
    for (mapping, body, expected) in [
        ("cc-wet", default_analyzer, "index.analysis.analyzer.default.type"),
        ("cc-wet", build_body("content", json!({"analyzer": "english"})), "content.analyzer"),
        ("cc-page", build_body("date", json!(null)), "date.type"),
        ("raw", json!({"mappings": {"dynamic": false}}), "mappings.dynamic"),
    ] {
        fixture.sandbox.write_file("body.json", body.to_string());
        write_workload(&fixture, "out", &format!("--doc-total 10 --index-body body.json --mapping {mapping}"))
            .run()
            .assert_exit_code(2)
            .assert_stderr_contains(&[expected, "could have no hits"]);
    }
    assert!(!fixture.sandbox.get_path("out").exists());
}
