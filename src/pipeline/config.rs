//! The parameters of one pipeline run.

use std::time::Duration;

use parking_lot::Mutex;

use super::input::InputSet;
use super::sink::Sink;
use crate::cancellation::CancellationToken;
use crate::checkpoint::Checkpoint;
use crate::id_set::IdSet;
use crate::progress::Progress;

/// Ends a run before the end of its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    None,
    /// The run adds exactly this many documents to the target.
    Documents(u64),
    /// The run ends with the document that brings the submitted bytes to at least this number.
    Bytes(u64),
}

impl Limit {
    pub fn is_zero(self) -> bool {
        matches!(self, Self::Documents(0) | Self::Bytes(0))
    }

    /// Returns what remains after `document_count` documents and `submitted_bytes`.
    pub fn subtract(self, document_count: u64, submitted_bytes: u64) -> Self {
        match self {
            Self::None => Self::None,
            Self::Documents(count) => Self::Documents(count.saturating_sub(document_count)),
            Self::Bytes(bytes) => Self::Bytes(bytes.saturating_sub(submitted_bytes)),
        }
    }
}

pub struct PipelineConfig<'a> {
    pub inputs: &'a dyn InputSet,
    /// The position in `inputs` at which reading starts.
    pub start: Checkpoint,
    pub limit: Limit,
    /// They end the run as `limit` does, but progress is still reported towards `limit`.
    pub stage_limits: [Limit; 2],
    pub sink: &'a dyn Sink,
    /// For a sink that accepts duplicate ids: the ids of all earlier documents, to which the run adds its own.
    pub id_set: Option<&'a Mutex<IdSet>>,
    /// How long a partial batch waits for more documents while the sink is idle.
    pub max_batch_delay: Duration,
    /// False for a run whose input a later one reads again.
    pub logs_invalid_records: bool,
    /// Whether the run fails if the sink rejects over 90% of the documents. The checkpoint then stays before them.
    pub abort_on_rejection_rate: bool,
    /// The phase name in progress reports.
    pub phase: &'static str,
    pub progress: &'a Progress,
    /// Ends the run with `EndReason::Cancelled`, after the in-flight batches are acknowledged and saved.
    pub cancellation: &'a CancellationToken,
}

impl<'a> PipelineConfig<'a> {
    /// Returns a config that reads all of `inputs` from the start, with `abort_on_rejection_rate` set.
    pub fn new(
        inputs: &'a dyn InputSet,
        sink: &'a dyn Sink,
        phase: &'static str,
        progress: &'a Progress,
        cancellation: &'a CancellationToken,
    ) -> Self {
        Self {
            inputs,
            start: Checkpoint::default(),
            limit: Limit::None,
            stage_limits: [Limit::None; 2],
            sink,
            id_set: None,
            max_batch_delay: Duration::ZERO,
            logs_invalid_records: true,
            abort_on_rejection_rate: true,
            phase,
            progress,
            cancellation,
        }
    }
}
