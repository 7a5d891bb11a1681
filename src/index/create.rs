//! `index create`: creates an empty index with its spec in `_meta`, and adds its record to the state store.

use anyhow::{Context, Result, bail};

use super::metadata::IndexMetadata;
use super::scratch;
use crate::index_spec::IndexSpec;
use crate::node::{Index, IndexInfo, NotAnIndex, send_with_replica_count};
use crate::state_store::{IndexRecord, StateStore, index_tables};

/// Returns the new index's uuid. Nothing is stored unless the node has created the index. `replica_count` replaces that
/// of `spec`; `None` selects the lowest that the cluster accepts.
pub fn run(index: &Index, store: &StateStore, mut spec: IndexSpec, replica_count: Option<u32>) -> Result<String> {
    let name = index.name();
    match index.get_info() {
        Ok(None) => {}
        Ok(Some(_)) => {
            bail!("the index {name} already exists; fill it with `index populate`, or choose another --index-name")
        }
        Err(error) => {
            let index_names = error.downcast::<NotAnIndex>()?.index_names.join(", ");
            bail!("{name} already exists as an alias or a data stream of {index_names}; choose another --index-name")
        }
    }
    // A listing is stored now, so that its file can be moved or deleted afterwards.
    let selection = &spec.document_spec.selection;
    let file_list = selection.files.iter_listing_paths().next().map(|_| selection.list_local_files()).transpose()?;

    let result = send_with_replica_count(replica_count, |replica_count| {
        spec.number_of_replicas = replica_count;
        let metadata = IndexMetadata::new(spec.clone());
        let mut body = spec.build_creation_body();
        metadata.store_in(&mut body["mappings"]["_meta"]);
        let is_own_index =
            |info: &IndexInfo| IndexMetadata::from_index_info(info).is_ok_and(|actual| actual == Some(metadata));
        index.create_idempotent(&body, is_own_index)
    });
    let uuid = result.with_context(|| format!("cannot create the index {name}"))?.uuid;
    if replica_count.is_none() && spec.number_of_replicas > 0 {
        log::info!("{name} has {} replicas, the minimum that the cluster accepts", spec.number_of_replicas);
    }
    for old_record in index_tables::list_indices(store)?.iter().filter(|record| record.index_name == name) {
        scratch::delete_orphans(index.node(), &old_record.uuid, None);
    }
    index_tables::register_index(store, &IndexRecord::new(&uuid, name, spec, index.node().url().to_string()))?;
    file_list.map_or(Ok(()), |list| index_tables::save_file_list(store, &uuid, &list))?;
    Ok(uuid)
}
