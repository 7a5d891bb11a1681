//! The journal's top-level record: the datasets, the pending deletions, and the run history of one prefix.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::dataset::Datasets;
use super::file_record::PendingDelete;
use super::ids::build_index_name;
use super::relations::Relations;
use crate::state_store::RunOutcome;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JournalState {
    #[serde(rename = "folder")]
    pub input_directory: String,
    pub prefix: String,
    pub url: String,
    /// `None` if the node did not report it.
    pub cluster_uuid: Option<String>,
    pub datasets: Datasets,
    /// A plan was committed, and no run has completed it.
    #[serde(rename = "is_sealed")]
    pub has_pending_plan: bool,
    /// Incremented by each plan that changes anything.
    pub generation: u64,
    /// Documents to delete before any document is sent.
    #[serde(rename = "purges")]
    pub pending_deletes: Vec<PendingDelete>,
    /// Indices to delete before any document is sent: the uuid, if known, by dataset name.
    #[serde(rename = "dropped")]
    pub obsolete_indices: BTreeMap<String, Option<String>>,
    /// `None` until they are computed for the current files.
    pub relations: Option<Relations>,
    pub edges_uuid: Option<String>,
    pub catalog_uuid: Option<String>,
    /// The hash of each published catalog document by id, so that unchanged ones are not sent again.
    #[serde(rename = "published")]
    pub catalog_hashes: BTreeMap<String, u64>,
    /// The latest runs, oldest first.
    pub runs: Vec<SyncRunRecord>,
    /// The input throughput of the last run that lasted at least `MIN_MEASURED_RUN_DURATION`.
    pub bytes_per_second: Option<f64>,
    /// The database's free pages may contain values of removed or rewritten files.
    #[serde(default)]
    pub needs_compaction: bool,
}

/// One run of `autoindex`.
#[derive(Clone, Serialize, Deserialize)]
pub struct SyncRunRecord {
    pub number: u64,
    pub started: Timestamp,
    /// `None` while the run is in progress, or if it was killed.
    pub ended: Option<Timestamp>,
    pub outcome: Option<RunOutcome>,
    #[serde(rename = "files")]
    pub file_count: u64,
    #[serde(rename = "records")]
    pub record_count: u64,
}

impl JournalState {
    pub fn get_index_name(&self, dataset_name: &str) -> String {
        build_index_name(&self.prefix, dataset_name)
    }

    /// Marks a dataset's statistics as outdated, because its documents change.
    pub fn invalidate_stats(&mut self, dataset_name: &str) {
        if let Some(dataset) = self.datasets.get_mut(dataset_name) {
            dataset.stats = None;
        }
    }
}
