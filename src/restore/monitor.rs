//! Follows the recovery of a restored index until all of its primary shards have started.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use crate::cancellation::CancellationToken;
use crate::node::Index;
use crate::node::snapshot::{get_recovery_limit, get_recovery_status};
use crate::progress::{Progress, ProgressUnit, format_bytes};
use crate::retry::StallTimer;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The rate is compared with the throttle over at least this time.
const RATE_WINDOW: Duration = Duration::from_secs(1);
/// The part of the throttle above which it counts as the limit.
const THROTTLED_FRACTION: f64 = 0.8;

/// The node no longer retries the recovery of a shard.
#[derive(Debug, thiserror::Error)]
#[error("the node cannot restore a shard: {0}")]
pub struct RestoreFailed(String);

pub struct RecoveryMonitor<'a> {
    pub index: &'a Index,
    pub shard_count: u32,
    pub size_bytes: u64,
    pub progress: &'a Progress,
    pub cancellation: &'a CancellationToken,
}

impl RecoveryMonitor<'_> {
    pub fn wait_for_primaries(&self) -> Result<()> {
        self.progress.begin_phase("restore", ProgressUnit::Bytes, self.shard_count.into(), self.size_bytes);
        self.progress.set_waiting_on(self.index.name());
        let (started_at, mut stall_timer, mut had_failure) = (Instant::now(), StallTimer::start(), false);
        let (mut started_count, mut recovered_bytes) = (0, 0);
        // `None` once the throttle has been reported.
        let mut rate_window = Some((started_at, None));
        loop {
            let status = get_recovery_status(self.index)?;
            let added_count = status.started_count.saturating_sub(started_count);
            let added_bytes = status.recovered_bytes.min(self.size_bytes).saturating_sub(recovered_bytes);
            (started_count, recovered_bytes) = (started_count + added_count, recovered_bytes + added_bytes);
            if added_count > 0 || added_bytes > 0 {
                self.progress.advance(added_count.into(), added_bytes);
                stall_timer = StallTimer::start();
            }
            if status.started_count == self.shard_count {
                return Ok(());
            }
            // A single response can report a failure that the node is about to retry.
            match status.failure {
                Some(reason) if had_failure => return Err(RestoreFailed(summarize_failure(&reason)).into()),
                failure => had_failure = failure.is_some(),
            }
            let stall_timeout = self.index.node().retry_policy().stall_timeout;
            ensure!(
                stall_timer.elapsed() < stall_timeout,
                "the restore has not advanced for {}s. `GET /_cluster/allocation/explain` shows why; the same command \
                 continues to wait",
                stall_timeout.as_secs()
            );
            rate_window = match rate_window {
                Some((start, Some(start_bytes))) if start.elapsed() >= RATE_WINDOW => {
                    let rate = (recovered_bytes - start_bytes) as f64 / start.elapsed().as_secs_f64();
                    let is_throttled = self.report_throttle(rate / status.active_node_count.max(1) as f64);
                    (!is_throttled).then(|| (Instant::now(), Some(recovered_bytes)))
                }
                Some((_, None)) if recovered_bytes > 0 => Some((Instant::now(), Some(recovered_bytes))),
                unchanged => unchanged,
            };
            self.cancellation.sleep((started_at.elapsed() / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL))?;
        }
    }

    /// Returns whether `bytes_per_second`, the rate of one node, is at the node's throttle.
    fn report_throttle(&self, bytes_per_second: f64) -> bool {
        let Some(limit) = get_recovery_limit(self.index.node()) else { return false };
        // The node's units are binary.
        let limit_bytes = limit.replace("b", "ib").parse::<ByteSize>().or(limit.parse()).map_or(0, |size| size.0);
        let is_throttled = limit_bytes > 0 && bytes_per_second >= THROTTLED_FRACTION * limit_bytes as f64;
        if is_throttled {
            log::warn!(
                "the restore is limited by the cluster's recovery throttle of {}/s per node. To lift it, also during \
                 this restore, send `PUT /_cluster/settings` with \
                 {{\"persistent\":{{\"indices.recovery.max_bytes_per_sec\":\"2gb\"}}}}; it applies to all recoveries",
                format_bytes(limit_bytes as f64)
            );
        }
        is_throttled
    }
}

/// The node reports a chain of exceptions, of which the last is the cause.
fn summarize_failure(details: &str) -> String {
    let take_last_part = |text, separator| str::rsplit(text, separator).next().unwrap_or(text);
    let cause =
        ["nested: ", "Caused by: "].into_iter().fold(details, take_last_part).lines().next().unwrap_or_default();
    let next_step = match details.contains("CorruptIndexException") {
        true => "The output is damaged: copy it again, or build into a new --output",
        false => "Remove that cause, and run the same command again",
    };
    format!("{}. {next_step}", cause[..cause.floor_char_boundary(500)].trim_end_matches([';', '.', ' ']))
}
