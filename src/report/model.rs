//! The content of a report. The field names are the documented keys of its JSON form.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::timeline::TimelinePoint;
use crate::process_id::get_host_name;
use crate::progress::{
    Bottleneck, Counter, ExitStatus, LatencyPercentiles, Progress, Statistics, read_process_cpu_time,
};

/// What the command knows about its run. A member stays null if the run fails before it is known.
#[derive(Clone, Default, Serialize)]
pub struct RunDetails {
    /// The index or the snapshot that the run writes.
    pub index: Value,
    pub node: Value,
    pub options: Value,
    pub recipe: Value,
}

#[derive(Serialize)]
pub struct Report {
    pub command: &'static str,
    pub version: &'static str,
    pub started_at: Timestamp,
    pub ok: bool,
    pub exit: u8,
    pub reason: &'static str,
    pub error: Option<String>,
    pub document_count: u64,
    pub document_bytes: u64,
    pub wall_seconds: f64,
    pub documents_per_second: f64,
    pub bytes_per_second: f64,
    /// Over the time in which documents were read and sent.
    pub load_documents_per_second: Option<f64>,
    pub client_cpu_seconds: f64,
    pub bottleneck: Option<&'static str>,
    pub bottleneck_evidence: Option<BottleneckEvidence>,
    pub bulk_request_count: u64,
    pub failed_bulk_request_count: u64,
    pub bulk_retries: u64,
    pub bulk_splits: u64,
    pub bulk_latency_ms: Option<LatencyPercentiles>,
    pub counters: IndexMap<&'static str, u64>,
    pub phase_seconds: IndexMap<&'static str, f64>,
    pub client: Client,
    #[serde(flatten)]
    pub details: RunDetails,
    pub timeline: Vec<TimelinePoint>,
}

#[derive(Serialize)]
pub struct Client {
    pub host: String,
    pub thread_count: usize,
}

/// Covers the time in which documents were read and sent.
#[derive(Serialize)]
pub struct BottleneckEvidence {
    pub summary: String,
    pub load_seconds: f64,
    pub busy_cores: f64,
    pub writer_busy_ratio: f64,
    pub node_time_ratio: Option<f64>,
}

/// How a run has ended.
pub struct RunResult {
    pub status: ExitStatus,
    pub error: Option<String>,
}

impl Report {
    pub fn new(
        command: &'static str,
        progress: &Progress,
        result: &RunResult,
        mut details: RunDetails,
        timeline: Vec<TimelinePoint>,
    ) -> Self {
        let mut statistics = progress.with_statistics(|statistics| statistics.clone());
        let (totals, bottleneck, elapsed) =
            (statistics.read_totals(), statistics.find_bottleneck(), progress.elapsed());
        if let Some((worker_count, bulk_bytes)) = statistics.bulk_limits {
            details.options["worker_amount"] = worker_count.into();
            details.options["bulk_size"] = bulk_bytes.into();
        }
        let (document_count, wall_seconds) = (progress.get_counter(Counter::Records), elapsed.as_secs_f64());
        let load_seconds = statistics.load_times().wall_time.as_secs_f64();
        let phase_times = progress.list_phase_times().into_iter();
        Self {
            command,
            version: env!("CARGO_PKG_VERSION"),
            started_at: Timestamp::now() - elapsed,
            ok: result.status.ok,
            exit: result.status.code,
            reason: result.status.reason,
            error: result.error.clone(),
            document_count,
            document_bytes: totals.document_bytes,
            wall_seconds,
            documents_per_second: document_count as f64 / wall_seconds,
            bytes_per_second: totals.document_bytes as f64 / wall_seconds,
            load_documents_per_second: (load_seconds > 0.0).then(|| document_count as f64 / load_seconds),
            client_cpu_seconds: read_process_cpu_time().as_secs_f64(),
            bottleneck: bottleneck.map(Bottleneck::get_category),
            bottleneck_evidence: bottleneck.map(|bottleneck| collect_evidence(bottleneck, &mut statistics)),
            bulk_request_count: totals.request_count,
            failed_bulk_request_count: totals.failed_request_count,
            bulk_retries: progress.get_counter(Counter::BulkRetries),
            bulk_splits: progress.get_counter(Counter::BulkSplits),
            bulk_latency_ms: statistics.compute_latency_ms(),
            counters: progress.list_counters().into_iter().map(|(counter, value)| (counter.key(), value)).collect(),
            phase_seconds: phase_times.map(|(phase, time)| (phase, time.as_secs_f64())).collect(),
            client: Client { host: get_host_name(), thread_count: rayon::current_num_threads() },
            details,
            timeline,
        }
    }
}

fn collect_evidence(bottleneck: Bottleneck, statistics: &mut Statistics) -> BottleneckEvidence {
    let (times, totals) = (statistics.load_times(), statistics.read_totals());
    let (load_seconds, busy_cores) = (times.wall_time.as_secs_f64(), times.count_busy_cores());
    let (writer_busy_ratio, node_time_ratio) = (times.compute_sink_wait_ratio(), statistics.compute_node_time_ratio());
    let mut summary = format!(
        "Limited by {}. In {load_seconds:.1} s of loading, the client used {busy_cores:.2} of {} cores, and waited for \
         {} {:.0}% of the time and for input {:.0}%.",
        bottleneck.get_description(),
        rayon::current_num_threads(),
        if totals.request_count > 0 { "bulk requests" } else { "its own indexing threads" },
        100.0 * writer_busy_ratio,
        100.0 * (1.0 - writer_busy_ratio),
    );
    if let Some(ratio) = node_time_ratio {
        summary += &format!(" The node reported {:.0}% of the bulk latency as its own time.", 100.0 * ratio);
    }
    if totals.failed_request_count > 0 {
        let (failed_count, request_count) = (totals.failed_request_count, totals.request_count);
        summary +=
            &format!(" {failed_count} of {request_count} requests failed or were rejected, in whole or in part.");
    }
    BottleneckEvidence { summary, load_seconds, busy_cores, writer_busy_ratio, node_time_ratio }
}
