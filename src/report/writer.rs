//! Samples the timeline during a run, and writes the `--report` files at its end.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::html::render_html;
use super::markdown::render_markdown;
use super::model::{Report, RunDetails, RunResult};
use super::output_file::resolve_writable_path;
use super::timeline::{Sample, Timeline};
use crate::atomic_file::write_atomically;
use crate::progress::Progress;
use crate::threads::{ThreadLimitError, spawn_thread};

#[derive(Clone, Copy)]
enum ReportFormat {
    Json,
    Markdown,
    Html,
}

/// A value of `--report`.
#[derive(Clone)]
pub struct ReportPath {
    path: PathBuf,
    format: ReportFormat,
}

impl FromStr for ReportPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let format = match text.to_ascii_lowercase().rsplit_once('.') {
            Some((_, "json")) => ReportFormat::Json,
            Some((_, "md")) => ReportFormat::Markdown,
            Some((_, "html" | "htm")) => ReportFormat::Html,
            _ => return Err("expected a file name that ends in .json, .md or .html"),
        };
        Ok(Self { path: text.into(), format })
    }
}

/// With no files, all methods do nothing.
#[derive(Default)]
pub struct ReportWriter {
    files: Vec<ReportPath>,
    details: Mutex<RunDetails>,
    timeline: Arc<Mutex<Timeline>>,
}

impl ReportWriter {
    /// Fails unless each file can be written, so that a long run does not end without its report.
    pub fn new(files: &[ReportPath]) -> Result<Self> {
        let resolve =
            |file: &ReportPath| Ok(ReportPath { path: resolve_writable_path("--report", &file.path)?, ..*file });
        Ok(Self { files: files.iter().map(resolve).collect::<Result<_>>()?, ..Self::default() })
    }

    /// `update` may send requests, which a run without a report does not need.
    pub fn update_details(&self, update: impl FnOnce(&mut RunDetails)) {
        if !self.files.is_empty() {
            update(&mut self.details.lock());
        }
    }

    pub fn spawn_sampler(&self, progress: &Progress) -> Result<(), ThreadLimitError> {
        if self.files.is_empty() {
            return Ok(());
        }
        let (timeline, progress) = (self.timeline.clone(), progress.clone());
        spawn_thread("timeline", move || {
            loop {
                let interval = timeline.lock().interval();
                std::thread::sleep(interval);
                timeline.lock().push_sample(Sample::measure(&progress));
            }
        })
    }

    /// A failure is only logged: after a non-zero exit code a script would repeat a `--doc-delta` that has completed.
    pub fn write_reports(&self, command: &'static str, progress: &Progress, result: &RunResult) {
        if self.files.is_empty() {
            return;
        }
        let points = self.timeline.lock().list_points(Sample::measure(progress));
        let report = Report::new(command, progress, result, self.details.lock().clone(), points);
        for ReportPath { path, format } in &self.files {
            match render_report(&report, *format).and_then(|text| write_atomically(path, text.as_bytes())) {
                Ok(()) => log::info!("wrote the report {}", path.display()),
                Err(error) => log::error!("the report is lost: {error:#}"),
            }
        }
    }
}

fn render_report(report: &Report, format: ReportFormat) -> Result<String> {
    match format {
        ReportFormat::Json => Ok(serde_json::to_string_pretty(report)? + "\n"),
        ReportFormat::Markdown => Ok(render_markdown(report)),
        ReportFormat::Html => render_html(report),
    }
}
