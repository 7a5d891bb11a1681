//! Runs a command's job with the logger, progress reports, signal handling and `--time-limit` set up around it.

use std::fmt::Display;
use std::time::Duration;

use anyhow::Result;
use log::Level;

use super::exit::{CommandOutcome, UsageError, resolve_run_result};
use super::options::ProgressArguments;
use super::settings::Settings;
use super::signals::SignalHandler;
use super::values::DurationArg;
use crate::cancellation::{CancellationCause, CancellationToken};
use crate::progress::{OutputStyle, Progress, install_logger};
use crate::report::{MetricLabels, MetricsFile, ReportWriter};
use crate::threads::{ThreadLimitError, catch_panic, find_thread_limit_error, spawn_thread};

const MIN_PROGRESS_INTERVAL: Duration = Duration::from_millis(10);
/// At `--time-limit`, a run counts as stalled if it has been idle for longer than both this and half the limit.
const MIN_STALL_DURATION: Duration = Duration::from_secs(2);

/// Runs a short job that logs but reports no progress. Returns the exit code.
pub fn run_with_logging(settings: &Settings, job: impl FnOnce() -> Result<()>) -> Result<u8, UsageError> {
    start_logging(settings, OutputStyle::Plain, false)?;
    Ok(catch_panic(job).inspect_err(|error| log::error!("{error:#}")).is_err().into())
}

/// The options of a long job.
pub struct JobOptions<'a> {
    /// The subcommand, such as `populate`.
    pub command: &'static str,
    /// The labels of the metrics besides `command`. They distinguish the files of several jobs.
    pub labels: MetricLabels,
    pub progress_arguments: ProgressArguments,
    pub time_limit: Option<DurationArg>,
    /// The size of the rayon pool. 0 selects rayon's default.
    pub thread_count: usize,
    pub report_writer: Option<&'a ReportWriter>,
    /// A dry run writes no metrics file.
    pub is_dry_run: bool,
}

impl JobOptions<'_> {
    pub fn new(
        command: &'static str,
        label: (&'static str, impl Display),
        progress_arguments: ProgressArguments,
    ) -> Self {
        let labels = vec![(label.0, label.1.to_string())];
        Self {
            command,
            labels,
            progress_arguments,
            time_limit: None,
            thread_count: 0,
            report_writer: None,
            is_dry_run: false,
        }
    }

    /// Adds the `partition` label, if an option or a scheduler selects a partition.
    pub fn with_partition_label(mut self, partition: Option<String>) -> Self {
        self.labels.extend(partition.map(|partition| ("partition", partition)));
        self
    }
}

/// Runs a long job, and returns the exit code. When its token is cancelled, `job` must shut down cleanly and return
/// [`crate::cancellation::Cancelled`].
pub fn run_with_progress(
    settings: &Settings,
    options: JobOptions,
    job: impl FnOnce(&Progress, &CancellationToken) -> Result<CommandOutcome>,
) -> Result<u8, UsageError> {
    let JobOptions { command, mut labels, progress_arguments: arguments, report_writer, .. } = options;
    let style = OutputStyle::from(arguments.resolve_mode(settings)?);
    labels.push(("command", command.into()));
    let metrics_path = arguments.metrics_file.filter(|_| !options.is_dry_run);
    let metrics_file = metrics_path.map(|path| MetricsFile::new(&path, labels)).transpose()?;
    let signal_handler = SignalHandler::register()?;
    start_logging(settings, style, arguments.quiet)?;
    let interval = arguments.progress_interval.map(|interval| interval.0.max(MIN_PROGRESS_INTERVAL));
    let (progress, cancellation) = (Progress::start(style, interval), CancellationToken::default());
    let result = catch_panic(|| {
        metrics_file.iter().try_for_each(|file| file.spawn_writer(&progress))?;
        progress.spawn_timer()?;
        spawn_signal_thread(signal_handler, progress.clone(), cancellation.clone())?;
        if let Some(DurationArg(time_limit)) = options.time_limit {
            spawn_time_limit_thread(time_limit, progress.clone(), cancellation.clone())?;
        }
        rayon::ThreadPoolBuilder::new()
            .num_threads(options.thread_count)
            .thread_name(|_| "encode".into())
            .build_global()
            .map_err(ThreadLimitError::new)?;
        report_writer.iter().try_for_each(|writer| writer.spawn_sampler(&progress))?;
        job(&progress, &cancellation)
    });
    // No progress line may be printed between an error and the final line.
    progress.stop_reports();
    let result = resolve_run_result(result, &progress, cancellation.get_cause());
    metrics_file.iter().for_each(|file| file.finish(&progress, result.status));
    report_writer.iter().for_each(|writer| writer.write_reports(command, &progress, &result));
    result.error.iter().for_each(|message| log::error!("{message}"));
    progress.finish(result.status);
    Ok(result.status.code)
}

fn spawn_signal_thread(
    handler: SignalHandler,
    progress: Progress,
    cancellation: CancellationToken,
) -> Result<(), ThreadLimitError> {
    let on_first_signal = move |cause| {
        log::warn!("stopping when the in-flight requests have completed; a second signal exits immediately");
        cancellation.cancel_with_cause(cause);
    };
    handler.spawn_thread(on_first_signal, move |status| progress.finish(status))
}

fn spawn_time_limit_thread(
    time_limit: Duration,
    progress: Progress,
    cancellation: CancellationToken,
) -> Result<(), ThreadLimitError> {
    spawn_thread("time-limit", move || {
        std::thread::sleep(time_limit);
        let was_stalled = progress.take_snapshot().since_progress > MIN_STALL_DURATION.max(time_limit / 2);
        cancellation.cancel_with_cause(CancellationCause::TimeLimit { was_stalled });
    })
}

/// Installs the logger and the panic hook, and logs the messages that loading the settings produced.
fn start_logging(settings: &Settings, style: OutputStyle, is_quiet: bool) -> Result<(), UsageError> {
    let directives = settings.get_variable("RUST_LOG").unwrap_or("vesiro_indexer=info".into());
    install_logger(if is_quiet { "error" } else { &directives }, style)?;
    std::panic::set_hook(Box::new(|panic| {
        if find_thread_limit_error(panic.payload()).is_none() {
            log::error!("{panic}");
        }
    }));
    if let Some(path) = &settings.dotenv.path {
        log::info!("settings were read from {}", path.display());
    }
    if let Some(rejection) = &settings.dotenv.rejection {
        // Without the file, the run may use another node than the user expects, so no log filter may hide this.
        log::log!(if log::log_enabled!(Level::Warn) { Level::Warn } else { Level::Error }, "{rejection}");
    }
    for warning in settings.list_warnings() {
        log::warn!("{warning}");
    }
    Ok(())
}
