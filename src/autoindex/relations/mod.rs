//! Finds relations by fixed rules: links between pages, keys that datasets share, and each dataset's time range.
//! `--no-graph` skips all of them.

mod edge;
mod edge_inputs;
mod edge_writer;
mod histogram;
mod link_resolver;
mod links;
mod shared_keys;
mod summary;

pub use edge::build_edge_mappings;
pub use edge_writer::{delete_file_edges, update_edges};
pub use links::{build_record_page, build_section_page};
pub use summary::update_relations;
