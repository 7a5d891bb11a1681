//! Cooperative cancellation: a flag that is set once, and that threads can poll or wait for.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};
use parking_lot::Mutex;

/// Clones share one flag. Cancelling disconnects a channel, so that the token can be used in a `select!`.
#[derive(Clone)]
pub struct CancellationToken {
    sender: Arc<Mutex<Option<Sender<()>>>>,
    receiver: Receiver<()>,
    first_cause: Arc<OnceLock<CancellationCause>>,
}

#[derive(Clone, Copy)]
pub enum CancellationCause {
    Signal(i32),
    TimeLimit { was_stalled: bool },
}

/// The error of an operation that ended because its token was cancelled.
#[derive(Debug, thiserror::Error)]
#[error("stopped before the end")]
pub struct Cancelled;

impl Default for CancellationToken {
    fn default() -> Self {
        let (sender, receiver) = bounded(0);
        Self { sender: Arc::new(Mutex::new(Some(sender))), receiver, first_cause: Arc::default() }
    }
}

impl CancellationToken {
    pub fn cancel(&self) {
        self.sender.lock().take();
    }

    pub fn cancel_with_cause(&self, cause: CancellationCause) {
        let _ = self.first_cause.set(cause);
        self.cancel();
    }

    /// Returns the argument of the first call of [`Self::cancel_with_cause`].
    pub fn get_cause(&self) -> Option<CancellationCause> {
        self.first_cause.get().copied()
    }

    pub fn is_cancelled(&self) -> bool {
        self.receiver.try_recv() == Err(TryRecvError::Disconnected)
    }

    pub fn ensure_not_cancelled(&self) -> Result<(), Cancelled> {
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Returns early on cancellation.
    pub fn sleep(&self, duration: Duration) -> Result<(), Cancelled> {
        match self.receiver.recv_timeout(duration) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            _ => Err(Cancelled),
        }
    }

    /// Disconnects, and so becomes ready, on cancellation.
    pub fn channel(&self) -> &Receiver<()> {
        &self.receiver
    }
}
