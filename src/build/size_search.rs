//! `--target-size`: finds the end of the last segment set by merging it at estimated ends, and interpolating.
//!
//! Each step depends only on the stored measurements, so an interrupted search ends at the same document.

use anyhow::Result;

use super::checkpoint_writer::CheckpointWriter;
use super::context::BuildContext;
use super::loader::{LoadEnd, Loader, compute_set_bytes};
use super::merge::merge_open_set;
use super::retention::delete_unused_segments;
use super::state::{SegmentSet, SizeSample, SizeSearch};
use crate::pipeline::Limit;

/// Half of the promised 2%, which leaves room for the commit files.
const TOLERANCE: f64 = 0.01;
/// The first measurement is at this part of the estimate, since a set that is too large must be read again.
const FIRST_STEP_FRACTION: f64 = 0.3;

/// Fills and merges the open set. Returns `LoadEnd::Target` if the build then has the size `target_bytes`.
pub fn fill_to_size(
    context: BuildContext,
    loader: &mut Loader,
    writer: &mut CheckpointWriter,
    target_bytes: u64,
) -> Result<(LoadEnd, SegmentSet)> {
    let base_bytes: u64 = writer.state.full_sets.iter().map(SegmentSet::sum_sizes).sum();
    let compute_relative_error = |sample: SizeSample| sample.size_bytes as f64 / target_bytes as f64 - 1.0;
    let measure_set = |set: &SegmentSet| SizeSample {
        submitted_count: set.end.counts().submitted_count,
        submitted_bytes: set.end.counts().submitted_bytes,
        size_bytes: base_bytes + set.sum_sizes(),
    };
    if writer.state.open_set.size_search.as_ref().is_none_or(|search| search.target_bytes != target_bytes) {
        writer.state.clear_open_set();
        let empty_set = SegmentSet { end: writer.state.get_open_set_start(), ..SegmentSet::default() };
        let lower = measure_set(&empty_set);
        if compute_relative_error(lower) >= -TOLERANCE {
            return Ok((LoadEnd::Target, empty_set));
        }
        let search = SizeSearch {
            target_bytes,
            lower_end: empty_set.end,
            lower_run_log: Default::default(),
            lower,
            other: None,
        };
        writer.state.open_set.size_search = Some(search.into());
    }
    let size_ratio = writer.state.measure_size_ratio().unwrap_or(context.options.get_typical_size_ratio());
    let set_bytes = compute_set_bytes(context.options, &writer.state);
    while let Some(search) = writer.state.open_set.size_search.clone() {
        let step_bytes = estimate_step_bytes(&search, size_ratio, set_bytes);
        let load_end = loader.load(writer, Limit::Bytes(search.lower.submitted_bytes + step_bytes))?;
        let set = merge_open_set(context, writer)?;
        let (sample, open_set) = (measure_set(&set), &mut writer.state.open_set);
        let upper = search.other.filter(|other| other.size_bytes > target_bytes);
        // If one document exceeds the tolerance, the result is the first size above the target.
        let is_closest =
            compute_relative_error(sample) > 0.0 && sample.submitted_count <= search.lower.submitted_count + 1;
        if compute_relative_error(sample).abs() <= TOLERANCE || is_closest {
            return Ok((LoadEnd::Target, set));
        } else if compute_relative_error(sample) > 0.0 {
            // The step's byte limit, not the end of its last document, is the upper bound, so no step can repeat.
            let submitted_bytes = sample.submitted_bytes.min(search.lower.submitted_bytes + step_bytes);
            (open_set.end, open_set.run_log) = (search.lower_end.clone(), search.lower_run_log);
            open_set.size_search =
                Some(SizeSearch { other: Some(SizeSample { submitted_bytes, ..sample }), ..*search }.into());
        } else if load_end == LoadEnd::Target {
            let (lower_run_log, other) = (open_set.run_log, upper.or(Some(search.lower)));
            open_set.size_search =
                Some(SizeSearch { lower_end: set.end, lower_run_log, lower: sample, other, target_bytes }.into());
        } else {
            return Ok((load_end, set));
        }
        open_set.segments.clear();
        // The stored state may refer to the segments of the measurement.
        writer.save_state()?;
        delete_unused_segments(context.options, &writer.state)?;
    }
    unreachable!("each step stores the search")
}

/// Returns the bytes to submit after the lower bound, at least 1.
fn estimate_step_bytes(search: &SizeSearch, size_ratio: f64, set_bytes: u64) -> u64 {
    let missing_bytes = (search.target_bytes - search.lower.size_bytes) as f64;
    let step_bytes = match search.other {
        None if missing_bytes / size_ratio > 1.5 * set_bytes as f64 => missing_bytes / size_ratio,
        None => FIRST_STEP_FRACTION * missing_bytes / size_ratio,
        Some(other) => {
            let distance = other.submitted_bytes.abs_diff(search.lower.submitted_bytes) as f64;
            let fraction = missing_bytes / other.size_bytes.abs_diff(search.lower.size_bytes).max(1) as f64;
            // Both limits guard against a part of the input that is unlike the rest.
            distance
                * if other.size_bytes > search.target_bytes { fraction.clamp(0.02, 0.98) } else { fraction.min(10.0) }
        }
    };
    (step_bytes as u64).max(1)
}
