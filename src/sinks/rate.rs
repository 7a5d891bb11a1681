//! Spaces the requests of all bulk workers, so that they do not exceed `--max-rate`.
//!
//! A request is sent at the end of the time that it occupies at that rate, and idle time earns no credit. Any period
//! therefore contains at most one request more than the rate allows, and requests are sized to make that small.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::cancellation::{CancellationToken, Cancelled};
use crate::node::MaxRate;

const MAX_REQUEST_INTERVAL: Duration = Duration::from_millis(100);
/// The requests of all workers together occupy at most this time, which delays a clean stop.
const MAX_QUEUE_DURATION: Duration = Duration::from_secs(2);
/// After a cancellation, a request is still sent if it is due within this time, so that the run stops cleanly.
const MAX_WAIT_AFTER_CANCELLATION: Duration = Duration::from_secs(5);
/// A request that occupies more than this many intervals is split.
const MAX_INTERVALS_PER_REQUEST: u32 = 3;
/// The weight that earlier requests keep in the size estimate at each new request.
const ESTIMATE_DECAY: f64 = 0.9;

pub struct RateLimiter {
    pub max_rate: MaxRate,
    request_interval: Duration,
    state: Mutex<RateState>,
}

struct RateState {
    last_send_time: Instant,
    /// Decaying sums over recent requests. Their ratio converts an interval to uncompressed bytes.
    recent_body_bytes: f64,
    recent_seconds: f64,
    request_count: u64,
    delayed_request_count: u64,
}

impl RateLimiter {
    pub fn new(max_rate: MaxRate, worker_count: usize) -> Self {
        let request_interval = MAX_REQUEST_INTERVAL.min(MAX_QUEUE_DURATION / worker_count as u32);
        let state = RateState {
            last_send_time: Instant::now(),
            recent_body_bytes: 0.0,
            recent_seconds: 0.0,
            request_count: 0,
            delayed_request_count: 0,
        };
        Self { max_rate, request_interval, state: Mutex::new(state) }
    }

    /// Returns the uncompressed size of a request that occupies one interval. It is 1 before the first request, which
    /// limits a batch to one document.
    pub fn get_batch_bytes(&self) -> u64 {
        let state = self.state.lock();
        ((state.recent_body_bytes / state.recent_seconds * self.request_interval.as_secs_f64()) as u64).max(1)
    }

    /// Whether a request would be a burst, as when its documents are much smaller than the previous ones.
    pub fn is_burst(&self, document_count: usize, sent_bytes: u64) -> bool {
        self.max_rate.compute_duration(document_count, sent_bytes) > MAX_INTERVALS_PER_REQUEST * self.request_interval
    }

    /// Whether most requests had to wait.
    pub fn is_bottleneck(&self) -> bool {
        let state = self.state.lock();
        2 * state.delayed_request_count > state.request_count
    }

    /// Blocks until a request may be sent. `body_bytes` is its size before compression, and `sent_bytes` after it.
    pub fn wait_for_send_time(
        &self,
        document_count: usize,
        body_bytes: u64,
        sent_bytes: u64,
        cancellation: &CancellationToken,
    ) -> Result<(), Cancelled> {
        let duration = self.max_rate.compute_duration(document_count, sent_bytes);
        let send_time = self.reserve_send_time(duration, body_bytes, Instant::now());
        let get_delay = || send_time.saturating_duration_since(Instant::now());
        if cancellation.sleep(get_delay()).is_err() && get_delay() > MAX_WAIT_AFTER_CANCELLATION {
            return Err(Cancelled);
        }
        std::thread::sleep(get_delay());
        Ok(())
    }

    fn reserve_send_time(&self, duration: Duration, body_bytes: u64, now: Instant) -> Instant {
        let mut state = self.state.lock();
        state.recent_body_bytes = ESTIMATE_DECAY * state.recent_body_bytes + body_bytes as f64;
        state.recent_seconds = ESTIMATE_DECAY * state.recent_seconds + duration.as_secs_f64();
        state.last_send_time = now.max(state.last_send_time + duration);
        state.request_count += 1;
        state.delayed_request_count += u64::from(state.last_send_time > now);
        state.last_send_time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn send_times_follow_rate_and_idle_time_earns_no_credit() {
        let limiter = RateLimiter::new(MaxRate::DocumentsPerSecond(1000.0), 4);
        let start_time = limiter.state.lock().last_send_time;
        let reserve = |document_count, now_millis| {
            let duration = limiter.max_rate.compute_duration(document_count, 0);
            let now = start_time + Duration::from_millis(now_millis);
            (limiter.reserve_send_time(duration, 500 * document_count as u64, now) - start_time).as_millis()
        };
        assert_eq!(limiter.get_batch_bytes(), 1);
        assert_eq!([reserve(100, 0), reserve(250, 0), reserve(100, 9000), reserve(100, 9000)], [100, 350, 9000, 9100]);
        assert!(limiter.get_batch_bytes().abs_diff(100 * 500) <= 1);
    }
}
