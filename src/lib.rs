//! Builds Elasticsearch and OpenSearch indices of an exact size from Common Crawl.
//!
//! The modules are listed in layers, and each imports only from its own layer and those below. Besides `cli`, only the
//! modules that the tests and benchmarks use are public. See `docs/architecture.md`.

#![deny(unsafe_code)]

pub mod cli;

// Commands.
mod archive_source;
mod autoindex;
mod bench;
mod build;
mod export;
mod index;
mod mirror;
mod restore;
mod workload;

// The pipeline and its shared clients.
mod estimate;
mod pipeline;
mod report;
mod sinks;

// Inputs, documents, the cluster's API and stored state.
mod aws;
mod checkpoint;
mod collection;
mod document;
mod formats;
mod index_spec;
mod node;
mod progress;
mod segment;
mod snapshot;
mod source;
pub mod state_store;

// File formats and utilities.
pub mod analysis;
mod atomic_file;
mod byte_source;
mod cancellable;
mod cancellation;
mod free_space;
pub mod gzip;
mod html;
mod http;
mod id_set;
mod json;
mod lucene;
mod mapped_region;
mod process_id;
mod proxy;
mod retry;
mod row_parser;
mod text;
mod threads;
mod value_list;
mod warc;

#[cfg(test)]
mod stored_fixtures;
