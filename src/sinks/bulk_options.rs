//! `--worker-amount` and `--bulk-size`, and their defaults.

use crate::node::Node;
use crate::node::cluster::count_write_threads;

const DEFAULT_BULK_BYTES: u64 = 5 << 20;
const MIN_DEFAULT_WORKER_COUNT: usize = 4;
const MAX_DEFAULT_WORKER_COUNT: usize = 128;

/// `None` selects the default.
#[derive(Clone, Copy, Default)]
pub struct BulkOptions {
    pub worker_count: Option<usize>,
    pub bulk_bytes: Option<u64>,
}

impl BulkOptions {
    pub fn resolve_worker_count(self, node: &Node) -> usize {
        // Two requests for each write thread: one being indexed, and one being received and parsed.
        self.worker_count.unwrap_or_else(|| {
            (2 * count_write_threads(node).unwrap_or(MIN_DEFAULT_WORKER_COUNT))
                .clamp(MIN_DEFAULT_WORKER_COUNT, MAX_DEFAULT_WORKER_COUNT)
        })
    }

    pub fn get_bulk_bytes(self) -> u64 {
        self.bulk_bytes.unwrap_or(DEFAULT_BULK_BYTES)
    }
}
