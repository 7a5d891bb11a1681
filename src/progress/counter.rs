//! The counters of the final `xerj-done` line, and their documented keys.

/// The final line lists the counters in the order of these variants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Files,
    Records,
    Datasets,
    InvalidFiles,
    Total,
    InvalidRecords,
    Filtered,
    UndecodableBodies,
    BulkRetries,
    BulkSplits,
    DatasetsRejected,
    FilesRejected,
    FilesIgnored,
    FilesDeleted,
    RecordsDeleted,
    DatasetsDeleted,
    OpsApplied,
    OpsRemaining,
}

impl Counter {
    pub fn key(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Records => "records",
            Self::Datasets => "datasets",
            Self::InvalidFiles => "junk_files",
            Self::Total => "total",
            Self::InvalidRecords => "junk_records",
            Self::Filtered => "filtered",
            Self::UndecodableBodies => "undecodable_bodies",
            Self::BulkRetries => "bulk_retries",
            Self::BulkSplits => "bulk_splits",
            Self::DatasetsRejected => "datasets_refused",
            Self::FilesRejected => "files_refused",
            Self::FilesIgnored => "files_ignored",
            Self::FilesDeleted => "files_deleted",
            Self::RecordsDeleted => "records_deleted",
            Self::DatasetsDeleted => "datasets_deleted",
            Self::OpsApplied => "ops_applied",
            Self::OpsRemaining => "ops_remaining",
        }
    }
}
