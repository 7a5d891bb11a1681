//! Runs the pipeline from a partition's checkpoint to a limit, and continues into new files if the listing has grown.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::checkpoint_writer::CheckpointWriter;
use super::context::PopulateContext;
use super::resume::ResumePoint;
use super::sampling_sink::SamplingSink;
use crate::cancellation::Cancelled;
use crate::collection::FileList;
use crate::index::file_list::StoredFileList;
use crate::pipeline::{self, EndReason, Limit, PipelineConfig};
use crate::sinks::BulkSink;
use crate::source::ObjectNotFound;
use crate::state_store::RunTarget;

pub struct Loader<'a> {
    context: PopulateContext<'a>,
    list: StoredFileList,
    pub target: RunTarget,
    pub writer: CheckpointWriter<'a>,
    pub sink: SamplingSink<'a>,
}

impl<'a> Loader<'a> {
    /// `files` is the partition's part of `list`.
    pub fn new(context: PopulateContext<'a>, start: &ResumePoint, list: StoredFileList, files: Arc<FileList>) -> Self {
        let PopulateContext { managed, lock, archives, options, .. } = context;
        // An existing document proves a duplicate id only if no other run can have sent it.
        // With --dedupe most of them are duplicates, and counting those as documents would need a second round.
        let is_only_writer = archives.document_spec.filters.dedupe.is_some()
            || (lock.is_distributed()
                && !managed.is_partitioned()
                && archives.document_spec.selection.files.get_local_source().is_some());
        let may_replay = !is_only_writer || !start.state.has_exact_count();
        let bulk_sink =
            BulkSink::new(managed.node(), Some(managed.name()), options.bulk_options, may_replay, context.progress());
        let mut writer = CheckpointWriter::new(context, start, files);
        writer.set_file_list(&list);
        Self { context, list, target: start.target, writer, sink: SamplingSink::new(bulk_sink, lock) }
    }

    pub fn save_target(&mut self) -> Result<()> {
        self.writer.save_target(self.target)
    }

    /// Returns `None` if the target is not a document count.
    pub fn count_remaining_documents(&self) -> Option<u64> {
        self.target.document_count.map(|count| count.saturating_sub(self.writer.state.counts.document_count))
    }

    /// Fails with `SourceExhausted` if the input ends before `limit`.
    pub fn load(&mut self, limit: Limit) -> Result<()> {
        let PopulateContext { managed, store, archives, options, .. } = self.context;
        if archives.document_spec.filters.dedupe.is_some() && self.writer.state.has_exact_count() {
            self.sink.bulk_sink.end_replay();
        }
        let inputs = archives.build_inputs(&self.writer.files);
        let config = PipelineConfig {
            start: self.writer.state.checkpoint.clone(),
            limit,
            ..PipelineConfig::new(&inputs, &self.sink, "index", self.context.progress(), archives.context.cancellation)
        };
        self.writer.begin_pipeline();
        let summary = pipeline::run(&config, &mut self.writer).map_err(|error| self.diagnose_error(error))?;
        if summary.counts.document_count > 0 {
            log::info!("{}", summary.format_summary());
            self.writer.record_throughput(&summary);
        }
        let remaining_limit = match (summary.end_reason, limit) {
            (EndReason::Limit, _) => return Ok(()),
            (EndReason::Cancelled, _) => return Err(Cancelled.into()),
            (EndReason::EndOfInput, Limit::None) => Limit::None,
            (EndReason::EndOfInput, Limit::Documents(count)) => Limit::Documents(count - summary.counts.document_count),
            (EndReason::EndOfInput, Limit::Bytes(bytes)) => Limit::Bytes(bytes - summary.counts.submitted_bytes),
        };
        if self.list.extend_at_end(archives, remaining_limit)? {
            self.list.save(store)?;
            self.writer.set_file_list(&self.list);
            self.writer.files = self.list.select_partition(options.partition);
            return self.load(remaining_limit);
        }
        if remaining_limit == Limit::None {
            return Ok(());
        }
        let partition = managed.is_partitioned().then_some(options.partition);
        Err(archives.build_exhausted_error(
            partition,
            self.writer.state.counts.document_count,
            self.target.document_count,
            &summary.rejection_counts,
        ))
    }

    /// Replaces `error` by its root cause, if that is a change of the index or of the listing.
    fn diagnose_error(&self, error: anyhow::Error) -> anyhow::Error {
        if let Err(identity_error) = self.context.managed.try_verify_identity() {
            return identity_error;
        }
        match error.downcast_ref::<ObjectNotFound>() {
            Some(not_found) => anyhow!(
                "{not_found}, although it is in the index's listing, and a file is never skipped. Add it to the source or \
                 use another source; if the listing has changed, create a new index"
            ),
            None => error,
        }
    }
}
