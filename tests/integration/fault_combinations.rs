//! One seeded scenario with all faults: kills, concurrent runs, lost state stores, index faults and truncated sources.
//!
//! `VESIRO_TEST_FAULT_ROUNDS` sets the round count, and `VESIRO_TEST_FAULT_SEED` the random seed.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Corpus, ErrorResponse, Fault, IndexFixture, ResponseFault, SourceServer};

const FILE_COUNT: usize = 5;
const PAGES_PER_FILE: usize = 300;
const ROUNDS_PER_TARGET: u64 = 3;
const TARGETS_PER_INDEX: usize = 2;
const INDEX_FAULTS: [(&str, &str); 3] =
    [("default_pipeline", "absent-pipeline"), ("blocks.write", "true"), ("final_pipeline", "absent-pipeline")];

struct Scenario {
    fixture: IndexFixture,
    /// `None` for a `--paths` directory.
    source: Option<SourceServer>,
    rng: Rng,
    fault_counts: BTreeMap<&'static str, u64>,
}

fn read_variable(name: &str, default: u64) -> u64 {
    std::env::var(format!("VESIRO_TEST_FAULT_{name}")).map_or(default, |value| value.parse().unwrap())
}

impl Scenario {
    fn new(uses_directory: bool, rng: Rng) -> Self {
        let corpus = Corpus::new(FILE_COUNT, PAGES_PER_FILE);
        let mut fixture =
            if uses_directory { IndexFixture::with_directory(corpus, "") } else { IndexFixture::new(corpus, "") };
        let source = (!uses_directory).then(|| fixture.start_source());
        if source.is_some() {
            fixture.source_options += " --data-dir cache";
        }
        Self { fixture, source, rng, fault_counts: BTreeMap::new() }
    }

    /// Returns true with probability 1 / `denominator`, and then counts the fault `name`.
    fn choose_fault(&mut self, name: &'static str, denominator: u8) -> bool {
        let is_chosen = self.rng.u8(..denominator) == 0;
        *self.fault_counts.entry(name).or_default() += u64::from(is_chosen);
        is_chosen
    }

    fn inject_transport_faults(&mut self) {
        let rng = Mutex::new(self.rng.fork());
        self.fixture.proxy.set_bulk_rule(move |bulk| match rng.lock().u8(..24) {
            0 => Fault::Reject(ErrorResponse::QUEUE_FULL),
            1 => Fault::Reset,
            2 => Fault::DropResponse,
            3 => Fault::RejectItems(ErrorResponse::QUEUE_FULL, bulk.ids.iter().step_by(2).cloned().collect()),
            4..8 => Fault::Delay(Duration::from_millis(100)),
            _ => Fault::None,
        });
        let rng = Mutex::new(self.rng.fork());
        if let Some(source) = &self.source {
            source.set_request_rule(move |_, _| {
                let mut rng = rng.lock();
                if rng.u8(..6) == 0 { ResponseFault::TruncateAt(rng.u64(..100_000)) } else { ResponseFault::None }
            });
        }
    }

    fn truncate_cached_files(&mut self) {
        for path in self.fixture.sandbox.list_files("cache") {
            if path.to_string_lossy().ends_with(".wet.gz") && self.choose_fault("truncated cached files", 2) {
                let file = std::fs::File::options().write(true).open(path).unwrap();
                file.set_len(self.rng.u64(..=file.metadata().unwrap().len())).unwrap();
            }
        }
    }

    /// Starts one or two runs, injects faults, and kills those that have not ended.
    fn run_round(&mut self, total: usize) {
        self.inject_transport_faults();
        self.truncate_cached_files();
        for store_path in ["records-0", "records-1"] {
            if self.fixture.sandbox.get_path(store_path).exists() && self.choose_fault("lost state stores", 3) {
                std::fs::remove_dir_all(self.fixture.sandbox.get_path(store_path)).unwrap();
            }
        }
        let run_count = 1 + usize::from(self.choose_fault("simultaneous runs", 2));
        let (first_store_index, worker_count) = (self.rng.usize(..2), self.rng.u8(1..=6));
        let mut runs = Vec::from_iter((0..run_count).map(|run_index| {
            let options = format!("--doc-total {total} --worker-amount {worker_count} --bulk-size 24KB");
            self.fixture
                .populate_index(&options)
                .args(&format!("--records-path records-{}", (first_store_index + run_index) % 2))
                .spawn()
        }));
        let mut wait_for_bulks = |fixture: &IndexFixture, count: usize| {
            let expected_count = fixture.proxy.list_bulks().len() + count;
            crate::support::wait_until("the bulks are sent", || {
                fixture.proxy.list_bulks().len() >= expected_count || runs.iter_mut().all(|run| run.has_exited())
            });
        };
        wait_for_bulks(&self.fixture, self.rng.usize(..8));
        if self.choose_fault("index faults", 2) {
            let (setting, value) = INDEX_FAULTS[self.rng.usize(..INDEX_FAULTS.len())];
            self.fixture.index.put_setting(setting, json!(value));
            wait_for_bulks(&self.fixture, 2);
            self.fixture.index.put_setting(setting, Value::Null);
        }
        wait_for_bulks(&self.fixture, self.rng.usize(..12));
        std::thread::sleep(Duration::from_millis(self.rng.u64(..50)));
        for output in runs.into_iter().map(|run| run.kill()) {
            assert!(matches!(output.exit_code, None | Some(0 | 1)), "{output}");
            *self.fault_counts.entry("kills").or_default() += u64::from(output.exit_code.is_none());
            if output.exit_code == Some(0) {
                self.fixture.assert_first_documents(total);
            }
        }
    }
}

#[test]
fn combined_faults_always_end_with_exactly_the_first_documents() {
    let (round_count, seed) = (read_variable("ROUNDS", 12), read_variable("SEED", 1));
    let (mut rng, mut fault_counts) = (Rng::with_seed(seed), BTreeMap::<_, u64>::new());
    for scenario_index in 0..round_count.div_ceil(ROUNDS_PER_TARGET * TARGETS_PER_INDEX as u64) {
        let (mut scenario, mut total) = (Scenario::new(scenario_index % 2 == 0, rng.fork()), 0);
        for _ in 0..TARGETS_PER_INDEX {
            total += scenario.rng.usize(1..=FILE_COUNT * PAGES_PER_FILE / TARGETS_PER_INDEX);
            (0..ROUNDS_PER_TARGET).for_each(|_| scenario.run_round(total));
            let (fixture, store_option) =
                (&scenario.fixture, format!("--records-path records-{}", scenario.rng.u8(..2)));
            fixture.populate_index(&format!("--doc-total {total} {store_option}")).run().assert_exit(0, "completed");
            fixture.proxy.wait_until_idle();
            fixture.assert_first_documents(total);
            fixture.verify_index(&store_option).run().assert_exit(0, "completed");
        }
        scenario.fault_counts.into_iter().for_each(|(name, count)| *fault_counts.entry(name).or_default() += count);
        println!("seed {seed}: {} indices are exact after {fault_counts:?}", scenario_index + 1);
    }
}
