//! Makes the segments of a target a snapshot, once every partition has finished it.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::context::BuildContext;
use super::id_logs::{ensure_unique_ids, sample_ids};
use super::state::{BuildState, FinishedTarget, list_segment_paths, list_shard_files};
use super::workspace::{has_temporary_files, read_state};
use crate::index::IndexMetadata;
use crate::lucene::{MAX_DOCUMENTS_PER_SHARD, encode_commit};
use crate::progress::ProgressUnit;
use crate::snapshot::{BuildSpec, Manifest, OutputDirectory, SnapshotWriter};
use crate::state_store::{PartitionState, TargetRequest};

pub enum Publication {
    Published(Manifest),
    /// These partitions have not finished the target. The last of them to do so publishes it.
    Waiting(Vec<u32>),
}

/// A partition's state, and its part of the snapshot.
type FinishedPartition<'a> = (&'a BuildState, &'a FinishedTarget);

pub fn publish_target(context: BuildContext) -> Result<Publication> {
    let (options, output) = (context.options, &context.options.output);
    context.progress().begin_phase("finalize-snapshot", ProgressUnit::None, 0, 0);
    let _lock = output.lock_repository()?;
    let states = read_all_states(output, &options.spec)?;
    let targets = find_finished_targets(&states, options.request);
    let Some(parts) =
        states.iter().zip(&targets).map(|(state, target)| Some((state, (*target)?))).collect::<Option<Vec<_>>>()
    else {
        return Ok(Publication::Waiting(
            (0..).zip(targets).filter_map(|(partition, target)| target.is_none().then_some(partition)).collect(),
        ));
    };
    let document_count = parts.iter().map(|(_, target)| target.last_set.end.document_count()).sum();
    if let Some(manifest) = output.read_manifest(document_count)? {
        let published_paths: HashSet<_> = manifest.files.iter().map(|(path, _)| path).collect();
        let mut sets = (0..)
            .zip(&parts)
            .flat_map(|(partition, (state, target))| state.iter_sets(target).map(move |set| (partition, set)));
        ensure!(
            sets.all(|(partition, set)| list_segment_paths(partition, set).all(|path| published_paths.contains(&path))),
            "{} already has a snapshot of {document_count} other documents; choose another target or --output",
            output.path.display()
        );
        return output.ensure_complete(&manifest).map(|()| Publication::Published(manifest));
    }
    let id_logs: Vec<_> = parts.iter().map(|(_, target)| target.last_set.end.id_log).collect();
    if id_logs.len() > 1 {
        ensure_unique_ids(context, &id_logs, document_count)?;
    }
    let mut writer = SnapshotWriter::new(output, &options.spec, document_count, sample_ids(output, &id_logs)?);
    for shard in 0..options.shard_count() {
        add_shard(context, &parts, shard, &mut writer)?;
    }
    let mut body = options.spec.index_spec.build_creation_body();
    build_metadata(context, &parts).store_in(&mut body["mappings"]["_meta"]);
    let manifest = writer.finish(&body)?;
    output.ensure_complete(&manifest).map(|()| Publication::Published(manifest))
}

/// Returns each partition's result for `request`. Without a target, a partition has none if it lacks a file that
/// another partition has listed.
fn find_finished_targets(states: &[BuildState], request: TargetRequest) -> Vec<Option<&FinishedTarget>> {
    let targets = states.iter().map(|state| state.find_finished_target(request));
    let fingerprints =
        targets.clone().flatten().filter_map(|target| target.last_set.end.input.list_fingerprint.as_ref());
    let file_count = fingerprints.map(|fingerprint| fingerprint.file_count).max().unwrap_or(0);
    let is_complete = |partition: usize, target: &FinishedTarget| {
        let next_file_index = target.last_set.end.input.checkpoint.file_index * states.len() + partition;
        request != TargetRequest::Everything || next_file_index >= file_count
    };
    targets.enumerate().map(|(partition, target)| target.filter(|target| is_complete(partition, target))).collect()
}

fn add_shard(
    context: BuildContext,
    parts: &[FinishedPartition],
    shard: u32,
    writer: &mut SnapshotWriter,
) -> Result<()> {
    let (mut segments, mut files, partition_count) = (Vec::new(), Vec::new(), parts.len() as u64);
    let (mut document_count, mut max_sequence_number, mut max_set_count) = (0, -1, 0);
    for (partition, (state, target)) in (0u32..).zip(parts) {
        for (set_index, set) in (0..).zip(state.iter_sets(target)) {
            let segment = set.segments.get(&shard);
            files.extend(
                segment.into_iter().flat_map(|segment| list_shard_files(partition, set.end.document_count(), segment)),
            );
            segments.extend(segment);
            max_set_count = max_set_count.max(segment.map_or(0, |_| set_index + 1));
        }
        let total_count: u64 = segments.iter().map(|segment| u64::from(segment.document_count)).sum();
        if let Some(last_index) = (total_count - std::mem::replace(&mut document_count, total_count)).checked_sub(1) {
            max_sequence_number = max_sequence_number.max((last_index * partition_count + u64::from(partition)) as i64);
        }
    }
    ensure!(
        document_count <= MAX_DOCUMENTS_PER_SHARD,
        "shard {shard} has {document_count} documents, and the limit is {MAX_DOCUMENTS_PER_SHARD}; raise \
         --number-of-shards"
    );
    let checkpoint = max_sequence_number.to_string();
    // A restore needs only the first two, and a clone or a split also the third.
    let user_data =
        [("local_checkpoint", &*checkpoint), ("max_seq_no", &checkpoint), ("max_unsafe_auto_id_timestamp", "-1")];
    let codec = context.options.spec.node_version.select_codec();
    writer.add_shard(shard, files, encode_commit(codec, &segments, max_set_count * partition_count, &user_data))
}

/// Returns the `_meta` that a completed `populate` would have left.
fn build_metadata(context: BuildContext, parts: &[FinishedPartition]) -> IndexMetadata {
    let mut metadata = IndexMetadata::new(context.options.spec.index_spec.clone());
    let index_target_count =
        if let TargetRequest::DocTotal(total) = context.options.request { Some(total) } else { None };
    for (partition, (_, target)) in (0..).zip(parts) {
        let state = PartitionState { index_target_count, ..target.last_set.end.input.clone() };
        metadata.partition_states.insert(partition, state);
    }
    metadata.merged_document_count = Some(parts.iter().map(|(_, target)| target.last_set.end.document_count()).sum());
    let file_lists = parts.iter().filter_map(|(state, _)| state.file_list.as_ref());
    metadata.file_list = file_lists.max_by_key(|list| list.file_count).cloned();
    metadata
}

/// Describes the partitions that lack a target that another has finished, or that have an interrupted run.
pub fn describe_unfinished_partitions(output: &OutputDirectory, spec: &BuildSpec) -> Result<Option<String>> {
    let states = read_all_states(output, spec)?;
    let requests: Vec<_> = states.iter().filter_map(|state| Some(state.finished_targets.last()?.request)).collect();
    let targets: Vec<_> = requests.into_iter().map(|request| find_finished_targets(&states, request)).collect();
    let is_unfinished = |partition: &usize| {
        let state = &states[*partition];
        state.finished_targets.iter().all(|target| target.full_set_count < state.full_sets.len())
            || has_temporary_files(output, *partition as u32)
            || targets.iter().any(|targets| targets[*partition].is_none())
    };
    let partitions: Vec<_> = (0..states.len()).filter(is_unfinished).collect();
    Ok((!partitions.is_empty()).then(|| match states.len() {
        1 => "a build is running or was interrupted".into(),
        _ => format!("the partitions {partitions:?} are missing or unfinished"),
    }))
}

fn read_all_states(output: &OutputDirectory, spec: &BuildSpec) -> Result<Vec<BuildState>> {
    (0..spec.index_spec.partition_count).map(|partition| read_state(output, partition)).collect()
}
