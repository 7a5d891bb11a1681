//! `index create`: the settings and mappings sent to the node, and the validation of options.

use serde_json::json;

use crate::support::{COLLECTION, Corpus, ErrorResponse, Fault, IndexFixture, Node};

fn create_fixture_without_index() -> IndexFixture {
    IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 50))
}

#[test]
fn create_defaults_to_one_shard_no_replicas_and_source_disabled() {
    let fixture = create_fixture_without_index().with_index("");
    let settings = ["number_of_shards", "number_of_replicas"].map(|name| fixture.index.get_setting(name));
    assert_eq!(settings, ["1", "0"]);
    let mappings = &fixture.index.get_definition()["mappings"];
    assert_eq!(mappings["_source"]["enabled"], false);
    assert!(mappings["_meta"].to_string().contains(COLLECTION), "{mappings}");
    assert!(fixture.get_status()["recipe"].to_string().contains(COLLECTION));
}

#[test]
fn create_applies_options_as_index_settings() {
    let options = "--codec best_compression --number-of-shards 3 --number-of-replicas 1 --enable-source";
    let fixture = create_fixture_without_index().with_index(options);
    let settings = ["codec", "number_of_shards", "number_of_replicas"].map(|name| fixture.index.get_setting(name));
    assert_eq!(settings, ["best_compression", "3", "1"]);
    assert_ne!(fixture.index.get_definition()["mappings"]["_source"]["enabled"], false);
    fixture.assert_populate_completes(40);
}

#[test]
fn create_maps_fields_to_documented_types() {
    let common_fields = "content:text content_length:long content_type:keyword version:keyword date:date record_id:keyword \
                  warc_type:keyword target_uri:text block_digest:keyword";
    let wet_fields = "refers_to:keyword identified_content_language:keyword";
    let warc_fields = "ip_address:ip payload_digest:keyword identified_payload_type:keyword truncated:keyword \
                concurrent_to:keyword warcinfo_id:keyword protocol:keyword cipher_suite:keyword";
    for (collection, specific_fields) in [("cc-wet2024", wet_fields), ("cc-warc2024-shuffled", warc_fields)] {
        let fixture = create_fixture_without_index();
        fixture.build_index_command(&format!("create --collection {collection}")).assert_success();
        let fields = &fixture.index.get_definition()["mappings"]["properties"];
        for (name, field_type) in
            common_fields.split(' ').chain(specific_fields.split(' ')).map(|pair| pair.split_once(':').unwrap())
        {
            assert_eq!(fields[name]["type"], field_type, "{name} in {collection}");
        }
        let keyword = json!({"keyword": {"type": "keyword", "ignore_above": 256}});
        assert_eq!(fields["target_uri"]["fields"], keyword);
        assert_eq!(fields["warc_info"]["properties"]["filename"]["fields"], keyword);
    }
}

#[test]
fn create_without_index_name_uses_collection_name() {
    let (_server, node) = Node::lock_exclusive();
    let mut fixture = IndexFixture::without_index(&node, Corpus::new(1, 50));
    fixture.index = node.get_index_handle(COLLECTION);
    fixture.build_command(&format!("create --collection {COLLECTION}")).assert_success();
    fixture.assert_populate_completes(10);
}

#[test]
fn create_with_existing_name_fails_and_keeps_index() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 10").assert_success();
    fixture.create_index("").run().assert_exit_code(1).assert_stderr_contains(&[&fixture.index.name, "exists"]);
    fixture.assert_first_documents(10);
    assert_eq!(fixture.list_records().as_array().unwrap().len(), 1);
}

#[test]
fn create_merges_index_body_over_built_in_definition() {
    let fixture = create_fixture_without_index();
    let body = json!({
        "settings": {
            "index": {"sort.field": "content_length", "refresh_interval": "17s"},
            "analysis": {"analyzer": {"case_sensitive": {"tokenizer": "standard"}}},
        },
        "mappings": {"properties": {"content": {"analyzer": "case_sensitive"}}},
    });
    fixture.sandbox.write_file("body.json", body.to_string());
    fixture.create_index("--index-body body.json").assert_success();
    fixture.assert_populate_completes(50);
    assert_eq!(fixture.index.get_setting("sort.field"), "content_length");
    assert_eq!(fixture.index.get_setting("refresh_interval"), "17s");
    assert_eq!(fixture.index.get_definition()["mappings"]["properties"]["date"]["type"], "date");
    let count_matches = |word| fixture.index.search_ids(json!({"match": {"content": word}})).len();
    assert_eq!(["Küste", "küste"].map(count_matches), [10, 0]);
}

#[test]
fn create_with_invalid_options_leaves_no_index_or_record() {
    let fixture = create_fixture_without_index();
    fixture.sandbox.write_file("body.json", r#"{"mappings": {"properties": {"content": {"analyzer": "absent"}}}}"#);
    fixture.sandbox.write_file("broken.json", "{");
    for (options, expected_message) in [
        ("--index-body body.json", "absent"),
        ("--index-body broken.json", "broken.json"),
        ("--codec unheard_of", "codec"),
        ("--mapping cc-warc", "cc-wet"),
        ("--url-match (", "--url-match"),
    ] {
        fixture.create_index(options).run().assert_failure().assert_stderr_contains(&[expected_message]);
        assert!(!fixture.index.exists(), "{options}");
        assert_eq!(fixture.list_records(), json!([]), "{options}");
    }
}

#[test]
fn create_rejects_option_conflicting_with_index_body_and_status_shows_body_settings() {
    let fixture = create_fixture_without_index();
    let settings = json!({"index": {"number_of_shards": "3"}, "codec": "best_compression"});
    fixture
        .sandbox
        .write_file("body.json", json!({"settings": settings, "mappings": {"_source": {"enabled": true}}}).to_string());
    for option in ["--number-of-shards 2", "--codec default"] {
        fixture
            .create_index("--index-body body.json")
            .args(option)
            .run()
            .assert_exit_code(2)
            .assert_stderr_contains(&[&option[..7], "--index-body"]);
    }
    fixture.create_index("--index-body body.json --number-of-shards 3").assert_success();
    fixture.index.put_setting("number_of_replicas", json!(2));
    let table = fixture.build_index_command("status").assert_success().stdout;
    assert!(table.contains("shards 3, replicas 2, codec best_compression, _source on"), "{table}");
    assert_eq!(fixture.get_status()["recipe"]["enable_source"], true);
}

#[test]
fn null_in_index_body_removes_a_built_in_setting() {
    let fixture = create_fixture_without_index();
    let body =
        json!({"settings": {"number_of_shards": null, "number_of_replicas": null}, "mappings": {"_source": null}});
    fixture.sandbox.write_file("body.json", body.to_string());
    let output = fixture.create_index("--index-body body.json --number-of-shards 2").run();
    output.assert_exit_code(2).assert_stderr_contains(&["--number-of-shards", "null"]);
    fixture.create_index("--index-body body.json").assert_success();
    assert_eq!(["number_of_shards", "number_of_replicas"].map(|name| fixture.index.get_setting(name)), ["1", "1"]);
    let status = fixture.get_status();
    assert!(status["enable_source"] == true && status["recipe"]["enable_source"] == true, "{status}");
}

#[test]
fn create_reports_a_persistent_internal_error_without_waiting_for_the_stall_timeout() {
    let fixture = create_fixture_without_index();
    fixture.proxy.set_request_rule(|request| match request.method.as_str() {
        "PUT" => Fault::Reject(ErrorResponse(500, "illegal_state_exception", "invalid setting")),
        _ => Fault::None,
    });
    fixture.create_index("").run().assert_exit_code(1).assert_stderr_contains(&["invalid setting"]);
}
