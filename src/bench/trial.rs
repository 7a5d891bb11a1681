//! One timed load of the staged documents into a new scratch index.

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};

use super::results::{Combination, TrialResult};
use super::scratch::create_bench_index;
use super::staged_documents::StagedDocuments;
use crate::archive_source::ReadContext;
use crate::estimate::ScratchIndex;
use crate::index_spec::IndexSpec;
use crate::node::{Index, IndexIdentity};
use crate::pipeline::{self, NoopCheckpointStore, PipelineConfig, Sink, SinkConfig, WriteRequest, WriteStatus};
use crate::progress::{Bottleneck, Counter, Progress};
use crate::sinks::{BulkOptions, BulkSink};

pub struct TrialRunner<'a> {
    pub index: &'a Index,
    pub spec: &'a IndexSpec,
    pub replica_count: Option<u32>,
    pub documents: &'a StagedDocuments,
    pub context: &'a ReadContext<'a>,
}

impl TrialRunner<'_> {
    /// Times the load and the final refresh. The index is deleted afterwards, also after a failure.
    pub fn run_trial(&self, combination: Combination) -> Result<TrialResult> {
        ScratchIndex::new(self.index.clone()).run_and_delete(|index| {
            let info = create_bench_index(index, self.spec, self.replica_count)?;
            // Waits for all shards to start.
            index.count_documents()?;
            let Combination { bulk_bytes, worker_count } = combination;
            let options = BulkOptions { worker_count: Some(worker_count), bulk_bytes: Some(bulk_bytes) };
            // Each trial has its own statistics, and the run's phase spans all trials.
            let progress = Progress::new_silent();
            let bulk_sink = BulkSink::new(index.node(), Some(index.name()), options, false, &progress);
            let sink = ProgressSink { bulk_sink, progress: self.context.progress };
            let config = PipelineConfig {
                logs_invalid_records: false,
                ..PipelineConfig::new(self.documents, &sink, "trial", &progress, self.context.cancellation)
            };
            let started_at = Instant::now();
            let summary = pipeline::run(&config, &mut NoopCheckpointStore)?;
            summary.ensure_not_cancelled()?;
            index.try_refresh()?;
            let seconds = started_at.elapsed().as_secs_f64();
            let identity = IndexIdentity::from_info(&info).verify(index.get_info()?);
            identity.map_err(|change| anyhow!("the scratch index {change}. Run one `index bench` at a time"))?;
            ensure!(summary.counts.document_count > 0, "the node rejected every document; check --index-body");
            Ok(TrialResult {
                documents_per_second: summary.counts.document_count as f64 / seconds,
                seconds,
                rejected_count: summary.counts.rejected_count,
                retry_count: progress.get_counter(Counter::BulkRetries),
                bottleneck: summary.bottleneck,
                latency_ms: progress.with_statistics(|statistics| statistics.compute_latency_ms()),
            })
        })
    }
}

/// Advances `progress` by the documents of each written batch.
struct ProgressSink<'a> {
    bulk_sink: BulkSink,
    progress: &'a Progress,
}

impl Sink for ProgressSink<'_> {
    fn config(&self) -> SinkConfig<'_> {
        self.bulk_sink.config()
    }

    fn get_bottleneck(&self) -> Bottleneck {
        self.bulk_sink.get_bottleneck()
    }

    fn write_batch(&self, request: &WriteRequest) -> Result<Vec<WriteStatus>> {
        self.bulk_sink.write_batch(request).inspect(|statuses| self.progress.advance(statuses.len() as u64, 0))
    }
}
