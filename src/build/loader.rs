//! Runs the pipeline from the end of the open segment set, until the target, the end of the input or a full set.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::checkpoint_writer::{CheckpointWriter, OpenSetStore};
use super::context::{BuildContext, BuildOptions};
use super::inversion_sink::InversionSink;
use super::state::BuildState;
use super::workspace::ID_LOG_NAME;
use crate::cancellation::Cancelled;
use crate::collection::FileList;
use crate::document::RejectionCounts;
use crate::id_set::IdSet;
use crate::index::StoredFileList;
use crate::pipeline::{self, EndReason, Limit, PipelineConfig, compute_id_hash};
use crate::progress::ProgressUnit;

/// Bounds the memory of a merge. It determines where a set ends, so it is part of the output's format.
const MAX_SEGMENT_DOCUMENT_COUNT: u64 = 4_000_000;
/// A slow source gets smaller batches, so that the checkpoint still advances.
const MAX_BATCH_DELAY: Duration = Duration::from_secs(10);

#[derive(PartialEq)]
pub enum LoadEnd {
    Target,
    FullSet,
    EndOfInput,
}

/// Returns the submitted bytes after which the open set is full.
pub fn compute_set_bytes(options: &BuildOptions, state: &BuildState) -> u64 {
    let size_ratio = state.measure_size_ratio().unwrap_or(options.get_typical_size_ratio()).clamp(0.02, 4.0);
    (options.spec.segment_bytes as f64 * f64::from(options.shard_count()) / size_ratio) as u64
}

pub struct Loader<'a> {
    context: BuildContext<'a>,
    list: StoredFileList,
    /// The partition's part of `list`.
    files: Arc<FileList>,
    /// The set of the first ids, with their count, once the id log has been read.
    ids: Option<(u64, Mutex<IdSet>)>,
    /// Of the last pipeline run.
    pub rejection_counts: RejectionCounts,
}

impl<'a> Loader<'a> {
    pub fn new(context: BuildContext<'a>, list: StoredFileList) -> Self {
        Self {
            context,
            files: list.select_partition(context.options.partition),
            list,
            ids: None,
            rejection_counts: RejectionCounts::default(),
        }
    }

    pub fn files(&self) -> &Arc<FileList> {
        &self.files
    }

    /// `target` is a total since the start of the build. A set that is full exactly at `target` counts as full.
    pub fn load(&mut self, writer: &mut CheckpointWriter, target: Limit) -> Result<LoadEnd> {
        let (options, start) = (self.context.options, writer.state.get_open_set_start().counts());
        let set_ends = [
            Limit::Documents(start.document_count + MAX_SEGMENT_DOCUMENT_COUNT * u64::from(options.shard_count())),
            Limit::Bytes(start.submitted_bytes + compute_set_bytes(options, &writer.state)),
        ];
        loop {
            let counts = writer.state.open_set.end.counts();
            let subtract = |limit: Limit| limit.subtract(counts.document_count, counts.submitted_bytes);
            let (limit, stage_limits) = (subtract(target), set_ends.map(subtract));
            if stage_limits.into_iter().any(Limit::is_zero) {
                return Ok(LoadEnd::FullSet);
            } else if limit.is_zero() {
                return Ok(LoadEnd::Target);
            } else if writer.state.open_set.end.input.checkpoint.file_index < self.files.len() {
                self.run_pipeline(writer, limit, stage_limits)?;
            } else if !self.append_new_files(limit)? {
                return Ok(LoadEnd::EndOfInput);
            }
        }
    }

    /// Returns whether there are new files.
    pub fn append_new_files(&mut self, limit: Limit) -> Result<bool> {
        let has_new_files = self.list.extend_at_end(self.context.archives, limit)?;
        self.files = self.list.select_partition(self.context.options.partition);
        Ok(has_new_files)
    }

    fn run_pipeline(&mut self, writer: &mut CheckpointWriter, limit: Limit, stage_limits: [Limit; 2]) -> Result<()> {
        let (BuildContext { options, archives }, workspace) = (self.context, writer.workspace.clone());
        if let Some(packed_list) = self.list.pack_for_metadata(&archives.document_spec.selection.files) {
            writer.state.file_list = Some(packed_list);
        }
        let id_set = self.take_id_set(writer)?;
        let open_set = &mut writer.state.open_set;
        open_set.end.input.list_fingerprint = self.list.compute_fingerprint();
        open_set.end.input.begin_digests();
        let sink = InversionSink::new(options, Some(&workspace.spill_file), workspace.truncate_runs(open_set.run_log)?);
        let inputs = archives.build_inputs(&self.files);
        let config = PipelineConfig {
            start: open_set.end.input.checkpoint.clone(),
            limit,
            stage_limits,
            id_set: Some(&id_set),
            max_batch_delay: MAX_BATCH_DELAY,
            ..PipelineConfig::new(&inputs, &sink, "index", self.context.progress(), archives.context.cancellation)
        };
        let is_local = archives.document_spec.selection.files.get_local_source().is_some();
        let summary = pipeline::run(&config, &mut OpenSetStore { writer, sink: &sink, files: &self.files, is_local })?;
        if summary.end_reason == EndReason::Cancelled {
            return Err(Cancelled.into());
        }
        log::debug!("{}", summary.format_summary());
        self.rejection_counts = summary.rejection_counts;
        self.ids = Some((writer.state.open_set.end.document_count(), id_set));
        Ok(())
    }

    /// Returns the set of all ids up to the end of the open set.
    fn take_id_set(&mut self, writer: &CheckpointWriter) -> Result<Mutex<IdSet>> {
        let (end, workspace, progress) = (&writer.state.open_set.end, &writer.workspace, self.context.progress());
        if let Some((_, id_set)) = self.ids.take().filter(|(id_count, _)| *id_count == end.document_count()) {
            return Ok(id_set);
        }
        let mut id_set = IdSet::new(workspace.get_temporary_path(), self.context.options.resources.id_set_bytes);
        if end.document_count() > 0 {
            progress.begin_phase("replay", ProgressUnit::Items, end.document_count(), 0);
        }
        end.id_log.visit_entries(&workspace.path.join(ID_LOG_NAME), |id: String| {
            id_set.insert(compute_id_hash(&id))?;
            progress.advance(1, 0);
            Ok(self.context.archives.context.cancellation.ensure_not_cancelled()?)
        })?;
        Ok(id_set.into())
    }
}
