//! The measurements of a run that `--report`, `--metrics-file` and `index bench` read. Their size is constant.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use serde::Serialize;

use super::bottleneck::{Bottleneck, LoadTimes};

/// Each percentile is within 0.1% of the exact one.
const SIGNIFICANT_DIGITS: u8 = 3;

/// Sums since the start of the run.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub document_count: u64,
    /// The documents as `_bulk` bodies, before any compression and without retries.
    pub document_bytes: u64,
    /// Bulk requests that have ended, with any result.
    pub request_count: u64,
    /// Those that failed, or of which a document must be sent again.
    pub failed_request_count: u64,
    pub request_time: Duration,
    /// The integral of the number of requests in flight.
    pub in_flight_time: Duration,
}

#[derive(Clone, Copy, Serialize)]
pub struct LatencyPercentiles {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Clone)]
pub struct Statistics {
    totals: Totals,
    in_flight_count: u32,
    in_flight_changed_at: Instant,
    latencies_us: Histogram<u64>,
    recent_max_latency: Duration,
    /// The sums of `took` and of the round-trip time, over the responses that have a `took`.
    node_time: (Duration, Duration),
    load_times: LoadTimes,
    sink_bottleneck: Option<Bottleneck>,
    /// The effective `--worker-amount` and `--bulk-size`.
    pub bulk_limits: Option<(usize, u64)>,
}

impl Default for Statistics {
    fn default() -> Self {
        Self {
            totals: Totals::default(),
            in_flight_count: 0,
            in_flight_changed_at: Instant::now(),
            latencies_us: Histogram::new(SIGNIFICANT_DIGITS).expect("the precision is at most 5 digits"),
            recent_max_latency: Duration::ZERO,
            node_time: Default::default(),
            load_times: LoadTimes::default(),
            sink_bottleneck: None,
            bulk_limits: None,
        }
    }
}

impl Statistics {
    pub fn record_documents(&mut self, document_count: u64, document_bytes: u64) {
        self.totals.document_count += document_count;
        self.totals.document_bytes += document_bytes;
    }

    pub fn begin_request(&mut self) {
        self.set_in_flight_count(self.in_flight_count + 1);
    }

    /// `node_time` is the response's `took`.
    pub fn end_request(&mut self, latency: Duration, node_time: Option<Duration>, has_failed: bool) {
        self.set_in_flight_count(self.in_flight_count - 1);
        self.totals.request_count += 1;
        self.totals.failed_request_count += u64::from(has_failed);
        self.totals.request_time += latency;
        self.latencies_us.record(latency.as_micros() as u64).expect("the histogram grows to fit any duration");
        self.recent_max_latency = self.recent_max_latency.max(latency);
        if let Some(node_time) = node_time {
            self.node_time = (self.node_time.0 + node_time, self.node_time.1 + latency);
        }
    }

    pub fn record_load(&mut self, times: LoadTimes, sink_bottleneck: Bottleneck) {
        self.load_times += times;
        self.sink_bottleneck = Some(sink_bottleneck);
    }

    fn set_in_flight_count(&mut self, in_flight_count: u32) {
        let now = Instant::now();
        self.totals.in_flight_time += (now - self.in_flight_changed_at) * self.in_flight_count;
        (self.in_flight_count, self.in_flight_changed_at) = (in_flight_count, now);
    }

    pub fn read_totals(&mut self) -> Totals {
        self.set_in_flight_count(self.in_flight_count);
        self.totals
    }

    pub fn in_flight_count(&self) -> u32 {
        self.in_flight_count
    }

    /// Returns the highest latency since the previous call.
    pub fn take_recent_max_latency(&mut self) -> Duration {
        std::mem::take(&mut self.recent_max_latency)
    }

    /// Returns `None` before the first request has ended.
    pub fn compute_latency_ms(&self) -> Option<LatencyPercentiles> {
        let quantiles = [0.5, 0.9, 0.99, 1.0];
        let [p50, p90, p99, max] = quantiles.map(|quantile| self.latencies_us.value_at_quantile(quantile) as f64 / 1e3);
        (!self.latencies_us.is_empty()).then_some(LatencyPercentiles { p50, p90, p99, max })
    }

    /// Returns the fraction of the round-trip time that the node reports as its own.
    pub fn compute_node_time_ratio(&self) -> Option<f64> {
        let (node_time, round_trip_time) = self.node_time;
        (!round_trip_time.is_zero()).then(|| node_time.div_duration_f64(round_trip_time).min(1.0))
    }

    pub fn load_times(&self) -> LoadTimes {
        self.load_times
    }

    /// Returns `None` if the run had nothing to send.
    pub fn find_bottleneck(&self) -> Option<Bottleneck> {
        let has_sent = self.totals.document_count + self.totals.request_count > 0;
        Some(self.load_times.find_bottleneck(self.sink_bottleneck.filter(|_| has_sent)?))
    }
}
