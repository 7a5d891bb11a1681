//! The trait through which the pipeline writes batches of documents to a target, such as an index or a file.

use anyhow::Result;

use super::ndjson::Document;
use crate::cancellation::CancellationToken;
use crate::progress::Bottleneck;

pub trait Sink: Sync {
    /// Called repeatedly, so `max_batch_bytes` may change during a run. The other values must not.
    fn config(&self) -> SinkConfig<'_>;

    /// Returns one status for each document, in order. An error ends the run, and acknowledges none of the documents.
    fn write_batch(&self, request: &WriteRequest) -> Result<Vec<WriteStatus>>;

    /// Returns what limits the throughput while all workers are busy.
    fn get_bottleneck(&self) -> Bottleneck {
        Bottleneck::Cpu
    }
}

#[derive(Clone, Copy)]
pub struct SinkConfig<'a> {
    /// Reported as `waiting_on` while all workers are busy.
    pub name: &'a str,
    /// The maximum number of concurrent `write_batch` calls. With 1, batches arrive in input order.
    pub worker_count: usize,
    /// Only a batch of a single document may exceed this.
    pub max_batch_bytes: u64,
    /// Whether the target stores one document per id. If so, the batcher never has an id in flight twice.
    pub rejects_duplicate_ids: bool,
}

impl<'a> SinkConfig<'a> {
    /// Returns the config of a sink that receives batches in input order and accepts duplicate ids.
    pub fn sequential(name: &'a str, max_batch_bytes: u64) -> Self {
        Self { name, worker_count: 1, max_batch_bytes, rejects_duplicate_ids: false }
    }
}

pub struct WriteRequest<'a> {
    pub documents: &'a [Document<'a>],
    /// Ascends with the batch's position in the input.
    pub sequence_number: u64,
    /// Cancelled when the run is ending: the sink should finish its current attempt and not retry.
    pub abort_token: &'a CancellationToken,
    /// Reports a count of stored documents as progress. Optional, for a sink that writes a batch in several requests.
    pub report_stored: &'a dyn Fn(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum WriteStatus {
    Created,
    /// The id exists in the target, and an earlier attempt or run may have stored this same document.
    AlreadyExists,
    /// The id exists in the target, and belongs to another record.
    DuplicateId,
    /// The target will never accept the document, for the given reason.
    Rejected(String),
}
