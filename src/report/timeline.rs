//! Samples a run's totals over time. The interval doubles as the run continues, so the sample count is bounded.

use std::time::Duration;

use serde::Serialize;

use crate::progress::{Progress, Totals, read_process_cpu_time};

const INITIAL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_SAMPLE_COUNT: usize = 240;

#[derive(Clone, Copy, Default)]
pub struct Sample {
    elapsed: Duration,
    phase: &'static str,
    totals: Totals,
    cpu_time: Duration,
    /// Since the previous sample.
    max_latency: Duration,
}

impl Sample {
    pub fn measure(progress: &Progress) -> Self {
        let (totals, max_latency) =
            progress.with_statistics(|statistics| (statistics.read_totals(), statistics.take_recent_max_latency()));
        let (elapsed, phase) = (progress.elapsed(), progress.take_snapshot().phase);
        Self { elapsed, phase, totals, cpu_time: read_process_cpu_time(), max_latency }
    }

    /// Returns the sample that replaces `earlier` and this one.
    fn absorb(self, earlier: Self) -> Self {
        Self { max_latency: self.max_latency.max(earlier.max_latency), ..self }
    }
}

/// The means over one interval. The names are documented keys of the report.
#[derive(Serialize)]
pub struct TimelinePoint {
    pub start_seconds: f64,
    pub end_seconds: f64,
    /// At the end of the interval.
    pub phase: &'static str,
    pub documents_per_second: f64,
    pub bytes_per_second: f64,
    /// `None` if no request ended in the interval.
    pub mean_latency_ms: Option<f64>,
    pub max_latency_ms: Option<f64>,
    pub requests_in_flight: f64,
    pub failed_requests_per_second: f64,
    pub busy_cores: f64,
}

pub struct Timeline {
    interval: Duration,
    samples: Vec<Sample>,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { interval: INITIAL_INTERVAL, samples: Vec::new() }
    }
}

impl Timeline {
    /// The time after which the next sample is due.
    pub fn interval(&self) -> Duration {
        self.interval
    }

    pub fn push_sample(&mut self, sample: Sample) {
        self.samples.push(sample);
        if self.samples.len() == MAX_SAMPLE_COUNT {
            self.samples = self.samples.chunks(2).map(|pair| pair[1].absorb(pair[0])).collect();
            self.interval *= 2;
        }
    }

    /// Returns the intervals up to `final_sample`.
    pub fn list_points(&self, mut final_sample: Sample) -> Vec<TimelinePoint> {
        let mut samples = [&[Sample::default()], &self.samples[..]].concat();
        // The rates of a very short interval would be outliers.
        let is_recent = |last: &mut Sample| final_sample.elapsed - last.elapsed < self.interval / 2;
        if !self.samples.is_empty()
            && let Some(last) = samples.pop_if(is_recent)
        {
            final_sample = final_sample.absorb(last);
        }
        samples.push(final_sample);
        samples.windows(2).map(|pair| compute_point(&pair[0], &pair[1])).collect()
    }
}

fn compute_point(start: &Sample, end: &Sample) -> TimelinePoint {
    let (duration, before, after) = (end.elapsed - start.elapsed, start.totals, end.totals);
    let compute_rate = |count: u64| count as f64 / duration.as_secs_f64();
    let request_count = after.request_count - before.request_count;
    let to_latency_ms = |time: Duration| (request_count > 0).then_some(time.as_secs_f64() * 1e3);
    TimelinePoint {
        start_seconds: start.elapsed.as_secs_f64(),
        end_seconds: end.elapsed.as_secs_f64(),
        phase: end.phase,
        documents_per_second: compute_rate(after.document_count - before.document_count),
        bytes_per_second: compute_rate(after.document_bytes - before.document_bytes),
        mean_latency_ms: to_latency_ms(after.request_time - before.request_time).map(|sum| sum / request_count as f64),
        max_latency_ms: to_latency_ms(end.max_latency),
        requests_in_flight: (after.in_flight_time - before.in_flight_time).div_duration_f64(duration),
        failed_requests_per_second: compute_rate(after.failed_request_count - before.failed_request_count),
        busy_cores: (end.cpu_time - start.cpu_time).div_duration_f64(duration),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeline_of_a_year_is_bounded_and_keeps_rates_and_maximum_latency() {
        let create_sample = |elapsed: Duration| {
            let (document_count, request_count) = (100 * elapsed.as_secs(), elapsed.as_secs());
            let max_latency = Duration::from_secs(if elapsed.as_secs() == 7 { 30 } else { 1 });
            let totals = Totals { document_count, request_count, ..Totals::default() };
            Sample { elapsed, totals, max_latency, ..Sample::default() }
        };
        let (mut timeline, mut elapsed) = (Timeline::default(), Duration::ZERO);
        while elapsed < Duration::from_secs(365 * 86_400) {
            elapsed += timeline.interval();
            timeline.push_sample(create_sample(elapsed));
        }
        let points = timeline.list_points(create_sample(elapsed + Duration::from_secs(1)));
        assert!((MAX_SAMPLE_COUNT / 2..=MAX_SAMPLE_COUNT).contains(&points.len()), "{}", points.len());
        assert!(points.iter().all(|point| point.documents_per_second == 100.0));
        assert!(points.windows(2).all(|pair| pair[0].end_seconds == pair[1].start_seconds));
        assert_eq!([points[0].max_latency_ms, points[1].max_latency_ms], [Some(30_000.0), Some(1000.0)]);
    }
}
