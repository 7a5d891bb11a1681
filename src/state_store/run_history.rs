//! The stored history of runs: when each started and ended, its outcome and its throughput.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::partition_state::TargetRequest;
use crate::cancellation::{CancellationCause, Cancelled};

/// One run of `index populate`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub partition: u32,
    pub started: Timestamp,
    /// `None` while the run is in progress, or if it was killed.
    pub ended: Option<Timestamp>,
    pub request: TargetRequest,
    pub outcome: Option<RunOutcome>,
    #[serde(rename = "documents")]
    pub document_count: u64,
    #[serde(rename = "pace")]
    pub throughput: Option<Throughput>,
    /// The time of the last checkpoint, until the run has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpointed: Option<Timestamp>,
}

impl RunRecord {
    pub fn start(partition: u32, request: TargetRequest) -> Self {
        Self {
            partition,
            started: Timestamp::now(),
            ended: None,
            request,
            outcome: None,
            document_count: 0,
            throughput: None,
            checkpointed: None,
        }
    }

    pub fn end(&mut self, outcome: RunOutcome) {
        (self.ended, self.outcome, self.checkpointed) = (Some(Timestamp::now()), Some(outcome), None);
    }

    /// Returns the last time at which the run is known to have been active.
    pub fn get_activity_time(&self) -> Timestamp {
        self.ended.or(self.checkpointed).unwrap_or(self.started)
    }
}

/// The work that one pipeline run did in `seconds`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Throughput {
    pub seconds: f64,
    #[serde(rename = "documents")]
    pub document_count: u64,
    pub sent_bytes: u64,
    pub input_bytes: u64,
    /// The unread input at the end of the run, known or estimated.
    #[serde(rename = "input_left")]
    pub remaining_input_bytes: Option<u64>,
}

/// How a run ended. Stored and printed as a string.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum RunOutcome {
    Completed,
    CompletedWithInvalidRecords,
    /// Stopped cleanly by `--time-limit`, before its target.
    TimeLimit,
    /// Contains the error message. A signal is an error too.
    Failed(String),
}

impl RunOutcome {
    pub fn from_error(error: &anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }

    /// As [`Self::from_error`], and distinguishes the causes of a cancellation as the exit code does.
    pub fn from_run_error(error: &anyhow::Error, cause: Option<CancellationCause>, added_count: u64) -> Self {
        match cause.filter(|_| error.is::<Cancelled>()) {
            Some(CancellationCause::TimeLimit { was_stalled: true }) if added_count == 0 => {
                Self::Failed("--time-limit expired while the run was stalled".into())
            }
            Some(CancellationCause::TimeLimit { .. }) => Self::TimeLimit,
            Some(CancellationCause::Signal(_)) => Self::Failed("interrupted".into()),
            None => Self::from_error(error),
        }
    }

    pub fn is_completed(&self) -> bool {
        matches!(self, Self::Completed | Self::CompletedWithInvalidRecords)
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Completed => "completed",
            Self::CompletedWithInvalidRecords => "completed-with-junk",
            Self::TimeLimit => "time-limit",
            Self::Failed(message) => message,
        }
    }
}

impl From<String> for RunOutcome {
    fn from(text: String) -> Self {
        let mut outcomes = [Self::Completed, Self::CompletedWithInvalidRecords, Self::TimeLimit].into_iter();
        outcomes.find(|outcome| outcome.as_str() == text).unwrap_or(Self::Failed(text))
    }
}

impl From<RunOutcome> for String {
    fn from(outcome: RunOutcome) -> Self {
        outcome.as_str().into()
    }
}

impl fmt::Display for RunOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// The state of the latest run, as the `status` commands report it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum RunState {
    Running,
    Completed,
    /// Ended by an error or a signal.
    Failed,
    /// The process ended without storing an outcome.
    Killed,
}

impl RunState {
    /// Read `is_locked` before `outcome`, so that a run that ends between the two reads is not reported as killed.
    pub fn new(is_locked: bool, outcome: Option<&RunOutcome>) -> Self {
        match outcome {
            _ if is_locked => Self::Running,
            None => Self::Killed,
            Some(outcome) if outcome.is_completed() => Self::Completed,
            Some(_) => Self::Failed,
        }
    }
}

impl From<RunState> for &'static str {
    fn from(state: RunState) -> Self {
        match state {
            RunState::Running => "running",
            RunState::Completed => "finished",
            RunState::Failed => "stopped",
            RunState::Killed => "dead",
        }
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str((*self).into())
    }
}
