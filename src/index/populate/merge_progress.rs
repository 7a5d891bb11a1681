//! Runs one force merge as the `merge` phase. The node reports no progress, so it is derived from each shard copy: the
//! growth of its store while it is merged, and its whole size once it has the requested segment count.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{RecvTimeoutError, bounded};

use super::context::PopulateContext;
use crate::node::Index;
use crate::node::segments::{self, ShardCopy};
use crate::progress::ProgressUnit;
use crate::threads::spawn_scoped_thread;

const POLL_INTERVAL: Duration = Duration::from_secs(2);

struct CopyProgress {
    input_bytes: u64,
    initial_segment_count: usize,
    last_store_bytes: Option<u64>,
    written_bytes: u64,
    is_merged: bool,
}

impl CopyProgress {
    /// A merge writes less than it reads if it drops data, and more if it writes a compound file. The result keeps
    /// growing in both cases, and reaches `input_bytes` only at the end.
    fn estimate_done_bytes(&self) -> u64 {
        let written_ratio = self.written_bytes as f64 / self.input_bytes.max(1) as f64;
        let done_ratio = match written_ratio {
            _ if self.is_merged => 1.0,
            ..0.5 => written_ratio,
            _ => 1.0 - 0.25 / written_ratio,
        };
        (done_ratio * self.input_bytes as f64) as u64
    }
}

struct MergeMonitor<'a> {
    index: &'a Index,
    max_segment_count: usize,
    copies: HashMap<(String, String), CopyProgress>,
}

impl MergeMonitor<'_> {
    /// Returns the number of merged copies and the done bytes. A failed request leaves both unchanged.
    fn poll_progress(&mut self) -> (u64, u64) {
        for (id, store_bytes) in segments::list_store_sizes(self.index).into_iter().flatten() {
            if let Some(copy) = self.copies.get_mut(&id) {
                let last_bytes = copy.last_store_bytes.replace(store_bytes);
                copy.written_bytes +=
                    store_bytes.saturating_sub(last_bytes.unwrap_or(store_bytes).max(copy.input_bytes));
            }
        }
        for ShardCopy { id, committed_sizes, .. } in segments::try_list_shard_copies(self.index).into_iter().flatten() {
            if let Some(copy) = self.copies.get_mut(&id) {
                // A single segment is merged too if it has deleted documents.
                let has_changed = committed_sizes.len() != copy.initial_segment_count
                    || committed_sizes.iter().sum::<u64>() != copy.input_bytes;
                let may_be_rewritten = self.max_segment_count == 1 && copy.initial_segment_count == 1;
                copy.is_merged |= committed_sizes.len() <= self.max_segment_count && (has_changed || !may_be_rewritten);
            }
        }
        let merged_count = self.copies.values().filter(|copy| copy.is_merged).count();
        (merged_count as u64, self.copies.values().map(CopyProgress::estimate_done_bytes).sum())
    }
}

/// The index must be flushed.
pub fn merge_with_progress(context: PopulateContext, max_segment_count: usize) -> Result<()> {
    let (index, progress) = (&context.managed.index, context.progress());
    let track_copy = |ShardCopy { id, committed_sizes: sizes, .. }| {
        let (input_bytes, initial_segment_count) = (sizes.iter().sum(), sizes.len());
        (
            id,
            CopyProgress {
                input_bytes,
                initial_segment_count,
                last_store_bytes: None,
                written_bytes: 0,
                is_merged: false,
            },
        )
    };
    let copies: HashMap<_, _> = segments::list_shard_copies(index)?.into_iter().map(track_copy).collect();
    progress.begin_phase(
        "merge",
        ProgressUnit::Bytes,
        copies.len() as u64,
        copies.values().map(|copy| copy.input_bytes).sum(),
    );
    progress.set_waiting_on(index.name());
    let mut monitor = MergeMonitor { index, max_segment_count, copies };
    let mut reported = monitor.poll_progress();
    progress.advance(reported.0, reported.1);
    std::thread::scope(|scope| {
        let (stop_sender, stop_receiver) = bounded::<()>(0);
        spawn_scoped_thread(scope, "merge-monitor", move || {
            while stop_receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let current = monitor.poll_progress();
                progress.advance(current.0 - reported.0, current.1 - reported.1);
                reported = current;
            }
        })?;
        let result = segments::force_merge(index, max_segment_count);
        drop(stop_sender);
        result
    })
}
