//! The `index` phase: runs the pipeline over the pending files, with the journal as its checkpoint store.

use anyhow::Result;

use super::checkpoint_writer::CheckpointWriter;
use super::inputs::{PlannedFiles, list_pending_files};
use crate::autoindex::context::RunContext;
use crate::autoindex::model::{FileRecords, JournalState};
use crate::autoindex::options::AutoindexOptions;
use crate::checkpoint::Checkpoint;
use crate::estimate::MIN_MEASURED_RUN_DURATION;
use crate::pipeline::{self, InputSet, PipelineConfig};
use crate::progress::ProgressUnit;
use crate::sinks::BulkSink;

/// Increments `unreadable_file_count` for each file that becomes unreadable and keeps its documents. If
/// `was_interrupted`, a previous run may have indexed documents that the journal does not count.
pub fn send_files(
    context: RunContext,
    state: &mut JournalState,
    files: &mut FileRecords,
    unreadable_file_count: &mut u64,
    was_interrupted: bool,
) -> Result<()> {
    let AutoindexOptions { input_reader, node, bulk_options, progress, cancellation, .. } = context.options;
    let pending_files = list_pending_files(files);
    let Some(first_file) = pending_files.first() else {
        progress.begin_phase("index", ProgressUnit::Bytes, 0, 0);
        return Ok(());
    };
    // The pipeline resumes archives. `PlannedFiles` resumes the other formats.
    let position =
        first_file.as_indexed().filter(|_| first_file.is_archive()).and_then(|indexed| indexed.position.clone());
    let inputs = PlannedFiles::new(input_reader, state, &pending_files);
    // If ids are unique in the input, an existing document with the same id is the same document.
    let sink = BulkSink::new(node, None, *bulk_options, was_interrupted || !inputs.may_have_duplicate_ids(), progress);
    let config = PipelineConfig {
        start: Checkpoint { file_index: 0, position },
        ..PipelineConfig::new(&inputs, &sink, "index", progress, cancellation)
    };
    let mut checkpoint_writer = CheckpointWriter {
        journal: context.journal,
        input_reader,
        pending_files: &pending_files,
        read_results: inputs.read_results(),
        state,
        files,
        unreadable_file_count,
    };
    let summary = pipeline::run(&config, &mut checkpoint_writer)?;
    if summary.wall_time >= MIN_MEASURED_RUN_DURATION {
        state.bytes_per_second = Some(summary.input_bytes as f64 / summary.wall_time.as_secs_f64());
        context.journal.save(state)?;
    }
    log::info!("{}", summary.format_summary());
    Ok(summary.ensure_not_cancelled()?)
}
