//! `autoindex --dry-run`: builds the plan from the directory and the journal, and reports it without writing anything.

use anyhow::Result;
use serde::Serialize;

use super::catalog::{DatasetEntry, InvalidFileEntry, describe_dataset};
use super::duration_estimate::estimate_from_last_run;
use super::journal::Journal;
use super::journal_validation::{replace_input_directory, validate_journal};
use super::model::{FileRecord, FileRecords};
use super::options::AutoindexOptions;
use super::plan::{IgnoredCounts, build_plan, check_deletions};
use crate::estimate::Estimate;
use crate::progress::Counter;

#[derive(Serialize)]
pub struct DryRunReport {
    #[serde(rename = "folder")]
    input_directory: String,
    #[serde(rename = "files")]
    file_count: usize,
    #[serde(rename = "files_to_send")]
    pending_file_count: usize,
    #[serde(rename = "bytes_to_send")]
    pending_bytes: u64,
    /// The files whose documents the run would delete.
    #[serde(rename = "files_gone")]
    removed_paths: Vec<String>,
    /// The document counts are those that are already indexed.
    datasets: Vec<DatasetEntry>,
    #[serde(rename = "junk_files")]
    invalid_files: Vec<InvalidFileEntry>,
    secret_files: Vec<InvalidFileEntry>,
    #[serde(rename = "ignored")]
    ignored_counts: IgnoredCounts,
    estimate: Option<Estimate>,
}

/// Sends no request to the indices, and therefore does not detect lost or orphaned ones.
pub fn dry_run(options: &AutoindexOptions) -> Result<DryRunReport> {
    let journal = Journal::open_existing(&options.state_dir)?;
    let stored = journal.as_ref().map(Journal::load).transpose()?.flatten();
    let (mut state, stored_files) = validate_journal(options, stored)?;
    let previous_directory = replace_input_directory(options, &mut state);
    let plan = build_plan(options, journal.as_ref(), &state, &stored_files)?;
    let (input_directory, previous_directory) = (&options.input_directory, previous_directory.as_deref());
    if !options.allows_deletion
        && let Err(error) = check_deletions(&plan, &stored_files, &[].into(), input_directory, previous_directory)
    {
        log::warn!("{error}");
    }
    let pending_sizes = plan.files.values().filter_map(FileRecord::get_remaining_bytes);
    let (pending_file_count, pending_bytes) = (pending_sizes.clone().count(), pending_sizes.sum());
    let invalid_files = list_entries(&plan.files, FileRecord::get_invalid_reason);
    options.progress.set_counter(Counter::Files, pending_file_count as u64);
    options.progress.set_counter(Counter::Datasets, plan.datasets.len() as u64);
    options.progress.set_counter(Counter::InvalidFiles, (invalid_files.len() + plan.read_failures.len()) as u64);
    let datasets = plan.datasets.iter().map(|(name, dataset)| describe_dataset(&state, name, dataset, &plan.files));
    Ok(DryRunReport {
        file_count: plan.files.len(),
        pending_file_count,
        pending_bytes,
        removed_paths: stored_files.into_keys().filter(|path| !plan.files.contains_key(path)).collect(),
        datasets: datasets.collect(),
        invalid_files,
        secret_files: list_entries(&plan.files, FileRecord::get_secret_reason),
        ignored_counts: plan.ignored_counts,
        estimate: estimate_from_last_run(&state, pending_bytes),
        input_directory: state.input_directory,
    })
}

/// Returns an entry for each file for which `get_reason` returns a reason.
fn list_entries(files: &FileRecords, get_reason: fn(&FileRecord) -> Option<&str>) -> Vec<InvalidFileEntry> {
    files.iter().filter_map(|(path, file)| Some(InvalidFileEntry::new(path, get_reason(file)?))).collect()
}
