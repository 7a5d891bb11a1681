//! Implementations of [`crate::pipeline::Sink`] that several commands use.

mod bulk;
mod bulk_options;
mod concurrency;
mod file;
mod link;
mod rate;

pub use bulk::BulkSink;
pub use bulk_options::BulkOptions;
pub use file::{FileSink, OutputCompression, OutputFormat};
