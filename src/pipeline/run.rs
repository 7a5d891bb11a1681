//! Starts the threads of one pipeline run, and connects them with bounded channels.

use std::sync::Arc;
use std::thread;

use anyhow::Result;
use crossbeam_channel::{bounded, unbounded};

use super::budget::ByteBudget;
use super::checkpoint_store::CheckpointStore;
use super::chunk::MAX_AHEAD_INPUT_BYTES;
use super::config::PipelineConfig;
use super::dispatcher::{self, DispatcherChannels};
use super::read_ahead::ReadAhead;
use super::split_size::SplitSizer;
use super::summary::RunSummary;
use super::{sink_worker, splitter, stitcher};
use crate::cancellation::CancellationToken;
use crate::threads::{catch_panic, spawn_scoped_thread};

/// The capacity of the channel from the stitcher to the dispatcher.
const MAX_QUEUED_CHUNK_COUNT: usize = 4;

/// Runs the pipeline until the limit, the end of the input, a cancellation or an error. In each case,
/// `checkpoint_store` receives the whole acknowledged prefix before this returns.
pub fn run(config: &PipelineConfig, checkpoint_store: &mut dyn CheckpointStore) -> Result<RunSummary> {
    let worker_count = config.sink.config().worker_count;
    let read_ahead = &Arc::new(ReadAhead::new(config.start.file_index, config.start.offset()));
    let (split_sizer, abort_token) = (&SplitSizer::new(), &CancellationToken::default());
    // Two splits per core keep the pool busy. More than the sink workers can consume would only use memory.
    let max_split_count = (2 * rayon::current_num_threads() + 2).min((4 * worker_count).max(12));
    // With records of ordinary size, the channels fill up before this budget is exhausted.
    let chunk_budget = &ByteBudget::new((max_split_count + MAX_QUEUED_CHUNK_COUNT) * MAX_AHEAD_INPUT_BYTES);
    let (split_sender, splits) = bounded(max_split_count);
    let (chunk_sender, chunks) = bounded(MAX_QUEUED_CHUNK_COUNT);
    let (batch_sender, batches) = unbounded();
    let (ack_sender, acks) = unbounded();
    thread::scope(|scope| {
        // A stage blocks only on its channels, its budget and the read-ahead, so closing those ends every stage.
        let _close_guard = read_ahead.close_on_drop();
        spawn_scoped_thread(scope, "splitter", move || {
            let split = || splitter::split_inputs(config, read_ahead, split_sizer, chunk_budget, &split_sender);
            if let Err(error) = catch_panic(split) {
                let _ = split_sender.send(Err(error));
            }
        })?;
        spawn_scoped_thread(scope, "stitcher", move || {
            let stitch = || {
                stitcher::stitch_splits(config.inputs, &splits, read_ahead, split_sizer, chunk_budget, &chunk_sender)
            };
            if let Err(error) = catch_panic(stitch) {
                let _ = chunk_sender.send(Err(error));
            }
        })?;
        for _ in 0..worker_count {
            let (batches, ack_sender) = (batches.clone(), ack_sender.clone());
            spawn_scoped_thread(scope, "sink", move || {
                for batch in batches {
                    let _ = ack_sender.send(catch_panic(|| sink_worker::write_batch(config, batch, abort_token)));
                }
            })?;
        }
        let channels = DispatcherChannels { chunks, batches: batch_sender, acks, read_ahead, abort_token };
        dispatcher::dispatch_batches(config, checkpoint_store, channels)
    })
}
