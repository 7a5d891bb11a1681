//! Checks the ids of one partition: a lookup pass, a comparison of the files with their digests, and a repair pass.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::file_summary::{FileSummary, count_records, summarize_files};
use super::result::{IdCheckResult, hash_id};
use super::verifying_sink::{RepairMode, VerifyingSink};
use crate::archive_source::ArchiveSource;
use crate::checkpoint::Checkpoint;
use crate::collection::FileList;
use crate::index::managed_index::ManagedIndex;
use crate::node::count;
use crate::pipeline::{Limit, PipelineConfig};
use crate::sinks::{BulkOptions, BulkSink};
use crate::state_store::{CompletedFile, PartitionState, StateStore, index_tables};

pub struct IdChecker<'a> {
    pub managed: &'a ManagedIndex,
    pub store: &'a StateStore,
    pub archives: &'a ArchiveSource<'a>,
    pub bulk_options: BulkOptions,
    pub repair_mode: RepairMode,
    /// Receives the hash of every expected id.
    pub id_hash_file: Option<&'a Mutex<BufWriter<File>>>,
}

/// One file after the lookup pass.
struct CheckedFile<'a> {
    /// The index in the partition's file list.
    file_index: usize,
    summary: &'a FileSummary,
    has_missing_ids: bool,
}

enum FileComparison {
    Unchanged,
    /// This file has missing ids, and no stored digest proves that it is unchanged. Earlier releases stored none.
    Unverified(usize),
    /// Contains the index of the changed file, if it can be identified.
    Changed(Option<usize>),
}

impl IdChecker<'_> {
    /// `files` is the partition's file list. Fails if a file has changed since it was indexed.
    pub fn check_partition(&self, partition: u32, files: &FileList, state: &PartitionState) -> Result<IdCheckResult> {
        let (file_set, started_count) =
            (&self.archives.document_spec.selection.files, state.checkpoint.count_started_files() as usize);
        let is_directory = file_set.has_directory();
        let mut file_indices: Vec<_> = (0..files.len().min(started_count)).collect();
        file_indices
            .retain(|&index| !is_directory || self.archives.source.get_local_size(&files.get_key(index)).is_some());
        let removed_file_count = started_count - file_indices.len();
        self.exclude_empty_files(partition, &state.checkpoint, &mut file_indices)?;
        let readable_files = select_files(files, &file_indices);
        let record_count = match removed_file_count {
            0 => state.counts.submitted_count,
            _ => {
                let ends_in_last_file = file_indices.last() == Some(&state.checkpoint.file_index);
                self.count_records_before_checkpoint(&readable_files, &state.checkpoint, ends_in_last_file)?
            }
        };
        let (rejected_id_hashes, listed_rejection_count) = self.load_rejected_ids(partition, state)?;
        let progress = self.archives.context.progress.without_counters();
        let bulk_sink =
            BulkSink::new(self.managed.node(), Some(self.managed.name()), self.bulk_options, true, &progress);
        let run_pass = |files, record_count, is_repair_pass| {
            let sink = VerifyingSink {
                managed: self.managed,
                bulk_sink: &bulk_sink,
                repair_mode: self.repair_mode,
                is_repair_pass,
                rejected_id_hashes: &rejected_id_hashes,
                id_hash_file: self.id_hash_file,
                result: Mutex::default(),
            };
            let (inputs, phase) = (self.archives.build_inputs(files), if is_repair_pass { "repair" } else { "verify" });
            let config = PipelineConfig::new(&inputs, &sink, phase, &progress, self.archives.context.cancellation);
            let summaries = summarize_files(PipelineConfig { limit: Limit::Documents(record_count), ..config })?;
            anyhow::Ok((sink.result.into_inner(), summaries))
        };

        let (mut result, summaries) = run_pass(&readable_files, record_count, false)?;
        let checked_files = summaries.iter().map(|(list_index, summary)| CheckedFile {
            file_index: file_indices[*list_index],
            summary,
            has_missing_ids: result.files_with_missing_ids.contains(list_index),
        });
        let is_complete = summaries.values().map(|summary| summary.record_count).sum::<u64>() == record_count;
        let id_digest = summaries.values().fold(0, |sum: u32, summary| sum.wrapping_add(summary.id_digest));
        let expected_digest = state.id_digest.filter(|_| removed_file_count == 0);
        let do_totals_match = is_complete && expected_digest.is_none_or(|expected| expected == id_digest);
        // Only a count distinguishes missing documents from rejected ones that this state store does not list.
        let unlisted_count = state.counts.rejected_count.saturating_sub(listed_rejection_count);
        match self.compare_files(partition, state, checked_files, do_totals_match)? {
            FileComparison::Changed(file_index) => bail!(
                "{} has changed since it was indexed, so nothing was sent from it. Use a source with the earlier version, \
                 or create a new index",
                file_index.map_or(format!("a file of {file_set}"), |index| files.get_key(index))
            ),
            FileComparison::Unverified(file_index)
                if self.repair_mode != RepairMode::Off && expected_digest.is_none() =>
            {
                let allowance = unlisted_count + result.recovered_id_hashes.len() as u64;
                self.ensure_repair_fits(partition, state, result.missing_count, allowance, &files.get_key(file_index))?
            }
            _ => {}
        }

        if self.repair_mode != RepairMode::Off && !result.files_to_repair.is_empty() {
            // The documents that are sent have a recovery source, although they may not change the count.
            self.managed.update_metadata(|metadata| metadata.merged_document_count = None)?;
            let list_indices: Vec<_> = result.files_to_repair.iter().copied().collect();
            let record_count = list_indices.iter().map(|list_index| summaries[list_index].record_count).sum();
            let repair_files = select_files(&readable_files, &list_indices);
            let (mut repair_result, _) = run_pass(&repair_files, record_count, true)?;
            repair_result.recovered_id_hashes.extend(result.recovered_id_hashes);
            result = repair_result;
        }
        let unlisted_absent_count = unlisted_count.min(result.missing_count);
        result.missing_count -= unlisted_absent_count;
        if result.missing_count == 0 {
            result.missing_ids.clear();
        }
        let unlisted_present_count = if removed_file_count == 0 { unlisted_count - unlisted_absent_count } else { 0 };
        let recovered_count = result.recovered_id_hashes.len() as u64 + unlisted_present_count;
        Ok(IdCheckResult { recovered_count, removed_file_count, ..result })
    }

    /// Earlier releases completed a file of 0 bytes, which is an error to read now. It has no documents to check.
    fn exclude_empty_files(
        &self,
        partition: u32,
        checkpoint: &Checkpoint,
        file_indices: &mut Vec<usize>,
    ) -> Result<()> {
        for file_index in std::mem::take(file_indices) {
            let stored_file =
                index_tables::find_completed_file(self.store, self.managed.uuid(), partition, file_index)?;
            if file_index >= checkpoint.file_index || stored_file.is_none_or(|file| file.size > 0) {
                file_indices.push(file_index);
            }
        }
        Ok(())
    }

    /// Returns the id hashes of the rejected documents that the state store lists, and their count.
    fn load_rejected_ids(&self, partition: u32, state: &PartitionState) -> Result<(FxHashSet<u64>, u64)> {
        let (mut id_hashes, mut rejection_count) = (FxHashSet::default(), 0);
        if state.counts.rejected_count > 0 {
            index_tables::scan_invalid_records(self.store, self.managed.uuid(), Some(partition), |record| {
                rejection_count += u64::from(record.is_rejected);
                id_hashes.extend(record.id.filter(|_| record.is_rejected).map(|id| hash_id(&id)));
                Ok(())
            })?;
        }
        Ok((id_hashes, rejection_count))
    }

    /// `ends_in_last_file` is whether `checkpoint.position` lies inside the last of `files`.
    fn count_records_before_checkpoint(
        &self,
        files: &Arc<FileList>,
        checkpoint: &Checkpoint,
        ends_in_last_file: bool,
    ) -> Result<u64> {
        let later_count = match ends_in_last_file {
            true => {
                count_records(self.archives, files, Checkpoint { file_index: files.len() - 1, ..checkpoint.clone() })?
            }
            false => 0,
        };
        Ok(count_records(self.archives, files, Checkpoint::default())? - later_count)
    }

    /// Compares each file with its stored size and id digest. `do_totals_match` is the result of the same comparison
    /// for the whole partition.
    fn compare_files<'s>(
        &self,
        partition: u32,
        state: &PartitionState,
        checked_files: impl Iterator<Item = CheckedFile<'s>>,
        do_totals_match: bool,
    ) -> Result<FileComparison> {
        let (mut is_unchanged, mut first_suspect) = (do_totals_match, None);
        for CheckedFile { file_index, summary, has_missing_ids } in checked_files {
            let stored_file =
                index_tables::find_completed_file(self.store, self.managed.uuid(), partition, file_index)?;
            match stored_file.filter(|_| file_index < state.checkpoint.file_index) {
                Some(CompletedFile { size, id_digest, .. })
                    if summary.size.is_some_and(|actual| actual != size)
                        || id_digest.is_some_and(|expected| expected != summary.id_digest) =>
                {
                    return Ok(FileComparison::Changed(Some(file_index)));
                }
                Some(CompletedFile { id_digest: Some(_), .. }) => {}
                _ => first_suspect = first_suspect.or(has_missing_ids.then_some(file_index)),
            }
            if file_index == state.checkpoint.file_index {
                is_unchanged &= state.file_id_digest.is_none_or(|expected| expected == summary.id_digest);
            }
        }
        let has_digest = |file_index| file_index == state.checkpoint.file_index && state.file_id_digest.is_some();
        Ok(match first_suspect {
            _ if !is_unchanged => FileComparison::Changed(first_suspect),
            Some(file_index) if !has_digest(file_index) => FileComparison::Unverified(file_index),
            _ => FileComparison::Unchanged,
        })
    }

    /// Fails if `missing_count` more documents would exceed what all partitions can have indexed, as the ids of a
    /// changed `file` would. `rejected_allowance` is the number of rejected documents that count as missing or live.
    fn ensure_repair_fits(
        &self,
        partition: u32,
        state: &PartitionState,
        missing_count: u64,
        rejected_allowance: u64,
        file: &str,
    ) -> Result<()> {
        let mut states = self.managed.list_latest_partition_states();
        states[partition as usize] = state.clone();
        let expected_count: u64 = states.iter().map(|state| state.counts.document_count).sum();
        let live_count = count::count_acknowledged(&self.managed.index, expected_count.saturating_sub(missing_count))?;
        // During `populate`, other partitions may have advanced since the index was opened.
        let (metadata, _) = self.managed.read_metadata()?;
        let get_limit =
            |state: &PartitionState| state.get_count_upper_bound().saturating_add(state.counts.rejected_count);
        let other_states = (0..).zip(&states).filter(|(other, _)| *other != partition);
        let max_count = other_states
            .map(|(other, state)| get_limit(state).max(metadata.partition_states.get(&other).map_or(0, get_limit)))
            .fold(state.get_count_upper_bound().saturating_add(rejected_allowance), u64::saturating_add);
        ensure!(
            live_count + missing_count <= max_count,
            "nothing was sent from {file}: {} contains {live_count} documents, and {missing_count} more would exceed the \
             {max_count} that were indexed. Either the file has changed (use a source with the earlier version), or the \
             index has surplus documents (`index verify` lists them; delete them first)",
            self.managed.name()
        );
        Ok(())
    }
}

fn select_files(files: &FileList, file_indices: &[usize]) -> Arc<FileList> {
    let mut selection = FileList::default();
    file_indices.iter().for_each(|&index| selection.push(&files.get_key(index)));
    selection.into()
}
