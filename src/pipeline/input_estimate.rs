//! Estimates the total and the remaining input of a run, from the files and batches seen so far. Does no I/O itself.
//!
//! The estimates determine the progress total, the read-ahead distance, and the size of the last batches.

use super::batch::Batch;
use super::config::{Limit, PipelineConfig};
use super::stitcher::StitchedChunk;

/// The sums over all dispatched batches.
#[derive(Clone, Copy, Default)]
pub struct DispatchedTotals {
    pub document_count: u64,
    pub submitted_bytes: u64,
    pub input_bytes: u64,
}

pub struct InputEstimator<'a> {
    config: &'a PipelineConfig<'a>,
    dispatched: DispatchedTotals,
    /// The input from `config.start` to the end of the last file.
    total_bytes: Option<u64>,
    is_exact: bool,
    /// The file of the last chunk.
    file_index: usize,
    /// The input from `config.start` to the start of that file.
    preceding_bytes: u64,
}

impl<'a> InputEstimator<'a> {
    pub fn new(config: &'a PipelineConfig<'a>) -> Self {
        let file_index = config.start.file_index;
        // A run with a limit may read only a few of the files, so it does not query all of their sizes.
        let size_sum = (config.limit == Limit::None).then(|| config.inputs.sum_sizes_from(file_index)).flatten();
        Self {
            config,
            dispatched: DispatchedTotals::default(),
            total_bytes: size_sum.map(|size| size.saturating_sub(config.start.offset())),
            is_exact: size_sum.is_some(),
            file_index,
            preceding_bytes: 0,
        }
    }

    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    pub fn dispatched(&self) -> DispatchedTotals {
        self.dispatched
    }

    pub fn record_batch(&mut self, batch: &Batch) {
        self.dispatched.document_count += batch.document_count;
        self.dispatched.submitted_bytes += batch.delta.counts.submitted_bytes;
        self.dispatched.input_bytes += batch.input_bytes;
    }

    /// Returns true if `total_bytes` was recomputed. `undispatched_bytes` is the input of the batch being filled.
    pub fn record_chunk(&mut self, chunk: &StitchedChunk, undispatched_bytes: u64) -> bool {
        let is_new_file = chunk.file_index != self.file_index;
        if self.is_exact || (self.total_bytes.is_some() && !is_new_file) {
            return false;
        }
        if is_new_file {
            self.file_index = chunk.file_index;
            self.preceding_bytes = self.dispatched.input_bytes + undispatched_bytes;
        }
        let file_size = self.config.inputs.get_size(self.file_index).or(chunk.final_file_size);
        self.total_bytes = file_size.map(|size| self.extrapolate_total_bytes(size));
        true
    }

    /// Assumes that the later files have the mean size of those up to the current one.
    fn extrapolate_total_bytes(&self, current_file_size: u64) -> u64 {
        let PipelineConfig { start, inputs, .. } = self.config;
        let known_count = self.file_index - start.file_index + 1;
        let known_bytes = current_file_size + if known_count == 1 { 0 } else { start.offset() + self.preceding_bytes };
        let mean_size = known_bytes as f64 / known_count as f64;
        let later_bytes = (mean_size * (inputs.file_count() - self.file_index - 1) as f64) as u64;
        (known_bytes + later_bytes).saturating_sub(start.offset())
    }

    /// Estimates the input that is needed to fill `remaining`, the unused part of the run's limit.
    pub fn estimate_needed_input_bytes(&self, remaining: Limit) -> u64 {
        let (remaining_units, dispatched_units) = match remaining {
            Limit::Documents(count) => (count, self.dispatched.document_count),
            Limit::Bytes(bytes) => (bytes, self.dispatched.submitted_bytes),
            Limit::None => return u64::MAX,
        };
        (self.dispatched.input_bytes as f64 * remaining_units as f64 / dispatched_units.max(1) as f64) as u64
    }

    /// Estimates the encoded bytes that the run will still dispatch. `u64::MAX` before the first batch.
    pub fn estimate_remaining_output_bytes(&self, remaining: Limit) -> u64 {
        let DispatchedTotals { submitted_bytes, input_bytes, .. } = self.dispatched;
        if input_bytes == 0 {
            return u64::MAX;
        }
        let available_bytes = self.total_bytes.map_or(u64::MAX, |total| total.saturating_sub(input_bytes));
        let remaining_input_bytes = available_bytes.min(self.estimate_needed_input_bytes(remaining));
        (remaining_input_bytes as f64 * submitted_bytes as f64 / input_bytes as f64) as u64
    }
}
