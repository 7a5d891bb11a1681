//! Decides what a run deletes and sends, and commits that decision to the journal.
//!
//! [`build_plan`] runs the phases `walk`, `hash` and `scan`, and writes nothing. [`prepare_indices`] creates the
//! plan's indices, and [`commit_plan`] stores the plan in one transaction.

mod candidates;
mod case_conflicts;
mod commit;
mod dataset_names;
mod deletion_guard;
mod examples;
mod file_scan;
mod grouping;
mod planner;
mod prepare;
mod profiles;
mod progress_reader;
mod reconcile;
mod regroup;
mod report;
mod rotation;
mod sync_plan;
mod walk;

pub use commit::commit_plan;
pub use deletion_guard::check_deletions;
pub use planner::{build_plan, can_replay};
pub use prepare::{prepare_indices, resend_files_with_added_fields};
pub use reconcile::{find_orphans, remove_lost_indices};
pub use walk::{IgnoredCounts, list_files};
