//! Repeats a request whose response has status 200 but is incomplete or out of date.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::client::Node;

const MIN_POLL_DELAY: Duration = Duration::from_millis(250);

pub(super) enum PollResult<T> {
    Ready(T),
    /// Describes what is missing, for the error after the stall timeout.
    Pending(String),
}

/// Calls `attempt` with backoff until it is ready, or the stall timeout expires.
pub(super) fn poll_until_ready<T>(node: &Node, mut attempt: impl FnMut() -> Result<PollResult<T>>) -> Result<T> {
    let mut retries = node.create_retry_state(MIN_POLL_DELAY);
    loop {
        let description = match attempt()? {
            PollResult::Ready(value) => return Ok(value),
            PollResult::Pending(description) => description,
        };
        let retry = retries.schedule_retry().map_err(|timeout| {
            anyhow!("{description}; gave up after {}s. Check the cluster's health", timeout.elapsed.as_secs())
        })?;
        log::debug!("{description}; retrying");
        node.cancellation().sleep(retry.delay)?;
    }
}
