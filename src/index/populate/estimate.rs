//! Predicts the duration of an `index populate` run from the throughput of an earlier run or of a probe.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::context::PopulateContext;
use super::resume::ResumePoint;
use crate::collection::FileList;
use crate::estimate::{Estimate, EstimateBasis, MIN_MEASURED_RUN_DURATION, run_probe};
use crate::index::managed_index::ManagedIndex;
use crate::index::scratch::get_scratch_index;
use crate::node::{MaxRate, segments};
use crate::pipeline::{InputSet, Limit, PipelineConfig, RunSummary};
use crate::sinks::BulkSink;
use crate::state_store::{StateStore, TargetRequest, Throughput, index_tables};

/// A week of runs at intervals of 10 minutes, most of which may have added nothing.
const MAX_SEARCHED_RUNS: usize = 1008;
/// A merged index of text takes about half the bytes that were sent.
const SENT_BYTES_PER_INDEX_BYTE: u64 = 2;

pub struct RunPrediction {
    pub estimate: Estimate,
    pub documents_per_second: f64,
}

/// Runs a probe if no earlier run is usable. `files` is the partition's file list.
pub fn predict_run(context: PopulateContext, files: &Arc<FileList>, start: &ResumePoint) -> Result<RunPrediction> {
    let PopulateContext { managed, store, archives, .. } = context;
    let history = ThroughputHistory::load(managed, store, start, &archives.build_inputs(files))?;
    // An earlier run says nothing about the speed under this run's --max-rate.
    if let Some(throughput) = history.find_representative().filter(|_| managed.node().max_rate().is_none())
        && let Some(prediction) =
            extrapolate(managed, start, throughput, history.remaining_input_bytes, EstimateBasis::LastRun)
    {
        return Ok(prediction);
    }
    let summary = probe_throughput(context, files, start).context("cannot estimate the run for --max-minutes")?;
    extrapolate(managed, start, compute_throughput(&summary), summary.total_input_bytes, EstimateBasis::Probe)
        .context("the source reports no file sizes, so --max-minutes needs a target")
}

/// For `--dry-run`, which cannot probe, so that a short run is used too. Returns `None` if no run has added documents,
/// or if the remaining work is unknown.
pub fn predict_without_probe(
    managed: &ManagedIndex,
    store: &StateStore,
    start: &ResumePoint,
    inputs: &dyn InputSet,
) -> Result<Option<RunPrediction>> {
    let history = ThroughputHistory::load(managed, store, start, inputs)?;
    let find_longest =
        || history.throughputs.iter().copied().max_by(|left, right| left.seconds.total_cmp(&right.seconds));
    let Some(throughput) = history.find_representative().or_else(find_longest) else { return Ok(None) };
    let min_seconds = match managed.node().max_rate() {
        Some(MaxRate::DocumentsPerSecond(rate)) => throughput.document_count as f64 / rate,
        Some(MaxRate::BytesPerSecond(rate)) => throughput.sent_bytes as f64 / rate as f64,
        None => 0.0,
    };
    let basis = if is_representative(&throughput) { EstimateBasis::LastRun } else { EstimateBasis::ShortRun };
    let throughput = Throughput { seconds: throughput.seconds.max(min_seconds), ..throughput };
    Ok(extrapolate(managed, start, throughput, history.remaining_input_bytes, basis))
}

struct ThroughputHistory {
    /// Of the partition's runs that have added documents, newest first.
    throughputs: Vec<Throughput>,
    remaining_input_bytes: Option<u64>,
}

impl ThroughputHistory {
    fn load(managed: &ManagedIndex, store: &StateStore, start: &ResumePoint, inputs: &dyn InputSet) -> Result<Self> {
        let runs = index_tables::list_latest_runs(store, &managed.record, start.partition, MAX_SEARCHED_RUNS)?;
        let throughputs: Vec<_> = runs.iter().filter_map(|run| run.throughput).collect();
        let checkpoint = &start.state.checkpoint;
        let remaining_input_bytes = inputs
            .sum_sizes_from(checkpoint.file_index)
            .map(|size| size.saturating_sub(checkpoint.offset()))
            .or_else(|| throughputs.first()?.remaining_input_bytes);
        Ok(Self { throughputs, remaining_input_bytes })
    }

    fn find_representative(&self) -> Option<Throughput> {
        self.throughputs.iter().copied().find(is_representative)
    }
}

fn is_representative(throughput: &Throughput) -> bool {
    throughput.seconds >= MIN_MEASURED_RUN_DURATION.as_secs_f64()
}

pub fn compute_throughput(summary: &RunSummary) -> Throughput {
    Throughput {
        seconds: summary.wall_time.as_secs_f64(),
        document_count: summary.counts.document_count,
        sent_bytes: summary.counts.submitted_bytes,
        input_bytes: summary.input_bytes,
        remaining_input_bytes: summary.total_input_bytes.map(|bytes| bytes.saturating_sub(summary.input_bytes)),
    }
}

/// Measures the remaining work in the unit of the target: documents, sent bytes or input bytes.
fn extrapolate(
    managed: &ManagedIndex,
    start: &ResumePoint,
    throughput: Throughput,
    remaining_input_bytes: Option<u64>,
    basis: EstimateBasis,
) -> Option<RunPrediction> {
    let (remaining_work, measured_work) = match (start.target.request, start.count_documents_to_add()) {
        (_, Some(document_count)) => (document_count, throughput.document_count),
        (TargetRequest::TargetSize(target_bytes), _) => {
            let missing_bytes = target_bytes.saturating_sub(segments::get_store_size(&managed.index)?);
            (SENT_BYTES_PER_INDEX_BYTE * missing_bytes, throughput.sent_bytes)
        }
        (_, None) => (remaining_input_bytes?, throughput.input_bytes),
    };
    Some(RunPrediction {
        estimate: Estimate::new(throughput.seconds * remaining_work as f64 / measured_work.max(1) as f64, basis),
        documents_per_second: throughput.document_count as f64 / throughput.seconds,
    })
}

/// Sends the run's first documents to a scratch index with the same settings and mappings.
fn probe_throughput(context: PopulateContext, files: &Arc<FileList>, start: &ResumePoint) -> Result<RunSummary> {
    let PopulateContext { managed, archives, options, .. } = context;
    get_scratch_index(managed.node(), managed.uuid(), start.partition).run_and_delete(|index| {
        let mut body = managed.spec().build_creation_body();
        body["aliases"] = json!({});
        index.create(&body)?;
        let (inputs, progress) = (archives.build_inputs(files), context.progress().without_counters());
        let sink = BulkSink::new(index.node(), Some(index.name()), options.bulk_options, false, &progress);
        run_probe(PipelineConfig {
            start: start.state.checkpoint.clone(),
            limit: start.count_documents_to_add().map_or(Limit::None, Limit::Documents),
            ..PipelineConfig::new(&inputs, &sink, "probe", &progress, archives.context.cancellation)
        })
    })
}
