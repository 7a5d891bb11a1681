//! The `index restore` command: has the cluster restore a snapshot that `build` wrote, and checks the result.

mod monitor;
mod node_check;
mod run;

pub use node_check::{RepositoryLocation, check_nodes_for_build};
pub use run::{RestoreOptions, run};
