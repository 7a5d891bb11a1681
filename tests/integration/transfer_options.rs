//! `--compress` and `--max-rate`. Their speeds are measured in the `link` benchmark.

use crate::support::{Corpus, Fault, IndexFixture, Request};

fn list_bulk_requests(fixture: &IndexFixture) -> Vec<Request> {
    fixture.proxy.list_requests().into_iter().filter(|request| request.path().ends_with("/_bulk")).collect()
}

#[test]
fn compressed_bulks_obey_size_limits_before_compression() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.proxy.set_bulk_rule(|bulk| if bulk.bulk_index == 0 { Fault::Respond(413, "") } else { Fault::None });
    fixture.populate_index("--doc-delta 500 --compress --bulk-size 40KB").assert_success();
    fixture.assert_first_documents(500);
    let (requests, bulks) = (list_bulk_requests(&fixture), fixture.proxy.list_bulks());
    assert!(requests.iter().all(|request| request.get_header("content-encoding") == Some("gzip")));
    assert!(bulks.iter().all(|bulk| bulk.body_bytes <= 40_000), "{bulks:?}");
    let sent_bytes: usize = requests.iter().map(Request::content_length).sum();
    assert!(2 * sent_bytes < bulks.iter().map(|bulk| bulk.body_bytes).sum());
    fixture.verify_index("").env("VESIRO_INDEXER_COMPRESS", "true").assert_success();
    let lookup = fixture.proxy.list_requests().into_iter().rfind(|request| request.path().ends_with("/_mget")).unwrap();
    assert_eq!(lookup.get_header("content-encoding"), Some("gzip"));
}

/// Asserts only that the rate is never exceeded, which a slow host cannot cause.
#[test]
fn run_never_exceeds_max_rate_and_sends_small_bulks() {
    let fixture = IndexFixture::new(Corpus::new(3, 400), "");
    let started_at = std::time::Instant::now();
    fixture.populate_index("--doc-delta 400 --max-rate 200/s").assert_success();
    assert!(started_at.elapsed().as_secs_f64() >= 2.0);
    assert!(fixture.proxy.list_bulks().iter().all(|bulk| bulk.ids.len() <= 60));

    let (started_at, earlier_count) = (std::time::Instant::now(), list_bulk_requests(&fixture).len());
    fixture.populate_index("--doc-delta 400").env("VESIRO_INDEXER_MAX_RATE", "200KB/s").assert_success();
    let mut sent_bytes = 0;
    for request in &list_bulk_requests(&fixture)[earlier_count..] {
        sent_bytes += request.content_length();
        assert!(request.content_length() <= 60_000);
        assert!(sent_bytes as f64 <= 200_000.0 * (request.received_at - started_at).as_secs_f64());
    }
    fixture.assert_first_documents(800);

    let started_at = std::time::Instant::now();
    fixture.verify_index("--max-rate 400/s").assert_success();
    assert!(started_at.elapsed().as_secs_f64() >= 2.0);
}

#[test]
fn max_rate_applies_to_estimate_and_stops_cleanly_at_time_limit() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-total 600 --max-rate 20/s --time-limit 2s").run().assert_exit(0, "time-limit");
    assert!((1..100).contains(&fixture.proxy.list_sent_ids().len()));
    // At the previous run's rate, the remaining documents would take half a minute.
    fixture.populate_index("--doc-total 600 --max-rate 4/s --max-minutes 1").run().assert_exit_code(4);
    fixture.populate_index("--doc-total 600").assert_success();
    fixture.assert_first_documents(600);
}
