//! `index populate` with several node URLs, with the loss of a node, and with `--defer-replicas`.

use serde_json::json;

use crate::support::{Corpus, Fault, IndexFixture, Node, Proxy, Server};

#[test]
fn populate_on_two_nodes_restores_replicas_and_survives_node_loss() {
    let (first_server, node) = Node::lock_exclusive();
    let second_server = Server::start_node(&["--join", &first_server.name]);
    let mut fixture = IndexFixture::without_index(&node, Corpus::new(3, 500))
        .with_index("--number-of-shards 2 --number-of-replicas 1");
    fixture.node_url = format!("{},{}", second_server.url, fixture.proxy.url);
    fixture.populate_in_small_bulks("--doc-delta 400 --defer-replicas").assert_success();
    node.get_json(&format!("_cluster/health/{}?wait_for_status=green&timeout=120s", fixture.index.name));
    assert_eq!(fixture.index.get_setting("number_of_replicas"), "1");

    // Both workers block at the proxy, so the run cannot finish before the second node is killed.
    let run = fixture.spawn_blocked_run("--doc-delta 1000");
    second_server.run_action("kill");
    fixture.proxy.clear_faults();
    run.wait().assert_exit(0, "completed").assert_counters("records=1000");
    fixture.assert_first_documents(1400);
}

#[test]
fn populate_with_several_urls_balances_bulks_and_skips_unreachable_url() {
    let mut fixture = IndexFixture::with_small_corpus();
    let second_proxy = Proxy::new(&fixture.index.node);
    fixture.node_url = format!("{},{}", second_proxy.url, fixture.proxy.url);
    fixture.populate_in_small_bulks("--doc-delta 300 --worker-amount 2").assert_success();
    assert!(second_proxy.list_bulks().len() >= 5 && fixture.proxy.list_bulks().len() >= 5);
    second_proxy.set_request_rule(|_| Fault::Reset);
    fixture.populate_in_small_bulks("--doc-delta 300").run().assert_exit(0, "completed");
    fixture.assert_first_documents(600);
}

#[test]
fn deferred_replicas_are_zero_during_run_and_restored_after_kill() {
    let fixture = IndexFixture::new(Corpus::new(2, 200), "--number-of-replicas 1");
    fixture.index.put_setting("number_of_replicas", json!(2));
    for _ in 0..2 {
        fixture.kill_during_run("--doc-total 300 --defer-replicas");
        assert_eq!(fixture.index.get_setting("number_of_replicas"), "0");
    }
    fixture.populate_index("--doc-total 300").assert_success();
    assert_eq!(fixture.index.get_setting("number_of_replicas"), "2");
    fixture.assert_first_documents(300);
}

#[test]
fn deferred_replicas_are_restored_after_failed_run() {
    let fixture = IndexFixture::new(Corpus::new(1, 50), "--number-of-replicas 1");
    fixture.populate_index("--doc-total 51 --defer-replicas").run().assert_exit(1, "source-exhausted");
    assert_eq!(fixture.index.get_setting("number_of_replicas"), "1");
}
