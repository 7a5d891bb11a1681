//! `index populate`: resumes from the stored checkpoint, indexes documents up to an exact target, and checks the count.
//!
//! `run.rs` has the sequence of one run; the other files are its steps.

mod capacity;
mod checkpoint_writer;
mod context;
mod count_check;
mod description;
mod dry_run;
mod estimate;
mod failed_start;
mod loader;
mod merge;
mod merge_progress;
mod replicas;
mod resume;
mod run;
mod sampling_sink;
mod target_size;

pub use context::PopulateOptions;
pub use dry_run::dry_run;
pub use failed_start::StartAttempt;
pub use run::{PopulateOutcome, run};
