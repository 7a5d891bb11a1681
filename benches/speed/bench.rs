//! The settings of one benchmark run, and the comparisons that the groups share.

use std::process::Command;

use crate::corpus::Corpus;
use crate::measure::{Timing, compute_median, measure_inflate_baseline, profile_command, time_command};
use crate::mock_servers::MockNode;

pub struct Bench {
    pub wet: Corpus,
    pub warc: Corpus,
    /// The number of measurements per median.
    pub run_count: usize,
}

/// The subject's time divided by the baseline's.
pub struct TimingRatio {
    pub cpu_ratio: f64,
    pub wall_ratio: f64,
}

impl Bench {
    /// Runs `subject` and `baseline` alternately, `run_count` times each. Returns the median ratio of the pairs, and
    /// the median of `baseline`.
    pub fn measure_ratio(
        &self,
        mut subject: impl FnMut() -> Timing,
        mut baseline: impl FnMut() -> Timing,
    ) -> (TimingRatio, Timing) {
        let pairs: Vec<_> = (0..self.run_count).map(|_| (subject(), baseline())).collect();
        let compute_median_of =
            |select: fn(&(Timing, Timing)) -> f64| compute_median(pairs.iter().map(select).collect());
        let ratio = TimingRatio {
            cpu_ratio: compute_median_of(|(subject, baseline)| subject.cpu_seconds / baseline.cpu_seconds),
            wall_ratio: compute_median_of(|(subject, baseline)| subject.wall_seconds / baseline.wall_seconds),
        };
        (
            ratio,
            Timing {
                cpu_seconds: compute_median_of(|(_, baseline)| baseline.cpu_seconds),
                wall_seconds: compute_median_of(|(_, baseline)| baseline.wall_seconds),
            },
        )
    }
}

/// Prints one row: the command's CPU and wall time relative to decompressing `baseline_corpus`, the megabytes sent per
/// CPU second, and the peak memory.
pub fn print_baseline_comparison(
    bench: &Bench,
    label: &str,
    mock_node: &MockNode,
    baseline_corpus: &Corpus,
    mut build_command: impl FnMut() -> Command,
) {
    mock_node.state.lock().received_bytes = 0;
    let peak_mib = profile_command(&mut build_command()).peak_mib;
    let sent_mb = mock_node.state.lock().received_bytes as f64 / 1e6;
    let (ratio, baseline) =
        bench.measure_ratio(|| time_command(&mut build_command()), || measure_inflate_baseline(baseline_corpus));
    println!(
        "  {label:<36} CPU {:5.2} x baseline ({:.2} s)   wall {:5.2} x   {:4.0} MB sent/CPU s   peak {peak_mib:3} MiB",
        ratio.cpu_ratio,
        baseline.cpu_seconds,
        ratio.wall_ratio,
        sent_mb / (ratio.cpu_ratio * baseline.cpu_seconds)
    );
}
