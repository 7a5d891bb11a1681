//! The plan of one run: the file records and datasets that the run will store, and how they differ from the journal.

use std::collections::{BTreeMap, BTreeSet};

use super::profiles::ScannedProfiles;
use super::walk::IgnoredCounts;
use crate::autoindex::model::{Datasets, FileRecord, FileRecords};

#[derive(Default)]
pub struct SyncPlan {
    /// The value of `JournalState::generation` after the commit.
    pub generation: u64,
    pub files: FileRecords,
    pub datasets: Datasets,
    /// The new, changed and removed files, by path.
    pub changes: BTreeMap<String, StaleDocuments>,
    /// Files whose records must be stored although their documents and types do not change.
    pub touched_paths: Vec<String>,
    /// The path and the reason for each indexed file that this run cannot read.
    pub read_failures: Vec<(String, String)>,
    /// The paths of `read_failures`, and the stored files in unreadable directories. They cannot be sent again.
    pub unreadable_paths: BTreeSet<String>,
    pub profiles: ScannedProfiles,
    pub added_fields: Vec<AddedFields>,
    pub ignored_counts: IgnoredCounts,
}

/// Which of a changed file's documents must be deleted.
#[derive(Clone, Copy, PartialEq)]
pub enum StaleDocuments {
    None,
    /// The entry at `offset` was incomplete. `is_counted` is true if the journal's counts include it.
    LastEntry {
        offset: u64,
        is_counted: bool,
    },
    All,
}

/// Fields that are added to an existing index. Documents from outside the samples may have members of these names.
pub struct AddedFields {
    pub dataset: String,
    pub field_names: Vec<String>,
    /// The files that keep their documents and were only partially sampled.
    pub paths: Vec<String>,
}

impl SyncPlan {
    /// Plans to delete an indexed file's documents and send them again, unless the file is unreadable.
    pub fn resend_file(&mut self, path: &str) {
        let indexed = self.files.get_mut(path).and_then(FileRecord::as_indexed_mut);
        if let Some(indexed) = indexed.filter(|_| !self.unreadable_paths.contains(path)) {
            indexed.reset_progress(self.generation);
            self.changes.insert(path.to_owned(), StaleDocuments::All);
        }
    }

    /// Whether the file keeps none of its previous documents. This is also true for a new file.
    pub fn is_stale(&self, path: &str) -> bool {
        self.changes.get(path) == Some(&StaleDocuments::All)
    }

    pub fn is_indexed(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(FileRecord::is_indexed)
    }
}
