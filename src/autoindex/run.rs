//! The sequence of one `autoindex` run. This file owns the run's state, and passes each phase the parts that it uses.

use anyhow::Result;
use jiff::Timestamp;

use super::context::RunContext;
use super::duration_estimate::check_max_minutes;
use super::indices::Indices;
use super::journal::Journal;
use super::journal_validation::{replace_input_directory, validate_journal};
use super::model::{CATALOG, EDGES, FileRecord, FileRecords, FileStatus, JournalState, SyncRunRecord};
use super::options::{AutoindexOptions, RelationMode};
use super::{catalog, ingest, plan, relations};
use crate::cancellation::Cancelled;
use crate::progress::{Counter, Progress, ProgressUnit};
use crate::state_store::RunOutcome;

const MAX_STORED_RUN_COUNT: usize = 50;

struct AutoindexRun<'a> {
    context: RunContext<'a>,
    state: JournalState,
    files: FileRecords,
    /// Indexed files that this run could not read. They keep their documents.
    unreadable_file_count: u64,
}

/// Synchronizes the indices with the input directory, and records the outcome in the journal.
pub fn run(options: &AutoindexOptions) -> Result<()> {
    let journal = Journal::open(&options.state_dir)?;
    let (mut state, files) = validate_journal(options, journal.load()?)?;
    record_run_start(&mut state);
    journal.save(&state)?;
    // The new path is stored only with the plan, so that an aborted run does not change the journal's directory.
    let previous_directory = replace_input_directory(options, &mut state);
    let indices = Indices::new(options, &state);
    let context = RunContext { options, journal: &journal, indices: &indices };
    let mut run = AutoindexRun { context, state, files, unreadable_file_count: 0 };
    let result = run.run_phases(previous_directory.as_deref());
    options.input_reader.discard_extracted_text();
    run.set_final_counters(result.is_ok());
    let AutoindexRun { state, .. } = run;
    if let Err(error) = &result {
        // `state` may contain changes of an uncommitted plan, which must not be saved.
        let mut stored_state = journal.load_state()?.expect("the state was saved at the start");
        let outcome = match error.is::<Cancelled>() {
            true => RunOutcome::Failed("interrupted".to_owned()),
            false => RunOutcome::from_error(error),
        };
        record_run_end(&mut stored_state, outcome, &options.progress);
        journal.save(&stored_state)?;
    } else if state.needs_compaction
        && let Err(error) = journal.compact(&options.state_dir, state)
    {
        log::warn!("{error:#}; the journal may contain values of removed files until a later run compacts it");
    }
    result
}

fn record_run_start(state: &mut JournalState) {
    state.runs.push(SyncRunRecord {
        number: state.runs.last().map_or(1, |run| run.number + 1),
        started: Timestamp::now(),
        ended: None,
        outcome: None,
        file_count: 0,
        record_count: 0,
    });
    state.runs.drain(..state.runs.len().saturating_sub(MAX_STORED_RUN_COUNT));
}

fn record_run_end(state: &mut JournalState, outcome: RunOutcome, progress: &Progress) {
    let run = state.runs.last_mut().expect("the run's start was recorded");
    (run.file_count, run.record_count) = (progress.get_counter(Counter::Files), progress.get_counter(Counter::Records));
    (run.ended, run.outcome) = (Some(Timestamp::now()), Some(outcome));
}

impl AutoindexRun<'_> {
    fn run_phases(&mut self, previous_directory: Option<&str>) -> Result<()> {
        let context @ RunContext { options, indices, .. } = self.context;
        let was_interrupted = self.state.has_pending_plan;
        let has_lost_datasets = plan::remove_lost_indices(indices, &mut self.state, &mut self.files)?;
        if was_interrupted && !has_lost_datasets && plan::can_replay(options, &self.files)? {
            log::info!("resuming the interrupted run");
            check_max_minutes(options, &self.state, &self.state.datasets, &self.files)?;
            self.create_auxiliary_indices()?;
        } else {
            self.plan_and_commit(previous_directory)?;
        }
        ingest::delete_stale_documents(context, &mut self.state)?;
        ingest::send_files(
            context,
            &mut self.state,
            &mut self.files,
            &mut self.unreadable_file_count,
            was_interrupted,
        )?;
        // Deletes the documents of files that changed while they were read.
        ingest::delete_stale_documents(context, &mut self.state)?;
        match options.relation_mode {
            RelationMode::Plain => self.finalize_without_relations(),
            RelationMode::Graph => self.finalize_with_relations(),
        }
    }

    fn plan_and_commit(&mut self, previous_directory: Option<&str>) -> Result<()> {
        let context @ RunContext { options, journal, indices } = self.context;
        let mut plan = plan::build_plan(options, Some(journal), &self.state, &self.files)?;
        let orphans = plan::find_orphans(indices, &self.state, &plan)?;
        if !options.allows_deletion {
            let (orphan_counts, input_directory) = (&orphans.document_counts, &options.input_directory);
            plan::check_deletions(&plan, &self.files, orphan_counts, input_directory, previous_directory)?;
        }
        plan::resend_files_with_added_fields(indices, &mut plan)?;
        check_max_minutes(options, &self.state, &plan.datasets, &plan.files)?;
        plan::prepare_indices(indices, &self.state.datasets, &mut plan, &options.progress)?;
        let unreadable_file_count = plan.read_failures.len() as u64;
        self.files = plan::commit_plan(context, &mut self.state, &self.files, plan, orphans)?;
        self.unreadable_file_count = unreadable_file_count;
        self.create_auxiliary_indices()?;
        journal.save(&self.state)
    }

    /// Creates the catalog index and, if there are pages to link, the edges index, unless they exist.
    fn create_auxiliary_indices(&mut self) -> Result<()> {
        let Self { context: RunContext { options, indices, .. }, state, files, .. } = self;
        if state.catalog_uuid.is_none() {
            state.catalog_uuid = Some(indices.create(CATALOG, None, catalog::build_catalog_mappings())?);
            state.catalog_hashes.clear();
        }
        let mut indexed_files = files.values().filter_map(FileRecord::as_indexed);
        let has_pages = indexed_files.any(|indexed| indexed.parse_options.format.has_pages());
        if state.edges_uuid.is_none() && options.relation_mode == RelationMode::Graph && has_pages {
            state.edges_uuid = Some(indices.create(EDGES, None, relations::build_edge_mappings())?);
        }
        Ok(())
    }

    fn finalize_without_relations(&mut self) -> Result<()> {
        let progress = self.begin_catalog_phase();
        // Without a plan, only this run's history entry changes, and `complete_run` publishes that.
        if self.state.has_pending_plan {
            catalog::publish_catalog(self.context, &mut self.state, &self.files, &progress)?;
        }
        ingest::refresh_indices(self.context, &self.state)?;
        ingest::verify_counts(self.context, "finalize-verify", &mut self.state, &mut self.files)?;
        self.complete_run(&Progress::new_silent())
    }

    fn finalize_with_relations(&mut self) -> Result<()> {
        let edge_count = relations::update_edges(self.context, &self.state, &self.files)?;
        ingest::refresh_indices(self.context, &self.state)?;
        ingest::verify_counts(self.context, "finalize-count", &mut self.state, &mut self.files)?;
        relations::update_relations(self.context, &mut self.state, &self.files, edge_count)?;
        self.complete_run(&self.begin_catalog_phase())
    }

    fn begin_catalog_phase(&self) -> Progress {
        let progress = &self.context.options.progress;
        progress.begin_phase("finalize-catalog", ProgressUnit::Items, self.state.datasets.len() as u64, 0);
        progress.clone()
    }

    /// Publishes the final catalog, which includes this run's outcome, and marks the plan as completed.
    fn complete_run(&mut self, catalog_progress: &Progress) -> Result<()> {
        let RunContext { options, journal, indices } = self.context;
        let has_invalid_input = self.count_invalid_files() > 0 || self.count_invalid_records() > 0;
        let outcome = if has_invalid_input { RunOutcome::CompletedWithInvalidRecords } else { RunOutcome::Completed };
        record_run_end(&mut self.state, outcome, &options.progress);
        catalog::publish_catalog(self.context, &mut self.state, &self.files, catalog_progress)?;
        if std::mem::take(&mut self.state.has_pending_plan) {
            indices.flush_if_async(CATALOG)?;
            if self.state.edges_uuid.is_some() {
                indices.flush_if_async(EDGES)?;
            }
        }
        journal.save(&self.state)
    }

    fn count_files(&self, predicate: impl Fn(&FileRecord) -> bool) -> u64 {
        self.files.values().filter(|file| predicate(file)).count() as u64
    }

    fn count_invalid_files(&self) -> u64 {
        self.count_files(|file| file.get_invalid_reason().is_some()) + self.unreadable_file_count
    }

    fn count_invalid_records(&self) -> u64 {
        self.files.values().filter_map(FileRecord::as_indexed).map(|indexed| indexed.invalid_record_count).sum()
    }

    /// Sets the counters of the final progress line that describe all files, not only those that this run sent.
    fn set_final_counters(&self, is_completed: bool) {
        let progress = &self.context.options.progress;
        let indexed_files = self.files.values().filter_map(FileRecord::as_indexed);
        progress.set_counter(Counter::Datasets, self.state.datasets.len() as u64);
        progress.set_counter(Counter::InvalidFiles, self.count_invalid_files());
        progress.add_to_counter(
            Counter::FilesRejected,
            self.count_files(|file| matches!(file.status, FileStatus::Rejected(_))),
        );
        if is_completed {
            let total_count: u64 = indexed_files.map(|indexed| indexed.document_count).sum();
            progress.add_to_counter(
                Counter::Total,
                if total_count == progress.get_counter(Counter::Records) { 0 } else { total_count },
            );
            let reported_count = progress.get_counter(Counter::InvalidRecords);
            progress
                .add_to_counter(Counter::InvalidRecords, self.count_invalid_records().saturating_sub(reported_count));
        } else if self.state.has_pending_plan {
            let pending_count = self.count_files(|file| file.get_remaining_bytes().is_some());
            progress.set_counter(Counter::OpsApplied, indexed_files.count() as u64 - pending_count);
            progress.set_counter(Counter::OpsRemaining, pending_count);
        }
    }
}
