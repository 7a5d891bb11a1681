//! The state that all bulk workers share: an adaptive limit on concurrent requests (additive increase, multiplicative
//! decrease), the limit on the body size, and the time since the node last made progress.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::retry::StallTimer;

const MIN_WARNING_INTERVAL: Duration = Duration::from_secs(5);
/// Concurrent requests are rejected together, and must reduce the limit only once.
const MIN_REDUCTION_INTERVAL: Duration = Duration::from_millis(250);

pub struct ConcurrencyLimiter {
    max_request_count: usize,
    state: Mutex<LimiterState>,
    capacity_changed: Condvar,
}

#[derive(Default)]
struct LimiterState {
    /// Between 1 and `max_request_count`. Grows by 1 per `request_limit` successful requests.
    request_limit: f64,
    in_flight_count: usize,
    reduced_at: Option<Instant>,
    max_body_bytes: u64,
    /// The largest body that the node has accepted.
    max_accepted_bytes: u64,
    /// Started at the first failure since a document was last acknowledged.
    stall_timer: Option<StallTimer>,
    warned_at: Option<Instant>,
}

/// Counts as one in-flight request until it is dropped.
pub struct RequestPermit<'a>(&'a ConcurrencyLimiter);

impl Drop for RequestPermit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().in_flight_count -= 1;
        self.0.capacity_changed.notify_all();
    }
}

impl ConcurrencyLimiter {
    pub fn new(max_request_count: usize, max_body_bytes: u64) -> Self {
        let state = LimiterState { request_limit: max_request_count as f64, max_body_bytes, ..LimiterState::default() };
        Self { max_request_count, state: Mutex::new(state), capacity_changed: Condvar::new() }
    }

    /// Blocks until the number of in-flight requests is below the limit.
    pub fn acquire_permit(&self) -> RequestPermit<'_> {
        let mut state = self.state.lock();
        self.capacity_changed.wait_while(&mut state, |state| state.in_flight_count >= state.request_limit as usize);
        state.in_flight_count += 1;
        RequestPermit(self)
    }

    pub fn in_flight_count(&self) -> usize {
        self.state.lock().in_flight_count
    }

    pub fn max_body_bytes(&self) -> u64 {
        self.state.lock().max_body_bytes
    }

    pub fn max_accepted_bytes(&self) -> u64 {
        self.state.lock().max_accepted_bytes
    }

    /// Lowers `max_body_bytes` to half of `body_bytes`, or to the largest accepted size if that lies in between.
    pub fn record_too_large(&self, body_bytes: u64) {
        let mut state = self.state.lock();
        let new_limit = (body_bytes / 2).max(state.max_accepted_bytes.min(body_bytes - 1));
        state.max_body_bytes = state.max_body_bytes.min(new_limit);
    }

    /// Records a response in which only `retry_ratio` of the documents, less than 1, had a transient error.
    pub fn record_progress(&self, body_bytes: u64, retry_ratio: f64) {
        let mut state = self.state.lock();
        state.stall_timer = None;
        state.max_accepted_bytes = state.max_accepted_bytes.max(body_bytes);
        let increase = (1.0 - retry_ratio) / state.request_limit;
        state.request_limit = (state.request_limit + increase).min(self.max_request_count as f64);
        self.capacity_changed.notify_all();
    }

    /// Halves the request limit if `retry_ratio` is 1, and reduces it proportionally less for a lower ratio.
    pub fn reduce_limit(&self, retry_ratio: f64) {
        let mut state = self.state.lock();
        if restart_if_elapsed(&mut state.reduced_at, MIN_REDUCTION_INTERVAL) {
            state.request_limit = (state.request_limit * (1.0 - retry_ratio / 2.0)).max(1.0);
        }
    }

    /// Returns the shared stall timer. It becomes `attempt_timer` if this is the first failure since any progress.
    pub fn record_failure(&self, attempt_timer: StallTimer) -> StallTimer {
        *self.state.lock().stall_timer.get_or_insert(attempt_timer)
    }

    /// Returns true at most once per `MIN_WARNING_INTERVAL`, across all workers.
    pub fn should_warn(&self) -> bool {
        restart_if_elapsed(&mut self.state.lock().warned_at, MIN_WARNING_INTERVAL)
    }
}

/// Sets `last_time` to now and returns true, unless it is less than `interval` ago.
fn restart_if_elapsed(last_time: &mut Option<Instant>, interval: Duration) -> bool {
    let has_elapsed = last_time.is_none_or(|time| time.elapsed() >= interval);
    if has_elapsed {
        *last_time = Some(Instant::now());
    }
    has_elapsed
}
