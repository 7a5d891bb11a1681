//! Checks before a run that its target fits Lucene's document limit per shard and the cluster's free disk space.

use anyhow::{Result, bail};

use super::resume::ResumePoint;
use super::target_size::MAX_MEASURED_SHARD_BYTES;
use crate::collection::{FileList, FileSet};
use crate::document::FilterSpec;
use crate::index::managed_index::ManagedIndex;
use crate::lucene::MAX_DOCUMENTS_PER_SHARD;
use crate::node::{cluster, segments};
use crate::progress::format_bytes;
use crate::state_store::TargetRequest;
use crate::warc::ArchiveKind;

/// Typical for a recent crawl. A WET file has one record per page, a WARC or WAT file three.
const PAGES_PER_FILE: u64 = 21_000;
/// A low estimate: without `_source`, and after a merge.
const DEFAULT_BYTES_PER_DOCUMENT: u64 = 2000;
/// An index with at least this many documents provides its own average size.
const MIN_DOCUMENTS_FOR_AVERAGE: u64 = 1000;
/// A run that adds fewer documents skips the disk check and its requests.
const MIN_DOCUMENTS_FOR_DISK_CHECK: u64 = 10_000;

/// Fails if the target certainly does not fit, and returns a warning for each limit that it probably exceeds. `files`
/// is the partition's file list.
pub fn check_capacity(
    managed: &ManagedIndex,
    start: &ResumePoint,
    files: &FileList,
    will_merge: bool,
) -> Result<Vec<String>> {
    let (name, spec) = (managed.name(), managed.spec());
    let shard_count = managed.info.get_numeric_setting("number_of_shards").unwrap_or(spec.number_of_shards.into());
    let copy_count = 1 + managed.info.get_numeric_setting("number_of_replicas").unwrap_or(0);
    let describe_shard_overflow = |document_count: u64| {
        (document_count > shard_count * MAX_DOCUMENTS_PER_SHARD).then(|| {
            format!(
                "{document_count} documents do not fit {name}: the limit per shard is {MAX_DOCUMENTS_PER_SHARD}, and \
                 number_of_shards is {shard_count}. Create an index with --number-of-shards {} or more",
                // The margin of 1% allows for an uneven distribution of ids.
                (document_count + document_count / 100).div_ceil(MAX_DOCUMENTS_PER_SHARD)
            )
        })
    };
    let describe_disk_shortage = |primary_bytes: u64| {
        let (required_bytes, free_bytes) =
            (primary_bytes.saturating_mul(copy_count), cluster::get_free_disk_bytes(managed.node())?);
        (required_bytes > free_bytes).then(|| {
            format!(
                "the run needs about {} of disk, and the cluster has {} free. Add disk or nodes, or lower the target",
                format_bytes(required_bytes as f64),
                format_bytes(free_bytes as f64)
            )
        })
    };
    if let TargetRequest::TargetSize(target_bytes) = start.target.request {
        let clone_bytes = target_bytes.min(shard_count * MAX_MEASURED_SHARD_BYTES) / copy_count;
        // A node merges one shard at a time.
        let temporary_bytes = clone_bytes.max(if will_merge { target_bytes / shard_count } else { 0 });
        let added_bytes = target_bytes.saturating_sub(segments::get_store_size(&managed.index).unwrap_or(0));
        return describe_disk_shortage(added_bytes + temporary_bytes).map_or(Ok(Vec::new()), |message| bail!(message));
    }
    if let Some(message) = start.target.index_document_count.and_then(describe_shard_overflow) {
        bail!(message);
    }

    let estimated_count = match &spec.document_spec.selection.files {
        FileSet::Collection(collection) if spec.document_spec.filters == FilterSpec::default() => {
            let remaining_file_count = files.len().saturating_sub(start.state.checkpoint.file_index) as u64;
            remaining_file_count * PAGES_PER_FILE * if collection.kind == ArchiveKind::Wet { 1 } else { 3 }
        }
        _ => 0,
    };
    let added_count =
        start.count_documents_to_add().unwrap_or(estimated_count).saturating_mul(spec.partition_count.into());
    if added_count < MIN_DOCUMENTS_FOR_DISK_CHECK {
        return Ok(Vec::new());
    }
    let compute_average = || Some(segments::get_store_size(&managed.index)? / start.live_count);
    let bytes_per_document = (start.live_count >= MIN_DOCUMENTS_FOR_AVERAGE)
        .then(compute_average)
        .flatten()
        .unwrap_or(DEFAULT_BYTES_PER_DOCUMENT);
    let overflow =
        start.target.document_count.is_none().then(|| describe_shard_overflow(start.live_count + added_count));
    let shard_warning = overflow.flatten().map(|message| format!("an estimated {message}"));
    Ok(shard_warning
        .into_iter()
        .chain(describe_disk_shortage(added_count.saturating_mul(bytes_per_document)))
        .collect())
}
