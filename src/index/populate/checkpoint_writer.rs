//! Owns the [`PartitionState`] of a run. Saves it to the state store at every checkpoint, about once a second, and to
//! `_meta` every `METADATA_SAVE_INTERVAL`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use super::context::PopulateContext;
use super::estimate::compute_throughput;
use super::resume::ResumePoint;
use crate::checkpoint::{Checkpoint, DocumentCounts};
use crate::collection::FileList;
use crate::index::file_list::StoredFileList;
use crate::index::packed_file_list::PackedFileList;
use crate::node::has_status;
use crate::pipeline::{CheckpointDelta, CheckpointStore, RunSummary};
use crate::progress::Counter;
use crate::state_store::{
    CheckpointUpdate, CompletedFile, PartitionState, RunOutcome, RunRecord, RunTarget, StoredInvalidRecord,
    index_tables,
};

/// A bulk request to a deleted index creates a new one and succeeds, so the uuid must be polled.
const IDENTITY_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// Long, because each update of `_meta` changes the cluster state.
const METADATA_SAVE_INTERVAL: Duration = Duration::from_secs(300);
/// The `max_document_count` in `_meta` of a run without a target count, since `_meta` misses most checkpoints.
const UNBOUNDED_COUNT: u64 = i64::MAX as u64;

pub struct CheckpointWriter<'a> {
    context: PopulateContext<'a>,
    /// The partition's file list.
    pub files: Arc<FileList>,
    pub state: PartitionState,
    /// Set if the list in `_meta` is incomplete.
    packed_file_list: Option<PackedFileList>,
    run: RunRecord,
    run_number: u64,
    initial_counts: DocumentCounts,
    initial_checkpoint: Checkpoint,
    /// The values in `state` when the pipeline was last started.
    base_document_count: u64,
    base_max_document_count: u64,
    last_identity_check: Instant,
    last_metadata_save: Instant,
}

impl<'a> CheckpointWriter<'a> {
    pub fn new(context: PopulateContext<'a>, start: &ResumePoint, files: Arc<FileList>) -> Self {
        let PopulateContext { managed, options, .. } = context;
        let mut state =
            PartitionState { index_identity: Some(managed.identity().to_stored_string()), ..start.state.clone() };
        state.begin_digests();
        Self {
            context,
            files,
            state,
            packed_file_list: None,
            run: RunRecord::start(options.partition, options.request),
            run_number: managed.record.get_next_run_number(options.partition),
            initial_counts: start.state.counts,
            initial_checkpoint: start.state.checkpoint.clone(),
            base_document_count: 0,
            base_max_document_count: 0,
            last_identity_check: Instant::now(),
            last_metadata_save: Instant::now(),
        }
    }

    /// Makes the following saves include the fingerprint of `list` and, if needed, its copy for `_meta`.
    pub fn set_file_list(&mut self, list: &StoredFileList) {
        self.state.list_fingerprint = list.compute_fingerprint();
        self.packed_file_list = list.pack_for_metadata(&self.context.managed.spec().document_spec.selection.files);
    }

    /// Once this is saved, a rerun with the same request continues to `target` instead of computing a new one.
    pub fn save_target(&mut self, target: RunTarget) -> Result<()> {
        if target.document_count == Some(self.state.counts.document_count) && self.state.has_exact_count() {
            return Ok(());
        }
        self.state.pending_target = Some(target);
        self.save_to_store(&[], &[])?;
        self.save_to_metadata(None)
    }

    /// Must be called before each pipeline run, whose count bounds are relative to its start.
    pub fn begin_pipeline(&mut self) {
        self.base_document_count = self.state.counts.document_count;
        self.base_max_document_count = self.state.max_document_count;
    }

    /// Counts the documents that the node has reported as created in this run.
    pub fn count_added_documents(&self) -> u64 {
        let (current, initial) = (self.state.counts, self.initial_counts);
        (current.document_count.saturating_sub(initial.document_count))
            .saturating_sub(current.unconfirmed_count.saturating_sub(initial.unconfirmed_count))
    }

    /// Counts each file once, even if the pipeline was started several times in it.
    pub fn count_files_read(&self) -> u64 {
        match &self.state.checkpoint {
            checkpoint if *checkpoint == self.initial_checkpoint => 0,
            checkpoint => checkpoint.count_started_files() - self.initial_checkpoint.file_index as u64,
        }
    }

    /// Keeps the throughput of the longest pipeline run.
    pub fn record_throughput(&mut self, summary: &RunSummary) {
        if self.run.throughput.is_none_or(|throughput| throughput.seconds < summary.wall_time.as_secs_f64()) {
            self.run.throughput = Some(compute_throughput(summary));
        }
    }

    /// Reclassifies `duplicate_count` documents as invalid records with duplicate ids, and all others as confirmed.
    pub fn record_duplicates(&mut self, duplicate_count: u64) -> Result<()> {
        let counts = &mut self.state.counts;
        counts.document_count -= duplicate_count;
        counts.unconfirmed_count = 0;
        self.state.max_document_count = counts.document_count;
        if self.context.managed.spec().document_spec.filters.dedupe.is_some() {
            counts.filtered_count += duplicate_count;
            self.context.progress().add_to_counter(Counter::Filtered, duplicate_count);
            return self.save_to_store(&[], &[]);
        }
        counts.invalid_count += duplicate_count;
        let reason = format!("{duplicate_count} records before this offset have the same id as an earlier one");
        log::warn!("junk: {reason}");
        let file = self.files.get_key(self.state.checkpoint.file_index.min(self.files.len() - 1));
        let offset = self.state.checkpoint.offset();
        self.save_to_store(&[], &[StoredInvalidRecord { file, offset, id: None, reason, is_rejected: false }])
    }

    pub fn end_run(&mut self, outcome: RunOutcome) -> Result<()> {
        self.run.end(outcome);
        self.save_to_store(&[], &[])
    }

    /// Without an `outcome`, also stores the lock path, and raises the stored `max_document_count` to the target,
    /// because further documents are sent before the next save.
    pub fn save_to_metadata(&mut self, outcome: Option<&RunOutcome>) -> Result<()> {
        let (PopulateContext { managed, lock, .. }, partition) = (self.context, self.run.partition);
        self.last_metadata_save = Instant::now();
        let (mut state, is_running) = (self.state.clone(), outcome.is_none());
        let mut run = RunRecord { throughput: None, ..self.run.clone() };
        if let Some(outcome) = outcome {
            run.end(outcome.clone());
        }
        if is_running {
            let target_count = state.pending_target.and_then(|target| target.document_count).unwrap_or(UNBOUNDED_COUNT);
            state.max_document_count = state.max_document_count.max(target_count.min(UNBOUNDED_COUNT));
        }
        lock.ensure_held()?;
        let result = managed.try_update_metadata(|metadata, info| {
            // After a crash of the node, `_meta` must not contain a checkpoint whose documents were lost.
            let stored_count =
                metadata.partition_states.get(&partition).map_or(0, |stored| stored.counts.submitted_count);
            if stored_count < state.counts.submitted_count {
                managed.index.flush_if_async(info)?;
            }
            metadata.partition_states.insert(partition, state);
            metadata.last_runs.insert(partition, run);
            match is_running {
                true => metadata.lock_paths.insert(partition, lock.path().into()),
                false => metadata.lock_paths.remove(&partition),
            };
            let get_file_count = |list: &Option<PackedFileList>| list.as_ref().map(|list| list.file_count);
            if get_file_count(&self.packed_file_list) > get_file_count(&metadata.file_list) {
                metadata.file_list = self.packed_file_list.clone();
            }
            Ok(())
        });
        match result {
            Err(error) if has_status(&error, 403) => {
                log::warn!("cannot update the index's _meta, so its checkpoint is only in these records: {error:#}");
                Ok(())
            }
            result => result,
        }
    }

    fn save_to_store(
        &mut self,
        completed_files: &[(usize, CompletedFile)],
        invalid_records: &[StoredInvalidRecord],
    ) -> Result<()> {
        self.run.document_count = self.state.counts.document_count.saturating_sub(self.initial_counts.document_count);
        self.run.checkpointed = self.run.ended.is_none().then(Timestamp::now);
        let update = CheckpointUpdate {
            state: &self.state,
            completed_files,
            invalid_records,
            run_number: self.run_number,
            run: &self.run,
        };
        index_tables::save_checkpoint(self.context.store, self.context.managed.uuid(), &update)
    }
}

impl CheckpointStore for CheckpointWriter<'_> {
    fn save(&mut self, delta: &CheckpointDelta, count_bound: u64) -> Result<()> {
        if self.last_identity_check.elapsed() >= IDENTITY_CHECK_INTERVAL {
            self.context.managed.try_verify_identity()?;
            self.last_identity_check = Instant::now();
        }
        let previous_state = self.state.clone();
        let completed_files = delta.advance_state(&mut self.state, &self.files);
        self.state.max_document_count = self.base_max_document_count.max(self.base_document_count + count_bound);
        if self.state == previous_state {
            return Ok(());
        }
        // Rolled back on failure, so that a later save cannot store the checkpoint without its invalid records.
        self.save_to_store(&completed_files, &delta.list_invalid_records(&self.files)).inspect_err(|_| {
            self.state = PartitionState { max_document_count: self.state.max_document_count, ..previous_state }
        })?;
        if self.last_metadata_save.elapsed() >= METADATA_SAVE_INTERVAL {
            self.save_to_metadata(None)?;
        }
        Ok(())
    }
}
