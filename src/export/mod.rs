//! The `export` command: runs the indexing pipeline with an NDJSON file or stdout as its sink.

mod destination;
mod output_name;
mod run;

pub use output_name::select_compression;
pub use run::{
    ExportOptions, create_id_set, ensure_complete, explain_discarded_output, export_documents, run_pipeline,
};
