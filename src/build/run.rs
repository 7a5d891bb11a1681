//! The sequence of one `build` run: resume, plan, write segment sets until the target, and publish the snapshot.

use std::io::ErrorKind;

use anyhow::{Context, Error, Result, ensure};
use serde_json::Value;

use super::checkpoint_writer::CheckpointWriter;
use super::context::{BuildContext, BuildOptions};
use super::description::{describe_build, describe_plan, describe_snapshot};
use super::file_list::load_file_list;
use super::loader::{LoadEnd, Loader};
use super::merge::merge_open_set;
use super::plan::{Plan, plan_build};
use super::publish::{Publication, publish_target};
use super::retention::delete_unused_segments;
use super::size_search::fill_to_size;
use super::state::{BuildState, FinishedTarget, SegmentSet};
use super::workspace::{INVALID_RECORD_LOG_NAME, Workspace, read_state};
use crate::archive_source::{ArchiveSource, ReadContext};
use crate::checkpoint::DocumentCounts;
use crate::estimate::EstimateExceeded;
use crate::index::ensure_size_unchanged;
use crate::pipeline::Limit;
use crate::progress::{Counter, format_bytes};
use crate::report::ReportWriter;
use crate::state_store::{CompletedFile, TargetRequest};

pub enum BuildOutcome {
    Completed,
    DryRun(Value),
    /// The run has not started. `reachable_document_count` is the predicted total after `--max-minutes`.
    NeedsDecision {
        exceeded: EstimateExceeded,
        reachable_document_count: u64,
    },
}

pub fn run(options: &BuildOptions, read_context: &ReadContext, report_writer: &ReportWriter) -> Result<BuildOutcome> {
    report_writer.update_details(|details| describe_build(options, details));
    let archives = &ArchiveSource::new(&options.spec.index_spec.document_spec, read_context)?;
    let (context, output) = (BuildContext { options, archives }, &options.output);
    output.ensure_compatible(&options.spec)?;
    // A run that is refused leaves a new output as it was, so the partition is locked only if it exists.
    let open_workspace = || Workspace::open(output, options.partition);
    let is_started = !options.is_dry_run && output.get_partition_path(options.partition).exists();
    let workspace = is_started.then(open_workspace).transpose()?;
    let mut state = read_state(output, options.partition)?;
    let mut loader = Loader::new(context, load_file_list(context, &state)?);
    for (&file_index, &size) in state.completed_file_sizes.range(..loader.files().len()) {
        let file = CompletedFile { file: loader.files().get_key(file_index), size, id_digest: None };
        ensure_size_unchanged(&archives.source, &file)?;
    }

    let is_finished = is_target_finished(options, &state, &mut loader)?;
    if !is_finished {
        prepare_open_set(options, &mut state, workspace.as_ref())?;
    }
    let plan = if is_finished { None } else { plan_build(context, &state, loader.files())? };
    if options.is_dry_run {
        return Ok(BuildOutcome::DryRun(describe_plan(options, &state, loader.files().len(), is_finished, plan)));
    }
    plan.iter().flat_map(|plan| &plan.warnings).for_each(|warning| log::warn!("{warning}"));
    if let Some(max_minutes) = options.max_minutes.filter(|_| !is_finished)
        && let Some(outcome) = check_duration(options, &state, plan, max_minutes)?
    {
        return Ok(outcome);
    }
    output.initialize(&options.spec)?;
    let workspace = workspace.map_or_else(open_workspace, Ok)?;
    ensure!(is_started || !workspace.has_state(), "another `build` has just written the partition; run this one again");
    let mut writer = CheckpointWriter::new(workspace, state);
    if !is_finished {
        build_and_count(context, &mut loader, &mut writer)?;
    }
    drop(loader);
    if writer.state.open_set.run_log.length() == 0 {
        std::fs::remove_dir_all(writer.workspace.get_temporary_path())?;
    }
    delete_unused_segments(options, &writer.state)?;
    report_publication(context, publish_target(context).map_err(explain_full_disk)?, report_writer);
    Ok(BuildOutcome::Completed)
}

/// Returns `NeedsDecision` if the estimate of `plan` exceeds `max_minutes`.
fn check_duration(
    options: &BuildOptions,
    state: &BuildState,
    plan: Option<Plan>,
    max_minutes: f64,
) -> Result<Option<BuildOutcome>> {
    let (estimate, documents_per_second) = plan
        .and_then(|plan| Some((plan.estimate?, plan.documents_per_second)))
        .context("the source reports no file sizes, so --max-minutes needs a target")?;
    let count = state.open_set.end.document_count() + (documents_per_second * max_minutes * 60.0) as u64;
    let reachable_document_count = count * u64::from(options.partition_count());
    let exceeded = estimate.check_max_minutes(max_minutes).err();
    Ok(exceeded.map(|exceeded| BuildOutcome::NeedsDecision { exceeded, reachable_document_count }))
}

fn is_target_finished(options: &BuildOptions, state: &BuildState, loader: &mut Loader) -> Result<bool> {
    let Some(target) = state.find_finished_target(options.request) else { return Ok(false) };
    if options.request != TargetRequest::Everything {
        return Ok(true);
    }
    loader.append_new_files(Limit::None)?;
    Ok(target.last_set.end.input.checkpoint.file_index >= loader.files().len())
}

/// Keeps the runs of an interrupted build if they are intact and precede the target.
fn prepare_open_set(options: &BuildOptions, state: &mut BuildState, workspace: Option<&Workspace>) -> Result<()> {
    let (full_count, target_count) = (state.get_open_set_start().document_count(), options.get_target_count());
    let full_bytes: u64 = state.full_sets.iter().map(SegmentSet::sum_sizes).sum();
    let is_too_small = match options.request {
        TargetRequest::TargetSize(target_bytes) => target_bytes < full_bytes - full_bytes / 100,
        _ => target_count.is_some_and(|count| count < full_count),
    };
    ensure!(
        !is_too_small,
        "{} has full segments with {full_count} documents and {}, which is more than {}. Raise the target, or choose \
         another --output",
        options.output.path.display(),
        format_bytes(full_bytes as f64),
        options.request
    );
    if !matches!(options.request, TargetRequest::TargetSize(_)) {
        state.open_set.size_search = None;
    }
    if target_count.is_some_and(|count| count < state.open_set.end.document_count()) {
        state.clear_open_set();
    } else if let Some(Err(error)) = workspace.map(|workspace| workspace.verify_runs(state.open_set.run_log)) {
        log::warn!("the temporary files of the last run cannot be used, so their input is read again: {error}");
        state.clear_open_set();
    }
    if state.open_set.end.document_count() > 0 {
        log::info!("resuming after {} documents", state.open_set.end.document_count());
    }
    Ok(())
}

/// Runs [`build_target`], and sets the counters of the final line.
fn build_and_count(context: BuildContext, loader: &mut Loader, writer: &mut CheckpointWriter) -> Result<()> {
    let initial_counts = writer.state.open_set.end.counts();
    let result = build_target(context, loader, writer);
    let end_count = match &result {
        Ok(counts) => counts.document_count,
        Err(_) => writer.state.open_set.end.document_count(),
    };
    context.progress().set_counter(Counter::Records, end_count.saturating_sub(initial_counts.document_count));
    let counts = result.map_err(|error| record_failure(context, writer, error))?;
    if counts.invalid_count > 0 {
        context.progress().set_counter(Counter::InvalidRecords, counts.invalid_count);
        let path = writer.workspace.path.join(INVALID_RECORD_LOG_NAME);
        log::warn!("{} records are junk; {} lists them", counts.invalid_count, path.display());
    }
    if counts.filtered_count > 0 {
        context
            .progress()
            .set_counter(Counter::Filtered, counts.filtered_count.saturating_sub(initial_counts.filtered_count));
    }
    Ok(())
}

/// Returns the counts of the finished target.
fn build_target(context: BuildContext, loader: &mut Loader, writer: &mut CheckpointWriter) -> Result<DocumentCounts> {
    let (options, target_count) = (context.options, context.options.get_target_count());
    loop {
        let (load_end, merged_set) = match options.request {
            TargetRequest::TargetSize(target_bytes) => {
                fill_to_size(context, loader, writer, target_bytes).map(|(load_end, set)| (load_end, Some(set)))?
            }
            _ => (loader.load(writer, target_count.map_or(Limit::None, Limit::Documents))?, None),
        };
        let counts = writer.state.open_set.end.counts();
        if load_end == LoadEnd::EndOfInput && options.request != TargetRequest::Everything {
            let partition = (options.partition_count() > 1).then_some(options.partition);
            return Err(context.archives.build_exhausted_error(
                partition,
                counts.document_count,
                target_count,
                &loader.rejection_counts,
            ));
        }
        let (set, state) = (merged_set.map_or_else(|| merge_open_set(context, writer), Ok)?, &mut writer.state);
        if load_end == LoadEnd::FullSet {
            state.full_sets.push(set);
        } else {
            let full_set_count = state.full_sets.len();
            state.finished_targets.push(FinishedTarget { request: options.request, full_set_count, last_set: set });
        }
        state.clear_open_set();
        writer.save_state()?;
        writer.workspace.truncate_runs(writer.state.open_set.run_log)?;
        if load_end != LoadEnd::FullSet {
            return Ok(counts);
        }
    }
}

/// Saves the progress, if the disk permits. Returns the error to report.
fn record_failure(context: BuildContext, writer: &mut CheckpointWriter, error: Error) -> Error {
    // Unacknowledged runs and an unfinished segment may be what has filled the disk.
    let _ = writer.workspace.truncate_runs(writer.state.open_set.run_log);
    writer.workspace.remove_unfinished_segments();
    if let Err(save_error) = writer.save_state() {
        log::debug!("cannot save the checkpoint: {save_error:#}");
    }
    let (progress, document_count) = (context.progress(), writer.state.open_set.end.document_count());
    progress.set_counter(Counter::OpsApplied, progress.get_counter(Counter::Records));
    if let Some(target_count) = context.options.get_target_count() {
        progress.set_counter(Counter::OpsRemaining, target_count - document_count);
    }
    explain_full_disk(error)
}

fn explain_full_disk(error: Error) -> Error {
    let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
    match kind {
        Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge) => {
            error.context("cannot write to --output; make room, and run the same command to continue")
        }
        _ => error,
    }
}

fn report_publication(context: BuildContext, publication: Publication, report_writer: &ReportWriter) {
    let path = context.options.output.path.display();
    match publication {
        Publication::Published(manifest) => {
            report_writer.update_details(|details| describe_snapshot(&manifest, details));
            context.progress().set_counter(Counter::Total, manifest.document_count);
            log::info!(
                "the snapshot {} has {} documents in {}; next, run `index restore --from {path} --index-name NAME`",
                manifest.snapshot_name,
                manifest.document_count,
                format_bytes(manifest.size_bytes as f64)
            );
        }
        Publication::Waiting(partitions) => {
            log::info!("this partition is finished; the snapshot in {path} still needs the partitions {partitions:?}")
        }
    }
}
