//! Stores a plan in the journal in one transaction, together with the deletions that must precede its documents.

use anyhow::Result;

use super::reconcile::OrphanedIndices;
use super::report::log_plan_warnings;
use super::sync_plan::{StaleDocuments, SyncPlan};
use crate::autoindex::context::RunContext;
use crate::autoindex::journal::JournalTransaction;
use crate::autoindex::model::{FileRecord, FileRecords, JournalState, PendingDelete};
use crate::autoindex::options::RelationMode;
use crate::progress::{Counter, ProgressUnit};

/// Runs the phase `snapshot`, which is named `graph` without `--no-graph`. Returns the new file records.
pub fn commit_plan(
    context: RunContext,
    state: &mut JournalState,
    stored_files: &FileRecords,
    mut plan: SyncPlan,
    orphans: OrphanedIndices,
) -> Result<FileRecords> {
    let progress = &context.options.progress;
    let pending_sizes = plan.files.values().filter_map(FileRecord::get_remaining_bytes);
    let (file_count, byte_count) = (pending_sizes.clone().count() as u64, pending_sizes.sum());
    let phase = if context.options.relation_mode == RelationMode::Graph { "graph" } else { "snapshot" };
    progress.begin_phase(phase, ProgressUnit::Bytes, file_count, byte_count);
    log_plan_warnings(&plan);

    let stored_uuids = state.datasets.iter().map(|(name, dataset)| (name.clone(), dataset.uuid.clone()));
    state.obsolete_indices.extend(orphans.names.into_iter().map(|name| (name, None)).chain(stored_uuids));
    state.obsolete_indices.retain(|name, _| !plan.datasets.contains_key(name));
    if !plan.changes.is_empty() || file_count > 0 {
        (state.generation, state.has_pending_plan, state.relations) = (plan.generation, true, None);
    }
    state.datasets = std::mem::take(&mut plan.datasets);
    let changed_files = plan.changes.keys().flat_map(|path| [stored_files.get(path), plan.files.get(path)]);
    changed_files.filter_map(|file| file?.as_indexed()).for_each(|indexed| state.invalidate_stats(&indexed.dataset));
    context.journal.write(|transaction| {
        for (path, stale_documents) in &plan.changes {
            if let Some(stored) = stored_files.get(path) {
                schedule_deletion(transaction, state, stored, plan.files.get_mut(path), *stale_documents)?;
            }
        }
        let mut updated_files = plan.changes.keys().chain(&plan.touched_paths).filter_map(|path| plan.files.get(path));
        updated_files.try_for_each(|file| transaction.put_file(file))?;
        if !plan.changes.is_empty() {
            plan.profiles.iter_serialized().try_for_each(|(id, json)| transaction.put_profile(id, json))?;
            transaction.delete_unused_profiles(&plan.files)?;
        }
        transaction.put_state(state)
    })?;

    let changed_paths = plan.changes.keys().filter(|path| stored_files.get(*path).is_some_and(FileRecord::is_indexed));
    let deleted_paths = changed_paths.chain(orphans.document_counts.keys()).filter(|path| !plan.is_indexed(path));
    progress.add_to_counter(Counter::FilesDeleted, deleted_paths.count() as u64);
    progress.add_to_counter(Counter::RecordsDeleted, orphans.document_counts.values().sum());
    progress.advance(file_count, byte_count);
    Ok(plan.files)
}

/// Adds the `stale_documents` of `stored` to `state.pending_deletes`, and removes them from the journal's counts.
/// `planned` is the file's new record, unless the file was removed.
fn schedule_deletion(
    transaction: &mut JournalTransaction,
    state: &mut JournalState,
    stored: &FileRecord,
    planned: Option<&mut FileRecord>,
    stale_documents: StaleDocuments,
) -> Result<()> {
    let has_new_settings = planned.as_ref().is_some_and(|planned| planned.settings != stored.settings);
    state.needs_compaction |= stored.is_indexed() && (has_new_settings || stale_documents == StaleDocuments::All);
    match (stale_documents, planned.and_then(FileRecord::as_indexed_mut)) {
        (StaleDocuments::None, _) => {}
        (StaleDocuments::LastEntry { offset, is_counted }, Some(indexed)) => {
            let document_count =
                if is_counted { transaction.revert_last_entry(&stored.name.path, offset, indexed)? } else { 0 };
            let limit_to_entry = |delete| PendingDelete { start_offset: offset, document_count, ..delete };
            state.pending_deletes.extend(stored.build_pending_delete().map(limit_to_entry));
        }
        _ => {
            state.pending_deletes.extend(stored.build_pending_delete());
            transaction.delete_file_entries(&stored.name.path)?;
        }
    }
    Ok(())
}
