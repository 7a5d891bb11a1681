//! Adapts the length of archive splits, so that each encodes to about `TARGET_CHUNK_BYTES` at any compression ratio.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::chunk::TARGET_CHUNK_BYTES;

/// Small, so that the first batch is sent within milliseconds.
const INITIAL_SPLIT_BYTES: usize = 64 << 10;
const MIN_SPLIT_BYTES: usize = 4 << 10;

/// Updated by the stitcher, and read by the splitter.
pub struct SplitSizer(AtomicUsize);

impl SplitSizer {
    pub fn new() -> Self {
        Self(INITIAL_SPLIT_BYTES.into())
    }

    pub fn split_len(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub fn record_expansion(&self, input_bytes: u64, encoded_bytes: usize) {
        if input_bytes >= MIN_SPLIT_BYTES as u64 {
            let split_len = (input_bytes as usize).saturating_mul(TARGET_CHUNK_BYTES) / encoded_bytes.max(1);
            self.0.store(split_len.clamp(MIN_SPLIT_BYTES, TARGET_CHUNK_BYTES), Ordering::Relaxed);
        }
    }
}
