//! Reads objects by their key in the Common Crawl bucket, from a local directory, an HTTP server or S3. Provides
//! resumable downloads, the spool that buffers them, and the `--data-dir` cache.

mod attempt_error;
mod cache;
mod completeness;
mod completion_mark;
mod download;
mod error;
mod key;
mod local_file;
mod object_source;
mod object_version;
mod partial_download;
mod remote;
mod s3;
mod spool;
mod stdin;
#[cfg(test)]
mod stored_format_tests;

pub use cache::ObjectCache;
pub use completeness::{ensure_contains_archive, ensure_ends_with_record};
pub use completion_mark::is_marked_complete;
pub use download::Download;
pub use error::{AccessDenied, ObjectNotFound};
pub use key::{KEY_PREFIX, is_key};
pub use local_file::LocalFile;
pub use object_source::ObjectSource;
pub use partial_download::PartialDownload;
pub use remote::{COMMON_CRAWL_URL, Remote};
pub use spool::Spool;
pub use stdin::StdinSpool;
