//! Divides `--memory-limit` among the stages of a build. Nothing here affects the output.

use crate::segment::MERGE_BYTES_PER_RUN;

pub const MIN_MEMORY_BYTES: u64 = 256_000_000;
/// The program, the file list and the pipeline's queues.
const BASE_BYTES: u64 = 48 << 20;
/// The splits, the inflater and the stack of one thread.
const THREAD_BYTES: u64 = 6 << 20;
/// The documents of one run. A larger run misses the cache, and a smaller one repeats more terms.
const MIN_RUN_INPUT_BYTES: u64 = 3 << 20;
const MAX_RUN_INPUT_BYTES: u64 = 8 << 20;
/// The memory of an inverter, and of the batches that wait for it, relative to the input of a run.
const INVERTER_FACTOR: u64 = 4;
const BATCH_FACTOR: u64 = 3;
/// The norms and the one column that a merge holds.
const MERGE_BYTES_PER_DOCUMENT: u64 = 30;
const MIN_RANGE_MEMORY_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub struct Resources {
    pub thread_count: usize,
    pub(super) id_set_bytes: usize,
    /// The number of batches that are inverted at a time, and of the threads among which each divides its shards.
    pub(super) worker_count: usize,
    pub(super) threads_per_batch: usize,
    pub(super) batch_bytes: u64,
    pub(super) inverter_bytes: usize,
    merge_bytes: u64,
}

impl Resources {
    /// Uses fewer than `max_thread_count` threads if the memory does not suffice for more.
    pub fn new(memory_bytes: u64, max_thread_count: usize, shard_count: u32) -> Self {
        let (id_set_bytes, factor) = (memory_bytes / 10, INVERTER_FACTOR + BATCH_FACTOR);
        let available_bytes = memory_bytes - BASE_BYTES - id_set_bytes;
        let thread_count =
            (available_bytes / (THREAD_BYTES + factor * MIN_RUN_INPUT_BYTES)).min(max_thread_count as u64);
        let run_bytes = ((available_bytes / thread_count - THREAD_BYTES) / factor).min(MAX_RUN_INPUT_BYTES);
        let threads_per_batch = (thread_count / 2).clamp(1, shard_count.into());
        let worker_count = thread_count.div_ceil(threads_per_batch);
        // One more batch is being filled, and the buffers of a batch are about two thirds full.
        let batch_memory_bytes = available_bytes - thread_count * (THREAD_BYTES + INVERTER_FACTOR * run_bytes);
        Self {
            thread_count: thread_count as usize,
            id_set_bytes: id_set_bytes as usize,
            worker_count: worker_count as usize,
            threads_per_batch: threads_per_batch as usize,
            batch_bytes: (batch_memory_bytes * 2 / 3 / (worker_count + 1)).min(run_bytes * u64::from(shard_count)),
            inverter_bytes: (INVERTER_FACTOR * run_bytes) as usize,
            merge_bytes: available_bytes * 3 / 4,
        }
    }

    /// Returns how many shards to merge at a time, and the memory for the ranges of each. A shard has about
    /// `document_count` documents in `run_count` runs.
    pub(super) fn plan_merges(&self, shard_count: u32, document_count: u64, run_count: u64) -> (usize, u64) {
        let fixed_bytes = MERGE_BYTES_PER_DOCUMENT * document_count + MERGE_BYTES_PER_RUN * run_count;
        // The sequential part of one merge keeps up with about four threads.
        let max_merge_count = (self.thread_count as u64).div_ceil(4).max(2).min(shard_count.into());
        let merge_count = (self.merge_bytes / (fixed_bytes + 2 * MIN_RANGE_MEMORY_BYTES)).clamp(1, max_merge_count);
        (merge_count as usize, (self.merge_bytes / merge_count).saturating_sub(fixed_bytes).max(MIN_RANGE_MEMORY_BYTES))
    }

    /// Whether the merge of a segment set with `input_bytes` of documents fits. Each batch adds a run to each shard.
    pub(super) fn can_merge(&self, input_bytes: u64) -> bool {
        input_bytes / self.batch_bytes * MERGE_BYTES_PER_RUN <= self.merge_bytes / 2
    }
}
