//! All output to stderr: progress lines, the progress bar, log messages and the final `xerj-done` line.
//!
//! Worker threads only update counters. A timer thread prints them, so a stalled run still reports progress lines.

mod bottleneck;
mod console;
mod counter;
mod format;
mod logger;
mod meter;
mod mode;
mod reporter;
mod statistics;

pub use bottleneck::{Bottleneck, LoadTimes, read_process_cpu_time};
pub use counter::Counter;
pub use format::{ExitStatus, format_bytes, format_duration};
pub use logger::install_logger;
pub use meter::ProgressUnit;
pub use mode::{OutputStyle, ProgressMode};
pub use reporter::Progress;
pub use statistics::{LatencyPercentiles, Statistics, Totals};
