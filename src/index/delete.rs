//! `index delete` and `records delete`: delete an index, its scratch indices and its record. The record is deleted last,
//! so that a rerun completes a killed command.

use anyhow::{Context, Result, bail, ensure};

use super::lock::IndexLock;
use super::managed_index::{IndexSelector, ManagedIndex};
use super::metadata::IndexMetadata;
use super::scratch;
use crate::node::{Index, Node, NotAnIndex};
use crate::state_store::{IndexRecord, StateStore, index_tables};

const ERROR_CONTEXT: &str = "the record is kept";

/// Fails for an alias, for an index that this tool did not create, and while another command has locked the index.
pub fn delete_by_name(store: &StateStore, index: &Index) -> Result<()> {
    let (name, node) = (index.name(), index.node());
    let info = match index.get_info() {
        Ok(Some(info)) => info,
        Ok(None) => return delete_stale_records(store, index),
        // Unlike the other commands, this one does not follow an alias, which may have been moved.
        Err(error) => bail!(
            "{name} is an alias or a data stream of {}, and nothing was deleted; pass the name of the index itself",
            error.downcast::<NotAnIndex>()?.index_names.join(", ")
        ),
    };
    ensure!(
        IndexMetadata::exists_in(&info) || index_tables::find_index(store, &info.uuid)?.is_some(),
        "the index {name} was not created by `index create`, `index clone` or `index restore`, and is kept. Delete the \
         indices of `autoindex` with `autoindex remove`, that of a killed `index bench` by running it again, and any \
         other with the node's API"
    );
    let managed = ManagedIndex::from_info(index.clone(), info, &index_tables::list_indices(store)?)?;
    let lock = IndexLock::acquire(store, Some(node), &managed.record, None)?;
    let reopened = ManagedIndex::open(node, Some(store), &IndexSelector::Name(name.into()))?;
    ensure!(reopened.uuid() == managed.uuid(), "the index {name} has just been recreated, and is kept");
    lock.check_metadata_claims(&reopened, None)?;
    index.delete()?;
    scratch::delete_orphans(node, managed.uuid(), None);
    index_tables::delete_index(store, managed.uuid())?;
    log::info!("deleted the index {name}, with {} documents", reopened.count_recorded_documents());
    Ok(())
}

/// Deletes the record of `uuid` and, given a node, its index.
pub fn delete_by_uuid(store: &StateStore, uuid: &str, node: Option<&Node>) -> Result<()> {
    delete_record(store, &index_tables::get_index(store, uuid)?, node)
}

/// `index` does not exist. Fails if it has no record either.
fn delete_stale_records(store: &StateStore, index: &Index) -> Result<()> {
    let records = index_tables::find_indices_by_name(store, index.name(), &index.node().url().to_string())?;
    ensure!(!records.is_empty(), "there is no index {}; `index list` shows the existing ones", index.name());
    records.iter().try_for_each(|record| delete_record(store, record, Some(index.node())))
}

fn delete_record(store: &StateStore, record: &IndexRecord, node: Option<&Node>) -> Result<()> {
    let (name, uuid) = (&record.index_name, record.uuid.as_str());
    let _lock = IndexLock::acquire(store, node, record, None).context(ERROR_CONTEXT)?;
    if let Some(node) = node {
        let index = Index::new(node, name);
        match index.get_info().context(ERROR_CONTEXT)? {
            Some(info) if info.uuid == uuid => {
                index.delete().context(ERROR_CONTEXT)?;
                log::info!("deleted the index {name}");
            }
            Some(info) => {
                log::warn!("the index {name} on this node has the uuid {}, not {uuid}, and is kept", info.uuid)
            }
            None => log::warn!("this node has no index {name}"),
        }
        scratch::delete_orphans(node, uuid, None);
    }
    index_tables::delete_index(store, uuid)?;
    log::info!("deleted the record of {name}");
    Ok(())
}
