//! Adapts the size of bulk requests to the throughput of the network link, so that no upload times out.

use std::time::Duration;

use parking_lot::Mutex;

/// The first requests are small enough for any link.
const INITIAL_BODY_BYTES: u64 = 128 << 10;
const MIN_BODY_BYTES: u64 = 16 << 10;
/// A measurement taken with few requests in flight overestimates the throughput, so the limit grows in steps.
const MAX_GROWTH_FACTOR: u64 = 4;
/// The fraction of the request timeout that one transfer should take.
const TARGET_TIMEOUT_RATIO: f64 = 1.0 / 8.0;
/// The link is the bottleneck if, for any pair, the mean transfer time exceeds this duration and this multiple of the
/// node's time. The transfer time includes the node's HTTP layer, which accounts for a short one.
const SLOW_LINK_THRESHOLDS: [(Duration, u32); 2] = [(Duration::from_millis(250), 1), (Duration::from_millis(20), 3)];

pub struct LinkEstimator {
    target_transfer_time: Duration,
    state: Mutex<LinkState>,
}

#[derive(Default)]
struct LinkState {
    max_body_bytes: u64,
    request_count: u32,
    transfer_time: Duration,
    node_time: Duration,
}

impl LinkEstimator {
    pub fn new(request_timeout: Duration) -> Self {
        let state = LinkState { max_body_bytes: INITIAL_BODY_BYTES, ..LinkState::default() };
        Self { target_transfer_time: request_timeout.mul_f64(TARGET_TIMEOUT_RATIO), state: Mutex::new(state) }
    }

    pub fn max_body_bytes(&self) -> u64 {
        self.state.lock().max_body_bytes
    }

    /// `node_time` is the part of `round_trip_time` that the node reports as `took`.
    pub fn record_response(&self, body_bytes: u64, round_trip_time: Duration, node_time: Duration) {
        let transfer_time = round_trip_time.saturating_sub(node_time);
        let target_bytes = (body_bytes as f64 * self.target_transfer_time.div_duration_f64(transfer_time)) as u64;
        let mut state = self.state.lock();
        state.max_body_bytes = match transfer_time > self.target_transfer_time {
            true => target_bytes.clamp(MIN_BODY_BYTES, state.max_body_bytes),
            false => target_bytes.min(MAX_GROWTH_FACTOR * body_bytes).max(state.max_body_bytes),
        };
        state.request_count += 1;
        state.transfer_time += transfer_time;
        state.node_time += node_time;
    }

    pub fn record_timeout(&self, body_bytes: u64) {
        let mut state = self.state.lock();
        state.max_body_bytes = (body_bytes / 4).clamp(MIN_BODY_BYTES, state.max_body_bytes);
    }

    /// Whether requests spend most of their time on the link.
    pub fn is_bottleneck(&self) -> bool {
        let state = self.state.lock();
        SLOW_LINK_THRESHOLDS.iter().any(|&(min_mean_time, factor)| {
            state.transfer_time > (factor * state.node_time).max(state.request_count * min_mean_time)
        })
    }
}
