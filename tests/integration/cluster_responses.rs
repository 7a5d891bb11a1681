//! Responses of a large or busy cluster: lost or late responses to long requests, unacknowledged changes, unavailable
//! shards and data tiers.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use serde_json::json;

use crate::support::{Compression, Corpus, Fault, IndexFixture};

/// Applies `fault` to the first `fault_count` requests whose path ends with `suffix`.
fn inject_faults(fixture: &IndexFixture, suffix: &'static str, fault_count: usize, fault: Fault) {
    let request_count = AtomicUsize::new(0);
    fixture.proxy.set_request_rule(move |request| {
        let is_selected = request.path().ends_with(suffix) && request_count.fetch_add(1, SeqCst) < fault_count;
        if is_selected { fault.clone() } else { Fault::None }
    });
}

fn create_large_fixture() -> IndexFixture {
    IndexFixture::new(Corpus::generate(1, 500, 3000, Compression::PerRecordStored), "--enable-source")
}

#[test]
fn merge_is_repeated_beyond_the_stall_timeout_after_gateway_timeouts_or_dropped_connections() {
    for (fault_count, fault) in [(6, Fault::Respond(504, "<html>Gateway Timeout</html>")), (3, Fault::DropRequest)] {
        let fixture = create_large_fixture();
        inject_faults(&fixture, "/_forcemerge", fault_count, fault);
        fixture.populate_index("--target-size 300KB --patience 5s").run().assert_exit(0, "completed");
    }
}

#[test]
fn merge_is_abandoned_when_the_node_stops_responding() {
    let (fixture, merge_count) = (create_large_fixture(), AtomicUsize::new(0));
    fixture.proxy.set_request_rule(move |request| {
        merge_count.fetch_add(usize::from(request.path().ends_with("/_forcemerge")), SeqCst);
        if merge_count.load(SeqCst) > 0 { Fault::Respond(504, "") } else { Fault::None }
    });
    let output = fixture.populate_index("--target-size 300KB --patience 2s").run();
    output.assert_exit_code(1).assert_stderr_contains(&["504"]);
    fixture.proxy.clear_faults();
    fixture.populate_index("--target-size 300KB").run().assert_exit(0, "completed");
}

#[test]
fn unacknowledged_change_is_read_back_before_the_next_change() {
    let fixture = IndexFixture::new(Corpus::new(1, 50), "--number-of-replicas 1");
    let (node, path) = (fixture.index.node.clone(), format!("{}/_settings", fixture.index.name));
    // The number of requests since the first change of the settings, which is applied at the third of them.
    let request_count = Mutex::new(None);
    fixture.proxy.set_request_rule(move |request| {
        let mut request_count = request_count.lock();
        match &mut *request_count {
            None if request.method == "PUT" && request.path().ends_with("/_settings") => {
                *request_count = Some(0);
                return Fault::Respond(200, r#"{"acknowledged":false}"#);
            }
            Some(count) if request.method == "GET" && request.path().ends_with("/_settings") => {
                *count += 1;
                if *count == 3 {
                    node.request_json("PUT", &path, json!({"index.number_of_replicas": 0}));
                }
            }
            _ => {}
        }
        Fault::None
    });
    fixture.populate_index("--doc-total 20 --defer-replicas").run().assert_exit(0, "completed");
    assert_eq!(fixture.index.get_setting("number_of_replicas"), "1");
    let requests = fixture.proxy.list_requests();
    let earlier_requests = requests.iter().take_while(|request| !request.path().ends_with("/_bulk"));
    assert_eq!(earlier_requests.filter(|request| request.target.contains("/_settings?")).count(), 3);
}

#[test]
fn unacknowledged_metadata_update_that_is_never_applied_fails() {
    let fixture = IndexFixture::new(Corpus::new(2, 50), "--partitions 2");
    inject_faults(&fixture, "/_mapping", usize::MAX, Fault::Respond(200, r#"{"acknowledged":false}"#));
    let output = fixture.populate_index("--doc-total 20 --partition 0 --patience 2s").run();
    output.assert_exit(1, "aborted").assert_stderr_contains(&["has not applied PUT"]);
}

#[test]
fn verify_retries_an_unavailable_shard_but_not_a_closed_index() {
    const UNAVAILABLE: &str =
        r#"{"docs":[{"found":true},{"error":{"type":"no_shard_available_action_exception","reason":"No shard"}}]}"#;
    const CLOSED: &str = r#"{"docs":[{"found":true},{"error":{"type":"index_closed_exception","reason":"closed"}}]}"#;
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 2").assert_success();
    inject_faults(&fixture, "/_mget", 2, Fault::Respond(200, UNAVAILABLE));
    fixture.verify_index("").assert_success();
    inject_faults(&fixture, "/_mget", 1, Fault::Respond(200, CLOSED));
    fixture.verify_index("").run().assert_exit_code(1).assert_stderr_contains(&["closed"]);
}

#[test]
fn free_disk_excludes_warm_and_frozen_nodes() {
    const STATISTICS: &str = r#"{"nodes":{
        "a":{"roles":["data_content","data_hot"],"fs":{"total":{"available_in_bytes":1000000}}},
        "b":{"roles":["data_warm"],"fs":{"total":{"available_in_bytes":900000000000}}},
        "c":{"roles":["data_frozen"],"fs":{"total":{"available_in_bytes":900000000000}}}}}"#;
    let fixture = IndexFixture::with_small_corpus();
    inject_faults(&fixture, "/stats/fs", 1, Fault::Respond(200, STATISTICS));
    fixture.populate_index("--target-size 1GB").run().assert_exit(1, "aborted").assert_stderr_contains(&["disk"]);
}
