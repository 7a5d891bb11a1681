//! Selects the checkpoint to resume from, by comparing those in the state store and `_meta` with the live count.

use anyhow::{Result, bail};
use log::Level;

use super::context::PopulateOptions;
use crate::index::lock::IndexLock;
use crate::index::managed_index::ManagedIndex;
use crate::index::target::compute_target;
use crate::node::count;
use crate::state_store::{PartitionState, RunOutcome, RunTarget, StateStore, TargetRequest, index_tables};

/// Bounds the history that is read to count the failed runs.
const MAX_COUNTED_RUNS: usize = 10_000;

pub struct ResumePoint {
    pub partition: u32,
    pub state: PartitionState,
    pub target: RunTarget,
    /// The node's document count for the whole index, not only for this partition.
    pub live_count: u64,
}

impl ResumePoint {
    /// Without a `lock` the index is not refreshed, so the live count can lag and is not checked.
    pub fn find(managed: &ManagedIndex, options: &PopulateOptions, lock: Option<&IndexLock>) -> Result<Self> {
        let partition = options.partition;
        let (state, live_count) = match lock {
            Some(lock) => select_by_live_count(managed, partition, list_candidates(managed, partition, lock))?,
            None => {
                let state = managed.get_latest_partition_state(partition);
                let live_count = managed.index.count_documents()?.max(state.counts.document_count);
                (state, live_count)
            }
        };
        let target = match state.pending_target {
            Some(target) if target.request == options.request => {
                log::info!("resuming the unfinished run with {}", target.request);
                target
            }
            _ => {
                let mut states = managed.list_latest_partition_states();
                states[partition as usize] = state.clone();
                compute_target(managed.name(), options.request, &states, partition, live_count)?
            }
        };
        Ok(Self { partition, state, target, live_count })
    }

    /// Reports that earlier runs with this `--doc-delta` have not added theirs, and which option catches up. After a
    /// failure this is logged at any log level, because a scheduled job would otherwise fall behind unnoticed.
    pub fn report_missed_deltas(&self, managed: &ManagedIndex, store: &StateStore) -> Result<()> {
        let request @ TargetRequest::DocDelta(delta) = self.target.request else { return Ok(()) };
        let runs = index_tables::list_latest_runs(store, &managed.record, self.partition, MAX_COUNTED_RUNS)?;
        let unfinished_runs = runs
            .iter()
            .take_while(|run| run.request == request && !run.outcome.as_ref().is_some_and(RunOutcome::is_completed));
        let is_resumed = self.state.pending_target == Some(self.target);
        let unfinished_count = unfinished_runs.count().max(is_resumed.into()) as u64;
        if unfinished_count == 0 {
            return Ok(());
        }
        let situation = match is_resumed {
            true => format!(
                "this run only completes the unfinished run with {request}, and adds no further {delta} documents"
            ),
            false => format!(
                "this run adds {delta} documents, but not those of the runs that failed before they could start"
            ),
        };
        let missed_count = delta.saturating_mul(unfinished_count);
        let catch_up_request = match self.target.index_document_count {
            Some(total) => TargetRequest::DocTotal(total.saturating_add(missed_count)),
            None => TargetRequest::DocDelta(missed_count),
        };
        let last_outcome = managed.find_last_run(Some(store), self.partition)?.and_then(|run| run.outcome);
        let is_visible = log::log_enabled!(Level::Warn) || last_outcome == Some(RunOutcome::TimeLimit);
        log::log!(
            if is_visible { Level::Warn } else { Level::Error },
            "{situation}. To catch up with the last {} runs, run `index populate` with {catch_up_request} afterwards{}",
            unfinished_count + 1,
            if managed.is_partitioned() { ", for every partition" } else { "" }
        );
        Ok(())
    }

    /// Returns the name of the progress phase in which the file list is loaded.
    pub fn get_phase(&self) -> &'static str {
        if self.state.counts.submitted_count > 0 || self.state.pending_target.is_some() { "replay" } else { "walk" }
    }

    /// Returns `None` if the target is not a document count.
    pub fn count_documents_to_add(&self) -> Option<u64> {
        self.target.document_count.map(|count| count.saturating_sub(self.state.counts.document_count))
    }
}

/// Returns the states that the run can resume from, in order of preference.
fn list_candidates(managed: &ManagedIndex, partition: u32, lock: &IndexLock) -> Vec<PartitionState> {
    let mut candidates = managed.list_partition_states(partition);
    let metadata_state = managed.metadata.partition_states.get(&partition).cloned().unwrap_or_default();
    // A run with another state store was killed, and only the bound in `_meta` covers the documents that it sent.
    if managed.metadata.lock_paths.get(&partition).is_some_and(|path| path != lock.path()) {
        for state in &mut candidates {
            state.max_document_count = state.max_document_count.max(metadata_state.max_document_count);
        }
    }
    // A snapshot restore reverts `_meta` with the documents. The count may not show it: other runs may have added some.
    let is_same_index = match &candidates[0].index_identity {
        Some(identity) => *identity == managed.identity().to_stored_string(),
        None => managed.info.history_uuid().is_none(),
    };
    if !is_same_index && metadata_state.counts.submitted_count < candidates[0].counts.submitted_count {
        candidates.reverse();
    }
    candidates
}

/// Returns the first of `candidates` that is consistent with the live count, and that count.
fn select_by_live_count(
    managed: &ManagedIndex,
    partition: u32,
    candidates: Vec<PartitionState>,
) -> Result<(PartitionState, u64)> {
    let other_count = managed.metadata.sum_other_min_counts(partition);
    let latest_state = managed.get_latest_partition_state(partition);
    let live_count = count::count_acknowledged(&managed.index, other_count + latest_state.get_count_upper_bound())?;
    let is_consistent = |state: &PartitionState| {
        other_count + state.min_document_count() <= live_count
            && (managed.is_partitioned() || live_count <= state.get_count_upper_bound())
    };
    let (name, expected_count) = (managed.name(), other_count + latest_state.counts.document_count);
    let Some(state) = candidates.into_iter().find(is_consistent) else {
        if live_count < expected_count && managed.info.has_async_translog() {
            // The final count check sends the lost documents again.
            return Ok((latest_state, expected_count));
        } else if live_count < expected_count {
            bail!(
                "{name} contains {live_count} documents, but {expected_count} were indexed: some were deleted, or an \
                 older state was restored. `index verify --repair` sends the missing ones again"
            );
        }
        bail!(
            "{name} contains {live_count} documents, but only {expected_count} were indexed: another client has written \
             to it. `index verify` lists the surplus ids; delete those documents, or create a new index"
        );
    };
    if state.counts.submitted_count < latest_state.counts.submitted_count {
        log::warn!(
            "{name} was restored to an older state or lost documents: it contains {live_count}, and {expected_count} were \
             indexed. Resuming from the checkpoint in its _meta"
        );
    } else if state.counts.submitted_count > 0 && managed.record.partition_states.get(&partition) != Some(&state) {
        log::info!(
            "resuming from the checkpoint in the _meta of {name}, after {} documents",
            state.counts.document_count
        );
    }
    Ok((state, live_count))
}
