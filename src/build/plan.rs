//! Estimates the size, the disk space and the duration of a build from a sample of its input, before any work.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::context::BuildContext;
use super::inversion_sink::InversionSink;
use super::loader::compute_set_bytes;
use super::state::{BuildState, SegmentSet};
use crate::collection::FileList;
use crate::estimate::{Estimate, EstimateBasis, run_probe};
use crate::free_space::get_free_bytes;
use crate::lucene::MAX_DOCUMENTS_PER_SHARD;
use crate::pipeline::{Limit, PipelineConfig};
use crate::progress::{Progress, format_bytes};
use crate::state_store::TargetRequest;

/// The documents from which sizes are extrapolated, unless a duration is needed too.
const SAMPLE_BYTES: u64 = 1 << 20;
/// The size of runs relative to their JSON documents, without `_source`.
const RUN_SIZE_RATIO: f64 = 0.8;
/// The duration of a build relative to that of reading and inverting its input.
const DURATION_FACTOR: f64 = 1.6;
/// A build is refused only if this part of its estimated disk space is not free.
const MIN_DISK_FRACTION: f64 = 0.7;

#[derive(Serialize)]
pub struct Plan {
    /// The estimated size of the segments of this run, and of the partitions that have not started.
    #[serde(rename = "size_bytes")]
    pub index_bytes: u64,
    pub temporary_bytes: u64,
    pub estimate: Option<Estimate>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub documents_per_second: f64,
}

/// Fails if the target certainly does not fit. Returns `None` if the source reports no sizes.
pub fn plan_build(context: BuildContext, state: &BuildState, files: &Arc<FileList>) -> Result<Option<Plan>> {
    let (BuildContext { options, archives }, end) = (context, &state.open_set.end);
    let remaining_count = options.get_target_count().map(|count| count.saturating_sub(end.document_count()));
    if let TargetRequest::DocTotal(total) = options.request {
        ensure!(
            total / u64::from(options.shard_count()) <= MAX_DOCUMENTS_PER_SHARD,
            "a shard can have at most {MAX_DOCUMENTS_PER_SHARD} documents; raise --number-of-shards"
        );
    }
    let needs_duration = options.max_minutes.is_some() || options.is_dry_run;
    let (inputs, sink, progress) =
        (archives.build_inputs(files), InversionSink::new(options, None, 0), Progress::new_silent());
    let summary = run_probe(PipelineConfig {
        start: end.input.checkpoint.clone(),
        limit: remaining_count.map_or(Limit::None, Limit::Documents),
        stage_limits: [Limit::None, if needs_duration { Limit::None } else { Limit::Bytes(SAMPLE_BYTES) }],
        max_batch_delay: Duration::from_millis(500),
        logs_invalid_records: false,
        ..PipelineConfig::new(&inputs, &sink, "probe", &progress, archives.context.cancellation)
    })?;
    let (sample_bytes, sample_count) =
        (summary.counts.submitted_bytes as f64, summary.counts.document_count.max(1) as f64);
    let size_ratio = state.measure_size_ratio().unwrap_or(options.get_typical_size_ratio());
    let open_bytes = (end.counts().submitted_bytes - state.get_open_set_start().counts().submitted_bytes) as f64;
    let available_bytes =
        summary.total_input_bytes.map(|total| sample_bytes * total as f64 / summary.input_bytes.max(1) as f64);
    let requested_bytes = match options.request {
        TargetRequest::TargetSize(target_bytes) => {
            let missing_bytes = target_bytes.saturating_sub(state.full_sets.iter().map(SegmentSet::sum_sizes).sum());
            Some((missing_bytes as f64 / size_ratio - open_bytes).max(0.0))
        }
        _ => remaining_count.map(|count| count as f64 * sample_bytes / sample_count),
    };
    let Some(remaining_bytes) = available_bytes.into_iter().chain(requested_bytes).reduce(f64::min) else {
        return Ok(None);
    };

    let set_bytes = (open_bytes + remaining_bytes).min(compute_set_bytes(options, state) as f64);
    ensure!(
        options.resources.can_merge(set_bytes as u64),
        "--memory-limit is too low to merge {} shards of this size; raise it, or lower --segment-size",
        options.shard_count()
    );
    let run_ratio = RUN_SIZE_RATIO + f64::from(u8::from(options.schema.stores_source()));
    // The partitions that have not started will need as much space on the same file system.
    let is_unstarted = |other: &u32| *other != options.partition && !options.output.get_partition_path(*other).exists();
    let unstarted_count = (0..options.partition_count()).filter(is_unstarted).count() as f64;
    let (index_bytes, temporary_bytes) =
        ((open_bytes + remaining_bytes) * size_ratio * (1.0 + unstarted_count), set_bytes * run_ratio);
    let needed_bytes = index_bytes + temporary_bytes - open_bytes * run_ratio;
    let free_bytes = get_free_bytes(&options.output.path).map_or(f64::INFINITY, |bytes| bytes as f64);
    let shortage = format!(
        "the build needs about {} for the index and {} of temporary space, and {} has {} free. Free disk space, or \
         lower the target or --segment-size",
        format_bytes(index_bytes),
        format_bytes(temporary_bytes),
        options.output.path.display(),
        format_bytes(free_bytes)
    );
    ensure!(MIN_DISK_FRACTION * needed_bytes <= free_bytes, shortage);
    let sample_seconds = DURATION_FACTOR * summary.wall_time.as_secs_f64();
    let seconds = sample_seconds * remaining_bytes / sample_bytes.max(1.0);
    Ok(Some(Plan {
        index_bytes: index_bytes as u64,
        temporary_bytes: temporary_bytes as u64,
        estimate: needs_duration.then(|| Estimate::new(seconds, EstimateBasis::Probe)),
        warnings: (needed_bytes > free_bytes).then_some(shortage).into_iter().collect(),
        documents_per_second: sample_count / sample_seconds,
    }))
}
