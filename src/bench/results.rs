//! Summarizes the trials of each combination, and selects the best. The field names are the keys of `--json`.

use serde::Serialize;
use serde_json::Value;

use crate::index_spec::IndexSpec;
use crate::progress::{Bottleneck, LatencyPercentiles};

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Combination {
    #[serde(rename = "bulk_size")]
    pub bulk_bytes: u64,
    #[serde(rename = "worker_amount")]
    pub worker_count: usize,
}

impl Combination {
    /// Returns a value of `--bulk-size` for exactly `bulk_bytes`.
    pub fn format_bulk_size(self) -> String {
        let units = [("MB", 1_000_000), ("MiB", 1 << 20), ("KB", 1000), ("KiB", 1 << 10)];
        let unit = units.into_iter().find(|(_, unit_bytes)| self.bulk_bytes.is_multiple_of(*unit_bytes));
        let (name, unit_bytes) = unit.unwrap_or(("B", 1));
        format!("{}{name}", self.bulk_bytes / unit_bytes)
    }

    /// Returns the options of `index populate`.
    pub fn format_options(self) -> String {
        format!("--bulk-size {} --worker-amount {}", self.format_bulk_size(), self.worker_count)
    }
}

pub struct TrialResult {
    pub documents_per_second: f64,
    pub seconds: f64,
    pub rejected_count: u64,
    pub retry_count: u64,
    pub bottleneck: Bottleneck,
    pub latency_ms: Option<LatencyPercentiles>,
}

#[derive(Serialize)]
pub struct CombinationResult {
    #[serde(flatten)]
    pub combination: Combination,
    /// The median of `trials`.
    pub documents_per_second: f64,
    pub min_documents_per_second: f64,
    pub max_documents_per_second: f64,
    /// The difference of the maximum and the minimum, relative to the median.
    pub spread: f64,
    /// The documents per second of each trial, in the order of the rounds.
    pub trials: Vec<f64>,
    /// Of all trials.
    pub bulk_retries: u64,
    /// This and `bottleneck` are those of the median trial, or of the slower of the two middle ones.
    pub bulk_latency_ms: Option<LatencyPercentiles>,
    pub bottleneck: &'static str,
}

impl CombinationResult {
    /// `trials` must not be empty.
    pub fn new(combination: Combination, mut trials: Vec<TrialResult>) -> Self {
        let rates = trials.iter().map(|trial| trial.documents_per_second).collect();
        trials.sort_by(|left, right| left.documents_per_second.total_cmp(&right.documents_per_second));
        let last_index = trials.len() - 1;
        let [min, lower_middle, upper_middle, max] =
            [0, last_index / 2, trials.len() / 2, last_index].map(|index| trials[index].documents_per_second);
        let (median, median_trial) = (lower_middle.midpoint(upper_middle), &trials[last_index / 2]);
        Self {
            combination,
            documents_per_second: median,
            min_documents_per_second: min,
            max_documents_per_second: max,
            spread: (max - min) / median,
            trials: rates,
            bulk_retries: trials.iter().map(|trial| trial.retry_count).sum(),
            bulk_latency_ms: median_trial.latency_ms,
            bottleneck: median_trial.bottleneck.get_category(),
        }
    }
}

#[derive(Serialize)]
pub struct BestCombination {
    #[serde(flatten)]
    pub combination: Combination,
    pub options: String,
    /// The other combinations with a trial that was at least as fast as the slowest trial of this one.
    pub overlapping: Vec<Combination>,
}

impl BestCombination {
    /// Selects the highest median. `results` must not be empty.
    pub fn select(results: &[CombinationResult]) -> Self {
        let best =
            results.iter().max_by(|left, right| left.documents_per_second.total_cmp(&right.documents_per_second));
        let CombinationResult { combination, min_documents_per_second, .. } =
            *best.expect("a benchmark has a combination");
        let overlapping = results.iter().filter(|result| result.max_documents_per_second >= min_documents_per_second);
        let overlapping = overlapping.map(|result| result.combination).filter(|other| *other != combination).collect();
        Self { combination, options: combination.format_options(), overlapping }
    }
}

#[derive(Serialize)]
pub struct BenchResults {
    pub document_count: u64,
    pub document_bytes: u64,
    #[serde(rename = "repeat")]
    pub round_count: usize,
    pub warm_up_count: usize,
    pub node: Value,
    pub recipe: IndexSpec,
    pub results: Vec<CombinationResult>,
    pub best: BestCombination,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summarize_rates(worker_count: usize, rates: &[f64]) -> CombinationResult {
        let create_trial = |&documents_per_second| TrialResult {
            documents_per_second,
            seconds: 1.0,
            rejected_count: 0,
            retry_count: 1,
            bottleneck: Bottleneck::Node,
            latency_ms: None,
        };
        CombinationResult::new(
            Combination { bulk_bytes: 5 << 20, worker_count },
            rates.iter().map(create_trial).collect(),
        )
    }

    #[test]
    fn best_combination_has_the_highest_median_and_lists_overlapping_ranges() {
        let results = [
            summarize_rates(1, &[10.0, 500.0, 20.0]),
            summarize_rates(2, &[120.0, 80.0, 90.0, 110.0]),
            summarize_rates(3, &[79.0]),
        ];
        assert_eq!(results.each_ref().map(|result| result.documents_per_second), [20.0, 100.0, 79.0]);
        assert_eq!((results[1].spread, results[1].bulk_retries), (0.4, 4));
        let best = BestCombination::select(&results);
        assert_eq!(best.options, "--bulk-size 5MiB --worker-amount 2");
        assert!(best.overlapping == [results[0].combination]);
    }
}
