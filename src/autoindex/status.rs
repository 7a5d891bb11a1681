//! `autoindex status`: the state of the last run and the journal's counts, with the live count of each index.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::catalog::describe_dataset;
use super::journal::Journal;
use super::model::{FileRecord, SyncRunRecord};
use crate::node::{Index, Node};
use crate::state_store::RunState;

#[derive(Serialize)]
pub struct AutoindexStatus {
    pub state: RunState,
    /// The process of the run in progress.
    #[serde(rename = "runner")]
    pub lock_holder: Option<String>,
    #[serde(rename = "folder")]
    pub input_directory: String,
    pub prefix: String,
    pub url: String,
    #[serde(rename = "files")]
    pub file_count: u64,
    #[serde(rename = "files_remaining")]
    pub pending_file_count: u64,
    #[serde(rename = "bytes_remaining")]
    pub pending_bytes: u64,
    #[serde(rename = "junk_files")]
    pub invalid_file_count: u64,
    #[serde(rename = "junk_records")]
    pub invalid_record_count: u64,
    /// The documents that the node has acknowledged.
    #[serde(rename = "documents")]
    pub document_count: u64,
    pub datasets: Vec<DatasetStatus>,
    pub last_run: Option<SyncRunRecord>,
}

#[derive(Serialize)]
pub struct DatasetStatus {
    pub name: String,
    pub index: String,
    pub format: String,
    #[serde(rename = "files")]
    pub file_count: u64,
    #[serde(rename = "documents")]
    pub document_count: u64,
    /// The count at the last refresh of the index. `None` if the request fails.
    #[serde(rename = "live_documents")]
    pub live_document_count: Option<u64>,
}

/// `connect` receives the node URL of the last run.
pub fn get_status(state_dir: &Path, connect: impl FnOnce(&str) -> Result<Node>) -> Result<AutoindexStatus> {
    let describe_missing_journal = || {
        format!(
            "there is no journal in {}; use the --state-dir, or the --url and --prefix, of the run",
            state_dir.display()
        )
    };
    let journal = Journal::open_existing(state_dir)?.with_context(describe_missing_journal)?;
    // `RunState::new` requires that the lock is read before the outcome.
    let lock_holder = journal.get_lock_holder();
    let (state, files) = journal.load()?.with_context(describe_missing_journal)?;
    let node = connect(&state.url)?;
    let is_node_up = node.is_up();
    let datasets = state.datasets.iter().map(|(name, dataset)| {
        let entry = describe_dataset(&state, name, dataset, &files);
        DatasetStatus {
            live_document_count: is_node_up.then(|| Index::new(&node, &entry.index).count_documents().ok()).flatten(),
            name: entry.name,
            index: entry.index,
            format: entry.format,
            file_count: entry.file_count,
            document_count: entry.document_count,
        }
    });
    let datasets: Vec<_> = datasets.collect();
    let last_run = state.runs.last().cloned();
    let pending_sizes = files.values().filter_map(FileRecord::get_remaining_bytes);
    let indexed_files = files.values().filter_map(FileRecord::as_indexed);
    Ok(AutoindexStatus {
        state: match RunState::new(lock_holder.is_some(), last_run.as_ref().and_then(|run| run.outcome.as_ref())) {
            RunState::Completed if state.has_pending_plan => RunState::Failed,
            run_state => run_state,
        },
        lock_holder,
        file_count: files.len() as u64,
        pending_file_count: pending_sizes.clone().count() as u64,
        pending_bytes: pending_sizes.sum(),
        invalid_file_count: files.values().filter_map(FileRecord::get_invalid_reason).count() as u64,
        invalid_record_count: indexed_files.map(|indexed| indexed.invalid_record_count).sum(),
        document_count: datasets.iter().map(|dataset| dataset.document_count).sum(),
        datasets,
        last_run,
        input_directory: state.input_directory,
        prefix: state.prefix,
        url: state.url,
    })
}
