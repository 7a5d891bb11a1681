//! `records rekey`: moves a record to the uuid of an index that was restored from a snapshot.

use anyhow::{Context, Result, ensure};

use super::lock::IndexLock;
use super::managed_index::check_same_spec;
use super::metadata::IndexMetadata;
use crate::node::{Index, Node, cluster};
use crate::state_store::{IndexRecord, StateStore, index_tables};

/// If `node` does not list `target_uuid`, the specs are compared when the index is next opened.
pub fn run(store: &StateStore, record: &IndexRecord, target_uuid: &str, node: Option<&Node>) -> Result<()> {
    ensure!(record.uuid != target_uuid, "--from and --to are the same uuid, {target_uuid}");
    let target = node.and_then(|node| Some(Index::new(node, &cluster::find_index_name(node, target_uuid)?)));
    let node = target.as_ref().map(Index::node);
    let _source_lock = IndexLock::acquire(store, node, record, None)?;
    let _target_lock =
        IndexLock::acquire(store, node, &IndexRecord { uuid: target_uuid.into(), ..record.clone() }, None)?;
    if let Some(index) = &target
        && let Some(info) = index.get_info()?
    {
        let metadata = IndexMetadata::from_index_info(&info)?
            .with_context(|| format!("the index {} was not created by vesiro-indexer", index.name()))?;
        check_same_spec(record, &metadata.spec, index.name())
            .context("--to must be a restored copy of the record's index")?;
    } else {
        log::warn!("no node lists the uuid {target_uuid} (see --node-url), so its recipe is checked at its next run");
    }
    index_tables::rekey_index(store, &record.uuid, target_uuid)
}
