//! The `autoindex` command: indexes a directory of arbitrary files, and keeps the indices synchronized with it.
//!
//! Files with one format and similar fields form a *dataset*, which has one index. The *journal* stores each file's
//! fingerprint and progress between runs. `run.rs` calls the phases in this order:
//!
//! | Module | Work |
//! |---|---|
//! | `plan` | Compares the directory with the journal, creates indices, and commits the plan in one transaction |
//! | `ingest` | Deletes stale documents, sends the planned files through the pipeline, and verifies the counts |
//! | `relations` | Finds links, shared keys and time ranges |
//! | `catalog` | Publishes the description that `autoindex map` prints |
//!
//! **Convergence.** The committed plan lists the stale documents, which are deleted before any document is sent. A
//! document's id is a function of its file and offset. The next run therefore completes a run that was killed at any
//! point. Datasets and types are derived from all files whenever one changes, so any sequence of runs has the result
//! of a single run over the final files.

mod catalog;
mod context;
mod dry_run;
mod duration_estimate;
mod extraction_process;
mod file_hash;
mod indices;
mod ingest;
mod input_reader;
mod journal;
mod journal_location;
mod journal_validation;
mod model;
mod options;
mod path_filter;
mod plan;
mod relations;
mod remove;
mod run;
mod secrets;
mod status;
#[cfg(test)]
mod stored_format_tests;
mod watch;

pub use catalog::{Catalog, DatasetEntry, InvalidFileEntry, read_catalog};
pub use dry_run::dry_run;
pub use extraction_process::run_if_extraction_worker;
pub use input_reader::InputReader;
pub use journal_location::{JournalLocation, wait_for_cluster_uuid};
pub use model::Timeline;
pub use options::{AutoindexOptions, RelationMode};
pub use path_filter::PathFilter;
pub use remove::remove_prefix;
pub use run::run;
pub use status::{AutoindexStatus, get_status};
pub use watch::watch;
