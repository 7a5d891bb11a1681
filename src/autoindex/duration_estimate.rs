//! Estimates the duration of the `index` phase for `--max-minutes`, from the last run's throughput or from a probe.

use anyhow::{Context, Result};

use super::indices::Indices;
use super::ingest::{PlannedFiles, list_pending_files};
use super::model::{Dataset, Datasets, FileRecord, FileRecords, JournalState};
use super::options::AutoindexOptions;
use crate::estimate::{Estimate, EstimateBasis, ScratchIndex, run_probe};
use crate::pipeline::PipelineConfig;
use crate::sinks::BulkSink;

pub fn estimate_from_last_run(state: &JournalState, pending_bytes: u64) -> Option<Estimate> {
    state.bytes_per_second.map(|rate| Estimate::new(pending_bytes as f64 / rate, EstimateBasis::LastRun))
}

/// Fails with `EstimateExceeded` if sending the pending part of `files` would exceed `--max-minutes`.
pub fn check_max_minutes(
    options: &AutoindexOptions,
    state: &JournalState,
    datasets: &Datasets,
    files: &FileRecords,
) -> Result<()> {
    let Some(max_minutes) = options.max_minutes else { return Ok(()) };
    let pending_files = list_pending_files(files);
    if pending_files.is_empty() {
        return Ok(());
    }
    let estimate = match estimate_from_last_run(state, sum_remaining_bytes(&pending_files)) {
        Some(estimate) if options.node.max_rate().is_none() => estimate,
        _ => estimate_from_probe(options, state, datasets, &pending_files)
            .context("cannot estimate the run's duration for --max-minutes")?,
    };
    Ok(estimate.check_max_minutes(max_minutes)?)
}

/// Sends the start of the dataset with the most pending bytes to a scratch index.
fn estimate_from_probe(
    options: &AutoindexOptions,
    state: &JournalState,
    datasets: &Datasets,
    pending_files: &[FileRecord],
) -> Result<Estimate> {
    let list_files = |name| pending_files.iter().filter(|file| file.is_in_dataset(name)).cloned().collect::<Vec<_>>();
    let candidates = datasets.iter().map(|(name, dataset)| (name, dataset, list_files(name)));
    let (name, dataset, files) =
        candidates.max_by_key(|(.., files)| sum_remaining_bytes(files)).expect("a pending file has a dataset");
    let mut dataset = Dataset { uuid: None, ..dataset.clone() };
    let scratch_state = JournalState {
        prefix: ScratchIndex::build_name_prefix(&state.prefix),
        input_directory: state.input_directory.clone(),
        datasets: [(name.clone(), dataset.clone())].into(),
        ..JournalState::default()
    };
    let indices = Indices::new(options, &scratch_state);
    // A killed probe may have used another dataset.
    indices.list_owned_names().iter().try_for_each(|stale_name| indices.delete(stale_name, None))?;
    let summary = ScratchIndex::new(indices.get(name)).run_and_delete(|_| {
        indices.create_or_update(name, &mut dataset, None)?;
        let progress = options.progress.without_counters();
        let inputs = PlannedFiles::new(&options.input_reader, &scratch_state, &files);
        let sink = BulkSink::new(&options.node, None, options.bulk_options, true, &progress);
        run_probe(PipelineConfig::new(&inputs, &sink, "probe", &progress, &options.cancellation))
    })?;
    let seconds_per_byte = summary.wall_time.as_secs_f64() / summary.input_bytes.max(1) as f64;
    Ok(Estimate::new(seconds_per_byte * sum_remaining_bytes(pending_files) as f64, EstimateBasis::Probe))
}

fn sum_remaining_bytes(files: &[FileRecord]) -> u64 {
    files.iter().filter_map(FileRecord::get_remaining_bytes).sum()
}
