//! `--metrics-file`: the state of a run in the Prometheus text format, for node_exporter's textfile collector.
//!
//! Every metric is a gauge, because each run starts at 0 and may begin and end between two scrapes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::{GaugeVec, Opts, Registry, TextEncoder};

use super::output_file::resolve_writable_path;
use crate::atomic_file::write_atomically;
use crate::process_id::ProcessId;
use crate::progress::{Counter, ExitStatus, Progress, read_process_cpu_time};
use crate::threads::{ThreadLimitError, spawn_thread};

const NAMESPACE: &str = "vesiro_indexer";
const LAST_SUCCESS_NAME: &str = "last_success_timestamp_seconds";
/// Begins the comment that identifies the process of an unfinished run.
const OWNER_PREFIX: &str = "# process ";
/// Written even if they are 0, so that their series have no gaps.
const CONSTANT_COUNTERS: [Counter; 3] = [Counter::InvalidRecords, Counter::Filtered, Counter::BulkRetries];

/// The labels of all metrics of a run.
pub type MetricLabels = Vec<(&'static str, String)>;

pub struct MetricsFile {
    path: PathBuf,
    labels: MetricLabels,
    process_id: ProcessId,
    /// Locked while the file is written.
    state: Mutex<WriteState>,
}

#[derive(Default)]
struct WriteState {
    final_status: Option<ExitStatus>,
    has_warned: bool,
}

impl MetricsFile {
    pub fn new(path: &Path, labels: MetricLabels) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            path: resolve_writable_path("--metrics-file", path)?,
            labels,
            process_id: ProcessId::get_current(),
            state: Mutex::default(),
        }))
    }

    /// Spawns the thread that writes the file after each progress report, so that a slow disk does not delay the run.
    pub fn spawn_writer(self: &Arc<Self>, progress: &Progress) -> Result<(), ThreadLimitError> {
        let (file, progress, reports) = (self.clone(), progress.clone(), progress.subscribe_to_reports());
        spawn_thread("metrics", move || {
            for () in std::iter::once(()).chain(reports) {
                let mut state = file.state.lock();
                if state.final_status.is_none()
                    && let Err(error) = file.write_metrics(&progress, None)
                    && !std::mem::replace(&mut state.has_warned, true)
                {
                    log::warn!("--metrics-file is not updated: {error:#}");
                }
            }
        })
    }

    /// Writes the file for the last time. A failure is only logged, as for a report.
    pub fn finish(&self, progress: &Progress, status: ExitStatus) {
        let mut state = self.state.lock();
        state.final_status = Some(status);
        if let Err(error) = self.write_metrics(progress, Some(status)) {
            log::error!("--metrics-file is not updated: {error:#}");
        }
    }

    fn write_metrics(&self, progress: &Progress, status: Option<ExitStatus>) -> Result<()> {
        let previous_text = std::fs::read_to_string(&self.path).unwrap_or_default();
        // Otherwise a run that finds the index locked would report its failure in place of the active run's state.
        if let Some(owner) = find_other_running_owner(&previous_text) {
            bail!("{} belongs to a run that is still active ({owner})", self.path.display());
        }
        let labels = self.labels.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
        let gauges = GaugeSet { registry: Registry::new(), labels };
        let now = Timestamp::now().as_millisecond() as f64 / 1e3;
        let has_succeeded = status.is_some_and(|status| status.ok);
        let last_success = if has_succeeded { now } else { parse_last_success(&previous_text).unwrap_or(0.0) };
        gauges.add(LAST_SUCCESS_NAME, "When a run with this file last ended with ok=true, or 0.", last_success)?;
        gauges.add("update_timestamp_seconds", "When this file was written.", now)?;
        gauges.add("running", "1 until the run has ended.", status.is_none().into())?;
        match status {
            Some(status) => add_result(&gauges, status)?,
            None => add_current_phase(&gauges, progress)?,
        }
        add_measurements(&gauges, progress)?;
        let mut text = TextEncoder::new().encode_to_string(&gauges.registry.gather())?;
        if status.is_none() {
            text += &format!("{OWNER_PREFIX}{}\n", serde_json::to_string(&self.process_id)?);
        }
        write_atomically(&self.path, text.as_bytes())
    }
}

fn parse_last_success(text: &str) -> Option<f64> {
    let prefix = format!("{NAMESPACE}_{LAST_SUCCESS_NAME}");
    text.lines().find(|line| line.starts_with(&prefix))?.rsplit(' ').next()?.parse().ok()
}

fn find_other_running_owner(text: &str) -> Option<ProcessId> {
    let owner: ProcessId = serde_json::from_str(text.lines().find_map(|line| line.strip_prefix(OWNER_PREFIX))?).ok()?;
    (owner.pid() != std::process::id() && owner.is_running()?).then_some(owner)
}

fn add_result(gauges: &GaugeSet, status: ExitStatus) -> Result<()> {
    gauges.add("success", "1 if the run ended with ok=true.", status.ok.into())?;
    gauges.add("exit_code", "The exit code of the run.", status.code.into())?;
    gauges.add_labelled("result_info", "The reason of the final line.", &["reason"], [([status.reason], 1.0)])
}

fn add_current_phase(gauges: &GaugeSet, progress: &Progress) -> Result<()> {
    let snapshot = progress.take_snapshot();
    gauges.add_labelled("phase_info", "The current phase.", &["phase"], [([snapshot.phase], 1.0)])?;
    gauges.add("since_progress_seconds", "The time since anything advanced.", snapshot.since_progress.as_secs_f64())?;
    if let Some(percent) = snapshot.percent {
        gauges.add("phase_progress_ratio", "The completed fraction of the current phase.", percent / 100.0)?;
    }
    snapshot.eta_seconds.map_or(Ok(()), |seconds| gauges.add("phase_eta_seconds", "Its remaining time.", seconds))
}

fn add_measurements(gauges: &GaugeSet, progress: &Progress) -> Result<()> {
    gauges.add("duration_seconds", "The wall time of the run.", progress.elapsed().as_secs_f64())?;
    gauges.add("cpu_seconds", "The CPU time of the run.", read_process_cpu_time().as_secs_f64())?;
    let mut counters = progress.list_counters();
    for counter in CONSTANT_COUNTERS {
        counters.entry(counter).or_default();
    }
    for (counter, value) in counters {
        // Prometheus reserves the suffix `_total` for counters.
        let name = if counter == Counter::Total { "index_documents" } else { counter.key() };
        gauges.add(name, &format!("The value of {} in the final line.", counter.key()), value as f64)?;
    }
    let (totals, in_flight_count, latency) = progress.with_statistics(|statistics| {
        (statistics.read_totals(), statistics.in_flight_count(), statistics.compute_latency_ms())
    });
    gauges.add("document_bytes", "The size of the run's documents as bulk bodies.", totals.document_bytes as f64)?;
    if progress.with_statistics(|statistics| statistics.bulk_limits.is_none()) {
        return Ok(());
    }
    gauges.add("bulk_requests", "The bulk requests that have ended.", totals.request_count as f64)?;
    gauges.add("bulk_requests_failed", "Those that failed or were rejected.", totals.failed_request_count as f64)?;
    gauges.add("bulk_requests_in_flight", "The bulk requests that await a response.", in_flight_count.into())?;
    let Some(latency) = latency else { return Ok(()) };
    let percentiles = [("50", latency.p50), ("90", latency.p90), ("99", latency.p99), ("100", latency.max)];
    let series = percentiles.map(|(percentile, latency_ms)| ([percentile], latency_ms / 1e3));
    gauges.add_labelled("bulk_latency_seconds", "The latency of the run's bulk requests.", &["percentile"], series)
}

struct GaugeSet {
    registry: Registry,
    labels: HashMap<String, String>,
}

impl GaugeSet {
    fn add(&self, name: &str, help: &str, value: f64) -> Result<()> {
        self.add_labelled(name, help, &[], [([], value)])
    }

    /// Each of `series` has the values of `label_names`, and a value.
    fn add_labelled<const LABEL_COUNT: usize>(
        &self,
        name: &str,
        help: &str,
        label_names: &[&str; LABEL_COUNT],
        series: impl IntoIterator<Item = ([&'static str; LABEL_COUNT], f64)>,
    ) -> Result<()> {
        let options = Opts::new(name, help).namespace(NAMESPACE).const_labels(self.labels.clone());
        let gauge = GaugeVec::new(options, label_names)?;
        series.into_iter().for_each(|(label_values, value)| gauge.with_label_values(&label_values).set(value));
        Ok(self.registry.register(Box::new(gauge))?)
    }
}
