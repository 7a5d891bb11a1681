//! The tables of the `index` and `records` commands. The owner in each key is an index's uuid.
//!
//! | Table | Key suffix | Value |
//! |---|---|---|
//! | `index` | none | [`IndexRecord`] |
//! | `list` | none | [`FileList`] |
//! | `file` | partition, file index | [`CompletedFile`] |
//! | `junk` | partition, sequence number | [`StoredInvalidRecord`] |
//! | `run` | partition, run number | [`RunRecord`] |

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::database::{StateStore, WriteTransaction, build_key};
use super::partition_state::PartitionState;
use super::run_history::RunRecord;
use crate::collection::FileList;
use crate::index_spec::IndexSpec;

const INDEX_TABLE: &str = "index";
const FILE_LIST_TABLE: &str = "list";
const COMPLETED_FILE_TABLE: &str = "file";
const INVALID_RECORD_TABLE: &str = "junk";
const RUN_TABLE: &str = "run";
const ALL_TABLES: [&str; 5] = [INDEX_TABLE, FILE_LIST_TABLE, COMPLETED_FILE_TABLE, INVALID_RECORD_TABLE, RUN_TABLE];

#[derive(Clone, Serialize, Deserialize)]
pub struct IndexRecord {
    pub uuid: String,
    pub index_name: String,
    #[serde(rename = "recipe")]
    pub spec: IndexSpec,
    /// Contains only the partitions that have run with this state store.
    #[serde(rename = "shares")]
    pub partition_states: BTreeMap<u32, PartitionState>,
    /// By partition.
    #[serde(rename = "last_runs")]
    pub last_run_numbers: BTreeMap<u32, u64>,
    /// The URL at which the index was last opened, without credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_url: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct CompletedFile {
    /// The file's key in the file list.
    pub file: String,
    pub size: u64,
    /// Wrapping sum of the id hashes of its submitted records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id_digest: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredInvalidRecord {
    /// The file's key in the file list.
    pub file: String,
    pub offset: u64,
    pub id: Option<String>,
    pub reason: String,
    /// Whether the node rejected it, as opposed to a corrupt record or a duplicate id.
    #[serde(rename = "refused")]
    pub is_rejected: bool,
}

/// The changes that [`save_checkpoint`] commits in one transaction.
pub struct CheckpointUpdate<'a> {
    pub state: &'a PartitionState,
    /// Each with its index in the partition's file list.
    pub completed_files: &'a [(usize, CompletedFile)],
    /// The invalid records since the previous checkpoint. `state.counts.invalid_count` already includes them.
    pub invalid_records: &'a [StoredInvalidRecord],
    pub run_number: u64,
    /// The current run, which also identifies the partition.
    pub run: &'a RunRecord,
}

impl IndexRecord {
    pub fn new(uuid: &str, index_name: &str, spec: IndexSpec, node_url: String) -> Self {
        Self {
            uuid: uuid.into(),
            index_name: index_name.into(),
            spec,
            partition_states: BTreeMap::new(),
            last_run_numbers: BTreeMap::new(),
            node_url: Some(node_url),
        }
    }

    pub fn get_next_run_number(&self, partition: u32) -> u64 {
        self.last_run_numbers.get(&partition).map_or(0, |number| number + 1)
    }

    pub fn count_documents(&self) -> u64 {
        self.partition_states.values().map(|state| state.counts.document_count).sum()
    }
}

pub fn list_indices(store: &StateStore) -> Result<Vec<IndexRecord>> {
    store.begin_read()?.list_values(&[INDEX_TABLE.as_bytes(), b"\0"].concat())
}

pub fn find_index(store: &StateStore, uuid: &str) -> Result<Option<IndexRecord>> {
    store.begin_read()?.get(&build_key(INDEX_TABLE, uuid, b""))
}

/// Returns the records of the indices that were last opened as `index_name` at `node_url`.
pub fn find_indices_by_name(store: &StateStore, index_name: &str, node_url: &str) -> Result<Vec<IndexRecord>> {
    let mut records = list_indices(store)?;
    records.retain(|record| record.index_name == index_name && record.node_url.as_deref() == Some(node_url));
    Ok(records)
}

/// As [`find_index`], but an unknown `uuid` is an error that lists the known ones.
pub fn get_index(store: &StateStore, uuid: &str) -> Result<IndexRecord> {
    let records = list_indices(store)?;
    let labels: Vec<_> = records.iter().map(|record| format!("{} ({})", record.uuid, record.index_name)).collect();
    let labels = if labels.is_empty() { "none".into() } else { labels.join(", ") };
    let record = records.into_iter().find(|record| record.uuid == uuid);
    record.with_context(|| format!("no record has the uuid {uuid}; known uuids: {labels}"))
}

/// Inserts `record`, or updates the name and URL of the existing one.
pub fn register_index(store: &StateStore, record: &IndexRecord) -> Result<()> {
    store.write(|transaction| {
        let key = build_key(INDEX_TABLE, &record.uuid, b"");
        transaction.raise_format(record.spec.document_spec.get_stored_format())?;
        let stored_record = transaction.get(&key)?.unwrap_or_else(|| record.clone());
        let (index_name, node_url) = (record.index_name.clone(), record.node_url.clone());
        transaction.put(&key, &IndexRecord { index_name, node_url, ..stored_record })
    })
}

pub fn save_checkpoint(store: &StateStore, uuid: &str, update: &CheckpointUpdate) -> Result<()> {
    let CheckpointUpdate { state, completed_files, invalid_records, run_number, run } = *update;
    let build_entry_key = |table, number| build_numbered_key(table, uuid, run.partition, number);
    store.write(|transaction| {
        update_record(transaction, uuid, |record| {
            record.partition_states.insert(run.partition, state.clone());
            record.last_run_numbers.insert(run.partition, run_number);
        })?;
        for (file_index, file) in completed_files {
            transaction.put(&build_entry_key(COMPLETED_FILE_TABLE, *file_index as u64), file)?;
        }
        let first_number = state.counts.invalid_count - invalid_records.len() as u64;
        for (number, invalid_record) in (first_number..).zip(invalid_records) {
            transaction.put(&build_entry_key(INVALID_RECORD_TABLE, number), invalid_record)?;
        }
        transaction.put(&build_entry_key(RUN_TABLE, run_number), run)
    })
}

/// Adds a run that has changed nothing to the history. The caller must hold the lock of its partition.
pub fn append_run(store: &StateStore, uuid: &str, run: &RunRecord) -> Result<()> {
    store.write(|transaction| {
        let mut run_number = 0;
        update_record(transaction, uuid, |record| {
            run_number = record.get_next_run_number(run.partition);
            record.last_run_numbers.insert(run.partition, run_number);
        })?;
        transaction.put(&build_numbered_key(RUN_TABLE, uuid, run.partition, run_number), run)
    })
}

/// Stores `state` after a repair, and deletes the partition's invalid records for which `is_recovered` returns true.
pub fn save_recovery(
    store: &StateStore,
    uuid: &str,
    partition: u32,
    state: &PartitionState,
    mut is_recovered: impl FnMut(&StoredInvalidRecord) -> bool,
) -> Result<()> {
    store.write(|transaction| {
        let prefix = build_key(INVALID_RECORD_TABLE, uuid, &partition.to_be_bytes());
        let mut invalid_records: Vec<StoredInvalidRecord> = transaction.list_values(&prefix)?;
        invalid_records.retain(|invalid_record| !is_recovered(invalid_record));
        transaction.delete_all(&prefix)?;
        for (number, invalid_record) in (0..state.counts.invalid_count).zip(&invalid_records) {
            transaction.put(&build_numbered_key(INVALID_RECORD_TABLE, uuid, partition, number), invalid_record)?;
        }
        update_record(transaction, uuid, |record| _ = record.partition_states.insert(partition, state.clone()))
    })
}

pub fn load_file_list(store: &StateStore, uuid: &str) -> Result<Option<FileList>> {
    store.begin_read()?.get_bytes(&build_key(FILE_LIST_TABLE, uuid, b""))?.map(FileList::from_bytes).transpose()
}

pub fn save_file_list(store: &StateStore, uuid: &str, list: &FileList) -> Result<()> {
    store.write(|transaction| transaction.put_bytes(&build_key(FILE_LIST_TABLE, uuid, b""), &list.to_bytes()))
}

pub fn list_completed_files(store: &StateStore, uuid: &str) -> Result<Vec<CompletedFile>> {
    store.begin_read()?.list_values(&build_key(COMPLETED_FILE_TABLE, uuid, b""))
}

pub fn find_completed_file(
    store: &StateStore,
    uuid: &str,
    partition: u32,
    file_index: usize,
) -> Result<Option<CompletedFile>> {
    store.begin_read()?.get(&build_numbered_key(COMPLETED_FILE_TABLE, uuid, partition, file_index as u64))
}

/// Visits the invalid records of `partition`, or with `None` of all partitions.
pub fn scan_invalid_records(
    store: &StateStore,
    uuid: &str,
    partition: Option<u32>,
    visit: impl FnMut(StoredInvalidRecord) -> Result<()>,
) -> Result<()> {
    let suffix = partition.map(u32::to_be_bytes);
    store.scan_values(&build_key(INVALID_RECORD_TABLE, uuid, suffix.as_ref().map_or(&[], |bytes| bytes)), visit)
}

pub fn list_runs(store: &StateStore, uuid: &str) -> Result<Vec<RunRecord>> {
    store.begin_read()?.list_values(&build_key(RUN_TABLE, uuid, b""))
}

/// Returns up to `max_count` runs of `partition`, newest first.
pub fn list_latest_runs(
    store: &StateStore,
    record: &IndexRecord,
    partition: u32,
    max_count: usize,
) -> Result<Vec<RunRecord>> {
    let transaction = store.begin_read()?;
    let run_numbers = record.last_run_numbers.get(&partition).into_iter().flat_map(|&last| (0..=last).rev());
    let keys = run_numbers.take(max_count).map(|number| build_numbered_key(RUN_TABLE, &record.uuid, partition, number));
    keys.filter_map(|key| transaction.get(&key).transpose()).collect()
}

pub fn delete_index(store: &StateStore, uuid: &str) -> Result<()> {
    store.write(|transaction| delete_entries(transaction, uuid))
}

/// Copies all entries of `source_uuid`, for a clone of its index.
pub fn copy_index(store: &StateStore, source_uuid: &str, target_uuid: &str, target_name: &str) -> Result<()> {
    store.write(|transaction| copy_entries(transaction, source_uuid, target_uuid, Some(target_name)))
}

/// Moves all entries of `source_uuid` to `target_uuid`.
pub fn rekey_index(store: &StateStore, source_uuid: &str, target_uuid: &str) -> Result<()> {
    store.write(|transaction| {
        copy_entries(transaction, source_uuid, target_uuid, None)?;
        delete_entries(transaction, source_uuid)
    })
}

/// Entries are numbered within their partition, so that input that is read again overwrites its earlier entries.
fn build_numbered_key(table: &str, uuid: &str, partition: u32, number: u64) -> Vec<u8> {
    build_key(table, uuid, &[&partition.to_be_bytes()[..], &number.to_be_bytes()].concat())
}

fn update_record(transaction: &mut WriteTransaction, uuid: &str, change: impl FnOnce(&mut IndexRecord)) -> Result<()> {
    let key = build_key(INDEX_TABLE, uuid, b"");
    let mut record = transaction.get(&key)?.with_context(|| format!("the record {uuid} was deleted during the run"))?;
    change(&mut record);
    transaction.put(&key, &record)
}

fn delete_entries(transaction: &mut WriteTransaction, uuid: &str) -> Result<()> {
    ALL_TABLES.iter().try_for_each(|table| transaction.delete_all(&build_key(table, uuid, b"")))
}

fn copy_entries(
    transaction: &mut WriteTransaction,
    source_uuid: &str,
    target_uuid: &str,
    target_name: Option<&str>,
) -> Result<()> {
    let record_key = build_key(INDEX_TABLE, target_uuid, b"");
    ensure!(
        transaction.get_bytes(&record_key)?.is_none(),
        "a record with the uuid {target_uuid} already exists; delete it first with `records delete`"
    );
    for table in ALL_TABLES {
        let (prefix, mut entries) = (build_key(table, source_uuid, b""), Vec::new());
        transaction.visit(&prefix, |source_key, value| {
            entries.push((build_key(table, target_uuid, &source_key[prefix.len()..]), value.to_vec()));
            Ok(())
        })?;
        entries.iter().try_for_each(|(key, value)| transaction.put_bytes(key, value))?;
    }
    let record: IndexRecord =
        transaction.get(&record_key)?.with_context(|| format!("no record has the uuid {source_uuid}"))?;
    let index_name = target_name.map_or(record.index_name.clone(), String::from);
    transaction.put(&record_key, &IndexRecord { uuid: target_uuid.into(), index_name, ..record })
}
