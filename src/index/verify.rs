//! `index verify`: checks that the node has exactly the documents that the checkpoints account for. `--repair` sends
//! the missing ones again.

use std::fs::File;
use std::io::{BufWriter, Seek};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use rayon::slice::ParallelSliceMut;
use serde::Serialize;

use super::id_check::{IdCheckResult, IdChecker, MAX_LISTED_IDS, RepairMode, hash_id};
use super::lock::lock_and_reopen;
use super::managed_index::ManagedIndex;
use crate::archive_source::{ArchiveSource, ReadContext};
use crate::node::{count, scroll};
use crate::progress::{Counter, ProgressUnit};
use crate::sinks::BulkOptions;
use crate::source::Spool;
use crate::state_store::{PartitionState, StateStore, index_tables};

/// Listing the surplus ids takes 8 bytes of memory for each expected id, and is skipped above this count.
const MAX_COMPARED_IDS: u64 = 200_000_000;

#[derive(Default, Serialize)]
pub struct VerifyReport {
    #[serde(rename = "expected")]
    pub expected_count: u64,
    #[serde(rename = "live")]
    pub live_count: u64,
    /// The number of documents that are still missing after any repair.
    #[serde(rename = "missing")]
    pub missing_count: u64,
    #[serde(rename = "repaired")]
    pub repaired_count: u64,
    #[serde(rename = "surplus")]
    pub surplus_count: u64,
    /// Records that a partition counted as documents, although an earlier record has the same id.
    #[serde(rename = "repeated")]
    pub duplicate_count: u64,
    pub missing_ids: Vec<String>,
    pub surplus_ids: Vec<String>,
}

pub fn run(
    managed: ManagedIndex,
    store: &StateStore,
    context: &ReadContext,
    bulk_options: BulkOptions,
    should_repair: bool,
) -> Result<VerifyReport> {
    let (managed, lock) = &lock_and_reopen(managed, store, None)?;
    let archives = &ArchiveSource::new(&managed.spec().document_spec, context)?;
    let list = managed.load_file_list(Some(store), archives, "walk")?;
    let states = managed.list_latest_partition_states();
    let sum_states = |get_count: fn(&PartitionState) -> u64| states.iter().map(get_count).fold(0, u64::saturating_add);

    let id_hash_file = match sum_states(|state| state.counts.submitted_count) <= MAX_COMPARED_IDS {
        true => Some(Mutex::new(BufWriter::new(Spool::create_temp_file(&context.spool_options.directory)?))),
        false => None,
    };
    let repair_mode = if should_repair { RepairMode::MissingAndRejected } else { RepairMode::Off };
    let checker =
        IdChecker { managed, store, archives, bulk_options, repair_mode, id_hash_file: id_hash_file.as_ref() };
    let check_partition =
        |(partition, state)| checker.check_partition(partition, &list.select_partition(partition), state);
    let results = (0..).zip(&states).map(check_partition).collect::<Result<Vec<_>>>()?;
    let sum_results = |get_count: fn(&IdCheckResult) -> u64| results.iter().map(get_count).sum::<u64>();
    let mut report = VerifyReport {
        expected_count: sum_states(|state| state.counts.document_count),
        missing_count: sum_results(|result| result.missing_count),
        repaired_count: sum_results(|result| result.repaired_count),
        missing_ids: results.iter().flat_map(|result| &result.missing_ids).take(MAX_LISTED_IDS).cloned().collect(),
        ..VerifyReport::default()
    };
    if let Some(reason) = results.iter().find_map(|result| result.last_rejection.as_ref()) {
        log::warn!("the node still rejects some documents: {reason}");
    }

    context.progress.begin_phase("finalize-count", ProgressUnit::None, 0, 0);
    let (_, info) = managed.read_metadata()?;
    if report.repaired_count > 0 {
        managed.index.flush_if_async(&info)?;
    }
    let present_count = report.expected_count.saturating_sub(report.missing_count);
    report.live_count =
        count::count_acknowledged(&managed.index, present_count + sum_results(|result| result.recovered_count))?;
    lock.ensure_held()?;
    // A rejected id can also be present because a later record has the same id. Only the count distinguishes the cases.
    let mut excess_count = report.live_count.saturating_sub(present_count);
    let mut max_count = sum_states(PartitionState::get_count_upper_bound);
    for ((partition, state), result) in (0..).zip(&states).zip(&results) {
        let recovered_count = result.recovered_count.min(excess_count).min(state.counts.rejected_count);
        if recovered_count > 0 {
            record_recovery(managed, store, partition, state, recovered_count, result)?;
            excess_count -= recovered_count;
            report.expected_count += recovered_count;
            max_count = max_count.saturating_add(recovered_count);
        }
    }

    report.surplus_count = report.live_count.saturating_sub(max_count.saturating_sub(report.missing_count));
    let removed_file_count = sum_results(|result| result.removed_file_count as u64);
    let unexplained_count = report.expected_count.saturating_sub(report.missing_count + report.live_count);
    if removed_file_count > 0 {
        log::warn!(
            "{removed_file_count} indexed files have been removed, so their documents are checked by count only"
        );
    }
    if managed.is_partitioned() && removed_file_count == 0 {
        report.duplicate_count = unexplained_count;
    } else {
        report.missing_count += unexplained_count.saturating_sub(sum_states(|state| state.counts.unconfirmed_count));
    }
    if states.iter().any(|state| state.pending_target.is_some() && !state.has_exact_count()) {
        if let Some(pipelines) = info.describe_pipelines().filter(|_| report.live_count < max_count) {
            bail!(
                "{} has an unfinished run, and its ingest pipeline ({pipelines}) may have dropped documents of that run. \
                 Finish it with the same `index populate` command first",
                managed.name()
            );
        }
        log::warn!("a run has not finished, so only the documents up to its last checkpoint were checked");
    } else if let Some(id_hash_file) = id_hash_file.filter(|_| report.surplus_count > 0 && removed_file_count == 0) {
        report.surplus_ids = list_surplus_ids(managed, id_hash_file.into_inner(), report.surplus_count, context)?;
    }
    context.progress.set_counter(Counter::Files, sum_states(|state| state.checkpoint.count_started_files()));
    context.progress.set_counter(Counter::Records, report.repaired_count);
    context.progress.set_counter(Counter::Total, report.live_count);
    Ok(report)
}

/// Counts `recovered_count` formerly rejected records as documents, in the state store and in `_meta`.
fn record_recovery(
    managed: &ManagedIndex,
    store: &StateStore,
    partition: u32,
    state: &PartitionState,
    recovered_count: u64,
    result: &IdCheckResult,
) -> Result<()> {
    let mut state = state.clone();
    state.counts.document_count += recovered_count;
    state.counts.rejected_count -= recovered_count;
    state.counts.invalid_count -= recovered_count;
    state.max_document_count = state.max_document_count.saturating_add(recovered_count);
    if let Some(target) = &mut state.pending_target {
        target.document_count = target.document_count.map(|count| count.max(state.max_document_count));
    }
    index_tables::save_recovery(store, managed.uuid(), partition, &state, |record| {
        record.is_rejected && record.id.as_ref().is_some_and(|id| result.recovered_id_hashes.contains(&hash_id(id)))
    })?;
    managed.update_metadata(|metadata| _ = metadata.partition_states.insert(partition, state))?;
    log::info!(
        "{recovered_count} documents that the node had rejected are in {} now, in addition to its target",
        managed.name()
    );
    Ok(())
}

/// Scans the index for ids whose hashes are not in `id_hash_file`.
fn list_surplus_ids(
    managed: &ManagedIndex,
    id_hash_file: BufWriter<File>,
    surplus_count: u64,
    context: &ReadContext,
) -> Result<Vec<String>> {
    context.progress.begin_phase("finalize-verify", ProgressUnit::None, 0, 0);
    let (mut file, mut bytes) = (id_hash_file.into_inner()?, Vec::new());
    file.rewind().and_then(|()| std::io::copy(&mut file, &mut bytes))?;
    let expected_hashes = bytes.as_chunks_mut::<8>().0;
    expected_hashes.par_sort_unstable();
    let mut surplus_ids = Vec::new();
    scroll::scan_ids(&managed.index, |id| {
        context.progress.advance(1, 0);
        if expected_hashes.binary_search(&hash_id(id).to_le_bytes()).is_err() {
            surplus_ids.push(id.to_owned());
        }
        surplus_ids.len() < MAX_LISTED_IDS.min(surplus_count as usize) && !context.cancellation.is_cancelled()
    })?;
    Ok(surplus_ids)
}
