//! The files that describe a run: `--report`, written at its end, and `--metrics-file`, replaced while it runs.
//!
//! Both read what the run has recorded in its [`crate::progress::Progress`].

mod html;
mod markdown;
mod metrics;
mod model;
mod output_file;
mod plot;
mod sections;
mod timeline;
mod writer;

pub use metrics::{MetricLabels, MetricsFile};
pub use model::{RunDetails, RunResult};
pub use writer::{ReportPath, ReportWriter};
