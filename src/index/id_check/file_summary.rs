//! Runs the pipeline over a file list without storing checkpoints, and collects each file's record count and id digest.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use crate::archive_source::ArchiveSource;
use crate::checkpoint::Checkpoint;
use crate::collection::FileList;
use crate::pipeline::{
    self, CheckpointDelta, CheckpointStore, InputSet, Limit, PipelineConfig, Sink, SinkConfig, WriteRequest,
    WriteStatus,
};
use crate::progress::Progress;

const COUNTING_BATCH_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct FileSummary {
    pub record_count: u64,
    /// Wrapping sum of the id hashes.
    pub id_digest: u32,
    pub size: Option<u64>,
}

/// By index in the list that was read.
pub type FileSummaries = BTreeMap<usize, FileSummary>;

/// `config.sink` must report every document as created.
pub fn summarize_files(config: PipelineConfig) -> Result<FileSummaries> {
    let mut collector = SummaryCollector { inputs: config.inputs, summaries: FileSummaries::new() };
    pipeline::run(&PipelineConfig { abort_on_rejection_rate: false, ..config }, &mut collector)?
        .ensure_not_cancelled()?;
    Ok(collector.summaries)
}

/// Counts the records from `start` to the end of `files`.
pub fn count_records(archives: &ArchiveSource, files: &Arc<FileList>, start: Checkpoint) -> Result<u64> {
    let (inputs, progress) = (archives.build_inputs(files), Progress::new_silent());
    let config = PipelineConfig::new(&inputs, &DiscardingSink, "walk", &progress, archives.context.cancellation);
    let summaries = summarize_files(PipelineConfig { start, limit: Limit::None, ..config })?;
    Ok(summaries.values().map(|summary| summary.record_count).sum())
}

struct SummaryCollector<'a> {
    inputs: &'a dyn InputSet,
    summaries: FileSummaries,
}

impl CheckpointStore for SummaryCollector<'_> {
    fn save(&mut self, delta: &CheckpointDelta, _: u64) -> Result<()> {
        for file in &delta.files {
            let summary = self.summaries.entry(file.file_index).or_default();
            summary.record_count += file.document_count;
            summary.id_digest = summary.id_digest.wrapping_add(file.id_digest);
            summary.size = file.final_size.or_else(|| self.inputs.get_size(file.file_index));
        }
        Ok(())
    }
}

struct DiscardingSink;

impl Sink for DiscardingSink {
    fn config(&self) -> SinkConfig<'_> {
        SinkConfig::sequential("count", COUNTING_BATCH_BYTES)
    }

    fn write_batch(&self, request: &WriteRequest) -> Result<Vec<WriteStatus>> {
        Ok(vec![WriteStatus::Created; request.documents.len()])
    }
}
