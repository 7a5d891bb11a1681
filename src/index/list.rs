//! `index list`: the indices on a node that have a spec, in two requests for any number of indices.

use anyhow::Result;
use serde::Serialize;

use super::managed_index::ManagedIndex;
use super::metadata::IndexMetadata;
use crate::estimate::SCRATCH_NAME_PREFIX;
use crate::index_spec::IndexSpec;
use crate::node::{Index, Node, cluster};
use crate::state_store::{RunRecord, StateStore, index_tables};

/// The fields have the meaning of those in `IndexStatus`.
#[derive(Serialize)]
pub struct IndexOverview {
    pub index_name: String,
    pub uuid: String,
    #[serde(rename = "recipe")]
    pub spec: IndexSpec,
    pub document_count: u64,
    pub size_bytes: Option<u64>,
    #[serde(rename = "running")]
    pub is_running: bool,
    pub last_run: Option<RunRecord>,
}

/// Sorted by name. An index whose `_meta` cannot be read is omitted with a warning.
pub fn list_indices(node: &Node, store: Option<&StateStore>) -> Result<Vec<IndexOverview>> {
    let records = store.map(index_tables::list_indices).transpose()?.unwrap_or_default();
    let (indices, sizes, mut overviews) = (Index::list_all(node)?, cluster::get_store_sizes(node), Vec::new());
    for (index, info) in indices {
        let name = index.name().to_owned();
        let is_managed = IndexMetadata::exists_in(&info) || records.iter().any(|record| record.uuid == info.uuid);
        // A scratch index may be a clone, with the `_meta` of its source.
        if !is_managed || name.starts_with(SCRATCH_NAME_PREFIX) {
            continue;
        }
        match ManagedIndex::from_info(index, info, &records) {
            Ok(managed) => overviews.push(IndexOverview {
                uuid: managed.uuid().into(),
                spec: managed.spec().clone(),
                document_count: managed.count_recorded_documents(),
                size_bytes: sizes.get(&name).copied(),
                is_running: managed.find_lock_holder(store).is_some(),
                last_run: managed.find_last_run_of_index(store)?,
                index_name: name,
            }),
            Err(error) => log::warn!("{name} is not listed: {error:#}"),
        }
    }
    Ok(overviews)
}
