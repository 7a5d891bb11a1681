//! Estimates the duration of a run for `--max-minutes` and `--dry-run`.
//!
//! The throughput comes from an earlier run or, without one, from a probe: a few seconds of indexing into a
//! [`ScratchIndex`].

use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::cancellation::{CancellationToken, Cancelled};
use crate::node::Index;
use crate::pipeline::{self, NoopCheckpointStore, PipelineConfig, RunSummary};
use crate::threads::spawn_thread;

pub const SCRATCH_NAME_PREFIX: &str = "vesiro-scratch-";
/// The throughput of a shorter run is dominated by its startup, and is not used for `--max-minutes`.
pub const MIN_MEASURED_RUN_DURATION: Duration = Duration::from_secs(1);
const PROBE_DURATION: Duration = Duration::from_secs(3);

/// Where the throughput was measured.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EstimateBasis {
    LastRun,
    /// An earlier run below `MIN_MEASURED_RUN_DURATION`.
    ShortRun,
    Probe,
}

#[derive(Debug, Serialize)]
pub struct Estimate {
    pub low_seconds: f64,
    pub high_seconds: f64,
    pub basis: EstimateBasis,
    #[serde(skip)]
    expected_seconds: f64,
}

/// The estimate exceeds `--max-minutes`. The run has changed nothing.
#[derive(Debug, thiserror::Error)]
#[error("needs-decision")]
pub struct EstimateExceeded {
    pub max_minutes: f64,
    pub estimate: Estimate,
}

impl Estimate {
    pub fn new(expected_seconds: f64, basis: EstimateBasis) -> Self {
        // A probe runs before the node has warmed up, so its `low_factor` is smaller. `high_seconds` allows for segment
        // merges, which a short run does not cause.
        let low_factor = match basis {
            EstimateBasis::ShortRun => 0.1,
            EstimateBasis::Probe => 0.4,
            EstimateBasis::LastRun => 0.7,
        };
        Self {
            low_seconds: (expected_seconds * low_factor).floor(),
            high_seconds: (expected_seconds * 1.6).ceil(),
            basis,
            expected_seconds,
        }
    }

    /// Logs the estimate, and compares it with `max_minutes`.
    pub fn check_max_minutes(self, max_minutes: f64) -> Result<(), EstimateExceeded> {
        log::info!("the run will take {} to {} seconds", self.low_seconds, self.high_seconds);
        match self.expected_seconds > max_minutes * 60.0 {
            true => Err(EstimateExceeded { max_minutes, estimate: self }),
            false => Ok(()),
        }
    }
}

/// Runs the pipeline for at most `PROBE_DURATION`, without checkpoints. The sink must write to a [`ScratchIndex`].
pub fn run_probe(config: PipelineConfig) -> Result<RunSummary> {
    let (run_cancellation, probe_cancellation) = (config.cancellation, CancellationToken::default());
    let (parent, child) = (run_cancellation.clone(), probe_cancellation.clone());
    spawn_thread("probe-timer", move || {
        let _ = parent.sleep(PROBE_DURATION);
        child.cancel();
    })?;
    let result =
        pipeline::run(&PipelineConfig { cancellation: &probe_cancellation, ..config }, &mut NoopCheckpointStore);
    run_cancellation.ensure_not_cancelled()?;
    result.map_err(|error| {
        if error.is::<Cancelled>() {
            anyhow!("the node is shedding load, or --max-rate is too low to measure")
        } else {
            error
        }
    })
}

/// A temporary index for a probe or a size measurement.
pub struct ScratchIndex(Index);

impl ScratchIndex {
    /// Returns the start of the names of `owner`'s scratch indices. It is deterministic, so that a later run finds
    /// those of a killed one.
    pub fn build_name_prefix(owner: &str) -> String {
        format!("{SCRATCH_NAME_PREFIX}{:016x}", xxh3_64(owner.as_bytes()))
    }

    /// The name of `index` must start with a result of [`Self::build_name_prefix`].
    pub fn new(index: Index) -> Self {
        Self(index)
    }

    /// Deletes the index before and after `operation`, which creates it, even if `operation` fails.
    pub fn run_and_delete<T>(self, operation: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        self.0.delete()?;
        let result = operation(&self.0);
        self.0.delete()?;
        result
    }
}
