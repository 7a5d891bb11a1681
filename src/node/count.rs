//! Counts all acknowledged documents of an index: after a refresh or, where that is not permitted, by polling.

use std::time::Duration;

use anyhow::{Result, bail};

use super::index::Index;
use crate::retry::StallTimer;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Hosted services refresh at this interval, regardless of `index.refresh_interval`.
const HOSTED_REFRESH_INTERVAL: Duration = Duration::from_secs(10);

/// `expected_count` is used only if a refresh is not permitted; see [`poll_count`].
pub fn count_acknowledged(index: &Index, expected_count: u64) -> Result<u64> {
    if index.try_refresh()? { index.count_documents() } else { poll_count(index, expected_count) }
}

/// Polls until the count reaches `expected_count`, or has not increased for two periodic refreshes.
pub fn poll_count(index: &Index, expected_count: u64) -> Result<u64> {
    let mut count = index.count_documents()?;
    if count >= expected_count {
        return Ok(count);
    }
    let Some(refresh_interval) = index.get_info()?.and_then(|info| info.get_refresh_interval()) else {
        bail!(
            "POST /{}/_refresh is not permitted and index.refresh_interval is disabled, so the count ({count}, \
             expected {expected_count}) cannot be checked. Permit the request, or set index.refresh_interval",
            index.name()
        );
    };
    let (mut timer, timeout) = (StallTimer::start(), 2 * refresh_interval + HOSTED_REFRESH_INTERVAL);
    while count < expected_count && timer.elapsed() < timeout {
        index.node().cancellation().sleep(POLL_INTERVAL)?;
        if std::mem::replace(&mut count, index.count_documents()?) < count {
            timer = StallTimer::start();
        }
    }
    Ok(count)
}
