//! The schema of `_meta.vesiro_indexer` in an index's mapping: the spec and all state that a run needs to continue
//! without the local state store.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::packed_file_list::PackedFileList;
use crate::index_spec::IndexSpec;
use crate::node::IndexInfo;
use crate::state_store::{PartitionState, RunRecord};

const META_KEY: &str = "vesiro_indexer";
/// Any change that an older release would misread needs a new version. An index has the oldest one that fits its spec.
const MAX_FORMAT_VERSION: u64 = 2;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IndexMetadata {
    format: u64,
    #[serde(rename = "recipe")]
    pub spec: IndexSpec,
    /// By partition, saved at the start and end of each run, and every few minutes during it.
    #[serde(rename = "shares")]
    pub partition_states: BTreeMap<u32, PartitionState>,
    /// The original values of temporarily changed settings. Written before the setting is changed.
    #[serde(rename = "undo")]
    pub overridden_settings: BTreeMap<String, Value>,
    /// By partition, the lock file of the active run, so that a run with another state store on the same machine
    /// can check it.
    #[serde(rename = "locks")]
    pub lock_paths: BTreeMap<u32, PathBuf>,
    /// The last `--target-size` that was reached, in bytes, and the document count at that size.
    #[serde(rename = "sized")]
    pub reached_size: Option<(u64, u64)>,
    /// The document count at which the index was last merged or built, and so had no recovery source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_document_count: Option<u64>,
    /// The file list, if it can change at its source, for a run without the state store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_list: Option<PackedFileList>,
    /// Written before `_clone`, which copies it, so that a rerun recognises the clone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clone_origin: Option<CloneOrigin>,
    /// By partition, for `index status` on a machine without the state store.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub last_runs: BTreeMap<u32, RunRecord>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CloneOrigin {
    pub source_uuid: String,
    #[serde(rename = "copy_name")]
    pub target_name: String,
}

impl IndexMetadata {
    pub fn new(spec: IndexSpec) -> Self {
        Self {
            format: spec.document_spec.get_stored_format().into(),
            spec,
            partition_states: BTreeMap::new(),
            overridden_settings: BTreeMap::new(),
            lock_paths: BTreeMap::new(),
            reached_size: None,
            merged_document_count: None,
            file_list: None,
            clone_origin: None,
            last_runs: BTreeMap::new(),
        }
    }

    pub fn exists_in(info: &IndexInfo) -> bool {
        info.meta.get(META_KEY).is_some()
    }

    /// Returns `None` for an index that this tool did not create.
    pub fn from_index_info(info: &IndexInfo) -> Result<Option<Self>> {
        let Some(value) = info.meta.get(META_KEY) else { return Ok(None) };
        ensure!(
            value["format"].as_u64().is_some_and(|format| (1..=MAX_FORMAT_VERSION).contains(&format)),
            "the index's _meta has format {}, which needs a newer release",
            value["format"]
        );
        serde_json::from_value(value.clone()).map(Some).context("the index's _meta is invalid; it may have been edited")
    }

    /// Returns the lower bound of the documents of all partitions except `partition`.
    pub fn sum_other_min_counts(&self, partition: u32) -> u64 {
        let other_states = self.partition_states.iter().filter(|(other, _)| **other != partition);
        other_states.map(|(_, state)| state.min_document_count()).sum()
    }

    pub fn have_all_partitions_finished(&self) -> bool {
        self.partition_states.len() == self.spec.partition_count as usize
            && self.partition_states.values().all(|state| state.pending_target.is_none())
    }

    /// Writes this into the `_meta` object `meta`, and keeps its other keys.
    pub fn store_in(&self, meta: &mut Value) {
        meta[META_KEY] = json!(self);
    }
}
