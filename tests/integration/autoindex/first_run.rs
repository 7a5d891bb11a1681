//! The first `autoindex` run on a directory: datasets, field types, junk, dry runs and rejected indices.

use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use super::{DirectoryFixture, generate_log_lines};
use crate::support::{Compression, ErrorResponse, Fault, Record, gzip};

#[test]
fn mixed_directory_produces_typed_indices_and_a_catalog() {
    let directory = DirectoryFixture::new();
    let pages: Vec<_> =
        [Record::warcinfo(0)].into_iter().chain((0..5).map(|number| Record::page(number, 200))).collect();
    directory
        .write_file("app.log", generate_log_lines(0..3) + "2025-03-01T10:00:00Z ERROR boom\n\tat Main.run\n")
        .write_file("old/app.log.1.gz", gzip(generate_log_lines(3..5).as_bytes()))
        .write_file("people/a.csv", "user;zip;paid;since;from;ok\nann;01234;1,5;31.01.2024;10.0.0.1;true\n")
        .write_file(
            "events.bin",
            zstd::encode_all(&b"{\"_id\":\"x\",\"who\":{\"name\":\"ann\"},\"n\":1}\n"[..], 1).unwrap(),
        )
        .write_file("notes/a.md", "# Plan\n\nBuy apples.\n")
        .write_file("crawl/a.gz", Compression::PerRecord.compress_records(&pages[..4]))
        .write_file("crawl/b.zst", zstd::encode_all(&Compression::None.compress_records(&pages[4..])[..], 1).unwrap())
        .write_file("empty.log", "")
        .write_file("logo.txt", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    let output = directory
        .build_plain_command()
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("files=7 records=14 datasets=5 junk_files=1");
    let phases = "starting walk hash scan prepare snapshot index finalize-catalog finalize-refresh finalize-verify";
    assert_eq!(output.list_phases().join(" "), phases);
    assert_eq!(directory.list_indices(), ["catalog", "crawl", "jsonl", "logs", "notes", "people"]);

    let expected = json!({"ax_path": "app.log", "ax_line": 4, "ax_offset": 135, "timestamp": "2025-03-01T10:00:00Z", "level": "ERROR", "message": "boom\n\tat Main.run"});
    assert_eq!(directory.list_documents("logs")[3], expected);
    let mapping = directory.node.get_json(&format!("{}/_mapping", directory.get_index_name("people")));
    let properties = &mapping[directory.get_index_name("people")]["mappings"]["properties"];
    let types = ["user", "zip", "paid", "since", "from", "ok"].map(|name| properties[name]["type"].clone());
    assert_eq!(types, ["keyword", "keyword", "double", "date", "ip", "boolean"]);
    for (dataset, query) in [
        ("people", json!({"term": {"from": "10.0.0.0/8"}})),
        ("jsonl", json!({"term": {"who.name": "ann"}})),
        ("notes", json!({"match": {"text": "apples"}})),
        (
            "crawl",
            json!({"bool": {"filter": [{"ids": {"values": [pages[5].get_id()]}}, {"term": {"ax_path": "crawl/b.zst"}}]}}),
        ),
    ] {
        assert_eq!(directory.search_documents(dataset, query).len(), 1, "{dataset}");
    }

    let catalog = directory.get_catalog();
    assert_eq!(catalog["junk_files"][0]["path"], "logo.txt");
    for dataset in catalog["datasets"].as_array().unwrap() {
        let hits = directory.node.request_json(
            "POST",
            &format!("{}/_search", dataset["index"].as_str().unwrap()),
            dataset["query"].clone(),
        );
        assert!(hits["hits"]["total"]["value"].as_u64() > Some(0), "{dataset}");
    }
    let map_output = directory.build_command("map").assert_success().stdout;
    assert!(
        ["people", "01234", "image/png", "_search"].iter().all(|fragment| map_output.contains(fragment)),
        "{map_output}"
    );
    let status = directory.get_status();
    assert_eq!(
        (&status["state"], &status["documents"], &status["datasets"][0]["live_documents"]),
        (&json!("finished"), &json!(14), &json!(5))
    );
}

#[test]
fn hidden_ignored_excluded_and_symlinked_files_are_skipped() {
    let directory = DirectoryFixture::new();
    for path in ["a.txt", ".secret", ".git/b.txt", "build/c.txt", "deep/d.tmp", "deep/vendor/e.txt", "../outside/f.txt"]
    {
        directory.write_file(path, "Some words.");
    }
    directory.write_file(".gitignore", "build/\n!.secret\n");
    std::fs::write(directory.get_path("").join(std::ffi::OsStr::from_bytes(b"caf\xe9 \"\n.txt")), "Some words.")
        .unwrap();
    std::os::unix::fs::symlink("../outside", directory.get_path("link")).unwrap();
    std::os::unix::fs::symlink("../outside/f.txt", directory.get_path("link.txt")).unwrap();
    directory
        .build_plain_command()
        .args("--exclude *.tmp --exclude vendor --state-dir data/state")
        .run()
        .assert_exit(0, "completed");
    assert_eq!(directory.list_field_values("text", "ax_path"), json!(["a.txt", "caf\\xe9 \"\n.txt"]));
}

#[test]
fn values_and_fields_outside_the_sample_are_stored_and_counted() {
    let directory = DirectoryFixture::new();
    let sampled_lines = "{\"n\":1,\"at\":\"2025-03-01\",\"o\":{\"k\":true}}\n".repeat(10_000);
    let unsampled_line = r#"{"n":"007","at":"soon","o":3,"late":{"deep":"needle"},"n.x":1,"":{"":2}}"#;
    directory.write_file("a.gz", gzip(format!("{sampled_lines}{unsampled_line}\n").as_bytes()));
    directory.run_autoindex().assert_counters("records=10001").assert_stderr_contains(&["1 values of n do not fit"]);
    let hits: Vec<Value> =
        directory.search_documents("jsonl", json!({"match": {"ax_other": "needle"}})).into_values().collect();
    assert_eq!((&hits[0]["n_as_text"], &hits[0]["late"]["deep"]), (&json!("007"), &json!("needle")));
    assert_eq!(directory.search_documents("jsonl", json!({"match": {"at_as_text": "soon"}})).len(), 1);
    let dataset = &directory.get_catalog()["datasets"][0];
    assert_eq!((&dataset["fields"][0]["misfits"], &dataset["with_other_fields"]), (&json!(1), &json!(1)));
}

#[test]
fn wide_and_deep_documents_stay_within_mapping_limits() {
    let directory = DirectoryFixture::new();
    let mut wide: Value = (0..1500).map(|number| (format!("f{number}"), json!(number))).collect();
    wide["long"] = "x".repeat(40_000).into();
    let deep = (0..40).fold(json!(1), |inner, _| json!({"a": inner}));
    directory.write_file("wide/a.json", wide.to_string()).write_file("deep/a.json", deep.to_string());
    directory.run_autoindex().assert_counters("records=2");
    assert_eq!(directory.list_documents("wide")[0]["f1499"], 1499);
}

#[test]
fn invalid_and_rejected_entries_are_listed_with_their_reasons() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.jsonl", "{\"n\":1}\n{\"n\":\n{\"n\":3}\n{\"n\":4}\n");
    directory.proxy.set_bulk_rule(|bulk| {
        Fault::RejectItems(
            ErrorResponse::UNPARSABLE,
            bulk.ids.iter().filter(|id| id.ends_with("-14")).cloned().collect(),
        )
    });
    directory
        .build_plain_command()
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=2 junk_files=0 junk_records=2");
    assert_eq!(directory.list_field_values("jsonl", "n"), json!([1, 4]));
    let junk = directory.get_catalog()["junk_records"][0]["records"].to_string();
    assert!(junk.contains("line 2: not valid JSON") && junk.contains("mapper_parsing_exception"), "{junk}");
}

#[test]
fn foreign_index_is_not_modified_and_other_datasets_are_indexed() {
    let directory = DirectoryFixture::new();
    let foreign_index = directory.get_index_name("logs");
    directory.node.request_json("PUT", &format!("{foreign_index}/_doc/1"), json!({"mine": true}));
    directory
        .write_file("a.log", generate_log_lines(0..3))
        .write_file("b.log", generate_log_lines(0..3))
        .write_file("a.txt", "Some words.");
    directory
        .build_plain_command()
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=1 datasets=1 junk_files=2 datasets_refused=1 files_refused=2")
        .assert_stderr_contains(&[&foreign_index, "--prefix"]);
    assert_eq!(directory.list_documents("logs"), [json!({"mine": true})]);

    directory.node.get_index_handle(&foreign_index).delete();
    directory.run_autoindex().assert_counters("records=6 datasets=2 junk_files=0");
}

#[test]
fn rejected_index_creation_marks_the_dataset_files_as_junk() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..3)).write_file("a.txt", "Some words.");
    directory.proxy.set_request_rule(|request| match request.method == "PUT" && request.target.ends_with("-logs") {
        true => Fault::Reject(ErrorResponse(400, "validation_exception", "this cluster has no room for more shards")),
        false => Fault::None,
    });
    directory
        .build_plain_command()
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=1 datasets_refused=1 files_refused=1")
        .assert_stderr_contains(&["no room for more shards"]);
}

#[test]
fn dry_run_and_exceeded_max_minutes_write_nothing() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..20_000));
    let files_before = directory.sandbox.list_files("..");
    let plan = directory.build_plain_command().arg("--dry-run").run().assert_exit(0, "dry-run").parse_json();
    assert_eq!(
        (&plan["datasets"][0]["index"], &plan["files_to_send"]),
        (&json!(directory.get_index_name("logs")), &json!(1))
    );
    assert_eq!((directory.sandbox.list_files(".."), directory.list_indices()), (files_before, vec![]));

    let decision = directory
        .build_plain_command()
        .args("--max-minutes 0.0001")
        .run()
        .assert_exit(4, "needs-decision")
        .parse_json();
    assert!(
        decision["estimate"]["high_seconds"].as_f64() > Some(0.0) && decision["options"][0].is_object(),
        "{decision}"
    );
    assert_eq!(directory.list_indices(), [""; 0]);
    directory
        .build_plain_command()
        .args("--max-minutes 100")
        .run()
        .assert_exit(0, "completed")
        .assert_counters("records=20000");
}

#[test]
fn headers_that_differ_only_in_letter_case_get_a_warning() {
    let directory = DirectoryFixture::new();
    directory.write_file("old/a.csv", "id,name,paid\n1,ann,2\n").write_file("goods/a.csv", "ID,price,stock\n1,2,3\n");
    directory.build_plain_command().assert_success().assert_output_excludes("letter case");

    directory.write_file("new/a.csv", "ID,Name,Paid\n2,bo,3\n");
    directory
        .build_plain_command()
        .assert_success()
        .assert_stderr_contains(&[r#""ID" in the dataset new and "id" in old differ only in letter case"#]);
    directory.build_plain_command().assert_success().assert_output_excludes("letter case");

    directory.write_file("goods/b.csv", "ID,price,stock,Stock\n2,3,4,5\n");
    directory
        .build_plain_command()
        .assert_success()
        .assert_stderr_contains(&[r#""stock" in the dataset goods and "Stock" in goods"#]);

    directory.write_file("wide/a.csv", "id,PRICE,stock,size,weight,shelf\n3,4,5,6,7,8\n");
    directory
        .build_plain_command()
        .assert_success()
        .assert_stderr_contains(&[r#""ID" in the dataset goods and "id" in wide"#]);
}
