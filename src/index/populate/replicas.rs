//! `--defer-replicas`: sets the replica count to 0 during the load, and restores it when the last partition ends.

use anyhow::Result;

use super::context::PopulateContext;
use crate::index::metadata::IndexMetadata;
use crate::index::setting_override::{REPLICAS_SETTING, override_setting, restore_setting};
use crate::node::parse_zone_count;

/// Called before the load. Without `--defer-replicas`, restores the replicas that a killed run has left at 0.
pub fn prepare_replicas(context: PopulateContext, has_documents_to_add: bool) -> Result<()> {
    let PopulateContext { managed, options, .. } = context;
    let replica_count = managed.info.get_numeric_setting("number_of_replicas").unwrap_or(0);
    if options.should_defer_replicas && replica_count > 0 && has_documents_to_add {
        match override_setting(managed, REPLICAS_SETTING, replica_count.into(), 0.into()) {
            Ok(()) => {
                log::info!("loading without replicas; {REPLICAS_SETTING} is restored to {replica_count} at the end")
            }
            Err(error) => {
                let zone_count = parse_zone_count(&error).ok_or(error)?;
                log::warn!("ignoring --defer-replicas: the cluster requires a copy in each of its {zone_count} zones");
                restore_setting(managed, REPLICAS_SETTING, |_| true)?;
            }
        }
    } else if !options.should_defer_replicas && are_deferred(&managed.metadata) {
        restore_replicas(context)?;
    }
    Ok(())
}

/// Does nothing while another partition has an active run.
pub fn restore_replicas(context: PopulateContext) -> Result<()> {
    let PopulateContext { managed, options, .. } = context;
    // Another partition may have deferred the replicas since this run opened the index.
    let may_be_deferred = options.should_defer_replicas || managed.is_partitioned() || are_deferred(&managed.metadata);
    if !may_be_deferred || !are_deferred(&managed.read_metadata()?.0) {
        return Ok(());
    }
    // A new replica copies the committed segments, and must index all later operations itself.
    if let Err(error) = managed.index.flush() {
        log::debug!("cannot flush: {error:#}");
    }
    restore_setting(managed, REPLICAS_SETTING, |metadata| {
        let active_partition = metadata.lock_paths.keys().find(|partition| **partition != options.partition);
        if let Some(partition) = active_partition {
            log::warn!("the replicas stay at 0 until a run of partition {partition} ends");
        }
        active_partition.is_none()
    })
}

fn are_deferred(metadata: &IndexMetadata) -> bool {
    metadata.overridden_settings.contains_key(REPLICAS_SETTING)
}
