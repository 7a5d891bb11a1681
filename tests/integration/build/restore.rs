//! `index restore`: its checks, its transports, its cleanup, and the commands that work afterwards.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::BuildFixture;
use crate::support::{Corpus, Fault, Node, Server, wait_until};

fn build_small_output(node: &Node, options: &str) -> BuildFixture {
    let fixture = BuildFixture::on_node(node, Corpus::new(3, 200));
    fixture.build_output("web", &format!("--doc-total 500 {options}")).assert_success();
    fixture
}

#[test]
fn restored_index_has_its_settings_and_can_be_cloned_and_populated() {
    let fixture = BuildFixture::new(Corpus::new(3, 200));
    let (base, alias) = (&fixture.base, format!("{}-alias", fixture.base.index.name));
    let body =
        json!({"settings": {"refresh_interval": "7s"}, "mappings": {"_meta": {"owner": "a"}}, "aliases": {&alias: {}}});
    base.sandbox.write_file("body.json", body.to_string());
    let output = fixture
        .build_output("web", "--doc-total 500 --number-of-shards 5 --index-body body.json --progress plain")
        .run();
    assert_eq!(output.list_phases(), ["starting", "walk", "index", "merge", "finalize-snapshot"]);
    let output = fixture.restore_output("web", "--number-of-replicas 1 --progress plain").run();
    assert_eq!(output.list_phases(), ["starting", "restore", "finalize-count", "finalize-verify"]);
    assert_eq!(output.assert_counters("records=500 total=500").stdout.trim(), base.index.get_uuid());
    assert_eq!(fixture.list_repositories(), [""; 0]);
    assert_eq!(["refresh_interval", "number_of_replicas"].map(|name| base.index.get_setting(name)), ["7s", "1"]);
    assert_eq!(base.index.node.get_json(&alias)[&base.index.name]["mappings"]["_meta"]["owner"], "a");
    fixture.restore_output("web", "").run().assert_failure().assert_stderr_contains(&["already exists"]);

    let clone = base.index.node.reserve_index();
    base.build_command(&format!("clone --from {} --index-name {}", base.index.name, clone.name)).assert_success();
    base.build_command(&format!("populate --index-name {} {} --doc-delta 70", clone.name, base.source_options))
        .assert_success();
    clone.assert_document_ids(&base.corpus.list_first_ids(570));
    base.verify_index("").run().assert_exit(0, "completed");
}

#[test]
fn restore_killed_during_the_count_is_completed_by_the_same_command() {
    let fixture = build_small_output(&Node::get_shared(), "");
    let (base, is_count) = (&fixture.base, |target: &str| target.ends_with("/_count"));
    base.proxy
        .set_request_rule(move |request| if is_count(&request.target) { Fault::DropRequest } else { Fault::None });
    let mut run = fixture.restore_output("web", "").spawn();
    run.wait_until("the count is requested", |_| {
        base.proxy.list_requests().iter().any(|request| is_count(&request.target))
    });
    run.kill();
    base.proxy.clear_faults();
    fixture.restore_output("web", "").run().assert_exit(0, "completed").assert_counters("total=500");
    assert_eq!(fixture.list_repositories(), [""; 0]);
    base.build_index_command("status --check").assert_success();
    base.build_index_command("status --check --max-age 1h").run().assert_exit_code(1);
    base.build_index_command("delete").assert_success();
}

#[test]
fn snapshot_api_of_the_node_restores_the_output() {
    let fixture = build_small_output(&Node::get_shared(), "");
    let (index, repository) = (&fixture.base.index, format!("_snapshot/{}", fixture.base.index.name));
    let settings = json!({"location": fixture.get_output_path("web"), "readonly": true});
    index.node.request_json("PUT", &repository, json!({"type": "fs", "settings": settings}));
    assert_eq!(index.node.get_json(&format!("{repository}/_all"))["snapshots"][0]["snapshot"], "documents-500");
    let request = json!({"rename_pattern": "vesiro", "rename_replacement": index.name});
    index.node.request_json("POST", &format!("{repository}/documents-500/_restore?wait_for_completion=true"), request);
    index.node.request_json("DELETE", &repository, Value::Null);
    fixture.base.assert_first_documents(500);
}

#[test]
fn damaged_output_leaves_no_index_and_no_repository() {
    let fixture = build_small_output(&Node::get_shared(), "--number-of-shards 2");
    let files = fixture.list_lucene_files("web", 500);
    let (_, path) = files.iter().find(|((_, name), _)| name.ends_with(".pos")).unwrap();
    let mut bytes = fs::read(path).unwrap();
    bytes[500] ^= 1;
    for (length, cause) in [(bytes.len() - 1, "bytes instead of"), (bytes.len(), "CorruptIndexException")] {
        fs::write(path, &bytes[..length]).unwrap();
        fixture.restore_output("web", "").run().assert_exit(1, "aborted").assert_stderr_contains(&["damaged", cause]);
        assert!(!fixture.base.index.exists() && fixture.list_repositories().is_empty());
    }
}

#[test]
fn location_that_the_node_does_not_permit_prints_the_line_to_add() {
    let fixture = build_small_output(&Node::get_shared(), "");
    let output = fixture.restore_output("web", "--node-path /mnt/builds/web").run();
    output.assert_failure().assert_stderr_contains(&["`path.repo: [", ",\"/mnt/builds/web\"]`"]);
    let output = fixture.restore_output("web", "--repository-url http://127.0.0.1:1/web").run();
    output
        .assert_failure()
        .assert_stderr_contains(&["`repositories.url.allowed_urls: [\"http://127.0.0.1:1/web/*\"]`"]);
    fixture.restore_output("web", "--node-path absent").run().assert_failure().assert_stderr_contains(&["--node-path"]);
    fixture.restore_output("web", "--doc-total 7").run().assert_failure().assert_stderr_contains(&["only of [500]"]);
    assert!(!fixture.base.index.exists());
}

#[test]
fn other_build_at_the_node_path_and_settings_that_the_node_cannot_apply_are_reported() {
    let fixture = build_small_output(&Node::get_shared(), "");
    fixture.build_output("other", "--doc-total 500 --enable-source").assert_success();
    let output =
        fixture.restore_output("web", &format!("--node-path {}", fixture.get_output_path("other").display())).run();
    output.assert_failure().assert_stderr_contains(&["another build"]);
    for (name, setting, exit_code, cause) in
        [("unplaced", "routing.allocation.require.zone", 1, "zone:\"x\""), ("misspelled", "merge.polcy.x", 0, "polcy")]
    {
        assert!(!fixture.base.index.exists() && fixture.list_repositories().is_empty());
        fixture.base.sandbox.write_file("body.json", json!({"settings": {setting: "x"}}).to_string());
        fixture.build_output(name, "--doc-total 5 --index-body body.json").assert_success();
        fixture.restore_output(name, "").run().assert_exit_code(exit_code).assert_stderr_contains(&[cause]);
    }
}

#[test]
fn throttled_restore_over_http_survives_a_kill_and_gets_replicas() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let setting = format!("repositories.url.allowed_urls: [\"http://{address}/*\"]");
    let server = Server::start_node(&["--setting", &setting]);
    let node = Node::from_url(&server.url);
    let fixture = build_small_output(&node, "--enable-source");
    let set_throttle = |limit: Value| {
        node.request_json(
            "PUT",
            "_cluster/settings",
            json!({"persistent": {"indices.recovery.max_bytes_per_sec": limit}}),
        )
    };
    for options in [String::new(), format!("--listen {address} --number-of-replicas 1")] {
        set_throttle("20kb".into());
        let mut run = fixture.restore_output("web", &options).spawn();
        run.wait_for_stderr("limited by the cluster's recovery throttle");
        run.kill();
        set_throttle(Value::Null);
        fixture
            .restore_output("web", &options)
            .run()
            .assert_exit(0, "completed")
            .assert_stderr_contains(&["continuing"]);
        fixture.base.assert_first_documents(500);
        assert_eq!(node.get_json("_snapshot"), json!({}));
        if options.is_empty() {
            fixture.base.index.delete();
        }
    }
    let _replica_server = Server::start_node(&["--join", &server.name]);
    wait_until("the replica has started", || node.get_json("_cluster/health")["status"] == "green");
    fixture.base.populate_index("").assert_success();
    fixture.base.index.post_without_body("_refresh");
    let rows = node.get_json(&format!("_cat/shards/{}?format=json&h=docs", fixture.base.index.name));
    assert_eq!(rows, json!([{"docs": "600"}, {"docs": "600"}]));
}
