//! The `workload` command: writes a workload for OpenSearch Benchmark, or a Rally track.
//!
//! The pipeline runs once, into a `CorpusSink`. That writes the documents, counts document frequencies in a
//! `Vocabulary`, and keeps a sample of the documents. `queries` draws from those two, so every query has hits.
//!
//! ```text
//! vesiro-workload.json     the options that determine the content
//! documents.ndjson         the corpus; documents-1k.ndjson is its start, for --test-mode
//! index.json               the index body, as a Jinja template
//! queries.ndjson           the queries. It is not a template, so the documents' text needs no escaping
//! workload.py, track.py    the parameter source that reads the queries
//! workload.json, track.json    the operations and procedures, as a Jinja template
//! ```

mod corpus_sink;
mod definition;
mod directory;
mod fields;
mod queries;
mod run;
mod sample;
mod spec;
mod vocabulary;

pub use directory::check_directory_name;
pub use fields::check_queried_fields;
pub use run::write_workload;
pub use spec::{WorkloadFormat, WorkloadSpec};
