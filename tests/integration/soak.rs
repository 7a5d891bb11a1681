//! Soak tests: under random faults and repeated `SIGKILL`, the index ends with exactly the first N documents.
//!
//! `VESIRO_TEST_SOAK_KILLS` is the minimum number of kills. `VESIRO_TEST_SOAK_SEED` seeds the faults and the kill
//! times.

use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use crate::support::{Corpus, ErrorResponse, Fault, IndexFixture, Node, ResponseFault, SourceServer};

fn read_soak_variable(name: &str, default: u64) -> u64 {
    std::env::var(format!("VESIRO_TEST_SOAK_{name}")).map_or(default, |value| value.parse().unwrap())
}

fn inject_faults(fixture: &IndexFixture, source: &SourceServer, rejected_ids: &[String], rng: &mut Rng) {
    let (fault_rng, rejected_ids) = (Mutex::new(rng.fork()), rejected_ids.to_vec());
    fixture.proxy.set_bulk_rule(move |bulk| {
        let mut fault_rng = fault_rng.lock();
        let has_rejected_id = bulk.ids.iter().any(|id| rejected_ids.contains(id));
        match fault_rng.u8(..40) {
            0 => Fault::Reject(ErrorResponse::QUEUE_FULL),
            1 => Fault::Respond(fault_rng.u16(502..=504), ""),
            2 => Fault::Reset,
            3 if bulk.ids.len() > 4 => Fault::Respond(413, ""),
            _ if has_rejected_id => Fault::RejectItems(ErrorResponse::UNPARSABLE, rejected_ids.clone()),
            4 | 5 => Fault::DropResponse,
            6 | 7 => Fault::RejectItems(
                ErrorResponse::QUEUE_FULL,
                bulk.ids.iter().filter(|_| fault_rng.bool()).cloned().collect(),
            ),
            8..14 => Fault::Delay(Duration::from_millis(fault_rng.u64(..150))),
            _ => Fault::None,
        }
    });
    let fault_rng = Mutex::new(rng.fork());
    source.set_request_rule(move |_, _| {
        let mut fault_rng = fault_rng.lock();
        match fault_rng.u8(..16) {
            0 => ResponseFault::Status(503),
            1 => ResponseFault::TruncateAt(fault_rng.u64(..100_000)),
            _ => ResponseFault::None,
        }
    });
}

/// Reruns `--doc-delta delta`, killing each run at a random time, until one completes. Returns the number of kills.
fn populate_with_random_kills(fixture: &IndexFixture, delta: usize, total_count: usize, rng: &mut Rng) -> u64 {
    for kill_count in 0.. {
        let worker_count = rng.u8(1..=8);
        let (initial_bulk_count, bulks_before_kill) = (fixture.proxy.list_bulks().len(), rng.usize(..24));
        let mut run = fixture
            .populate_index(&format!("--doc-delta {delta} --worker-amount {worker_count} --bulk-size 24KB"))
            .spawn();
        while !run.has_exited() && fixture.proxy.list_bulks().len() < initial_bulk_count + bulks_before_kill {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_millis(rng.u64(..80)));
        let output = run.kill();
        if output.exit_code.is_some() {
            assert!(matches!(output.exit_code, Some(0 | 3)), "{output}");
            return kill_count;
        }
        // A run killed after its final checkpoint is complete, so a rerun would add another `delta` documents.
        let status = fixture.get_status();
        if status["unfinished"].is_null() && status["document_count"] == total_count {
            return kill_count + 1;
        }
    }
    unreachable!()
}

#[test]
fn random_faults_and_kills_yield_exactly_first_documents() {
    let (min_kill_count, seed) = (read_soak_variable("KILLS", 12), read_soak_variable("SEED", 1));
    let mut rng = Rng::with_seed(seed);
    let mut kill_count = 0;
    while kill_count < min_kill_count {
        let mut fixture = IndexFixture::new(Corpus::new(6, 350), "--number-of-shards 2");
        let source = fixture.start_source();
        let rejected_ids = Vec::from_iter(fixture.corpus.list_ids().into_iter().filter(|_| rng.u8(..) == 0));
        inject_faults(&fixture, &source, &rejected_ids, &mut rng);
        let mut total_count = 0;
        for delta in [rng.usize(1..1000), rng.usize(1..1000)] {
            total_count += delta;
            kill_count += populate_with_random_kills(&fixture, delta, total_count, &mut rng);
            println!("seed {seed}: {total_count} documents, {kill_count} kills so far");
            fixture.proxy.wait_until_idle();
            fixture.index.assert_document_ids(&fixture.corpus.list_first_ids_without(total_count, &rejected_ids));
        }
    }
}

#[test]
fn populate_under_random_faults_survives_node_restart() {
    let (server, node) = Node::lock_exclusive();
    let mut fixture = IndexFixture::without_index(&node, Corpus::new(4, 500)).with_index("");
    let source = fixture.start_source();
    inject_faults(&fixture, &source, &[], &mut Rng::with_seed(read_soak_variable("SEED", 1)));
    let mut run = fixture.populate_index("--doc-delta 1900 --worker-amount 4 --bulk-size 24KB").spawn();
    run.wait_until("more than 10 bulks have been sent", |_| fixture.proxy.list_bulks().len() > 10);
    server.run_action("kill");
    assert!(!run.has_exited());
    server.run_action("start");
    run.wait().assert_exit(0, "completed").assert_counters("records=1900");
    fixture.assert_first_documents(1900);
}
