//! A limit on the total bytes in a queue, whose messages differ in size by orders of magnitude.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_channel::{Receiver, Sender, bounded, select};

use crate::cancellation::{CancellationToken, Cancelled};

/// The last reservation may exceed `max_bytes`, so a message of any size can pass.
pub struct ByteBudget {
    max_bytes: usize,
    reserved_bytes: AtomicUsize,
    release_signal: (Sender<()>, Receiver<()>),
}

/// Returns its bytes to the budget when dropped.
pub struct Reservation {
    budget: Arc<ByteBudget>,
    byte_count: usize,
}

impl ByteBudget {
    pub fn new(max_bytes: usize) -> Arc<Self> {
        Arc::new(Self { max_bytes, reserved_bytes: 0.into(), release_signal: bounded(1) })
    }

    pub fn reserve(self: &Arc<Self>, byte_count: usize) -> Reservation {
        self.reserved_bytes.fetch_add(byte_count, Ordering::SeqCst);
        Reservation { budget: self.clone(), byte_count }
    }

    pub fn is_exhausted(&self) -> bool {
        self.reserved_bytes.load(Ordering::SeqCst) >= self.max_bytes
    }

    /// Only one thread may wait, and only for reservations that it has passed downstream.
    pub fn wait_for_capacity(&self, cancellation: &CancellationToken) -> Result<(), Cancelled> {
        while self.is_exhausted() {
            select! {
                recv(self.release_signal.1) -> _ => {}
                recv(cancellation.channel()) -> _ => return Err(Cancelled),
            }
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.budget.reserved_bytes.fetch_sub(self.byte_count, Ordering::SeqCst) >= self.budget.max_bytes {
            let _ = self.budget.release_signal.0.try_send(());
        }
    }
}
