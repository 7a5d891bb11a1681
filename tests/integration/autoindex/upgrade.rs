//! Upgrade of a format 1 journal. The fixture contains the files, the journal and the indices of one run.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use vesiro_indexer::state_store::{StateStore, build_key};
use xxhash_rust::xxh3::xxh3_128;

use super::{DirectoryFixture, generate_log_lines, read_fixture};

#[derive(Deserialize)]
struct StoredRun {
    files: BTreeMap<String, String>,
    /// Keys and values, with a character for each byte.
    journal: Vec<[String; 2]>,
    indices: BTreeMap<String, StoredIndex>,
}

#[derive(Deserialize)]
struct StoredIndex {
    uuid: String,
    mappings: Value,
    documents: BTreeMap<String, Value>,
}

/// The journal is in the directory that format 1 chose for a URL that the runs do not use.
fn restore_format_1_run() -> DirectoryFixture {
    let directory = DirectoryFixture::new();
    std::fs::create_dir(directory.get_path("")).unwrap();
    let text = include_str!("../stored/autoindex-1.json")
        .replace("/tmp/example/data", directory.get_path("").canonicalize().unwrap().to_str().unwrap())
        .replace("example-prefix", &directory.prefix);
    let mut fixture: StoredRun = serde_json::from_str(&text).unwrap();
    fixture.files.iter().for_each(|(path, content)| _ = directory.write_file(path, content));
    for (name, stored) in &fixture.indices {
        let index = std::mem::ManuallyDrop::new(directory.node.get_index_handle(&directory.get_index_name(name)));
        index.request_json("PUT", "", json!({"settings": {"number_of_replicas": 0}, "mappings": stored.mappings}));
        stored
            .documents
            .iter()
            .for_each(|(id, document)| _ = index.request_json("PUT", &format!("_doc/{id}"), document.clone()));
        let uuid = index.get_uuid();
        fixture.journal.iter_mut().for_each(|[_, value]| *value = value.replace(&stored.uuid, &uuid));
    }
    let url_hash = xxhash_rust::xxh3::xxh3_64(b"http://127.0.0.1:9200");
    let store = StateStore::open(
        &directory.sandbox.get_path(&format!("records/autoindex/{}-{url_hash:016x}", directory.prefix)),
    );
    let entries = fixture
        .journal
        .iter()
        .map(|entry| entry.each_ref().map(|text| Vec::from_iter(text.chars().map(|byte| byte as u8))));
    store
        .unwrap()
        .write(|writer| entries.into_iter().try_for_each(|[key, value]| writer.put_bytes(&key, &value)))
        .unwrap();
    directory
}

#[test]
fn format_1_journal_is_upgraded_without_secrets_and_misparsed_values() {
    let directory = restore_format_1_run();
    let run_autoindex = || {
        directory.build_command("data").env("VESIRO_INDEXER_RECORDS_PATH", directory.sandbox.get_path("records")).run()
    };
    directory.append_to_file("logs/app.log", &generate_log_lines(3..4));
    let output = run_autoindex().assert_exit(0, "completed").assert_counters("files_deleted=4 files_ignored=4");
    // The appended line, and the three rows whose decimal points were read as thousands separators.
    output.assert_counters("files=2 records=4");
    assert_eq!(directory.list_field_values("weights", "weight"), json!(["1.250", "2.500", "12.125"]));
    assert_eq!((directory.list_documents("logs").len(), directory.list_documents("edges").len()), (4, 1));
    directory.assert_stored_nowhere("FAKE");
    assert!(!directory.get_catalog().to_string().contains("hunter2"));
    run_autoindex().assert_exit(0, "completed").assert_counters("records=0");
}

#[test]
fn file_that_an_earlier_release_recorded_as_junk_is_indexed() {
    let (directory, workbook) = (DirectoryFixture::new(), read_fixture("shop.xlsx"));
    directory.write_file("a.log", generate_log_lines(0..3));
    directory.build_command("data --state-dir journal").assert_success();
    let store = StateStore::open(&directory.sandbox.get_path("journal")).unwrap();
    let hash = xxh3_128(&workbook);
    for (path, settings) in [("format-1.xlsx", json!({})), ("format-2.xlsx", json!({"version": 1}))] {
        directory.write_file(path, &workbook);
        let record = json!({
            "name": {"path": path}, "settings": settings,
            "content": {"junk": "binary content is not a supported format"},
            "fingerprint": {"length": workbook.len(), "hash": [(hash >> 64) as u64, hash as u64], "stamp": null},
        });
        let key = build_key("folder-file", "autoindex", &xxh3_128(path.as_bytes()).to_be_bytes()[..10]);
        store.write(|transaction| transaction.put(&key, &record)).unwrap();
    }
    drop(store);
    assert_eq!(
        directory.build_command("status --state-dir journal --json").assert_success().parse_json()["junk_files"],
        2
    );
    directory.build_command("data --state-dir journal").run().assert_exit(0, "completed").assert_counters("records=10");
}
