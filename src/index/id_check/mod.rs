//! Rereads a partition's files up to its checkpoint, looks up every id on the node, and can resend missing documents.
//!
//! Nothing is sent before all files have been compared with the sizes and id digests that were stored when they were
//! indexed, so a changed file cannot add other documents.

mod checker;
mod file_summary;
mod result;
mod verifying_sink;

pub use checker::IdChecker;
pub use result::{IdCheckResult, MAX_LISTED_IDS, hash_id};
pub use verifying_sink::RepairMode;
