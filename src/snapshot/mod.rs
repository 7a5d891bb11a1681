//! The output of `build`: a read-only snapshot repository as the node defines it, and beside that the manifests that
//! `index restore` reads.
//!
//! ```text
//! index-N, index.latest, snap-*.dat    the list of snapshots
//! indices/vesiro/meta-*.dat            the settings and the mapping, for each snapshot
//! indices/vesiro/SHARD/                the Lucene files, and their list for each snapshot
//! vesiro-build/options.json            the options that determine the content
//! vesiro-build/snapshots/*.json        a manifest for each finished snapshot
//! vesiro-build/partition-N/            the checkpoint of each partition, and its temporary files
//! ```

mod node_version;
mod output_directory;
mod repository;
mod routing;

pub use node_version::{NodeVersion, Product};
pub use output_directory::{BuildSpec, Manifest, OutputDirectory, read_json, write_json};
pub use repository::{INDEX_NAME, ShardFile, SnapshotWriter};
pub use routing::ShardRouter;
