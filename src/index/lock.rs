//! Mutual exclusion of the commands that change an index or rely on it not changing.
//!
//! `populate` locks one partition; `verify`, `clone`, `delete` and `records rekey` lock all. A lock has two
//! parts: a file in the state store, and a document on the node, which excludes runs with another state store.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::managed_index::{IndexSelector, ManagedIndex};
use super::metadata::IndexMetadata;
use super::{scratch, setting_override};
use crate::node::{DistributedLock, LockHeld, LockUnavailable, Node, has_status};
use crate::state_store::{IndexRecord, RunLock, StateStore, build_conflict_error, index_tables};

/// A competing update of `_meta` is assumed to take at most this many times as long as this process's.
const CLAIM_DELAY_FACTOR: u32 = 4;
const MAX_CLAIM_DELAY: Duration = Duration::from_secs(2);

pub struct IndexLock {
    /// `None` without a node, or if the lock index is unavailable.
    distributed: Option<DistributedLock>,
    local: RunLock,
}

/// Locks `partition`, or with `None` the whole index. Then reopens the index, since `managed` may be out of date, and
/// cleans up after a killed run.
pub fn lock_and_reopen(
    managed: ManagedIndex,
    store: &StateStore,
    partition: Option<u32>,
) -> Result<(ManagedIndex, IndexLock)> {
    let node = managed.node();
    let lock = IndexLock::acquire(store, Some(node), &managed.record, partition)?;
    let reopened = ManagedIndex::open(node, Some(store), &IndexSelector::Name(managed.name().into()))?;
    managed.verify_identity(Some(reopened.info.clone()))?;
    lock.check_metadata_claims(&reopened, partition)?;
    if !reopened.is_registered {
        index_tables::register_index(store, &reopened.record)?;
    }
    setting_override::remove_stale_write_block(&reopened)?;
    scratch::delete_orphans(node, reopened.uuid(), partition);
    Ok((reopened, lock))
}

impl IndexLock {
    /// Locks `partition`, or with `None` all partitions.
    pub fn acquire(
        store: &StateStore,
        node: Option<&Node>,
        record: &IndexRecord,
        partition: Option<u32>,
    ) -> Result<Self> {
        let (uuid, name, partition_count) = (&record.uuid, &record.index_name, record.spec.partition_count);
        // With one partition all commands compete for the same lock, so that exactly one of them acquires it.
        let partition = partition.or((partition_count == 1).then_some(0));
        let local = match partition {
            Some(partition) => store.lock_partition(uuid, partition, name)?,
            None => store.lock_all_partitions(uuid, name)?,
        };
        let acquire_on_node = |node: &Node| {
            let conflicting_ids = match partition {
                Some(_) if partition_count == 1 => Vec::new(),
                Some(_) => vec![build_lock_id(uuid, None)],
                None => (0..partition_count).map(|partition| build_lock_id(uuid, Some(partition))).collect(),
            };
            DistributedLock::acquire_for_run(node, &build_lock_id(uuid, partition), conflicting_ids)
        };
        let distributed = match node.map(acquire_on_node).transpose() {
            Err(error) if error.is::<LockUnavailable>() => {
                log::debug!("locking through _meta: {error:#}");
                None
            }
            result => result.map_err(|error| match error.downcast_ref() {
                Some(LockHeld(holder)) => build_foreign_conflict_error(name, holder),
                None => error,
            })?,
        };
        Ok(Self { distributed, local })
    }

    /// The path of the lock file.
    pub fn path(&self) -> &Path {
        &self.local.path
    }

    /// Whether runs on other machines are excluded too.
    pub fn is_distributed(&self) -> bool {
        self.distributed.is_some()
    }

    pub fn ensure_held(&self) -> Result<()> {
        self.distributed.as_ref().map_or(Ok(()), DistributedLock::ensure_held)
    }

    /// Excludes runs on this machine that cannot use the lock index. Such a run claims its partition by writing the
    /// path of its lock file to `_meta`, and reads it back after a delay: of two simultaneous writers, the later one
    /// proceeds.
    pub(super) fn check_metadata_claims(&self, managed: &ManagedIndex, partition: Option<u32>) -> Result<()> {
        let ensure_unclaimed = |metadata: &IndexMetadata| {
            let mut claims =
                metadata.lock_paths.iter().filter(|(claimed, _)| partition.is_none_or(|own| own == **claimed));
            let holder = claims.find_map(|(_, path)| self.local.find_conflicting_holder(path));
            holder.map_or(Ok(()), |holder| Err(build_foreign_conflict_error(managed.name(), &holder)))
        };
        ensure_unclaimed(&managed.metadata)?;
        let Some(partition) = partition.filter(|_| !self.is_distributed()) else { return Ok(()) };
        let start_time = Instant::now();
        let result = managed.try_update_metadata(|metadata, _| {
            ensure_unclaimed(metadata)?;
            metadata.lock_paths.insert(partition, self.local.path.clone());
            Ok(())
        });
        match result {
            Err(error) if has_status(&error, 403) => Ok(()),
            Err(error) => Err(error),
            Ok(()) => {
                std::thread::sleep((CLAIM_DELAY_FACTOR * start_time.elapsed()).min(MAX_CLAIM_DELAY));
                ensure_unclaimed(&managed.read_metadata()?.0)
            }
        }
    }
}

/// Returns the id of the lock document for `partition`, or with `None` for the whole index.
pub fn build_lock_id(uuid: &str, partition: Option<u32>) -> String {
    partition.map_or(format!("{uuid}:all"), |partition| format!("{uuid}:{partition}"))
}

/// Builds the conflict error for a lock `holder` that uses another state store.
fn build_foreign_conflict_error(index_name: &str, holder: &str) -> anyhow::Error {
    build_conflict_error(index_name, &format!("{holder}, with other records"))
}
