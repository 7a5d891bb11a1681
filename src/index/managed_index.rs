//! Opens an index that this tool created, combines its `_meta` with its local record, and updates `_meta`.

use std::cmp::Reverse;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;

use super::file_list::{FileListState, StoredFileList};
use super::metadata::IndexMetadata;
use crate::archive_source::ArchiveSource;
use crate::index_spec::IndexSpec;
use crate::node::{DistributedLock, IdentityChange, Index, IndexIdentity, IndexInfo, Node, NotAnIndex, cluster};
use crate::state_store::{
    IndexRecord, PartitionState, RunOutcome, RunRecord, StateStore, index_tables, read_lock_holder,
};

const MAX_LISTED_NAMES: usize = 30;

pub enum IndexSelector {
    Name(String),
    Uuid(String),
}

impl IndexSelector {
    pub fn as_str(&self) -> &str {
        let (Self::Name(text) | Self::Uuid(text)) = self;
        text
    }
}

/// The index was deleted, recreated or restored during the run, so the stored counts no longer describe it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct IndexReplaced(String);

/// The fields are a snapshot from when the index was opened.
pub struct ManagedIndex {
    pub(super) index: Index,
    pub(super) info: IndexInfo,
    /// Derived from `_meta` if the state store has no record.
    pub(super) record: IndexRecord,
    /// Whether the state store has `record`, with the current name and URL.
    pub(super) is_registered: bool,
    pub(super) metadata: IndexMetadata,
}

impl ManagedIndex {
    pub fn open(node: &Node, store: Option<&StateStore>, selector: &IndexSelector) -> Result<Self> {
        let records = store.map(index_tables::list_indices).transpose()?.unwrap_or_default();
        let find_record = |uuid: &str| records.iter().find(|record| record.uuid == uuid);
        let name = match selector {
            IndexSelector::Name(name) => name.clone(),
            IndexSelector::Uuid(uuid) => cluster::find_index_name(node, uuid)
                .or_else(|| Some(find_record(uuid)?.index_name.clone()))
                .with_context(|| format!("no index has the uuid {uuid}; `records list` shows the known ones"))?,
        };
        let (index, info) = resolve_alias(Index::new(node, &name))?;
        let name = index.name().to_owned();
        let same_name_record = records.iter().rfind(|record| record.index_name == name);
        let info = info.ok_or_else(|| build_not_found_error(&index, same_name_record))?;
        if let IndexSelector::Uuid(uuid) = selector {
            ensure!(
                *uuid == info.uuid,
                "the index with the uuid {uuid} was deleted, and {name} now has the uuid {}. Select that index, or if it \
                 was restored from a snapshot, run `records rekey --from {uuid} --to {0}`",
                info.uuid
            );
        }
        Self::from_info(index, info, &records)
    }

    /// Fails if neither `info` nor any of `records` has the index's spec.
    pub(super) fn from_info(index: Index, info: IndexInfo, records: &[IndexRecord]) -> Result<Self> {
        let (name, node) = (index.name().to_owned(), index.node());
        let stored_record = records.iter().find(|record| record.uuid == info.uuid);
        let same_name_record = records.iter().rfind(|record| record.index_name == name);
        let metadata = match (IndexMetadata::from_index_info(&info)?, stored_record, same_name_record) {
            (Some(metadata), ..) => metadata,
            (None, Some(record), _) => IndexMetadata::new(record.spec.clone()),
            (None, None, Some(record)) => bail!(
                "the index {name} was deleted and recreated by another client: its uuid is {}, not {}, and it was not \
                 created by vesiro-indexer. Delete it, and run `index create` again",
                info.uuid,
                record.uuid
            ),
            (None, None, None) => bail!(
                "the index {name} was not created by vesiro-indexer, so it has no recipe; create one with `index create`"
            ),
        };
        if let Some(record) = stored_record {
            check_same_spec(record, &metadata.spec, &name).with_context(|| {
                format!(
                    "the record {0} belongs to another index; delete it with `records delete --uuid {0}`",
                    info.uuid
                )
            })?;
        }
        let new_record = IndexRecord::new(&info.uuid, &name, metadata.spec.clone(), node.url().to_string());
        let is_registered =
            stored_record.is_some_and(|record| record.index_name == name && record.node_url == new_record.node_url);
        let record = match stored_record {
            Some(record) => IndexRecord { index_name: name, node_url: new_record.node_url, ..record.clone() },
            None => new_record,
        };
        Ok(Self { index, info, record, is_registered, metadata })
    }

    pub fn name(&self) -> &str {
        self.index.name()
    }

    pub fn uuid(&self) -> &str {
        &self.info.uuid
    }

    pub fn spec(&self) -> &IndexSpec {
        &self.record.spec
    }

    pub(super) fn node(&self) -> &Node {
        self.index.node()
    }

    pub(super) fn identity(&self) -> IndexIdentity<'_> {
        IndexIdentity::from_info(&self.info)
    }

    pub(super) fn is_partitioned(&self) -> bool {
        self.spec().partition_count > 1
    }

    /// Returns the states of `partition` in the record and in `_meta`, the most advanced first. Never empty.
    pub(super) fn list_partition_states(&self, partition: u32) -> Vec<PartitionState> {
        let sources = [&self.record.partition_states, &self.metadata.partition_states];
        let mut states: Vec<_> = sources.iter().filter_map(|states| states.get(&partition)).cloned().collect();
        // A repair lowers `rejected_count`. The sort is stable, so the record's state is first among equals.
        states.sort_by_key(|state| (Reverse(state.counts.submitted_count), state.counts.rejected_count));
        if !self.metadata.partition_states.contains_key(&partition) {
            states.push(PartitionState::default());
        }
        states
    }

    pub(super) fn get_latest_partition_state(&self, partition: u32) -> PartitionState {
        self.list_partition_states(partition).swap_remove(0)
    }

    /// Returns the most advanced state of every partition, in partition order.
    pub(super) fn list_latest_partition_states(&self) -> Vec<PartitionState> {
        (0..self.spec().partition_count).map(|partition| self.get_latest_partition_state(partition)).collect()
    }

    /// Returns the later of the partition's last runs in `store` and in `_meta`.
    pub(super) fn find_last_run(&self, store: Option<&StateStore>, partition: u32) -> Result<Option<RunRecord>> {
        let runs = store.map(|store| index_tables::list_latest_runs(store, &self.record, partition, 1)).transpose()?;
        let stored_run = runs.and_then(|mut runs| runs.pop());
        // Of two copies of one run, the state store has the final one.
        let is_later = |run: &&RunRecord| stored_run.as_ref().is_none_or(|stored_run| run.started > stored_run.started);
        Ok(self.metadata.last_runs.get(&partition).filter(is_later).cloned().or(stored_run))
    }

    /// Of the partitions' last runs, returns the latest that has not completed, or else the latest.
    pub(super) fn find_last_run_of_index(&self, store: Option<&StateStore>) -> Result<Option<RunRecord>> {
        let runs = (0..self.spec().partition_count).map(|partition| self.find_last_run(store, partition));
        let rank_run = |run: &RunRecord| (!run.outcome.as_ref().is_some_and(RunOutcome::is_completed), run.started);
        Ok(runs.collect::<Result<Vec<_>>>()?.into_iter().flatten().max_by_key(rank_run))
    }

    /// Describes a process on this machine that has locked any partition.
    pub(super) fn find_lock_holder(&self, store: Option<&StateStore>) -> Option<String> {
        let holder = store.and_then(|store| store.find_lock_holder(self.uuid()));
        holder.or_else(|| self.metadata.lock_paths.values().find_map(|path| read_lock_holder(path)))
    }

    pub(super) fn count_recorded_documents(&self) -> u64 {
        self.list_latest_partition_states().iter().map(|state| state.counts.document_count).sum()
    }

    pub(super) fn load_file_list(
        &self,
        store: Option<&StateStore>,
        archives: &ArchiveSource,
        phase: &'static str,
    ) -> Result<StoredFileList> {
        let state = FileListState {
            index_name: self.name(),
            uuid: self.uuid(),
            partition_states: &self.list_latest_partition_states(),
            packed_list: self.metadata.file_list.as_ref(),
        };
        StoredFileList::load(&state, store, archives, phase)
    }

    /// Returns `current` if it describes the index that was opened, and otherwise fails with [`IndexReplaced`].
    pub(super) fn verify_identity(&self, current: Option<IndexInfo>) -> Result<IndexInfo> {
        self.identity().verify(current).map_err(|change| {
            let next_step = match change {
                IdentityChange::Deleted => "Run `index create` again",
                IdentityChange::Recreated { .. } => "Delete it, and run `index create` again",
                IdentityChange::Restored => {
                    "Run the same command again, after `index verify --repair` if it finds documents missing"
                }
            };
            IndexReplaced(format!("the index {} {change}. {next_step}", self.name())).into()
        })
    }

    /// As [`Self::verify_identity`], with one short request. Succeeds if that request fails.
    pub(super) fn try_verify_identity(&self) -> Result<()> {
        self.index.try_get_info().map_or(Ok(()), |info| self.verify_identity(Some(info)).map(drop))
    }

    /// Reads the current `_meta` and settings, and verifies the index's identity.
    pub(super) fn read_metadata(&self) -> Result<(IndexMetadata, IndexInfo)> {
        let info = self.verify_identity(self.index.get_info()?)?;
        Ok((IndexMetadata::from_index_info(&info)?.unwrap_or_else(|| IndexMetadata::new(self.spec().clone())), info))
    }

    pub(super) fn update_metadata(&self, change: impl FnOnce(&mut IndexMetadata)) -> Result<()> {
        self.try_update_metadata(|metadata, _| {
            change(metadata);
            Ok(())
        })
    }

    /// Reads `_meta`, applies `change`, and writes the result if it differs. `_meta` can only be replaced as a whole,
    /// so partitions do this under a distributed lock.
    pub(super) fn try_update_metadata(
        &self,
        change: impl FnOnce(&mut IndexMetadata, &IndexInfo) -> Result<()>,
    ) -> Result<()> {
        let lock = self.is_partitioned().then(|| DistributedLock::acquire(self.node(), self.uuid())).transpose();
        let lock = lock.context("partitions need a lock to update the index's _meta")?;
        let (old_metadata, mut info) = self.read_metadata()?;
        let mut new_metadata = old_metadata.clone();
        change(&mut new_metadata, &info)?;
        if new_metadata == old_metadata {
            return Ok(());
        }
        new_metadata.store_in(&mut info.meta);
        lock.as_ref().map_or(Ok(()), DistributedLock::ensure_held)?;
        self.index.put_meta(&info.meta)
    }
}

/// Compares the parts of the two specs that determine which documents the index contains.
pub(super) fn check_same_spec(record: &IndexRecord, index_spec: &IndexSpec, index_name: &str) -> Result<()> {
    let describe = |spec: &IndexSpec| json!({"content": spec.document_spec, "partitions": spec.partition_count});
    let (expected, actual) = (describe(&record.spec), describe(index_spec));
    ensure!(expected == actual, "the index {index_name} has another recipe, {actual}, than the record, {expected}");
    Ok(())
}

/// Returns `index`, or the only index of the alias of that name, with its info. All later requests use the index's own
/// name, so that a change of the alias does not redirect a run.
fn resolve_alias(index: Index) -> Result<(Index, Option<IndexInfo>)> {
    let error = match index.get_info() {
        Ok(info) => return Ok((index, info)),
        Err(error) => error.downcast::<NotAnIndex>()?,
    };
    let [name] = &error.index_names[..] else { bail!(error) };
    log::info!("the alias {} points to the index {name}", index.name());
    let index = Index::new(index.node(), name);
    index.get_info().map(|info| (index, info))
}

fn build_not_found_error(index: &Index, same_name_record: Option<&IndexRecord>) -> anyhow::Error {
    let (name, node) = (index.name(), index.node());
    if let Some(record) = same_name_record {
        return anyhow!(
            "the index {name} is in the records, but not on the node at {}. If it was deleted, run `index create` again, \
             and delete the old record with `records delete --uuid {}`",
            node.url(),
            record.uuid
        );
    }
    let mut names = cluster::list_index_names(node);
    names.truncate(MAX_LISTED_NAMES);
    let names = if names.is_empty() { "none".into() } else { names.join(", ") };
    anyhow!("there is no index {name}; create it with `index create`. The node's indices are: {names}")
}
