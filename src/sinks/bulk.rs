//! The sink that writes to a node with `_bulk` requests.
//!
//! It handles all retries, so a batch never returns to the pipeline. It resends the documents that had a transient
//! error, and halves a request that is too large, until a single oversized document is isolated and rejected.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::bulk_options::BulkOptions;
use super::concurrency::ConcurrencyLimiter;
use super::link::LinkEstimator;
use super::rate::RateLimiter;
use crate::http::TransportErrorKind;
use crate::node::{BulkRequest, BulkResponse, ErrorResponse, Index, ItemResult, MaxRate, Node, NodeError};
use crate::pipeline::{Document, Sink, SinkConfig, WriteRequest, WriteStatus};
use crate::progress::{Bottleneck, Counter, Progress, Statistics, format_duration};
use crate::retry::{Retry, RetryState, RetryTimeout, StallTimer};

const MIN_RETRY_DELAY: Duration = Duration::from_millis(20);
/// After this many consecutive connection resets by a reachable node, the body size is assumed to be the cause.
const RESETS_BEFORE_SPLIT: u32 = 2;
/// The same threshold for a request of one document, which is then rejected.
const RESETS_BEFORE_REJECTION: u32 = 6;
/// Connection resets are never attributed to a body of up to this size: no server has a lower limit.
const MIN_SERVER_BODY_LIMIT_BYTES: u64 = 16 << 10;
/// A body that exceeds the node's indexing memory limit is rejected on every retry.
const MEMORY_REJECTIONS_BEFORE_SPLIT: u32 = 3;
/// How long the node must reject one document for memory, while it admits the control request, before it is skipped.
const MIN_MEMORY_REJECTION_TIME: Duration = Duration::from_secs(10);
/// If more documents of one batch are being rejected for memory, the cause is the shard or its node.
const MAX_OVERSIZED_PER_BATCH: usize = 4;

pub struct BulkSink {
    node: Node,
    index_name: Option<String>,
    worker_count: usize,
    is_replay: bool,
    limiter: ConcurrencyLimiter,
    link: LinkEstimator,
    rate_limiter: Option<RateLimiter>,
    progress: Progress,
}

/// The documents of a batch that are sent in one request, and the failures of that request so far.
#[derive(Default)]
struct PendingRequest {
    /// Indices into `WriteRequest::documents`.
    document_indices: Vec<usize>,
    /// Whether an earlier attempt may have stored some of the documents.
    may_be_stored: bool,
    reset_count: u32,
    timeout_count: u32,
    memory_rejection_count: u32,
    /// Runs while the node rejects this single document for memory and admits the control request.
    isolation_timer: Option<StallTimer>,
}

enum AttemptOutcome {
    /// Every document of the request has its final status.
    Done,
    /// The request must be split in half.
    Split,
    /// The documents that remain in the request must be sent again after a delay.
    Retry(NodeError),
}

impl BulkSink {
    /// `index_name` is `None` if every document names its index. `is_replay` means that an earlier run may have stored
    /// some of the documents.
    pub fn new(
        node: &Node,
        index_name: Option<&str>,
        options: BulkOptions,
        is_replay: bool,
        progress: &Progress,
    ) -> Self {
        let (worker_count, bulk_bytes) = (options.resolve_worker_count(node), options.get_bulk_bytes());
        progress.update_statistics(|statistics| statistics.bulk_limits = Some((worker_count, bulk_bytes)));
        log::debug!("sending up to {worker_count} concurrent bulk requests");
        Self {
            node: node.clone(),
            index_name: index_name.map(String::from),
            worker_count,
            is_replay,
            limiter: ConcurrencyLimiter::new(worker_count, bulk_bytes),
            link: LinkEstimator::new(node.get_request_timeout()),
            rate_limiter: node.max_rate().map(|max_rate| RateLimiter::new(max_rate, worker_count)),
            progress: progress.clone(),
        }
    }

    /// Called once the target is known to contain no document beyond those that have been counted.
    pub fn end_replay(&mut self) {
        self.is_replay = false;
    }

    /// Returns the size limit of a batch whose ids are looked up. It is not reduced for a slow link.
    pub fn get_lookup_batch_bytes(&self) -> u64 {
        self.limiter.max_body_bytes().min(self.get_lookup_rate_limiter().map_or(u64::MAX, RateLimiter::get_batch_bytes))
    }

    /// Blocks until `--max-rate` permits looking up the ids of `batch`.
    pub fn wait_for_lookup(&self, batch: &WriteRequest) -> Result<()> {
        let Some(rate_limiter) = self.get_lookup_rate_limiter() else { return Ok(()) };
        let body_bytes = batch.documents.iter().flat_map(Document::bulk_parts).map(|part| part.len() as u64).sum();
        Ok(rate_limiter.wait_for_send_time(batch.documents.len(), body_bytes, 0, batch.abort_token)?)
    }

    /// A lookup sends only ids, so a rate in bytes does not apply to it.
    fn get_lookup_rate_limiter(&self) -> Option<&RateLimiter> {
        self.rate_limiter.as_ref().filter(|limiter| matches!(limiter.max_rate, MaxRate::DocumentsPerSecond(_)))
    }

    /// Returns the limit on a body before compression.
    fn get_max_body_bytes(&self) -> u64 {
        self.limiter.max_body_bytes().min(self.link.max_body_bytes())
    }

    /// Sends `request` once, and writes the final statuses that it yields to `statuses`.
    fn send_request(
        &self,
        batch: &WriteRequest,
        request: &mut PendingRequest,
        statuses: &mut [WriteStatus],
        is_after_failure: bool,
    ) -> Result<AttemptOutcome> {
        let parts: Vec<_> =
            request.document_indices.iter().flat_map(|&index| batch.documents[index].bulk_parts()).collect();
        let (document_count, body_bytes) =
            (request.document_indices.len(), parts.iter().map(|part| part.len() as u64).sum());
        if document_count > 1 && body_bytes > self.get_max_body_bytes() {
            return Ok(AttemptOutcome::Split);
        }
        let body = self.node.encode_body(&parts);
        if let Some(rate_limiter) = &self.rate_limiter {
            if document_count > 1 && rate_limiter.is_burst(document_count, body.count_bytes()) {
                return Ok(AttemptOutcome::Split);
            }
            rate_limiter.wait_for_send_time(document_count, body_bytes, body.count_bytes(), batch.abort_token)?;
        }
        let permit = self.limiter.acquire_permit();
        if is_after_failure {
            batch.abort_token.ensure_not_cancelled()?;
        }
        self.progress.update_statistics(Statistics::begin_request);
        let timer = StallTimer::start();
        let result = BulkRequest {
            index: self.index_name.as_deref(),
            body,
            document_count,
            expect_continue: request.reset_count > 0,
            timeout_count: request.timeout_count,
        }
        .send(&self.node);
        let (latency, response) = (timer.elapsed(), result.as_ref().ok());
        let has_failed = response.is_none_or(BulkResponse::has_transient_errors);
        let node_time = response.and_then(|response| response.took);
        self.progress.update_statistics(|statistics| statistics.end_request(latency, node_time, has_failed));
        drop(permit);
        let error = match result {
            Ok(response) => {
                self.link.record_response(body_bytes, latency, node_time.unwrap_or_default());
                return self.apply_item_results(batch, request, statuses, response.results, body_bytes);
            }
            Err(error) => error,
        };
        if error.is_timeout() {
            self.link.record_timeout(body_bytes);
        }
        if error.is_transient() {
            batch.abort_token.ensure_not_cancelled()?;
        }
        let is_too_large = self.record_request_error(&error, request, body_bytes);
        if !is_too_large {
            self.limiter.reduce_limit(1.0);
            return if error.is_transient() { Ok(AttemptOutcome::Retry(error)) } else { Err(error.into()) };
        }
        if document_count > 1 {
            self.limiter.record_too_large(body_bytes);
            return Ok(AttemptOutcome::Split);
        }
        statuses[request.document_indices[0]] =
            WriteStatus::Rejected(format!("the document ({body_bytes} bytes) is too large for one request: {error}"));
        Ok(AttemptOutcome::Done)
    }

    /// Updates the failure counts of `request`, and returns whether `body_bytes` is the cause of `error`.
    fn record_request_error(&self, error: &NodeError, request: &mut PendingRequest, body_bytes: u64) -> bool {
        match error {
            NodeError::Response(response) => {
                request.may_be_stored |= response.status >= 500 || response.status == 408;
                response.status == 413
            }
            NodeError::Signing(_) => false,
            NodeError::Transport { error, .. } => {
                request.may_be_stored |= error.kind != TransportErrorKind::Unreachable;
                request.timeout_count += u32::from(error.kind == TransportErrorKind::Timeout);
                let max_accepted_bytes = self.limiter.max_accepted_bytes();
                // Some servers close the connection on a large body instead of responding with 413.
                let may_be_too_large = error.kind == TransportErrorKind::ConnectionLost
                    && body_bytes > max_accepted_bytes.max(MIN_SERVER_BODY_LIMIT_BYTES);
                request.reset_count = if may_be_too_large && self.node.is_up() { request.reset_count + 1 } else { 0 };
                match request.document_indices.len() {
                    1 => request.reset_count >= RESETS_BEFORE_REJECTION && max_accepted_bytes > 0,
                    _ => request.reset_count >= RESETS_BEFORE_SPLIT,
                }
            }
        }
    }

    /// Writes the final statuses to `statuses`, and leaves the documents with a transient error in `request`.
    fn apply_item_results(
        &self,
        batch: &WriteRequest,
        request: &mut PendingRequest,
        statuses: &mut [WriteStatus],
        results: Vec<ItemResult>,
        body_bytes: u64,
    ) -> Result<AttemptOutcome> {
        let may_be_stored = self.is_replay || request.may_be_stored;
        let sent_indices = std::mem::take(&mut request.document_indices);
        let (mut stored_count, mut last_transient_error) = (0, None);
        for (&index, result) in sent_indices.iter().zip(results) {
            statuses[index] = match result {
                ItemResult::Created => WriteStatus::Created,
                ItemResult::Exists if may_be_stored => WriteStatus::AlreadyExists,
                ItemResult::Exists => WriteStatus::DuplicateId,
                ItemResult::Dropped => return Err(self.build_drop_error(&batch.documents[index])),
                ItemResult::Failed(error) if error.is_document_error() => WriteStatus::Rejected(error.to_string()),
                ItemResult::Failed(error) if error.is_transient() => {
                    // Even a 429 can come from a replica, after the primary has stored the document.
                    request.may_be_stored = true;
                    request.document_indices.push(index);
                    last_transient_error = Some(error);
                    continue;
                }
                ItemResult::Failed(error) => {
                    let id = batch.documents[index].parse_id();
                    let context =
                        format!("the index rejects the document {id}, which is not skipped; fix the index and rerun");
                    return Err(anyhow::Error::from(NodeError::Response(*error)).context(context));
                }
            };
            stored_count += usize::from(matches!(statuses[index], WriteStatus::Created | WriteStatus::AlreadyExists));
        }
        (batch.report_stored)(stored_count);
        let retry_ratio = request.document_indices.len() as f64 / sent_indices.len() as f64;
        if retry_ratio < 1.0 {
            self.limiter.record_progress(body_bytes, retry_ratio);
        }
        let Some(error) = last_transient_error else { return Ok(AttemptOutcome::Done) };
        self.limiter.reduce_limit(retry_ratio);
        Ok(AttemptOutcome::Retry(NodeError::Response(*error)))
    }

    fn build_drop_error(&self, document: &Document) -> anyhow::Error {
        let address: Value = serde_json::from_slice(document.action_metadata()).unwrap_or_default();
        let index_name = address["_index"].as_str().unwrap_or(self.config().name);
        let pipelines = Index::new(&self.node, index_name).try_get_info().and_then(|info| info.describe_pipelines());
        anyhow!(
            "an ingest pipeline of {index_name} ({}) dropped the document {}, so the index cannot be complete. Remove \
             the pipeline or its drop processor, and rerun",
            pipelines.as_deref().unwrap_or("index.default_pipeline or index.final_pipeline"),
            document.parse_id()
        )
    }

    /// Counts a memory rejection, and returns whether retrying is useless: the request must be split or, if it has one
    /// document, that document must be rejected. `queued_count` is the number of the batch's other unsent documents.
    fn exceeds_node_memory(
        &self,
        batch: &WriteRequest,
        error: &ErrorResponse,
        request: &mut PendingRequest,
        queued_count: usize,
    ) -> bool {
        request.memory_rejection_count += 1;
        let is_persistent = request.memory_rejection_count >= MEMORY_REJECTIONS_BEFORE_SPLIT;
        if error.has_oversized_operation() || (is_persistent && request.document_indices.len() > 1) {
            return true;
        }
        let is_isolated = is_persistent
            && queued_count < MAX_OVERSIZED_PER_BATCH
            && self.limiter.in_flight_count() == 0
            && self.send_control_request(&batch.documents[request.document_indices[0]]);
        request.isolation_timer = is_isolated.then(|| request.isolation_timer.unwrap_or_else(StallTimer::start));
        let min_time = MIN_MEMORY_REJECTION_TIME.min(self.node.retry_policy().stall_timeout / 4);
        request.isolation_timer.is_some_and(|timer| timer.elapsed() >= min_time)
    }

    /// Returns whether the node admits a minimal request to the index of `document`. The source in that request is not
    /// valid JSON, so nothing is stored, and a parse error proves the admission.
    fn send_control_request(&self, document: &Document) -> bool {
        let mut address: Value = serde_json::from_slice(document.action_metadata()).unwrap_or_default();
        address["_id"] = "vesiro-indexer-control".into();
        let body = format!("{}\n{{\n", json!({"create": address}));
        let result = BulkRequest {
            index: self.index_name.as_deref(),
            body: self.node.encode_body(&[body.as_bytes()]),
            document_count: 1,
            expect_continue: false,
            timeout_count: 0,
        }
        .send(&self.node);
        result.is_ok_and(|response| !response.has_transient_errors())
    }

    /// Returns the delay before `document_count` documents are resent, or fails if `--patience` has expired.
    fn schedule_retry(
        &self,
        retry_state: &mut RetryState,
        attempt_timer: StallTimer,
        error: NodeError,
        document_count: usize,
    ) -> Result<Duration> {
        let Retry { delay, elapsed, remaining } =
            match retry_state.schedule_retry_since(self.limiter.record_failure(attempt_timer)) {
                Ok(retry) => retry,
                Err(RetryTimeout { elapsed }) => return Err(error.into_timeout_error(elapsed)),
            };
        if self.limiter.should_warn() {
            let cause = match error {
                NodeError::Response(response) if !response.has_expired_signature => {
                    format!("server is shedding load ({response})")
                }
                error => error.to_string(),
            };
            log::warn!(
                "{cause}; offering {document_count} records again; waited {}, giving up in {} without progress",
                format_duration(elapsed.as_secs_f64()),
                format_duration(remaining.as_secs_f64())
            );
        }
        Ok(delay.min(remaining))
    }
}

impl Sink for BulkSink {
    fn config(&self) -> SinkConfig<'_> {
        let rate_batch_bytes = self.rate_limiter.as_ref().map_or(u64::MAX, RateLimiter::get_batch_bytes);
        SinkConfig {
            name: self.index_name.as_deref().unwrap_or("node"),
            worker_count: self.worker_count,
            max_batch_bytes: self.get_max_body_bytes().min(rate_batch_bytes),
            rejects_duplicate_ids: true,
        }
    }

    fn get_bottleneck(&self) -> Bottleneck {
        match &self.rate_limiter {
            Some(rate_limiter) if rate_limiter.is_bottleneck() => Bottleneck::MaxRate,
            _ if self.link.is_bottleneck() => Bottleneck::Network,
            _ => Bottleneck::Node,
        }
    }

    fn write_batch(&self, batch: &WriteRequest) -> Result<Vec<WriteStatus>> {
        let mut statuses = vec![WriteStatus::Created; batch.documents.len()];
        let document_indices = (0..statuses.len()).collect();
        let mut queue = VecDeque::from([PendingRequest { document_indices, ..PendingRequest::default() }]);
        let create_retry_state = || self.node.create_retry_state(MIN_RETRY_DELAY);
        let (mut retry_state, mut has_failed) = (create_retry_state(), false);
        while let Some(mut request) = queue.pop_front() {
            let (mut attempt_timer, sent_count) = (StallTimer::start(), request.document_indices.len());
            let mut outcome = self.send_request(batch, &mut request, &mut statuses, has_failed)?;
            if let AttemptOutcome::Retry(NodeError::Response(error)) = &outcome
                && error.is_memory_rejection()
                && let queued_count = queue.iter().map(|queued| queued.document_indices.len()).sum()
                && self.exceeds_node_memory(batch, error, &mut request, queued_count)
            {
                outcome = match request.document_indices[..] {
                    // A rejection covers all items of a shard, so only a document that was sent alone is the cause.
                    [index] if sent_count == 1 => {
                        let reason = format!("the document is too large for the node's memory: {error}");
                        statuses[index] = WriteStatus::Rejected(reason);
                        AttemptOutcome::Done
                    }
                    [_] => outcome,
                    _ => AttemptOutcome::Split,
                };
            }
            match outcome {
                AttemptOutcome::Done => retry_state = create_retry_state(),
                AttemptOutcome::Split => {
                    self.progress.add_to_counter(Counter::BulkSplits, 1);
                    let PendingRequest { document_indices: mut first_half, may_be_stored, .. } = request;
                    let second_half = first_half.split_off(first_half.len() / 2);
                    for document_indices in [second_half, first_half] {
                        queue.push_front(PendingRequest {
                            document_indices,
                            may_be_stored,
                            ..PendingRequest::default()
                        });
                    }
                }
                AttemptOutcome::Retry(error) => {
                    has_failed = true;
                    let remaining_count = request.document_indices.len();
                    if remaining_count < sent_count {
                        (retry_state, attempt_timer) = (create_retry_state(), StallTimer::start());
                    }
                    let delay = self.schedule_retry(&mut retry_state, attempt_timer, error, remaining_count)?;
                    batch.abort_token.sleep(delay)?;
                    self.progress.add_to_counter(Counter::BulkRetries, 1);
                    // At the back, so that a request that keeps failing does not block the others.
                    queue.push_back(request);
                }
            }
        }
        Ok(statuses)
    }
}
