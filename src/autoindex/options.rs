//! The resolved command-line options of an `autoindex` run.

use std::path::PathBuf;

use super::input_reader::InputReader;
use super::path_filter::PathFilter;
use crate::cancellation::CancellationToken;
use crate::node::Node;
use crate::progress::Progress;
use crate::sinks::BulkOptions;

pub struct AutoindexOptions {
    /// Canonical: absolute, and without symbolic links.
    pub input_directory: PathBuf,
    pub input_reader: InputReader,
    pub path_filter: PathFilter,
    /// False with `--no-ignore`.
    pub uses_gitignore: bool,
    /// `--fresh`.
    pub is_fresh: bool,
    /// `--header-row`. `None` detects the header of each table.
    pub header_row: Option<bool>,
    /// `--allow-delete`.
    pub allows_deletion: bool,
    pub prefix: String,
    /// `--number-of-shards`, for the indices of datasets.
    pub shard_count: u32,
    /// `--number-of-replicas`. `None` selects the lowest count that the cluster accepts.
    pub replica_count: Option<u32>,
    /// The directory of the journal.
    pub state_dir: PathBuf,
    pub relation_mode: RelationMode,
    pub max_minutes: Option<f64>,
    pub node: Node,
    /// `None` if the node does not report it to this user.
    pub cluster_uuid: Option<String>,
    pub bulk_options: BulkOptions,
    pub progress: Progress,
    pub cancellation: CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RelationMode {
    /// `--no-graph`.
    Plain,
    /// Also finds links, shared keys and time ranges.
    Graph,
}
