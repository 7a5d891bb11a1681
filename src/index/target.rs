//! Resolves a target option such as `--doc-delta` to the document count that one partition must reach. No I/O.

use anyhow::{Result, bail, ensure};

use crate::state_store::{PartitionState, RunTarget, TargetRequest};

/// `states` has one entry for each partition, and `states[partition]` is the state that the run resumes from.
/// `live_count` is the count of the whole index. Fails if the target cannot be met exactly.
pub fn compute_target(
    index_name: &str,
    request: TargetRequest,
    states: &[PartitionState],
    partition: u32,
    live_count: u64,
) -> Result<RunTarget> {
    let (state, is_partitioned) = (&states[partition as usize], states.len() > 1);
    let current_count = state.counts.document_count;
    let compute_quota = |total| divide_among_partitions(total, partition.into(), states.len() as u64);
    let pending_option = state.pending_target.map_or(String::new(), |target| format!(" with {}", target.request));
    let (document_count, index_document_count) = match request {
        TargetRequest::Everything | TargetRequest::TargetSize(_) => (None, None),
        TargetRequest::DocTotal(total) => (Some(compute_quota(total)), Some(total)),
        TargetRequest::DocDelta(delta) if !is_partitioned => {
            (Some(live_count.saturating_add(delta)), Some(live_count.saturating_add(delta)))
        }
        TargetRequest::DocDelta(delta) => {
            ensure!(
                state.pending_target.is_none(),
                "this partition has an unfinished run{pending_option}; finish that first, or use --doc-total"
            );
            let total = find_common_total(states).map(|total| total.saturating_add(delta));
            (Some(total.map_or(current_count.saturating_add(compute_quota(delta)), compute_quota)), total)
        }
    };
    let may_have_unrecorded_documents =
        !state.has_exact_count() && (is_partitioned || live_count > state.min_document_count());
    match document_count {
        Some(target_count) if target_count < state.min_document_count() => bail!(
            "{} already contains {current_count} documents, more than the target of {target_count}, and was not changed. \
             Raise the target, or create a new index",
            if is_partitioned { format!("partition {partition} of {index_name}") } else { index_name.into() }
        ),
        Some(target_count) if may_have_unrecorded_documents && target_count < state.max_document_count => bail!(
            "an unfinished run{pending_option} may have sent documents beyond the new target of {target_count}, which \
             therefore cannot be met exactly. Finish that run first by repeating its command"
        ),
        None if may_have_unrecorded_documents && request != TargetRequest::Everything => {
            bail!("{index_name} has an unfinished run{pending_option}; finish that first by repeating its command")
        }
        _ => {}
    }
    Ok(RunTarget {
        request,
        document_count,
        index_document_count,
        next_measurement_bytes: None,
        is_extrapolated: false,
        initial_invalid_count: state
            .pending_target
            .map_or(state.counts.invalid_count, |target| target.initial_invalid_count),
    })
}

/// Returns the quota of `partition`. The quotas differ by at most 1, and their sum is `total`.
pub fn divide_among_partitions(total: u64, partition: u64, partition_count: u64) -> u64 {
    total / partition_count + u64::from(partition < total % partition_count)
}

/// Returns the last index-wide target that every partition has reached, if known. `--doc-delta` is relative to it, so
/// that rerunning a partition while others are still running adds nothing.
fn find_common_total(states: &[PartitionState]) -> Option<u64> {
    let get_reached_total = |state: &PartitionState| {
        let was_empty = state.counts.document_count == 0
            || state.pending_target.is_some_and(|target| target.index_document_count.is_some());
        state.index_target_count.or(was_empty.then_some(0))
    };
    states.iter().map(get_reached_total).min()?
}
