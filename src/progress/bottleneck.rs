//! Determines what limited the throughput of a pipeline run, from where the run spent its time.

use std::ops::AddAssign;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// A core counts as saturated above this utilization.
const SATURATED_UTILIZATION: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bottleneck {
    Node,
    Network,
    Source,
    Cpu,
    MaxRate,
    Output,
}

impl Bottleneck {
    /// Returns the text that follows "limited by".
    pub fn get_description(self) -> &'static str {
        match self {
            Self::Node => "the node",
            Self::Network => "the network link to the node",
            Self::Source => "the source",
            Self::Cpu => "CPU",
            Self::MaxRate => "the --max-rate option",
            Self::Output => "the output",
        }
    }

    /// Returns the documented value of `bottleneck` in JSON.
    pub fn get_category(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Network => "network",
            Self::Source => "source",
            Self::Cpu | Self::MaxRate | Self::Output => "client",
        }
    }
}

/// The times of one or more pipeline runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadTimes {
    pub wall_time: Duration,
    /// Of all threads of this process.
    pub cpu_time: Duration,
    /// The time in which the sink could accept no further batch.
    pub sink_wait_time: Duration,
}

impl LoadTimes {
    pub fn count_busy_cores(&self) -> f64 {
        self.cpu_time.div_duration_f64(self.wall_time)
    }

    pub fn compute_sink_wait_ratio(&self) -> f64 {
        self.sink_wait_time.div_duration_f64(self.wall_time)
    }

    /// `sink_bottleneck` is what limits the sink while all of its workers are busy.
    pub fn find_bottleneck(&self, sink_bottleneck: Bottleneck) -> Bottleneck {
        match self.count_busy_cores() {
            busy_count if busy_count > SATURATED_UTILIZATION * rayon::current_num_threads() as f64 => Bottleneck::Cpu,
            _ if self.compute_sink_wait_ratio() > 0.5 => sink_bottleneck,
            // A sequential stage, such as inflating a single gzip member.
            busy_count if busy_count > SATURATED_UTILIZATION => Bottleneck::Cpu,
            _ => Bottleneck::Source,
        }
    }
}

impl AddAssign for LoadTimes {
    fn add_assign(&mut self, other: Self) {
        self.wall_time += other.wall_time;
        self.cpu_time += other.cpu_time;
        self.sink_wait_time += other.sink_wait_time;
    }
}

pub fn read_process_cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
