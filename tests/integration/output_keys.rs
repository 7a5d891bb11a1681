//! Pins the keys of every JSON output. Serde derives them from field names, so a rename would change them silently.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{COLLECTION, Corpus, IndexFixture, Node, Sandbox, generate_unique_name};

const INDEX_SPEC_KEYS: &str =
    "collection seed mapping codec number_of_shards number_of_replicas enable_source index_body
    partitions filters.languages filters.min_length filters.max_length filters.url_match filters.record_types";
const RUN_KEYS: &str = "partition started ended request.doc_delta outcome documents
    pace.seconds pace.documents pace.sent_bytes pace.input_bytes pace.input_left";
const POSITION_KEYS: &str = "files_done files file offset";
const OVERVIEW_KEYS: &str = "uuid index_name collection mapping document_count busy";
const DATASET_KEYS: &str = "name index format files bytes documents with_other_fields notes query
    fields[].name fields[].type fields[].examples fields[].misfits";
const AUTOINDEX_RUN_KEYS: &str = "number started ended outcome files records";

/// Collects the path of each leaf. `[]` stands for the elements of an array of objects.
fn collect_key_paths(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
    match value {
        // The keys of the example query depend on the indexed data.
        Value::Object(members) if !path.ends_with(".query") => {
            members.iter().for_each(|(key, member)| collect_key_paths(member, &format!("{path}.{key}"), paths));
        }
        Value::Array(elements) if elements.iter().any(Value::is_object) => {
            elements.iter().for_each(|element| collect_key_paths(element, &format!("{path}[]"), paths));
        }
        _ => _ = paths.insert(path.to_owned()),
    }
}

/// Each of `groups` is the path of an object and the whitespace-separated key paths below it.
#[track_caller]
fn assert_key_paths(output: &Value, groups: &[(&str, &str)]) {
    let mut actual = BTreeSet::new();
    collect_key_paths(output, "", &mut actual);
    let expected: BTreeSet<_> = groups
        .iter()
        .flat_map(|(parent, keys)| keys.split_whitespace().map(move |key| format!("{parent}.{key}")))
        .collect();
    let (missing, unexpected) = (&expected - &actual, &actual - &expected);
    assert!(actual == expected, "missing keys: {missing:?}\nunexpected keys: {unexpected:?}\noutput: {output}");
}

#[test]
fn status_verify_and_records_json_have_pinned_keys() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.corpus.corrupt_record(0, 5);
    fixture.populate_index("--doc-delta 250").run().assert_exit_code(3);
    let status_keys = "index_name uuid document_count live_count size_bytes number_of_replicas number_of_shards codec
        enable_source junk_records running runner unfinished segment_count max_segments_per_shard listing.files
        listing.digest";
    assert_key_paths(
        &fixture.get_status(),
        &[
            ("", status_keys),
            (".recipe", INDEX_SPEC_KEYS),
            (".position", POSITION_KEYS),
            (".last_run", RUN_KEYS),
            (".partitions[]", "partition document_count unfinished"),
            (".partitions[].position", POSITION_KEYS),
        ],
    );
    assert_key_paths(
        &fixture.verify_index("--json").run().parse_json(),
        &[("", "expected live missing repaired surplus repeated missing_ids surplus_ids")],
    );
    assert_key_paths(&fixture.list_records(), &[("[]", OVERVIEW_KEYS)]);
    assert_key_paths(
        &fixture.get_record(),
        &[
            ("", OVERVIEW_KEYS),
            (".recipe", INDEX_SPEC_KEYS),
            (".files[]", "file size"),
            (".runs[]", RUN_KEYS),
            (".junk[]", "file offset id reason refused"),
        ],
    );
}

#[test]
fn status_json_with_pending_target_has_pinned_keys() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.kill_during_run("--doc-total 500");
    let status = fixture.get_status();
    for target in [&status["unfinished"], &status["partitions"][0]["unfinished"]] {
        assert_key_paths(target, &[("", "request.doc_total documents whole bytes is_extrapolated junk_before")]);
    }
}

#[test]
fn populate_dry_run_and_decision_json_have_pinned_keys() {
    let fixture = IndexFixture::with_small_corpus();
    let plan_keys = "index_name uuid partition request.doc_delta documents_now documents_at_end documents_to_add files
        files_done next_file estimate warnings";
    assert_key_paths(
        &fixture.populate_index("--doc-delta 10 --dry-run").assert_success().parse_json(),
        &[("", plan_keys), (".recipe", INDEX_SPEC_KEYS)],
    );
    assert_key_paths(
        &fixture.populate_index("--doc-delta 500000 --max-minutes 0.0001").run().assert_exit_code(4).parse_json(),
        &[
            ("", "reason max_minutes"),
            (".estimate", "low_seconds high_seconds basis"),
            (".options[]", "id description command"),
        ],
    );
}

#[test]
fn records_output_has_pinned_mapping_names() {
    for (mapping, expected) in [("raw", "Raw"), ("cc-wet", "CcWet"), ("cc-warc", "CcWarc")] {
        let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 1));
        let collection = if mapping == "cc-warc" { COLLECTION.replace("wet", "warc") } else { COLLECTION.to_owned() };
        fixture.build_index_command(&format!("create --collection {collection} --mapping {mapping}")).assert_success();
        let table = fixture.sandbox.build_command("records list").assert_success().stdout;
        assert_eq!(table.split('\t').nth(3), Some(expected), "{table}");
        assert_eq!([&fixture.list_records()[0]["mapping"], &fixture.get_record()["mapping"]], [expected; 2]);
    }
}

/// Writes `data`, with a link, shared keys, timestamps, a type mismatch, junk, a secret and each kind of ignored file.
fn write_autoindex_input(sandbox: &Sandbox) {
    let user_rows: String = (0..300).map(|row| format!("u{row}x,{row}\n")).collect();
    let log_lines: String =
        (0..300).map(|line| format!("2025-03-{:02}T10:00:00Z INFO seen who=u{line}x\n", 1 + line / 20)).collect();
    for (path, content) in [
        ("users/a.csv", format!("user,score\n{user_rows}u300x,unknown\nu301x,1,extra\n").as_str()),
        ("logs/a.log", &log_lines),
        ("notes/a.md", "[next](b.md)"),
        ("notes/b.md", "# B"),
        ("a.bin", "\0\u{1}\u{2}\u{3}\0\u{4}\u{5}\u{6}"),
        ("id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----\nFAKE0123456789\n-----END OPENSSH PRIVATE KEY-----\n"),
        (".gitignore", "ignored.txt\n"),
        ("ignored.txt", "text"),
        ("excluded.txt", "text"),
    ] {
        sandbox.write_file(&format!("data/{path}"), content);
    }
    sandbox.build_shell_command("ln -s notes/a.md data/link.md && mkfifo data/fifo").assert_success();
}

#[test]
fn autoindex_json_outputs_have_pinned_keys() {
    let (node, sandbox, prefix) = (Node::get_shared(), Sandbox::new(), generate_unique_name());
    let [edges, catalog, _dataset_indices @ ..] = &["edges", "catalog", "users", "logs", "notes"]
        .map(|suffix| node.get_index_handle(&format!("{prefix}-{suffix}")));
    let run_autoindex = |arguments: &str| {
        sandbox.build_command(&format!("autoindex {arguments} --url {} --prefix {prefix}", node.url)).run()
    };
    write_autoindex_input(&sandbox);

    assert_key_paths(
        &run_autoindex("data --exclude excluded.txt --dry-run").parse_json(),
        &[
            ("", "folder files files_to_send bytes_to_send files_gone estimate datasets[].time"),
            (".datasets[]", DATASET_KEYS),
            (".junk_files[]", "path reason"),
            (".secret_files[]", "path reason"),
            (".ignored.hidden", "files directories"),
            (".ignored.gitignore", "files directories"),
            (".ignored.excluded", "files directories"),
            (".ignored.symbolic_link", "files directories"),
            (".ignored.special_file", "files directories"),
        ],
    );

    run_autoindex("data --exclude excluded.txt").assert_exit_code(3);
    let status_keys = "state runner folder prefix url files files_remaining bytes_remaining junk_files junk_records
        documents";
    assert_key_paths(
        &run_autoindex("status --json").parse_json(),
        &[
            ("", status_keys),
            (".datasets[]", "name index format files documents live_documents"),
            (".last_run", AUTOINDEX_RUN_KEYS),
        ],
    );

    let map = run_autoindex("map --json").parse_json();
    assert_key_paths(
        &map,
        &[
            // `time` is null in a dataset without a date field.
            ("", "prefix folder edges datasets[].time"),
            (".datasets[]", DATASET_KEYS),
            (".datasets[].time", "field first last histogram interval_ms"),
            (".most_linked[]", "path links"),
            (".correlations[]", "a_dataset a_field b_dataset b_field sampled found examples"),
            (".junk_files[]", "path reason"),
            (".junk_records[]", "path reason records[].offset records[].reason"),
            (".secret_files[]", "path reason"),
            (".runs[]", AUTOINDEX_RUN_KEYS),
        ],
    );
    let users = map["datasets"].as_array().unwrap().iter().find(|dataset| dataset["name"] == "users").unwrap();
    assert_eq!(users["fields"][1]["misfits"], 1, "{users}");

    assert_key_paths(
        &edges.search_all(json!({}))[0]["_source"],
        &[("", "type src dst src_path dst_path src_file dst_file src_index dst_index anchor")],
    );
    assert_key_paths(
        &catalog.search_all(json!({"query": {"term": {"kind": "files_listed"}}}))[0]["_source"],
        &[("", "kind"), (".files_listed[]", "path bytes dataset documents encoding")],
    );
    assert_key_paths(&catalog.get_definition()["mappings"]["_meta"], &[(".autoindex", "format prefix folder host")]);
}
