//! Reconciles the journal with the node: finds indices that only the journal has (lost), or only the node (orphaned).

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;

use super::sync_plan::SyncPlan;
use crate::autoindex::indices::Indices;
use crate::autoindex::model::{CATALOG, EDGES, FileRecords, FileStatus, JournalState, PATH_FIELD, PendingDelete};
use crate::state_store::RunOutcome;

/// The directory's indices that the journal does not list, because it was deleted or a run was killed before its
/// commit. The run replaces or deletes them.
#[derive(Default)]
pub struct OrphanedIndices {
    pub names: Vec<String>,
    /// By file path.
    pub document_counts: BTreeMap<String, u64>,
}

/// Removes deleted and recreated indices from `state`, and marks their files as unread. Returns whether any dataset
/// was removed. These are the run's first requests, so an unavailable node is detected before any file is read.
pub fn remove_lost_indices(indices: &Indices, state: &mut JournalState, files: &mut FileRecords) -> Result<bool> {
    let is_lost =
        |name: &str, uuid: &Option<String>| anyhow::Ok(indices.get_info(name)?.map(|info| info.uuid) != *uuid);
    if is_lost(CATALOG, &state.catalog_uuid)? {
        state.catalog_uuid = None;
        indices.check_ownership(CATALOG, None)?;
    }
    if state.edges_uuid.is_some() && is_lost(EDGES, &state.edges_uuid)? {
        (state.edges_uuid, state.relations) = (None, None);
    }
    let results =
        state.datasets.par_iter().map(|(name, dataset)| Ok(is_lost(name, &dataset.uuid)?.then(|| name.clone())));
    let lost_names: Vec<String> = results.filter_map(Result::transpose).collect::<Result<_>>()?;
    for name in &lost_names {
        log::warn!("the index {} was deleted or recreated; its files are sent again", state.get_index_name(name));
        state.datasets.remove(name);
        state.needs_compaction = true;
    }
    for file in files.values_mut().filter(|file| lost_names.iter().any(|name| file.is_in_dataset(name))) {
        let pending_delete = file.build_pending_delete().map(|delete| PendingDelete { document_count: 0, ..delete });
        state.pending_deletes.extend(pending_delete);
        file.status = FileStatus::Unread("its index was deleted".to_owned());
    }
    for delete in state.pending_deletes.iter_mut().filter(|delete| lost_names.contains(&delete.dataset)) {
        delete.dataset.clear();
    }
    Ok(!lost_names.is_empty())
}

/// Sends no request if the previous run completed and `plan` changes nothing.
pub fn find_orphans(indices: &Indices, state: &JournalState, plan: &SyncPlan) -> Result<OrphanedIndices> {
    let previous_outcome = state.runs.iter().nth_back(1).and_then(|run| run.outcome.as_ref());
    if plan.changes.is_empty() && previous_outcome.is_some_and(RunOutcome::is_completed) {
        return Ok(OrphanedIndices::default());
    }
    let (mut names, mut document_counts) = (indices.list_owned_names(), BTreeMap::new());
    names.retain(|name| {
        name != CATALOG && !state.datasets.contains_key(name) && !state.obsolete_indices.contains_key(name)
    });
    for index in names.iter().filter(|name| *name != EDGES).map(|name| indices.get(name)) {
        index.refresh()?;
        index
            .count_by_field(PATH_FIELD, |path, count| *document_counts.entry(path.to_owned()).or_default() += count)?;
    }
    Ok(OrphanedIndices { names, document_counts })
}
