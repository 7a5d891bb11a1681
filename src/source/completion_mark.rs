//! Marks a file in `--data-dir` as a verified, complete copy of the source's object.
//!
//! The mark is the sub-second part of the modification time, which is set to a hash of the file's size. Any later write
//! removes the mark, no sidecar file is needed, and ETags, which use whole seconds, do not change.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_64;

/// Returns a non-zero number of whole microseconds, which nearly every file system stores exactly.
fn compute_mark_nanos(size: u64) -> u32 {
    (xxh3_64(&size.to_le_bytes()) % 999_999 + 1) as u32 * 1000
}

pub fn is_marked_complete(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mtime_nsec() == i64::from(compute_mark_nanos(metadata.len()))
}

pub(super) fn mark_complete(file: &File, modified_time: SystemTime) -> io::Result<()> {
    let seconds = modified_time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::new(seconds, compute_mark_nanos(file.metadata()?.len())))
}
