//! `index status`: reports an index's spec, counts, position and last run. It takes no lock, so it works during a run.

use anyhow::Result;
use serde::Serialize;

use super::lock::build_lock_id;
use super::managed_index::ManagedIndex;
use super::scratch;
use crate::collection::{FileList, ListFingerprint};
use crate::index_spec::IndexSpec;
use crate::node::{DistributedLock, segments};
use crate::state_store::{PartitionState, RunRecord, RunTarget, StateStore, index_tables};

#[derive(Serialize)]
pub struct IndexStatus {
    pub index_name: String,
    pub uuid: String,
    #[serde(rename = "recipe")]
    pub spec: IndexSpec,
    /// Identifies the files and their order, for `index create --recipe`.
    #[serde(rename = "listing")]
    pub list_fingerprint: Option<ListFingerprint>,
    /// From the state store, or from `_meta` if that is more advanced.
    pub document_count: u64,
    /// As of the index's last refresh.
    pub live_count: u64,
    pub size_bytes: Option<u64>,
    /// The searchable segments of all primary shards.
    pub segment_count: Option<usize>,
    pub max_segments_per_shard: Option<usize>,
    /// This and the next three fields are the node's current settings, which may differ from `spec`.
    pub number_of_replicas: Option<u64>,
    pub number_of_shards: Option<u64>,
    pub codec: String,
    pub enable_source: bool,
    #[serde(rename = "junk_records")]
    pub invalid_record_count: u64,
    /// Whether a run is active on this machine.
    #[serde(rename = "running")]
    pub is_running: bool,
    #[serde(rename = "runner")]
    pub lock_holder: Option<String>,
    #[serde(rename = "unfinished")]
    pub pending_target: Option<RunTarget>,
    /// `None` if there are several partitions.
    pub position: Option<FilePosition>,
    pub last_run: Option<RunRecord>,
    /// Whether `last_run` has no outcome, and a process on another machine may still hold its lock.
    #[serde(skip)]
    pub may_run_elsewhere: bool,
    pub partitions: Vec<PartitionStatus>,
    /// The result of `--check`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<Vec<String>>,
}

#[derive(Clone, Serialize)]
pub struct FilePosition {
    #[serde(rename = "files_done")]
    pub completed_file_count: usize,
    #[serde(rename = "files")]
    pub file_count: Option<usize>,
    pub file: Option<String>,
    pub offset: u64,
}

#[derive(Serialize)]
pub struct PartitionStatus {
    pub partition: u32,
    pub document_count: u64,
    #[serde(rename = "unfinished")]
    pub pending_target: Option<RunTarget>,
    pub position: FilePosition,
}

pub fn get_status(managed: &ManagedIndex, store: Option<&StateStore>) -> Result<IndexStatus> {
    let (states, uuid, node) = (managed.list_latest_partition_states(), managed.uuid(), managed.node());
    let list = store.map(|store| index_tables::load_file_list(store, uuid)).transpose()?.flatten();
    let mut partitions = Vec::new();
    for (partition, state) in (0..).zip(&states) {
        partitions.push(PartitionStatus {
            partition,
            document_count: state.counts.document_count,
            pending_target: state.pending_target,
            position: compute_position(state, list.as_ref(), partition as usize, states.len()),
        });
    }
    let lock_holder = managed.find_lock_holder(store);
    for (partition, scratch_index) in scratch::list_scratch_indices(node, uuid, None) {
        if lock_holder.is_none() && DistributedLock::is_known_unlocked(node, &build_lock_id(uuid, Some(partition))) {
            scratch::delete_orphan(&scratch_index);
        }
    }
    let last_run = managed.find_last_run_of_index(store)?;
    let may_run_elsewhere = last_run.as_ref().is_some_and(|run| {
        run.outcome.is_none()
            && lock_holder.is_none()
            && !DistributedLock::is_known_unlocked(node, &build_lock_id(uuid, Some(run.partition)))
    });
    let segments = segments::summarize_segments(&managed.index);
    let fingerprints = states.iter().filter_map(|state| state.list_fingerprint.clone());
    Ok(IndexStatus {
        index_name: managed.name().into(),
        uuid: uuid.into(),
        spec: managed.spec().clone(),
        list_fingerprint: fingerprints.max_by_key(|fingerprint| fingerprint.file_count),
        document_count: managed.count_recorded_documents(),
        live_count: managed.index.count_documents()?,
        size_bytes: segments.map(|segments| segments.size_bytes),
        segment_count: segments.map(|segments| segments.segment_count),
        max_segments_per_shard: segments.map(|segments| segments.max_segments_per_shard),
        number_of_replicas: managed.info.get_numeric_setting("number_of_replicas"),
        number_of_shards: managed.info.get_numeric_setting("number_of_shards"),
        codec: managed.info.settings["codec"].as_str().unwrap_or("default").into(),
        enable_source: managed.index.is_source_enabled()?,
        invalid_record_count: states.iter().map(|state| state.counts.invalid_count).sum(),
        is_running: lock_holder.is_some(),
        lock_holder,
        pending_target: states.iter().find_map(|state| state.pending_target),
        position: (!managed.is_partitioned()).then(|| partitions[0].position.clone()),
        last_run,
        may_run_elsewhere,
        partitions,
        problems: None,
    })
}

/// `list` has the files of all partitions, which are assigned round-robin.
fn compute_position(
    state: &PartitionState,
    list: Option<&FileList>,
    partition: usize,
    partition_count: usize,
) -> FilePosition {
    let total_file_count =
        list.map(FileList::len).or(state.list_fingerprint.as_ref().map(|fingerprint| fingerprint.file_count));
    let list_index = state.checkpoint.file_index * partition_count + partition;
    FilePosition {
        completed_file_count: state.checkpoint.file_index,
        file_count: total_file_count.map(|count| count.saturating_sub(partition).div_ceil(partition_count)),
        file: list.filter(|list| list_index < list.len()).map(|list| list.get_key(list_index)),
        offset: state.checkpoint.offset(),
    }
}
