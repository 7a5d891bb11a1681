//! `index clone`: copies an index with `_clone`, and copies its record in the state store. Every step is idempotent, so
//! a rerun completes a killed run.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::lock::lock_and_reopen;
use super::managed_index::{IndexSelector, ManagedIndex};
use super::metadata::{CloneOrigin, IndexMetadata};
use super::setting_override::{REPLICAS_SETTING, clone_with_write_block, remove_stale_write_block};
use crate::node::{Index, IndexInfo};
use crate::state_store::{StateStore, index_tables};

/// Clones `source` to `target`, and returns the uuid of `target`.
pub fn run(source: ManagedIndex, target: &Index, store: &StateStore) -> Result<String> {
    let (source, _lock) = lock_and_reopen(source, store, None)?;
    let origin = Some(CloneOrigin { source_uuid: source.uuid().into(), target_name: target.name().into() });
    // After an unfinished run, the checkpoints in the state store may be ahead of those in `_meta`.
    let states = (0..).zip(source.list_latest_partition_states()).collect();
    let ensure_is_clone = |info: &IndexInfo| {
        let metadata = IndexMetadata::from_index_info(info).ok().flatten();
        ensure!(
            metadata.is_some_and(|metadata| metadata.clone_origin == origin && metadata.partition_states == states),
            "the index {} already exists; choose another --index-name",
            target.name()
        );
        Ok(())
    };
    match target.get_info()? {
        // A killed run has started the clone. `count_documents` blocks until its shards are available.
        Some(info) => ensure_is_clone(&info).and_then(|()| target.count_documents().map(drop))?,
        None => {
            source.update_metadata(|metadata| {
                (metadata.partition_states, metadata.clone_origin) = (states.clone(), origin.clone());
                metadata.lock_paths.clear();
            })?;
            // `_clone` does not copy this setting.
            let settings =
                json!({REPLICAS_SETTING: source.info.get_numeric_setting("number_of_replicas").unwrap_or(0)});
            clone_with_write_block(&source, target, settings)
                .with_context(|| format!("cannot clone {} to {}", source.name(), target.name()))?;
        }
    }
    let target = ManagedIndex::open(target.node(), Some(store), &IndexSelector::Name(target.name().into()))?;
    ensure_is_clone(&target.info)?;
    remove_stale_write_block(&target)?;
    if index_tables::find_index(store, target.uuid())?.is_none() {
        index_tables::copy_index(store, source.uuid(), target.uuid(), target.name())?;
    }
    Ok(target.info.uuid)
}
