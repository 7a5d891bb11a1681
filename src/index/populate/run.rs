//! The sequence of one `index populate` run: lock, resume, store the target, load, check, and record the outcome.

use anyhow::Result;

use super::context::{PopulateContext, PopulateOptions};
use super::count_check::CountChecker;
use super::description::{describe_run, describe_segments};
use super::loader::Loader;
use super::resume::ResumePoint;
use super::{capacity, estimate, merge, replicas, target_size};
use crate::archive_source::{ArchiveSource, ReadContext, SourceExhausted};
use crate::cancellation::Cancelled;
use crate::estimate::EstimateExceeded;
use crate::index::lock::lock_and_reopen;
use crate::index::managed_index::{IndexReplaced, ManagedIndex};
use crate::node::LockLost;
use crate::pipeline::Limit;
use crate::progress::Counter;
use crate::report::ReportWriter;
use crate::state_store::{RunOutcome, StateStore, TargetRequest};

pub enum PopulateOutcome {
    Completed,
    /// The run has not started. `reachable_document_count` is the index's predicted count after `--max-minutes`.
    NeedsDecision {
        exceeded: EstimateExceeded,
        reachable_document_count: u64,
    },
}

pub fn run(
    managed: ManagedIndex,
    store: &StateStore,
    read_context: &ReadContext,
    options: &PopulateOptions,
    report_writer: &ReportWriter,
) -> Result<PopulateOutcome> {
    report_writer.update_details(|details| describe_run(&managed, options, details));
    let (managed, lock) = &lock_and_reopen(managed, store, Some(options.partition))?;
    let archives = &ArchiveSource::new(&managed.spec().document_spec, read_context)?;
    let context = PopulateContext { managed, lock, store, archives, options };
    let start = ResumePoint::find(managed, options, Some(lock))?;
    start.report_missed_deltas(managed, store)?;
    let mut list = managed.load_file_list(Some(store), archives, start.get_phase())?;
    let files = list.select_partition(options.partition);
    for warning in capacity::check_capacity(managed, &start, &files, options.max_segment_count.is_some())? {
        log::warn!("{warning}");
    }
    let has_work = start.count_documents_to_add() != Some(0) && start.state.checkpoint.file_index < files.len();
    if let Some(max_minutes) = options.max_minutes.filter(|_| has_work) {
        let prediction = estimate::predict_run(context, &files, &start)?;
        if let Err(exceeded) = prediction.estimate.check_max_minutes(max_minutes) {
            let reachable_document_count =
                start.live_count + (prediction.documents_per_second * max_minutes * 60.0) as u64;
            return Ok(PopulateOutcome::NeedsDecision { exceeded, reachable_document_count });
        }
    }
    list.save(store)?;

    let mut run = PopulateRun {
        context,
        loader: Loader::new(context, &start, list, files),
        count_checker: CountChecker::new(context),
        initial_live_count: start.live_count,
    };
    let result = match run.load_and_check() {
        Ok(()) => run.record_success(),
        Err(error) => Err(run.record_failure(error)),
    };
    run.set_final_counters(&result);
    report_writer.update_details(|details| describe_segments(managed, details));
    result.map(|()| PopulateOutcome::Completed)
}

/// The mutable state of a run that has passed its preliminary checks.
struct PopulateRun<'a> {
    context: PopulateContext<'a>,
    loader: Loader<'a>,
    count_checker: CountChecker<'a>,
    initial_live_count: u64,
}

impl PopulateRun<'_> {
    fn load_and_check(&mut self) -> Result<()> {
        let Self { context, loader, count_checker, .. } = self;
        loader.save_target()?;
        replicas::prepare_replicas(*context, loader.count_remaining_documents() != Some(0))?;
        loop {
            count_checker.clear_live_count();
            match (loader.target.request, loader.count_remaining_documents()) {
                (TargetRequest::TargetSize(target_bytes), _) => {
                    target_size::load_to_size(*context, loader, target_bytes)?
                }
                (_, Some(remaining_count)) => loader.load(Limit::Documents(remaining_count))?,
                (_, None) => loader.load(Limit::None)?,
            }
            // If the count reveals duplicate ids, further documents are needed to reach the target.
            let has_found_duplicates = count_checker.reconcile_count(&mut loader.writer)?;
            if !has_found_duplicates || loader.target.document_count.is_none() {
                break;
            }
        }
        count_checker.verify_sample(&loader.sink.get_addresses())?;
        if context.managed.is_partitioned() {
            return Ok(());
        }
        merge::merge_if_requested(*context, &loader.target, loader.writer.state.counts.document_count)
    }

    fn record_success(&mut self) -> Result<()> {
        let Loader { writer, target, .. } = &mut self.loader;
        let pending_target = writer.state.pending_target.take();
        writer.state.index_target_count = target.index_document_count;
        let result = writer
            .save_to_metadata(Some(&RunOutcome::Completed))
            .and_then(|()| replicas::restore_replicas(self.context))
            .and_then(|()| self.count_checker.verify_total_count())
            .and_then(|()| merge::merge_if_last_partition(self.context, target));
        if let Err(error) = result {
            writer.state.pending_target = pending_target;
            writer.end_run(RunOutcome::from_error(&error))?;
            return Err(error);
        }
        let invalid_count = writer.state.counts.invalid_count.saturating_sub(target.initial_invalid_count);
        if invalid_count > 0 {
            self.context.progress().set_counter(Counter::InvalidRecords, invalid_count);
            log::warn!(
                "{invalid_count} records are junk; `records show --uuid {}` lists them",
                self.context.managed.uuid()
            );
        }
        // This must be the last step: once it is stored, the same --doc-delta starts a new run.
        writer.end_run(RunOutcome::Completed)
    }

    /// Saves the state as far as the node permits. Returns the error to report.
    fn record_failure(&mut self, mut error: anyhow::Error) -> anyhow::Error {
        let (managed, writer) = (self.context.managed, &mut self.loader.writer);
        let (cause, added_count) =
            (self.context.archives.context.cancellation.get_cause(), writer.count_added_documents());
        let get_outcome = |error: &anyhow::Error| RunOutcome::from_run_error(error, cause, added_count);
        let mut has_restored_replicas = false;
        // The node may be the cause of the failure, so cleanup requests are not retried.
        if !error.is::<LockLost>() && managed.index.try_get_info().is_some() {
            managed.node().disable_retries();
            if error.is::<Cancelled>() || error.is::<SourceExhausted>() {
                error = self.count_checker.verify_partial_count(&writer.state).err().unwrap_or(error);
            }
            if let Err(save_error) = writer.save_to_metadata(Some(&get_outcome(&error))) {
                log::debug!("cannot save the final checkpoint to _meta: {save_error:#}");
            }
            has_restored_replicas = replicas::restore_replicas(self.context).is_ok();
        }
        if self.context.options.should_defer_replicas && !has_restored_replicas && !error.is::<IndexReplaced>() {
            log::warn!("{} may have no replicas now; the next run restores them", managed.name());
        }
        if let Err(save_error) = writer.end_run(get_outcome(&error)) {
            log::debug!("cannot save the run's outcome: {save_error:#}");
        }
        error
    }

    /// Sets the counters of the final progress line.
    fn set_final_counters(&self, result: &Result<()>) {
        let (progress, writer) = (self.context.progress(), &self.loader.writer);
        let (stored_count, live_count) = (writer.state.counts.document_count, self.count_checker.live_count());
        let (added_count, partition_total, index_total) = if self.context.managed.is_partitioned() {
            (writer.count_added_documents(), stored_count, live_count)
        } else {
            let total = live_count.unwrap_or(stored_count);
            (total.saturating_sub(self.initial_live_count), total, Some(total))
        };
        progress.set_counter(Counter::Files, writer.count_files_read());
        progress.set_counter(Counter::Records, added_count);
        if result.as_ref().is_err_and(|error| error.is::<IndexReplaced>()) {
            return;
        }
        if let Some(total) = index_total {
            progress.set_counter(Counter::Total, total);
        }
        if result.is_err() {
            progress.set_counter(Counter::OpsApplied, added_count);
            if let Some(target_count) = self.loader.target.document_count {
                progress.set_counter(Counter::OpsRemaining, target_count.saturating_sub(partition_total));
            }
        }
    }
}
