//! Computes the percentage, rate and remaining time of one phase. Callers pass in the current time, so that tests can
//! control it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
const WARM_UP_DURATION: Duration = Duration::from_secs(5);
const MAX_RATE_WINDOW: Duration = Duration::from_secs(600);
const MIN_STALL_DURATION: Duration = Duration::from_secs(15);

/// The unit of a phase's percentage and rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProgressUnit {
    Bytes,
    Items,
    None,
}

/// A `total` of 0 means unknown.
#[derive(Clone, Copy, Default)]
pub struct Fraction {
    pub done: u64,
    pub total: u64,
}

pub struct ProgressSnapshot {
    pub phase: &'static str,
    pub unit: ProgressUnit,
    pub items: Fraction,
    pub bytes: Fraction,
    pub percent: Option<f64>,
    pub rate: Option<f64>,
    pub eta_seconds: Option<f64>,
    pub eta_quality: &'static str,
    pub since_progress: Duration,
    pub phase_elapsed: Duration,
}

pub struct Meter {
    phase: &'static str,
    unit: ProgressUnit,
    items: Fraction,
    bytes: Fraction,
    start_time: Instant,
    last_advance_time: Instant,
    /// The time and the completed amount at earlier advances, oldest first.
    samples: VecDeque<(Instant, u64)>,
    /// An estimated total can grow. The reported percentage then stays at this maximum instead of decreasing.
    max_percent: f64,
}

impl Meter {
    pub fn new(phase: &'static str, unit: ProgressUnit, now: Instant) -> Self {
        let (items, bytes, samples) = (Fraction::default(), Fraction::default(), [(now, 0)].into());
        Self { phase, unit, items, bytes, start_time: now, last_advance_time: now, samples, max_percent: 0.0 }
    }

    pub fn set_totals(&mut self, item_count: u64, byte_count: u64) {
        (self.items.total, self.bytes.total) = (item_count, byte_count);
    }

    pub fn advance(&mut self, item_count: u64, byte_count: u64, now: Instant) {
        if item_count == 0 && byte_count == 0 {
            return;
        }
        self.items.done += item_count;
        self.bytes.done += byte_count;
        self.last_advance_time = now;
        if self.samples.back().is_none_or(|&(sample_time, _)| now - sample_time >= SAMPLE_INTERVAL) {
            self.samples.push_back((now, self.get_measured_fraction().done));
        }
        // The rate covers the second half of the phase, which excludes the node's warm-up.
        let window = ((now - self.start_time) / 2).clamp(WARM_UP_DURATION, MAX_RATE_WINDOW);
        while self.samples.get(1).is_some_and(|&(sample_time, _)| now - sample_time >= window) {
            self.samples.pop_front();
        }
    }

    fn get_measured_fraction(&self) -> Fraction {
        match self.unit {
            ProgressUnit::Bytes => self.bytes,
            ProgressUnit::Items => self.items,
            ProgressUnit::None => Fraction::default(),
        }
    }

    pub fn take_snapshot(&mut self, now: Instant, interval: Duration) -> ProgressSnapshot {
        let Fraction { done, total } = self.get_measured_fraction();
        let percent = (total > 0).then(|| {
            self.max_percent = self.max_percent.max(100.0 * done.min(total) as f64 / total as f64);
            self.max_percent
        });
        let (sample_time, sample_done) = self.samples[0];
        let rate = (done > sample_done && now > sample_time)
            .then(|| (done - sample_done) as f64 / (now - sample_time).as_secs_f64());
        let eta_seconds = percent.and(rate).map(|rate| total.saturating_sub(done) as f64 / rate);
        let (since_progress, phase_elapsed) = (now - self.last_advance_time, now - self.start_time);
        let eta_quality = match percent {
            _ if since_progress >= MIN_STALL_DURATION.max(3 * interval) => "stalled",
            _ if phase_elapsed < WARM_UP_DURATION || eta_seconds.is_none() => "unknown",
            Some(10.0..) => "good",
            _ => "rough",
        };
        let eta_seconds = eta_seconds.filter(|_| matches!(eta_quality, "rough" | "good"));
        let Self { phase, unit, items, bytes, .. } = *self;
        ProgressSnapshot {
            phase,
            unit,
            items,
            bytes,
            percent,
            rate,
            eta_seconds,
            eta_quality,
            since_progress,
            phase_elapsed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eta_quality_changes_from_unknown_to_rough_good_and_stalled() {
        let start_time = Instant::now();
        let time_at = |seconds| start_time + Duration::from_secs(seconds);
        let mut meter = Meter::new("index", ProgressUnit::Items, start_time);
        meter.set_totals(1000, 0);
        let mut estimates = Vec::new();
        for second in 1..=50 {
            meter.advance(10, 0, time_at(second));
            let snapshot = meter.take_snapshot(time_at(second), Duration::from_secs(5));
            if matches!(second, 4 | 9 | 50) {
                estimates.push((snapshot.eta_quality, snapshot.eta_seconds));
            }
        }
        assert_eq!(estimates, [("unknown", None), ("rough", Some(91.0)), ("good", Some(50.0))]);

        let stalled = meter.take_snapshot(time_at(65), Duration::from_secs(5));
        assert_eq!((stalled.eta_quality, stalled.eta_seconds), ("stalled", None));
        assert_eq!(meter.take_snapshot(time_at(65), Duration::from_secs(10)).eta_quality, "good");
    }
}
