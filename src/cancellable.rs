//! Runs blocking I/O so that a signal or `--time-limit` takes effect immediately.

use anyhow::Result;
use crossbeam_channel::{bounded, select_biased};

use crate::cancellation::{CancellationToken, Cancelled};
use crate::threads::{catch_panic, spawn_thread};

/// Runs `operation` on a new thread. On cancellation, returns [`Cancelled`] without joining that thread.
pub fn run_cancellable<T: Send + 'static>(
    cancellation: &CancellationToken,
    operation: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = bounded(1);
    spawn_thread("blocking-io", move || drop(sender.send(catch_panic(operation))))?;
    select_biased! {
        recv(receiver) -> result => result.expect("the thread always sends a result"),
        recv(cancellation.channel()) -> _ => Err(Cancelled.into()),
    }
}
