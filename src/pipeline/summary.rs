//! The result of a pipeline run: its end reason, counts, throughput and bottleneck.

use std::fmt;
use std::time::{Duration, Instant};

use crate::cancellation::Cancelled;
use crate::checkpoint::DocumentCounts;
use crate::document::RejectionCounts;
use crate::progress::{Bottleneck, LoadTimes, format_bytes, read_process_cpu_time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EndReason {
    Limit,
    EndOfInput,
    Cancelled,
}

#[derive(Debug)]
pub struct RunSummary {
    pub end_reason: EndReason,
    pub counts: DocumentCounts,
    pub rejection_counts: RejectionCounts,
    /// The input that the run consumed.
    pub input_bytes: u64,
    /// The exact or estimated input bytes from the start of the run to the end of the last file.
    pub total_input_bytes: Option<u64>,
    pub wall_time: Duration,
    pub bottleneck: Bottleneck,
}

impl RunSummary {
    pub fn ensure_not_cancelled(&self) -> Result<(), Cancelled> {
        if self.end_reason == EndReason::Cancelled { Err(Cancelled) } else { Ok(()) }
    }

    /// Returns the log line with the throughput and the bottleneck.
    pub fn format_summary(&self) -> impl fmt::Display {
        let (seconds, bottleneck) = (self.wall_time.as_secs_f64(), self.bottleneck.get_description());
        format!(
            "{} documents in {seconds:.1}s: {:.0} documents/s, {}/s sent, {}/s read; limited by {bottleneck}",
            self.counts.document_count,
            self.counts.document_count as f64 / seconds,
            format_bytes(self.counts.submitted_bytes as f64 / seconds),
            format_bytes(self.input_bytes as f64 / seconds),
        )
    }
}

/// Measures the wall time, the process CPU time and the sink wait time of a run.
pub(super) struct Stopwatch {
    started_at: Instant,
    initial_cpu_time: Duration,
    sink_wait_time: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { started_at: Instant::now(), initial_cpu_time: read_process_cpu_time(), sink_wait_time: Duration::ZERO }
    }

    pub fn add_sink_wait_time(&mut self, duration: Duration) {
        self.sink_wait_time += duration;
    }

    pub fn read_times(&self) -> LoadTimes {
        LoadTimes {
            wall_time: self.started_at.elapsed(),
            cpu_time: read_process_cpu_time() - self.initial_cpu_time,
            sink_wait_time: self.sink_wait_time,
        }
    }
}
