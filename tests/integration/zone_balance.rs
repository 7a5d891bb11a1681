//! An OpenSearch cluster that requires one copy of each shard in each of three zones.

use serde_json::{Value, json};

use crate::support::{Compression, Corpus, IndexFixture, Node};

const LOCK_INDEX: &str = "vesiro-indexer-locks";

/// Restores the cluster settings on drop.
struct ZoneBalanceGuard(Node);

impl ZoneBalanceGuard {
    fn enable(node: &Node) -> Self {
        node.try_request_json("DELETE", LOCK_INDEX, Value::Null);
        let awareness = json!({"attributes": "zone", "force.zone.values": ["a", "b", "c"], "balance": true});
        node.request_json(
            "PUT",
            "_cluster/settings",
            json!({"transient": {"cluster.routing.allocation.awareness": awareness}}),
        );
        Self(node.clone())
    }
}

impl Drop for ZoneBalanceGuard {
    fn drop(&mut self) {
        let body = json!({"transient": {"cluster.routing.allocation.awareness.*": null}});
        self.0.try_request_json("PUT", "_cluster/settings", body);
        self.0.try_request_json("DELETE", LOCK_INDEX, Value::Null);
    }
}

#[test]
fn index_commands_use_the_lowest_accepted_replica_count() {
    let (_server, node) = Node::lock_exclusive();
    let _guard = ZoneBalanceGuard::enable(&node);
    let fixture = IndexFixture::without_index(&node, Corpus::generate(2, 500, 3000, Compression::PerRecordStored));
    fixture
        .create_index("--number-of-replicas 0")
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains(&["--number-of-replicas 0; use 2"]);
    fixture.create_index("").assert_success();
    assert_eq!(fixture.get_status()["recipe"]["number_of_replicas"], 2);
    fixture
        .populate_index("--doc-total 20 --defer-replicas --max-minutes 60")
        .assert_success()
        .assert_stderr_contains(&["ignoring --defer-replicas"]);
    assert_eq!(fixture.index.get_definition()["mappings"]["_meta"]["vesiro_indexer"]["undo"], json!({}));
    fixture.populate_index("--target-size 500KB --no-merge").run().assert_exit(0, "completed");
    assert_eq!(fixture.index.get_setting("number_of_replicas"), "2");

    let fixture = IndexFixture::without_index(&node, Corpus::new(2, 50)).with_index("--partitions 2");
    fixture.populate_index("--doc-total 20 --partition 1").assert_success().assert_counters("records=10");
}

#[test]
fn autoindex_uses_the_lowest_accepted_or_the_requested_replica_count() {
    let (_server, node) = Node::lock_exclusive();
    let _guard = ZoneBalanceGuard::enable(&node);
    for (options, expected_count) in
        [("", Some("2")), ("--number-of-replicas 5", Some("5")), ("--number-of-replicas 1", None)]
    {
        let fixture = IndexFixture::without_index(&node, Corpus::new(1, 1));
        let prefix = &fixture.index.name;
        let indices = ["html", "catalog", "edges"].map(|name| node.get_index_handle(&format!("{prefix}-{name}")));
        fixture.sandbox.write_file("data/a.html", "<html><p>text</p></html>");
        let output = fixture
            .sandbox
            .build_command(&format!("autoindex data --url {} --prefix {prefix} {options}", node.url))
            .run();
        match expected_count {
            Some(count) => {
                output.assert_exit(0, "completed");
                assert_eq!(indices.map(|index| index.get_setting("number_of_replicas")), [count; 3]);
            }
            None => drop(output.assert_exit(1, "aborted").assert_stderr_contains(&["--number-of-replicas 1; use 2"])),
        }
    }
}
