//! `index bench`: finds the fastest `--bulk-size` and `--worker-amount` for a cluster, by loading the same documents
//! into a scratch index with each combination.

mod results;
mod run;
mod scratch;
mod staged_documents;
mod trial;

pub use results::{BenchResults, CombinationResult};
pub use run::{BenchOptions, run};
