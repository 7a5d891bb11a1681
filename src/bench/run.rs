//! The sequence of `index bench`: stage the documents, warm the node up, and run the trials in rounds.

use anyhow::Result;

use super::results::{BenchResults, BestCombination, Combination, CombinationResult};
use super::scratch::{ensure_unused, get_bench_index};
use super::staged_documents::StagedDocuments;
use super::trial::TrialRunner;
use crate::archive_source::ReadContext;
use crate::index_spec::IndexSpec;
use crate::node::{Node, cluster};
use crate::progress::{Counter, ProgressUnit, format_bytes};
use crate::sinks::BulkOptions;

const DEFAULT_BULK_SIZES: [u64; 3] = [1 << 20, 5 << 20, 15 << 20];
/// The warm-up ends when a load is faster than the one before it by less than this factor, or at either limit.
const MIN_WARM_UP_GAIN: f64 = 1.05;
const MAX_WARM_UP_COUNT: usize = 5;
const MAX_WARM_UP_SECONDS: f64 = 60.0;
/// With fewer, a trial consists mostly of its first and last requests, which are smaller than `--bulk-size`.
const MIN_REQUESTS_PER_WORKER: u64 = 4;

pub struct BenchOptions {
    pub spec: IndexSpec,
    /// `None` selects the lowest that the cluster accepts.
    pub replica_count: Option<u32>,
    pub document_count: u64,
    /// An empty list selects values around the default of `index populate`.
    pub bulk_sizes: Vec<u64>,
    pub worker_counts: Vec<usize>,
    pub round_count: usize,
}

pub fn run(node: &Node, context: &ReadContext, options: BenchOptions) -> Result<BenchResults> {
    let BenchOptions { ref spec, replica_count, document_count, round_count, .. } = options;
    let (index, progress) = (&get_bench_index(node), context.progress);
    ensure_unused(index, context.cancellation)?;
    index.delete()?;
    let combinations = list_combinations(node, &options);
    let (documents, document_bytes) = StagedDocuments::stage(&spec.document_spec, context, document_count)?;
    warn_if_too_small(&combinations, document_count, document_bytes);
    let runner = TrialRunner { index, spec, replica_count, documents: &documents, context };
    // Another benchmark may have begun during the staging.
    ensure_unused(index, context.cancellation)?;
    let warm_up_count = warm_up_node(&runner, combinations[combinations.len() / 2], document_count)?;

    let trial_count = (round_count * combinations.len()) as u64;
    progress.begin_phase("bench", ProgressUnit::Items, trial_count.saturating_mul(document_count), 0);
    progress.set_waiting_on(index.name());
    let mut trials: Vec<_> = combinations.iter().map(|&combination| (combination, Vec::new())).collect();
    for round in 1..=round_count {
        let mut round_order: Vec<_> = trials.iter_mut().collect();
        // A node that gets steadily faster or slower then favours no combination.
        if round % 2 == 0 {
            round_order.reverse();
        }
        for (combination, results) in round_order {
            let result = runner.run_trial(*combination)?;
            let (options, rate) = (combination.format_options(), result.documents_per_second);
            log::info!("round {round} of {round_count}, {options}: {rate:.0} documents/s");
            progress.add_to_counter(Counter::BulkRetries, result.retry_count);
            results.push(result);
        }
    }
    let rejected_count = trials[0].1[0].rejected_count;
    if rejected_count > 0 {
        log::warn!("the node rejects {rejected_count} of the documents, which the rates do not include");
        progress.add_to_counter(Counter::InvalidRecords, rejected_count);
    }
    let results: Vec<_> =
        trials.into_iter().map(|(combination, results)| CombinationResult::new(combination, results)).collect();
    let (best, node) = (BestCombination::select(&results), cluster::describe_cluster(node));
    Ok(BenchResults {
        document_count,
        document_bytes,
        round_count,
        warm_up_count,
        node,
        recipe: options.spec,
        results,
        best,
    })
}

fn list_combinations(node: &Node, options: &BenchOptions) -> Vec<Combination> {
    let bulk_sizes = if options.bulk_sizes.is_empty() { &DEFAULT_BULK_SIZES } else { &options.bulk_sizes[..] };
    let mut worker_counts = options.worker_counts.clone();
    if worker_counts.is_empty() {
        let default_count = BulkOptions::default().resolve_worker_count(node);
        worker_counts = vec![default_count / 2, default_count, 2 * default_count];
    }
    let combine = |&bulk_bytes| worker_counts.iter().map(move |&worker_count| Combination { bulk_bytes, worker_count });
    bulk_sizes.iter().flat_map(combine).collect()
}

fn warn_if_too_small(combinations: &[Combination], document_count: u64, document_bytes: u64) {
    let compute_needed_bytes = |combination: &Combination| {
        combination.bulk_bytes.saturating_mul(MIN_REQUESTS_PER_WORKER * combination.worker_count as u64)
    };
    if let Some(largest) = combinations.iter().max_by_key(|combination| compute_needed_bytes(combination))
        && compute_needed_bytes(largest) > document_bytes
    {
        log::warn!(
            "the documents take {}, too little to keep {} busy; use --doc-total {:.0} or more",
            format_bytes(document_bytes as f64),
            largest.format_options(),
            (document_count as f64 * compute_needed_bytes(largest) as f64 / document_bytes as f64).ceil()
        );
    }
}

/// Repeats an untimed load until the node's JIT compiler has settled. Returns the number of loads.
fn warm_up_node(runner: &TrialRunner, combination: Combination, document_count: u64) -> Result<usize> {
    let (mut load_count, mut total_seconds, mut previous_rate) = (0, 0.0, 0.0);
    loop {
        runner.context.progress.begin_phase("warm-up", ProgressUnit::Items, document_count, 0);
        runner.context.progress.set_waiting_on(runner.index.name());
        let result = runner.run_trial(combination)?;
        (load_count, total_seconds) = (load_count + 1, total_seconds + result.seconds);
        log::info!("warm-up {load_count}: {:.0} documents/s", result.documents_per_second);
        let has_settled = result.documents_per_second < MIN_WARM_UP_GAIN * previous_rate;
        if has_settled || load_count == MAX_WARM_UP_COUNT || total_seconds >= MAX_WARM_UP_SECONDS {
            return Ok(load_count);
        }
        previous_rate = result.documents_per_second;
    }
}
