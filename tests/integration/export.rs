//! `export`: writes the documents that `populate` would index, without a node or a state store.

use serde_json::{Value, json};

use crate::support::{Corpus, IndexFixture, Sandbox, gunzip, send_request};

#[test]
fn export_bulk_format_is_accepted_by_node() {
    let fixture = IndexFixture::with_small_corpus();
    let output = fixture
        .corpus
        .export_documents(&fixture.sandbox, "--doc-total 250")
        .assert_success()
        .assert_counters("files=2 records=250");
    assert_eq!(output.parse_ids(), fixture.corpus.list_first_ids(250));
    let url = format!("{}/{}/_bulk", fixture.index.node.url, fixture.index.name);
    let response =
        send_request("POST", &url, &[("Content-Type", "application/x-ndjson")], output.stdout.as_bytes()).unwrap();
    assert_eq!(response.parse_json()["errors"], false);
    fixture.assert_first_documents(250);
}

#[test]
fn export_docs_format_equals_source_stored_by_populate() {
    let fixture = IndexFixture::new(Corpus::new(2, 20), "--enable-source");
    fixture.populate_index("").assert_success();
    let mut exported_documents =
        fixture.corpus.export_documents(&fixture.sandbox, "--format docs").assert_success().parse_json_lines();
    exported_documents.sort_by_key(|document| document["record_id"].to_string());
    let stored_documents =
        fixture.index.search_all(json!({"sort": "record_id"})).into_iter().map(|mut hit| hit["_source"].take());
    assert_eq!(exported_documents.len(), 40);
    assert_eq!(Value::from(exported_documents), Value::from_iter(stored_documents));
}

#[test]
fn export_to_gz_path_compresses_output() {
    let (corpus, sandbox) = (Corpus::new(2, 100), Sandbox::new());
    let expected = corpus.export_documents(&sandbox, "").assert_success().stdout;
    for name in ["out.ndjson", "out.ndjson.gz"] {
        assert_eq!(corpus.export_documents(&sandbox, &format!("--output {name}")).assert_success().stdout, "");
    }
    assert!(sandbox.read_file("out.ndjson") == expected.as_bytes());
    assert!(gunzip(&sandbox.read_file("out.ndjson.gz")) == expected.as_bytes());
}

#[test]
fn export_beyond_source_exits_source_exhausted() {
    let output =
        Corpus::new(1, 10).export_documents(&Sandbox::new(), "--doc-total 11").run().assert_exit(1, "source-exhausted");
    assert_eq!(output.parse_ids().len(), 10);
}

#[test]
fn export_succeeds_on_closed_pipe_and_fails_on_full_disk() {
    let (corpus, sandbox) = (Corpus::new(1, 2000), Sandbox::new());
    let export_command = format!("vesiro-indexer export --paths {} --mapping cc-wet", corpus.get_path(0).display());
    let output =
        sandbox.build_shell_command(&format!("set -o pipefail; {export_command} | head -n 2")).assert_success();
    assert_eq!(output.parse_ids(), corpus.list_first_ids(1));
    sandbox
        .build_shell_command(&format!("{export_command} >/dev/full"))
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["space"]);
}
