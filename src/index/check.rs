//! `index status --check`: judges the last run of each partition, its age, and the index's document count.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::lock::build_lock_id;
use super::managed_index::{IndexSelector, ManagedIndex};
use crate::node::{DistributedLock, LockUnavailable, count};
use crate::progress::format_duration;
use crate::state_store::{PartitionState, RunOutcome, RunRecord, StateStore, read_lock_holder};

const MAX_ATTEMPTS: usize = 3;

/// Returns one message for each problem. No lock is taken, so the check is repeated if a run has changed the index's
/// state in the meantime.
pub fn list_problems(
    managed: &ManagedIndex,
    store: Option<&StateStore>,
    max_age: Option<Duration>,
) -> Result<Vec<String>> {
    let mut problems = Checker { managed, store, max_age }.list_problems()?;
    let mut last_opened = None;
    for _ in 1..MAX_ATTEMPTS {
        if problems.is_empty() {
            break;
        }
        let checked = last_opened.as_ref().unwrap_or(managed);
        let current = ManagedIndex::open(managed.node(), store, &IndexSelector::Name(managed.name().into()))?;
        if current.metadata == checked.metadata && current.record.partition_states == checked.record.partition_states {
            break;
        }
        problems = Checker { managed: last_opened.insert(current), store, max_age }.list_problems()?;
    }
    Ok(problems)
}

struct Checker<'a> {
    managed: &'a ManagedIndex,
    store: Option<&'a StateStore>,
    max_age: Option<Duration>,
}

impl Checker<'_> {
    fn list_problems(&self) -> Result<Vec<String>> {
        let (managed, states) = (self.managed, self.managed.list_latest_partition_states());
        let (mut problems, mut has_active_run) = (Vec::new(), false);
        for (partition, state) in (0..).zip(&states) {
            // Read before the run, so that a run that ends between the two reads is not reported as killed.
            let is_locked = self.is_locked_on_this_machine(partition);
            let run = managed.find_last_run(self.store, partition)?;
            let lacks_outcome = run.as_ref().map_or(state.pending_target.is_some(), |run| run.outcome.is_none());
            let is_running = lacks_outcome && (is_locked || self.is_locked_on_node(partition)?);
            has_active_run |= is_running || is_locked;
            let subject = match managed.is_partitioned() {
                true => format!("partition {partition} of {}", managed.name()),
                false => managed.name().into(),
            };
            let failure = (!is_running).then(|| describe_failure(&subject, run.as_ref(), state)).flatten();
            problems.extend(failure.or_else(|| describe_excess_age(&subject, run.as_ref(), self.max_age?)));
        }
        // A run checks the count itself, and a refresh would change the segments that it writes.
        if !has_active_run {
            problems.extend(self.describe_count_mismatch(&states)?);
        }
        Ok(problems)
    }

    fn is_locked_on_this_machine(&self, partition: u32) -> bool {
        let holder = self.store.and_then(|store| store.find_partition_lock_holder(self.managed.uuid(), partition));
        holder.or_else(|| read_lock_holder(self.managed.metadata.lock_paths.get(&partition)?)).is_some()
    }

    fn is_locked_on_node(&self, partition: u32) -> Result<bool> {
        match DistributedLock::is_held(self.managed.node(), &build_lock_id(self.managed.uuid(), Some(partition))) {
            Err(error) if error.is::<LockUnavailable>() => {
                log::warn!("a run on another machine cannot be detected: {error:#}");
                Ok(false)
            }
            result => result,
        }
    }

    /// After an unfinished run, any count between the bounds of its last checkpoint is correct.
    fn describe_count_mismatch(&self, states: &[PartitionState]) -> Result<Option<String>> {
        let min_count = states.iter().map(PartitionState::min_document_count).sum();
        let max_count = states.iter().map(PartitionState::get_count_upper_bound).fold(0, u64::saturating_add);
        let (name, live_count) = (self.managed.name(), count::count_acknowledged(&self.managed.index, min_count)?);
        Ok(if live_count < min_count {
            Some(format!(
                "{name} contains {live_count} documents, but {min_count} were indexed. `index verify --repair` sends \
                 the missing ones again"
            ))
        } else if live_count > max_count {
            Some(format!(
                "{name} contains {live_count} documents, but only {max_count} were indexed. `index verify` lists the \
                 surplus ids"
            ))
        } else {
            None
        })
    }
}

/// `run` is not in progress.
fn describe_failure(subject: &str, run: Option<&RunRecord>, state: &PartitionState) -> Option<String> {
    let Some(RunRecord { started, request, outcome, .. }) = run else {
        let request = state.pending_target?.request;
        return Some(format!(
            "{subject} has an unfinished run with {request}. Run `index populate` again to complete it"
        ));
    };
    let description = format!("the last run of {subject}, started at {started:.0} with {request},");
    match outcome {
        None => Some(format!("{description} was killed. Run it again to complete it")),
        Some(RunOutcome::Failed(message)) => Some(format!("{description} has failed: {message}")),
        Some(RunOutcome::Completed | RunOutcome::CompletedWithInvalidRecords | RunOutcome::TimeLimit) => None,
    }
}

fn describe_excess_age(subject: &str, run: Option<&RunRecord>, max_age: Duration) -> Option<String> {
    let limit = format!("--max-age {:#}", SignedDuration::try_from(max_age).unwrap_or(SignedDuration::MAX));
    let Some(run) = run else {
        return Some(format!("{subject} has no recorded run of `index populate`, and {limit} requires one"));
    };
    let age_seconds = Timestamp::now().duration_since(run.get_activity_time()).as_secs_f64();
    let event = if run.ended.is_some() { "ended" } else { "is in progress, and saved its last checkpoint" };
    (age_seconds > max_age.as_secs_f64()).then(|| {
        format!("the last run of {subject} {event} {} ago, which exceeds {limit}", format_duration(age_seconds))
    })
}
