//! The checkpoint of one partition of a build. It is stored data, in `state.json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::log_file::LogPosition;
use crate::checkpoint::DocumentCounts;
use crate::index::PackedFileList;
use crate::lucene::SegmentInfo;
use crate::snapshot::ShardFile;
use crate::state_store::{PartitionState, TargetRequest};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BuildState {
    pub full_sets: Vec<SegmentSet>,
    /// It starts at the end of `full_sets`.
    pub open_set: OpenSet,
    pub finished_targets: Vec<FinishedTarget>,
    /// The file list, if it can change at its source.
    pub file_list: Option<PackedFileList>,
    /// The sizes of the local files that were read to their end, by their index in the partition's list.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub completed_file_sizes: BTreeMap<usize, u64>,
}

/// A position in the input, and the logs up to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BuildCursor {
    /// In the form that `populate` resumes from.
    pub input: PartitionState,
    pub id_log: LogPosition,
    pub invalid_record_log: LogPosition,
}

/// One segment for each shard that has a document between the end of the previous set and `end`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SegmentSet {
    pub end: BuildCursor,
    pub segments: BTreeMap<u32, SegmentInfo>,
}

/// The documents that are in runs, and not yet in a finished set.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OpenSet {
    pub end: BuildCursor,
    pub run_log: LogPosition,
    /// The segments that are merged already. Adding a document discards them.
    pub segments: BTreeMap<u32, SegmentInfo>,
    pub size_search: Option<Box<SizeSearch>>,
}

/// The measurements of the open set that a `--target-size` has taken so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct SizeSearch {
    pub target_bytes: u64,
    /// The largest set that was too small, to which the search returns after a set that is too large.
    pub lower_end: BuildCursor,
    pub lower_run_log: LogPosition,
    pub lower: SizeSample,
    /// The smallest set that was too large, or else the lower bound before `lower`.
    pub other: Option<SizeSample>,
}

/// The totals of the whole build at one end of the open set.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SizeSample {
    pub submitted_count: u64,
    pub submitted_bytes: u64,
    pub size_bytes: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FinishedTarget {
    pub request: TargetRequest,
    /// Its segments are those of this many full sets and of `last_set`, which may be empty.
    pub full_set_count: usize,
    pub last_set: SegmentSet,
}

impl BuildCursor {
    pub fn counts(&self) -> DocumentCounts {
        self.input.counts
    }

    pub fn document_count(&self) -> u64 {
        self.input.counts.document_count
    }
}

impl SegmentSet {
    pub fn sum_sizes(&self) -> u64 {
        self.segments.values().flat_map(|segment| &segment.files).map(|file| file.length).sum()
    }
}

/// Returns the files of a segment under their names in the shard's directory. Its set ends at `document_count`.
pub fn list_shard_files(partition: u32, document_count: u64, segment: &SegmentInfo) -> impl Iterator<Item = ShardFile> {
    let owner = format!("{partition}-{document_count}");
    segment.files.iter().map(move |file| ShardFile::new(&owner, file.clone()))
}

/// Returns the paths of the files of all segments of `set`, relative to the output.
pub fn list_segment_paths(partition: u32, set: &SegmentSet) -> impl Iterator<Item = PathBuf> {
    set.segments.iter().flat_map(move |(shard, segment)| {
        let files = list_shard_files(partition, set.end.document_count(), segment);
        files.map(|file| ShardFile::get_directory(*shard).join(file.blob_name))
    })
}

impl BuildState {
    pub fn get_open_set_start(&self) -> BuildCursor {
        self.full_sets.last().map(|set| set.end.clone()).unwrap_or_default()
    }

    /// Discards the runs of the open set.
    pub fn clear_open_set(&mut self) {
        self.open_set = OpenSet { end: self.get_open_set_start(), ..OpenSet::default() };
    }

    pub fn find_finished_target(&self, request: TargetRequest) -> Option<&FinishedTarget> {
        self.finished_targets.iter().rfind(|target| target.request == request)
    }

    pub fn iter_sets<'a>(&'a self, target: &'a FinishedTarget) -> impl Iterator<Item = &'a SegmentSet> {
        self.full_sets[..target.full_set_count].iter().chain([&target.last_set])
    }

    /// Returns the size of the last full set that has documents, relative to the bytes that were submitted for it.
    pub fn measure_size_ratio(&self) -> Option<f64> {
        let index = self.full_sets.iter().rposition(|set| !set.segments.is_empty())?;
        let get_end_bytes = |index: usize| self.full_sets[index].end.counts().submitted_bytes;
        let submitted_bytes = get_end_bytes(index) - index.checked_sub(1).map_or(0, get_end_bytes);
        Some(self.full_sets[index].sum_sizes() as f64 / submitted_bytes as f64)
    }
}
