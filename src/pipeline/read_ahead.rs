//! Limits how far the splitter and the downloads run ahead of the stitcher, in input bytes.
//!
//! The distance grows with the input consumed so far and shrinks as the run nears its limit, so a small run reads
//! little. Distances across files need file sizes, so the spools of the running downloads are registered here.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::cancellation::{CancellationToken, Cancelled};
use crate::source::Spool;

const MIN_DISTANCE_BYTES: u64 = 2 << 20;
/// The limit grows beyond this only while a reader waits for a download. A fast source would just fill the disk.
const INITIAL_MAX_DISTANCE_BYTES: u64 = 128 << 20;
const GROWTH_BYTES_PER_WAIT: u64 = 4 << 20;
/// Each download keeps a file descriptor open until it has been read.
const MAX_FILES_AHEAD: usize = 64;

pub struct ReadAhead {
    state: Mutex<ReadAheadState>,
    state_changed: Condvar,
    close_token: CancellationToken,
}

/// A position is a file index and an offset in that file.
struct ReadAheadState {
    stitched_position: (usize, u64),
    /// A reader is waiting for the bytes before this position, so no limit applies to them.
    demanded_position: (usize, u64),
    consumed_bytes: u64,
    /// An estimate of the input that the run still needs.
    needed_bytes: u64,
    max_distance_bytes: u64,
    /// By file index, from the stitcher's file on.
    spools: BTreeMap<usize, Arc<Spool>>,
    /// The size of the last completed download, as an estimate for unknown sizes.
    last_file_size: Option<u64>,
}

impl ReadAheadState {
    fn has_capacity(&self, file_index: usize, offset: u64, max_bytes: u64) -> bool {
        let (stitched_file_index, stitched_offset) = self.stitched_position;
        if (file_index, offset) < self.demanded_position.max((stitched_file_index, stitched_offset + 1)) {
            return true;
        }
        if file_index - stitched_file_index > MAX_FILES_AHEAD {
            return false;
        }
        let max_bytes =
            max_bytes.min(self.max_distance_bytes).min(MIN_DISTANCE_BYTES + self.consumed_bytes.min(self.needed_bytes));
        let (mut estimated_size, mut distance) = (self.last_file_size, offset);
        for preceding_index in stitched_file_index..file_index {
            estimated_size = self.spools.get(&preceding_index).and_then(|spool| spool.get_size()).or(estimated_size);
            // Without downloads, the capacity of the split channel is a sufficient bound.
            let Some(size) = estimated_size else { return self.spools.is_empty() };
            distance += size;
        }
        distance.saturating_sub(stitched_offset) < max_bytes
    }
}

impl ReadAhead {
    pub(super) fn new(file_index: usize, offset: u64) -> Self {
        let state = ReadAheadState {
            stitched_position: (file_index, offset),
            demanded_position: (file_index, offset),
            consumed_bytes: 0,
            needed_bytes: u64::MAX,
            max_distance_bytes: INITIAL_MAX_DISTANCE_BYTES,
            spools: BTreeMap::new(),
            last_file_size: None,
        };
        Self { state: Mutex::new(state), state_changed: Condvar::new(), close_token: CancellationToken::default() }
    }

    /// Blocks until the position is within the read-ahead distance.
    pub(super) fn wait_for_capacity(&self, file_index: usize, offset: u64) -> Result<(), Cancelled> {
        self.wait_for_capacity_within(file_index, offset, u64::MAX)
    }

    /// Like [`Self::wait_for_capacity`], with the distance also limited to `max_bytes`.
    pub(super) fn wait_for_capacity_within(
        &self,
        file_index: usize,
        offset: u64,
        max_bytes: u64,
    ) -> Result<(), Cancelled> {
        self.state_changed.wait_while(&mut self.state.lock(), |state| {
            !self.close_token.is_cancelled() && !state.has_capacity(file_index, offset, max_bytes)
        });
        self.close_token.ensure_not_cancelled()
    }

    /// Sets the stitcher's position, which has advanced by `consumed_bytes`.
    pub(super) fn advance_position(&self, file_index: usize, offset: u64, consumed_bytes: u64) {
        self.update_state(|state| {
            state.stitched_position = (file_index, offset);
            state.consumed_bytes += consumed_bytes;
            while let Some(completed) = state.spools.first_entry().filter(|entry| *entry.key() < file_index) {
                state.last_file_size = completed.remove().get_size();
            }
        });
    }

    pub(super) fn set_needed_bytes(&self, needed_bytes: u64) {
        self.state.lock().needed_bytes = needed_bytes;
    }

    /// Records that a reader is about to wait for the download of the bytes before the position.
    pub(super) fn record_demand(&self, file_index: usize, offset: u64) {
        self.update_state(|state| {
            state.demanded_position = state.demanded_position.max((file_index, offset));
            if state.consumed_bytes >= state.max_distance_bytes {
                state.max_distance_bytes += GROWTH_BYTES_PER_WAIT;
            }
        });
    }

    /// Wakes the downloads that wait for the size of an earlier file.
    pub(super) fn notify_size_known(&self) {
        self.update_state(|_| {});
    }

    /// The download and the reader of a file both call this, in either order.
    pub(super) fn get_or_create_spool(&self, file_index: usize) -> Result<Arc<Spool>, Cancelled> {
        let mut state = self.state.lock();
        self.close_token.ensure_not_cancelled()?;
        Ok(state.spools.entry(file_index).or_default().clone())
    }

    pub(super) fn get_spool(&self, file_index: usize) -> Option<Arc<Spool>> {
        self.state.lock().spools.get(&file_index).cloned()
    }

    /// Cancelled when the run ends.
    pub(super) fn close_token(&self) -> &CancellationToken {
        &self.close_token
    }

    /// Returns a guard. When it is dropped, every wait for capacity or on a spool fails with [`Cancelled`].
    pub(super) fn close_on_drop(&self) -> impl Drop {
        struct CloseGuard<'a>(&'a ReadAhead);
        impl Drop for CloseGuard<'_> {
            fn drop(&mut self) {
                self.0.update_state(|state| {
                    self.0.close_token.cancel();
                    std::mem::take(&mut state.spools)
                        .values()
                        .for_each(|spool| spool.set_result(Err(Cancelled.into())));
                });
            }
        }
        CloseGuard(self)
    }

    fn update_state(&self, update: impl FnOnce(&mut ReadAheadState)) {
        update(&mut self.state.lock());
        self.state_changed.notify_all();
    }
}
