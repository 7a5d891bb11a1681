//! The `build` command: writes the documents that `index populate` would send as Lucene segments, in a snapshot.
//!
//! The input is divided into *segment sets*, each with one segment for every shard. For each set, the pipeline runs
//! into an `InversionSink`, which spills runs, and then each shard's runs are merged. Where a set ends depends only on
//! the options and the input, so every build of one count has the same segments, and a larger one shares the full sets.

mod checkpoint_writer;
mod context;
mod description;
mod file_list;
mod id_logs;
mod inversion_sink;
mod loader;
mod log_file;
mod merge;
mod plan;
mod publish;
mod recipe_check;
mod resources;
mod retention;
mod run;
mod size_search;
mod state;
mod workspace;

pub use context::BuildOptions;
pub use publish::describe_unfinished_partitions;
pub use recipe_check::derive_schema;
pub use resources::{MIN_MEMORY_BYTES, Resources};
pub use run::{BuildOutcome, run};
