//! Maps the result of a command to the exit code and the `reason` of the final `xerj-done` line.

use anyhow::{Result, bail};

use crate::archive_source::SourceExhausted;
use crate::cancellation::{CancellationCause, Cancelled};
use crate::node::Backpressure;
use crate::progress::{Counter, ExitStatus, Progress};
use crate::report::RunResult;

pub const USAGE_EXIT_CODE: u8 = 2;

/// An invalid argument or setting, detected before the command has had any effect.
#[derive(Debug)]
pub struct UsageError(pub String);

impl<E: Into<anyhow::Error>> From<E> for UsageError {
    fn from(error: E) -> Self {
        Self(format!("{:#}", error.into()))
    }
}

pub fn fail_with_usage_error<T>(message: impl Into<String>) -> Result<T, UsageError> {
    Err(UsageError(message.into()))
}

/// The result of a command that returned no error.
pub enum CommandOutcome {
    Completed,
    DryRun,
    /// The estimated duration exceeds `--max-minutes`.
    NeedsDecision,
}

impl From<CancellationCause> for ExitStatus {
    fn from(cause: CancellationCause) -> Self {
        match cause {
            CancellationCause::Signal(signal) => Self { ok: false, code: 128 + signal as u8, reason: "interrupted" },
            CancellationCause::TimeLimit { .. } => Self { ok: true, code: 0, reason: "time-limit" },
        }
    }
}

/// The expected consequence of `cause` is not an error.
pub fn resolve_run_result(
    result: Result<CommandOutcome>,
    progress: &Progress,
    cause: Option<CancellationCause>,
) -> RunResult {
    let error = match resolve_exit_status(result, progress, cause) {
        Ok(status) => return RunResult { status, error: None },
        Err(error) => error,
    };
    let (reason, hint) = if error.is::<Backpressure>() {
        ("server-backpressure", ". Run the same command to resume once the node has recovered")
    } else if error.is::<SourceExhausted>() {
        ("source-exhausted", "")
    } else {
        ("aborted", "")
    };
    RunResult { status: ExitStatus { ok: false, code: 1, reason }, error: Some(format!("{error:#}{hint}")) }
}

fn resolve_exit_status(
    result: Result<CommandOutcome>,
    progress: &Progress,
    cause: Option<CancellationCause>,
) -> Result<ExitStatus> {
    let has_invalid_input =
        progress.get_counter(Counter::InvalidRecords) + progress.get_counter(Counter::InvalidFiles) > 0;
    Ok(match (result, cause) {
        (Ok(CommandOutcome::Completed), _) if has_invalid_input => {
            ExitStatus { ok: true, code: 3, reason: "completed-with-junk" }
        }
        (Ok(CommandOutcome::Completed), _) => ExitStatus { ok: true, code: 0, reason: "completed" },
        (Ok(CommandOutcome::DryRun), _) => ExitStatus { ok: true, code: 0, reason: "dry-run" },
        (Ok(CommandOutcome::NeedsDecision), _) => ExitStatus { ok: false, code: 4, reason: "needs-decision" },
        // Otherwise, with --time-limit below --patience, a cron job would exit with 0 while the node is down.
        (Err(error), Some(CancellationCause::TimeLimit { was_stalled: true }))
            if error.is::<Cancelled>() && progress.get_counter(Counter::Records) == 0 =>
        {
            bail!(
                "--time-limit expired while the run was stalled, and no document was added. Check the node and the \
                 source; run without --quiet to see the warnings"
            )
        }
        (Err(error), Some(cause)) if error.is::<Cancelled>() => cause.into(),
        (Err(error), _) => return Err(error),
    })
}
