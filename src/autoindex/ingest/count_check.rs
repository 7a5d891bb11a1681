//! Compares each file's document count on the node with the journal, and schedules mismatched files for the next run.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::dataset_stats::query_dataset_stats;
use crate::autoindex::context::RunContext;
use crate::autoindex::journal::Journal;
use crate::autoindex::model::{FileRecords, JournalState, PATH_FIELD, PendingDelete, iter_indexed_files};
use crate::progress::ProgressUnit;

struct CountMismatch {
    dataset: String,
    path: String,
    actual_count: u64,
    expected_count: u64,
}

/// Fails if any count differs. Also computes the missing `Dataset::stats`. The indices must have been refreshed.
pub fn verify_counts(
    context: RunContext,
    phase: &'static str,
    state: &mut JournalState,
    files: &mut FileRecords,
) -> Result<()> {
    let RunContext { options, journal, indices } = context;
    let mut counts_by_dataset: BTreeMap<&str, BTreeMap<&str, u64>> = BTreeMap::new();
    for (path, indexed) in iter_indexed_files(files) {
        counts_by_dataset.entry(&indexed.dataset).or_default().insert(path, indexed.document_count);
    }
    let total_file_count = counts_by_dataset.values().map(|counts| counts.len() as u64).sum();
    options.progress.begin_phase(phase, ProgressUnit::Items, total_file_count, 0);
    let mut mismatches = Vec::new();
    for (name, dataset) in &mut state.datasets {
        options.cancellation.ensure_not_cancelled()?;
        let (index, mut expected_counts) = (indices.get(name), counts_by_dataset.remove(&**name).unwrap_or_default());
        let file_count = expected_counts.len() as u64;
        let mut compare_counts = |path: &str, actual_count, expected_count| {
            if actual_count != expected_count {
                mismatches.push(CountMismatch {
                    dataset: name.clone(),
                    path: path.to_owned(),
                    actual_count,
                    expected_count,
                });
            }
        };
        options.progress.set_waiting_on(index.name());
        index.count_by_field(PATH_FIELD, |path, count| {
            compare_counts(path, count, expected_counts.remove(path).unwrap_or(0))
        })?;
        expected_counts.into_iter().for_each(|(path, expected_count)| compare_counts(path, 0, expected_count));
        if dataset.stats.is_none() {
            dataset.stats = Some(query_dataset_stats(&index, dataset)?);
        }
        options.progress.advance(file_count, 0);
    }
    let Some(CountMismatch { dataset, path, actual_count, expected_count }) = mismatches.first() else { return Ok(()) };
    schedule_resend(journal, state, files, &mismatches)?;
    bail!(
        "{} has {actual_count} documents of {path}, not {expected_count} (files with a wrong count: {}). The index was \
         modified or restored, or a retried request contained ids of another archive. Run the same command again to \
         resend those files",
        state.get_index_name(dataset),
        mismatches.len()
    )
}

fn schedule_resend(
    journal: &Journal,
    state: &mut JournalState,
    files: &mut FileRecords,
    mismatches: &[CountMismatch],
) -> Result<()> {
    // No request is in flight. Without a pending plan, the next run treats an existing id as a duplicate, not a retry.
    (state.generation, state.has_pending_plan, state.relations) = (state.generation + 1, false, None);
    journal.write(|transaction| {
        for CountMismatch { dataset, path, actual_count, .. } in mismatches {
            if let Some(file) = files.get_mut(path).filter(|file| file.is_in_dataset(dataset)) {
                file.as_indexed_mut().expect("a file in a dataset is indexed").reset_progress(state.generation);
                transaction.delete_file_entries(path)?;
                transaction.put_file(file)?;
            }
            state.invalidate_stats(dataset);
            let (dataset, path) = (dataset.clone(), path.clone());
            state.pending_deletes.push(PendingDelete { dataset, path, start_offset: 0, document_count: *actual_count });
        }
        transaction.put_state(state)
    })
}
