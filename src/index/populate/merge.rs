//! The final merge of `--force-merge` and `--target-size`, which leaves the index at its settled size.
//!
//! Without `_source`, the node stores a recovery copy of each document. A merge drops the copies that no retention
//! lease covers, and the node advances the leases every 30 s.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::context::PopulateContext;
use super::merge_progress::merge_with_progress;
use super::target_size::{FILLERS_PER_SHARD, MAX_SIZE_ERROR};
use crate::node::{Index, segments};
use crate::progress::{ProgressUnit, format_bytes};
use crate::state_store::{RunTarget, TargetRequest};

/// Three of the node's lease intervals.
const HISTORY_TIMEOUT_SECONDS: u64 = 90;
const HISTORY_HINT: &str = "Check its index.soft_deletes settings, offline replicas and followers, and rerun";

/// Does nothing if no merge is requested, or if the index was already merged at `document_count`.
pub fn merge_if_requested(context: PopulateContext, target: &RunTarget, document_count: u64) -> Result<()> {
    let Some(max_segment_count) = context.options.max_segment_count else { return Ok(()) };
    let (managed, name) = (context.managed, context.managed.name());
    let was_merged = managed.read_metadata()?.0.merged_document_count == Some(document_count);
    let alternative =
        if matches!(target.request, TargetRequest::TargetSize(_)) { "add --no-merge" } else { "omit --force-merge" };
    let (segment_count, size_bytes) = merge_index(context, max_segment_count, was_merged)
        .and_then(|segment_count| Ok((segment_count, segments::get_total_segment_size(&managed.index)?)))
        .with_context(|| {
            format!("the documents are loaded, but {name} is not merged (to skip the merge, {alternative})")
        })?;
    let size = format_bytes(size_bytes as f64);
    if let TargetRequest::TargetSize(target_bytes) = target.request {
        ensure!(
            was_merged || target.is_extrapolated || size_bytes as f64 <= target_bytes as f64 * (1.0 + MAX_SIZE_ERROR),
            "{name} takes {size} after the merge, more than --target-size {}: the node retains the operation history. \
             {HISTORY_HINT}; or {alternative}",
            format_bytes(target_bytes as f64)
        );
    }
    log::info!("{name} takes {size} after the merge; segments per shard: at most {segment_count}");
    if was_merged {
        return Ok(());
    }
    managed.update_metadata(|metadata| metadata.merged_document_count = Some(document_count))
}

/// A merge while other partitions load would be wasted, so the partition that finishes last runs it.
pub fn merge_if_last_partition(context: PopulateContext, target: &RunTarget) -> Result<()> {
    let managed = context.managed;
    if !managed.is_partitioned() || context.options.max_segment_count.is_none() {
        return Ok(());
    }
    let (metadata, _) = managed.read_metadata()?;
    let states = metadata.partition_states.values();
    if !metadata.have_all_partitions_finished()
        || states.clone().any(|state| state.index_target_count != target.index_document_count)
    {
        log::info!("other partitions have not reached this target; the last one merges, if it has --force-merge");
        return Ok(());
    }
    merge_if_requested(context, target, states.map(|state| state.counts.document_count).sum())
}

/// Returns the highest segment count of any shard copy. `was_merged` means that there is no recovery source.
fn merge_index(context: PopulateContext, mut max_segment_count: usize, was_merged: bool) -> Result<usize> {
    let index = &context.managed.index;
    let mut segment_count = context.run_phase("flush", 1, || commit_and_count_segments(index))?;
    if !was_merged && segment_count > 0 && index.has_recovery_source()? {
        if max_segment_count > 1 {
            log::info!("merging to 1 segment: a merge to more leaves the largest segments with their recovery source");
        }
        max_segment_count = 1;
        release_history(context)?;
        merge_with_progress(context, 1)?;
        segment_count = commit_and_count_segments(index)?;
    }
    // The node may miss a goal above 1, to keep the segments similar in size.
    for goal in [max_segment_count, max_segment_count.div_ceil(2), 1] {
        if segment_count > max_segment_count {
            merge_with_progress(context, goal)?;
            segment_count = commit_and_count_segments(index)?;
        }
    }
    ensure!(
        segment_count <= max_segment_count,
        "a shard has {segment_count} segments, not {max_segment_count}. Stop other clients that write to it, and rerun"
    );
    Ok(segment_count)
}

/// The files of merged segments are deleted when neither a commit nor a searcher uses them.
fn commit_and_count_segments(index: &Index) -> Result<usize> {
    index.flush()?;
    index.try_refresh()?;
    Ok(segments::list_shard_copies(index)?.iter().map(|copy| copy.committed_sizes.len()).max().unwrap_or(0))
}

/// Prepares the index so that the next merge to one segment rewrites all documents without their recovery source.
fn release_history(context: PopulateContext) -> Result<()> {
    let (index, progress) = (&context.managed.index, context.progress());
    // Lucene rewrites a shard's only segment only if it has deleted documents, so some are added.
    let copies = segments::list_shard_copies(index)?;
    if copies.iter().any(|copy| copy.committed_sizes.len() == 1) {
        segments::write_tombstones(index, FILLERS_PER_SHARD * copies.len() as u64)?;
        commit_and_count_segments(index)?;
        merge_with_progress(context, 1)?;
    }
    progress.begin_phase("merge-wait", ProgressUnit::Items, HISTORY_TIMEOUT_SECONDS, 0);
    progress.set_waiting_on(index.name());
    log::info!("waiting up to {HISTORY_TIMEOUT_SECONDS}s for the node to release the recovery source");
    for _ in 0..HISTORY_TIMEOUT_SECONDS {
        if segments::is_history_released(index) == Some(true) {
            break;
        }
        context.archives.context.cancellation.sleep(Duration::from_secs(1))?;
        progress.advance(1, 0);
    }
    ensure!(
        segments::is_history_released(index) != Some(false),
        "a retention lease still holds the recovery source after {HISTORY_TIMEOUT_SECONDS}s. {HISTORY_HINT}"
    );
    // Operations after the last commit are retained too.
    commit_and_count_segments(index).map(drop)
}
