//! Executes a committed plan: deletes stale documents, sends the pending files through the pipeline, and verifies the
//! document counts on the node.

mod archive;
mod checkpoint_writer;
mod count_check;
mod dataset_stats;
mod entry_writer;
mod inputs;
mod refresh;
mod send;
mod stale_documents;

pub use count_check::verify_counts;
pub use inputs::{PlannedFiles, list_pending_files};
pub use refresh::refresh_indices;
pub use send::send_files;
pub use stale_documents::delete_stale_documents;
