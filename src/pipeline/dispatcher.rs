//! The pipeline's event loop, on the calling thread: flow control and checkpoint timing.
//!
//! It receives chunks, sends batches to the sink workers while the run's limit and the in-flight limits allow it,
//! receives their acknowledgements, and saves a checkpoint every second.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, never, select_biased};

use super::ack_tracker::AckTracker;
use super::batch::{Batch, BatchAck};
use super::batcher::{BatchLimits, Batcher};
use super::checkpoint_store::CheckpointStore;
use super::config::{Limit, PipelineConfig};
use super::input_estimate::InputEstimator;
use super::read_ahead::ReadAhead;
use super::reporter::Reporter;
use super::sink_worker;
use super::stitcher::StitchedChunk;
use super::summary::{EndReason, RunSummary, Stopwatch};
use crate::cancellation::{CancellationToken, Cancelled};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
/// The event loop wakes up at least this often, to save checkpoints and update `waiting_on`.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The last documents of a run are divided among all workers, in batches of at least this size.
const MIN_FINAL_BATCH_BYTES: u64 = 512 << 10;
/// Bounds the acknowledged batches that wait for an earlier, stalled batch.
const MAX_PENDING_BATCHES_PER_WORKER: u64 = 32;
/// Minimum increase of `max_document_count` per checkpoint, so that sending a batch rarely waits for a commit.
const MIN_COUNT_RESERVATION: u64 = 5000;
/// This many unsaved invalid records trigger a checkpoint before `CHECKPOINT_INTERVAL` has elapsed.
const MAX_UNSAVED_INVALID_COUNT: usize = 50_000;
/// A batch of one large document may exceed `max_batch_bytes`. Up to this size, the worker count bounds its memory.
const MIN_OVERSIZED_BATCH_BYTES: u64 = 6 << 20;
/// No further chunk is received while oversized batches of this many bytes are in flight.
const MAX_OVERSIZED_IN_FLIGHT_BYTES: u64 = 32 << 20;

pub struct DispatcherChannels<'a> {
    pub chunks: Receiver<Result<StitchedChunk>>,
    pub batches: Sender<Batch>,
    pub acks: Receiver<Result<BatchAck>>,
    pub read_ahead: &'a ReadAhead,
    /// Cancelled after a failure or a user cancellation, to stop the sink's retries.
    pub abort_token: &'a CancellationToken,
}

struct InFlightBatch {
    first_file_index: usize,
    /// The size of the batch if it is oversized, else 0.
    oversized_bytes: u64,
}

/// The state at the last call of `CheckpointStore::save`.
struct LastSave {
    saved_at: Instant,
    max_document_count: u64,
    dispatched_count: u64,
}

struct Dispatcher<'a> {
    config: &'a PipelineConfig<'a>,
    /// `None` after a failed save, because a later delta would not start at the stored checkpoint.
    checkpoint_store: Option<&'a mut dyn CheckpointStore>,
    channels: DispatcherChannels<'a>,
    batcher: Batcher<'a>,
    ack_tracker: AckTracker,
    estimator: InputEstimator<'a>,
    reporter: Reporter<'a>,
    stopwatch: Stopwatch,
    last_save: LastSave,
    last_sent_at: Instant,
    worker_count: usize,
    busy_worker_count: usize,
    /// By sequence number. A failed batch is not removed.
    in_flight: BTreeMap<u64, InFlightBatch>,
    has_input_ended: bool,
    is_cancelled: bool,
    error: Option<anyhow::Error>,
}

pub fn dispatch_batches(
    config: &PipelineConfig,
    checkpoint_store: &mut dyn CheckpointStore,
    channels: DispatcherChannels,
) -> Result<RunSummary> {
    let estimator = InputEstimator::new(config);
    let mut dispatcher = Dispatcher {
        config,
        checkpoint_store: Some(checkpoint_store),
        channels,
        reporter: Reporter::begin_phase(config, estimator.total_bytes()),
        estimator,
        batcher: Batcher::new(config),
        ack_tracker: AckTracker::new(&config.start, config.abort_on_rejection_rate),
        stopwatch: Stopwatch::start(),
        last_save: LastSave { saved_at: Instant::now(), max_document_count: 0, dispatched_count: 0 },
        last_sent_at: Instant::now(),
        worker_count: config.sink.config().worker_count,
        busy_worker_count: 0,
        in_flight: BTreeMap::new(),
        has_input_ended: false,
        is_cancelled: false,
        error: None,
    };
    let end_reason = dispatcher.run_event_loop();
    dispatcher.finish_run(end_reason)
}

impl Dispatcher<'_> {
    fn run_event_loop(&mut self) -> EndReason {
        loop {
            self.is_cancelled |= self.config.cancellation.is_cancelled();
            let needs_chunk = !self.is_cancelled && self.send_ready_batches();
            if self.busy_worker_count == 0 && !needs_chunk {
                return match () {
                    _ if self.list_remaining_limits().into_iter().any(Limit::is_zero) => EndReason::Limit,
                    _ if self.is_cancelled => EndReason::Cancelled,
                    _ => EndReason::EndOfInput,
                };
            }
            self.handle_next_event(needs_chunk);
            let is_save_due = self.last_save.saved_at.elapsed() >= CHECKPOINT_INTERVAL
                || self.ack_tracker.unsaved_invalid_count() >= MAX_UNSAVED_INVALID_COUNT;
            if is_save_due && !self.is_aborted() {
                self.save_checkpoint(self.compute_count_bound(0));
            }
        }
    }

    fn finish_run(mut self, end_reason: EndReason) -> Result<RunSummary> {
        if self.error.is_none() && end_reason != EndReason::Cancelled {
            self.error = self.ack_tracker.resolve_deferred().err();
        }
        self.save_checkpoint(self.ack_tracker.max_document_count());
        let counts = self.ack_tracker.total_counts();
        if end_reason == EndReason::EndOfInput && counts.submitted_count == 0 {
            self.batcher.filter_monitor().warn_if_filtering();
        }
        let (input_bytes, total_input_bytes) = (self.estimator.dispatched().input_bytes, self.estimator.total_bytes());
        let (times, sink_bottleneck) = (self.stopwatch.read_times(), self.config.sink.get_bottleneck());
        self.config.progress.update_statistics(|statistics| statistics.record_load(times, sink_bottleneck));
        let (wall_time, bottleneck) = (times.wall_time, times.find_bottleneck(sink_bottleneck));
        let rejection_counts = self.batcher.filter_monitor().total_counts().clone();
        let summary =
            RunSummary { end_reason, counts, rejection_counts, input_bytes, total_input_bytes, wall_time, bottleneck };
        self.error.map_or(Ok(summary), Err)
    }

    fn is_aborted(&self) -> bool {
        self.channels.abort_token.is_cancelled()
    }

    /// Returns the part of each of the run's limits that is neither acknowledged nor in flight.
    fn list_remaining_limits(&self) -> [Limit; 3] {
        let (PipelineConfig { limit, stage_limits, .. }, dispatched) = (self.config, self.estimator.dispatched());
        [*limit, stage_limits[0], stage_limits[1]]
            .map(|limit| limit.subtract(self.ack_tracker.max_document_count(), dispatched.submitted_bytes))
    }

    /// Fills and sends batches until a limit is reached. Returns true if the next chunk is needed to continue.
    fn send_ready_batches(&mut self) -> bool {
        let (worker_count, max_bytes) = (self.worker_count as u64, self.config.sink.config().max_batch_bytes);
        while !self.is_aborted() {
            let mut limits = BatchLimits { max_document_count: u64::MAX, target_bytes: u64::MAX, max_bytes };
            for remaining in self.list_remaining_limits() {
                let bytes_per_worker = self.estimator.estimate_remaining_output_bytes(remaining) / worker_count;
                limits.target_bytes = limits.target_bytes.min(bytes_per_worker.max(MIN_FINAL_BATCH_BYTES));
                match remaining {
                    _ if remaining.is_zero() => return false,
                    Limit::Documents(count) => limits.max_document_count = limits.max_document_count.min(count),
                    Limit::Bytes(bytes) => limits.target_bytes = limits.target_bytes.min(bytes),
                    Limit::None => {}
                }
            }
            let Ok(is_full) = self.batcher.fill_batch(&limits).map_err(|error| self.abort_run(error)) else { break };
            if !self.is_batch_ready(is_full) {
                let oversized_bytes: u64 = self.in_flight.values().map(|batch| batch.oversized_bytes).sum();
                return self.batcher.needs_chunk()
                    && !self.has_input_ended
                    && oversized_bytes < MAX_OVERSIZED_IN_FLIGHT_BYTES;
            }
            if self.busy_worker_count == self.worker_count
                || self.ack_tracker.pending_batch_count() >= MAX_PENDING_BATCHES_PER_WORKER * worker_count
            {
                break;
            }
            self.send_batch();
        }
        false
    }

    fn is_batch_ready(&self, is_full: bool) -> bool {
        let batch = self.batcher.batch();
        let is_empty = batch.delta.files.is_empty() && batch.input_bytes == 0;
        // An idle sink gets a partial batch, which minimises the latency of the first request.
        let is_overdue =
            || self.channels.chunks.is_empty() && self.last_sent_at.elapsed() >= self.config.max_batch_delay;
        let is_sink_starved = || self.busy_worker_count == 0 && (batch.document_count == 0 || is_overdue());
        !is_empty && (is_full || self.has_input_ended || is_sink_starved())
    }

    fn send_batch(&mut self) {
        let mut batch = self.batcher.take_batch();
        if self.ack_tracker.max_document_count() + batch.document_count > self.last_save.max_document_count {
            self.save_checkpoint(self.compute_count_bound(batch.document_count));
            if self.is_aborted() {
                return;
            }
        }
        batch.sequence_number = self.ack_tracker.register_batch(batch.document_count);
        self.estimator.record_batch(&batch);
        let needed_bytes = self.list_remaining_limits().map(|limit| self.estimator.estimate_needed_input_bytes(limit));
        self.channels.read_ahead.set_needed_bytes(needed_bytes.into_iter().fold(u64::MAX, u64::min));
        if batch.document_count == 0 {
            return self.handle_ack(sink_worker::write_batch(self.config, batch, self.channels.abort_token));
        }
        let batch_bytes = batch.delta.counts.submitted_bytes;
        let is_oversized = batch_bytes > self.config.sink.config().max_batch_bytes.max(MIN_OVERSIZED_BATCH_BYTES);
        let oversized_bytes = if is_oversized { batch_bytes } else { 0 };
        let first_file_index = batch.ranges[0].file_index;
        self.in_flight.insert(batch.sequence_number, InFlightBatch { first_file_index, oversized_bytes });
        self.busy_worker_count += 1;
        self.last_sent_at = Instant::now();
        self.channels.batches.send(batch).expect("the workers outlive the dispatcher");
    }

    /// Waits up to `POLL_INTERVAL` for an acknowledgement, a cancellation or, if `needs_chunk`, a chunk.
    fn handle_next_event(&mut self, needs_chunk: bool) {
        self.reporter.report_waiting_on(
            needs_chunk.then(|| self.batcher.get_file_index()),
            self.in_flight.values().next().map(|batch| batch.first_file_index),
        );
        if needs_chunk && let Some(remainder) = self.batcher.take_remainder() {
            return self.handle_chunk(Ok(remainder));
        }
        let chunks = if needs_chunk { self.channels.chunks.clone() } else { never() };
        let cancellation = if self.is_cancelled { never() } else { self.config.cancellation.channel().clone() };
        if self.is_cancelled {
            self.channels.abort_token.cancel();
        }
        let (started_at, is_sink_busy) = (Instant::now(), !needs_chunk || self.busy_worker_count == self.worker_count);
        select_biased! {
            recv(self.channels.acks) -> ack => {
                self.busy_worker_count -= 1;
                self.handle_ack(ack.expect("the workers outlive the dispatcher"));
            }
            recv(cancellation) -> _ => {}
            recv(chunks) -> chunk => match chunk {
                Ok(chunk) => self.handle_chunk(chunk),
                Err(_) => self.has_input_ended = true,
            },
            default(POLL_INTERVAL) => {}
        }
        if is_sink_busy {
            self.stopwatch.add_sink_wait_time(started_at.elapsed());
        }
    }

    fn handle_chunk(&mut self, chunk: Result<StitchedChunk>) {
        let result = chunk.and_then(|chunk| {
            if self.estimator.record_chunk(&chunk, self.batcher.batch().input_bytes) {
                self.reporter.report_total_input(self.estimator.total_bytes());
            }
            self.batcher.accept_chunk(chunk)
        });
        // A read error does not abort the run: the documents before it are still sent.
        if let Err(error) = result {
            (self.has_input_ended, self.error) = (true, Some(error));
        }
    }

    fn handle_ack(&mut self, ack: Result<BatchAck>) {
        let result = ack.and_then(|BatchAck { sequence_number, sent_count, id_hashes, delta }| {
            self.in_flight.remove(&sequence_number);
            self.batcher.release_ids(&id_hashes);
            self.ack_tracker.acknowledge_batch(sequence_number, sent_count, delta)
        });
        if let Err(error) = result {
            self.abort_run(error);
        }
    }

    fn abort_run(&mut self, error: anyhow::Error) {
        self.channels.abort_token.cancel();
        // `Cancelled` from an aborted batch is only a consequence, so any other error replaces it.
        if self.error.as_ref().is_none_or(|previous| previous.is::<Cancelled>()) {
            self.error = Some(error);
        }
    }

    /// Returns a `max_document_count` that covers `additional_count` documents and, at three times the recent rate,
    /// those that are dispatched before the next checkpoint.
    fn compute_count_bound(&self, additional_count: u64) -> u64 {
        let recent_count = self.estimator.dispatched().document_count - self.last_save.dispatched_count;
        let reserved_count = additional_count + MIN_COUNT_RESERVATION.max(3 * recent_count);
        let count_bound = self.ack_tracker.max_document_count() + reserved_count;
        if let Limit::Documents(limit) = self.config.limit { count_bound.min(limit) } else { count_bound }
    }

    fn save_checkpoint(&mut self, max_document_count: u64) {
        let acknowledged = self.ack_tracker.take_acknowledged();
        self.reporter.report_acknowledged(&acknowledged);
        let dispatched_count = self.estimator.dispatched().document_count;
        self.last_save = LastSave { saved_at: Instant::now(), max_document_count, dispatched_count };
        if let Some(Err(error)) =
            self.checkpoint_store.as_mut().map(|store| store.save(&acknowledged, max_document_count))
        {
            self.checkpoint_store = None;
            self.abort_run(error);
        }
    }
}
