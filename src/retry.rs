//! Retry timing for requests to a node or an object source: stall timeout, backoff and per-attempt timeouts.
//!
//! A caller classifies its errors, and asks a [`RetryState`] after each transient one whether and when to retry.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::threads::spawn_thread;

const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_FIRST_RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(15);
const CLOCK_TICK_INTERVAL: Duration = Duration::from_millis(250);
/// A longer gap between two reads of the clock means that the process was suspended.
const MAX_CLOCK_STEP: Duration = Duration::from_millis(750);

/// The timeouts that `--patience` sets.
#[derive(Clone, Copy)]
pub struct RetryPolicy {
    /// How long a server may make no progress.
    pub stall_timeout: Duration,
    /// Replaces `stall_timeout` until the server has responded once, since a wrong URL is then the likely cause.
    pub first_response_timeout: Duration,
}

impl RetryPolicy {
    /// An explicit `timeout` also applies before the first response.
    pub fn new(timeout: Option<Duration>) -> Self {
        Self {
            stall_timeout: timeout.unwrap_or(DEFAULT_STALL_TIMEOUT),
            first_response_timeout: timeout.unwrap_or(DEFAULT_FIRST_RESPONSE_TIMEOUT),
        }
    }

    /// Returns the read and write timeout of one attempt: `stall_timeout / 4`, clamped between 1 s and `max_timeout`.
    pub fn compute_io_timeout(self, max_timeout: Duration) -> Duration {
        (self.stall_timeout / 4).clamp(Duration::from_secs(1), max_timeout)
    }

    /// Doubles `initial_timeout` for each of `timeout_count` attempts that timed out, so that a slow server can still
    /// respond. The limit is `stall_timeout` or `4 * initial_timeout`, whichever is longer.
    pub fn extend_io_timeout(self, initial_timeout: Duration, timeout_count: u32) -> Duration {
        let max_timeout = initial_timeout.saturating_mul(4).max(self.stall_timeout);
        initial_timeout.saturating_mul(2_u32.saturating_pow(timeout_count)).min(max_timeout)
    }

    /// Limits the delay so that several attempts fit within `stall_timeout`.
    fn create_backoff(self, min_delay: Duration) -> Backoff {
        Backoff::new(min_delay, (self.stall_timeout / 8).min(MAX_RETRY_DELAY))
    }
}

/// A [`RetryPolicy`] applied to one server. All requests to that server share it.
pub struct ServerRetryPolicy {
    pub policy: RetryPolicy,
    has_responded: AtomicBool,
}

impl ServerRetryPolicy {
    pub fn new(policy: RetryPolicy) -> Self {
        Self { policy, has_responded: false.into() }
    }

    /// Switches from `first_response_timeout` to `stall_timeout`. Any HTTP status counts as a response.
    pub fn record_response(&self) {
        self.has_responded.store(true, Ordering::Relaxed);
    }

    pub fn has_responded(&self) -> bool {
        self.has_responded.load(Ordering::Relaxed)
    }

    fn get_timeout(&self) -> Duration {
        match self.has_responded() {
            true => self.policy.stall_timeout,
            false => self.policy.first_response_timeout,
        }
    }
}

/// The deadline and backoff of one operation. Create it before the first attempt, and again after any progress.
pub struct RetryState<'a> {
    server: &'a ServerRetryPolicy,
    timer: StallTimer,
    backoff: Backoff,
}

/// The timing of the next attempt, as returned by [`RetryState::schedule_retry`].
pub struct Retry {
    /// How long to sleep before the attempt.
    pub delay: Duration,
    /// The time without progress.
    pub elapsed: Duration,
    /// The time until the deadline.
    pub remaining: Duration,
}

/// The deadline has passed after `elapsed` without progress.
pub struct RetryTimeout {
    pub elapsed: Duration,
}

impl<'a> RetryState<'a> {
    pub fn new(server: &'a ServerRetryPolicy, min_delay: Duration) -> Self {
        Self { server, timer: StallTimer::start(), backoff: server.policy.create_backoff(min_delay) }
    }

    pub fn elapsed(&self) -> Duration {
        self.timer.elapsed()
    }

    /// Makes the next delay the minimum again. The deadline is unchanged.
    pub fn reset_backoff(&mut self) {
        self.backoff.base_delay = self.backoff.min_delay;
    }

    /// Returns the delay before the next attempt, or [`RetryTimeout`] after the deadline. Call it after a transient
    /// error.
    pub fn schedule_retry(&mut self) -> Result<Retry, RetryTimeout> {
        self.schedule_retry_since(self.timer)
    }

    /// As [`Self::schedule_retry`], for concurrent operations that share the timer `stalled_since`.
    pub fn schedule_retry_since(&mut self, stalled_since: StallTimer) -> Result<Retry, RetryTimeout> {
        let (elapsed, timeout) = (stalled_since.elapsed(), self.server.get_timeout());
        if elapsed >= timeout {
            return Err(RetryTimeout { elapsed });
        }
        Ok(Retry { delay: self.backoff.next_delay(), elapsed, remaining: timeout - elapsed })
    }
}

/// Exponential backoff with jitter, so that workers that failed together do not retry together.
pub struct Backoff {
    base_delay: Duration,
    min_delay: Duration,
    max_delay: Duration,
}

impl Backoff {
    /// Jitter adds up to 50% to each delay, also above `max_delay`.
    pub fn new(min_delay: Duration, max_delay: Duration) -> Self {
        Self { base_delay: min_delay, min_delay, max_delay: max_delay.max(min_delay) }
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.base_delay.mul_f64(1.0 + fastrand::f64() / 2.0);
        self.base_delay = (self.base_delay * 2).min(self.max_delay);
        delay
    }
}

/// Measures how long a server has made no progress. Excludes time during which this process was suspended, for
/// example by SIGSTOP.
#[derive(Clone, Copy)]
pub struct StallTimer(Duration);

impl StallTimer {
    pub fn start() -> Self {
        Self(read_active_time())
    }

    pub fn elapsed(self) -> Duration {
        read_active_time() - self.0
    }
}

/// Returns the time since the first call, excluding the time during which this process was suspended.
fn read_active_time() -> Duration {
    static CLOCK: LazyLock<Mutex<(Instant, Duration)>> = LazyLock::new(|| {
        // Without this thread the clock still advances, by at most MAX_CLOCK_STEP per read.
        let _ = spawn_thread("clock", || {
            loop {
                std::thread::sleep(CLOCK_TICK_INTERVAL);
                read_active_time();
            }
        });
        Mutex::new((Instant::now(), Duration::ZERO))
    });
    let (last_read, active_time) = &mut *CLOCK.lock();
    let previous_read = std::mem::replace(last_read, Instant::now());
    *active_time += (*last_read - previous_read).min(MAX_CLOCK_STEP);
    *active_time
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_state_uses_stall_timeout_only_after_first_response() {
        let policy = RetryPolicy { stall_timeout: DEFAULT_STALL_TIMEOUT, first_response_timeout: Duration::ZERO };
        let server = ServerRetryPolicy::new(policy);
        let mut retries = RetryState::new(&server, Duration::from_millis(10));
        assert!(retries.schedule_retry().is_err());
        server.record_response();
        assert!(retries.schedule_retry().is_ok());
    }

    #[test]
    fn io_timeout_doubles_up_to_stall_timeout() {
        let extend = |count| RetryPolicy::new(None).extend_io_timeout(Duration::from_secs(90), count).as_secs();
        assert_eq!([0, 1, 2, 3, 100].map(extend), [90, 180, 360, 600, 600]);
    }
}
