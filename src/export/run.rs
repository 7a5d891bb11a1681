//! Runs the pipeline into a [`FileSink`], and commits the output file only if the export is complete.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Error, Result, anyhow};
use parking_lot::Mutex;

use super::destination::Destination;
use crate::archive_source::{ArchiveSource, ReadContext};
use crate::cancellation::Cancelled;
use crate::collection::FileList;
use crate::id_set::IdSet;
use crate::index_spec::DocumentSpec;
use crate::pipeline::{self, EndReason, Limit, NoopCheckpointStore, PipelineConfig, RunSummary, Sink};
use crate::sinks::{FileSink, OutputCompression, OutputFormat};

/// The memory with which repeated ids are found. The rest of the ids is in temporary files.
const ID_SET_BYTES: usize = 64 << 20;

pub struct ExportOptions<'a> {
    /// `None` selects stdout.
    pub output_path: Option<&'a Path>,
    pub format: OutputFormat,
    pub compression: Option<OutputCompression>,
    /// The exact number of documents to write. `None` writes all.
    pub document_count: Option<u64>,
    /// When `--time-limit` expires.
    pub deadline: Option<Instant>,
}

pub fn export_documents(document_spec: &DocumentSpec, context: &ReadContext, options: &ExportOptions) -> Result<()> {
    let name = options.output_path.map_or("stdout".into(), |path| path.display().to_string());
    let describe_write_error = || format!("cannot write {name}");
    let destination =
        Destination::open(options.output_path, context.cancellation).with_context(describe_write_error)?;
    let sink = FileSink {
        file: destination.file().try_clone()?,
        name: name.clone(),
        format: options.format,
        compression: options.compression,
    };
    let result = ArchiveSource::new(document_spec, context).and_then(|archive_source| {
        let files = Arc::new(archive_source.list_files("walk", document_spec.selection.files.may_grow())?);
        destination.ensure_not_input(&archive_source, &files)?;
        let id_set = document_spec.filters.dedupe.map(|_| create_id_set(context));
        let summary = run_pipeline(&archive_source, &files, options.document_count, &sink, id_set.as_ref())?;
        if summary.counts.document_count == 0 {
            sink.write_empty_member()?;
        }
        ensure_complete(&archive_source, &summary, None, options.document_count)
    });
    match (result, destination) {
        (Ok(()), Destination::File(file)) => file.commit().with_context(describe_write_error),
        (Err(error), Destination::File(_)) => Err(explain_discarded_output(error, &name, options.deadline)),
        (Err(error), Destination::Stream(_)) if is_broken_pipe(&error) => Ok(()),
        (result, Destination::Stream(_)) => result,
    }
}

/// Returns the set with which a run into a file finds repeated ids.
pub fn create_id_set(context: &ReadContext) -> Mutex<IdSet> {
    Mutex::new(IdSet::new(context.spool_options.directory.clone(), ID_SET_BYTES))
}

/// Passes the first `target_count` documents of `files` to `sink`, or all. With `id_set`, repeated ids are omitted.
pub fn run_pipeline(
    archive_source: &ArchiveSource,
    files: &Arc<FileList>,
    target_count: Option<u64>,
    sink: &dyn Sink,
    id_set: Option<&Mutex<IdSet>>,
) -> Result<RunSummary> {
    let (inputs, context) = (archive_source.build_inputs(files), archive_source.context);
    let config = PipelineConfig {
        limit: target_count.map_or(Limit::None, Limit::Documents),
        id_set,
        abort_on_rejection_rate: false,
        ..PipelineConfig::new(&inputs, sink, "index", context.progress, context.cancellation)
    };
    let summary = pipeline::run(&config, &mut NoopCheckpointStore)?;
    if summary.counts.document_count > 0 {
        log::info!("{}", summary.format_summary());
    }
    Ok(summary)
}

/// Fails if the run was cancelled, or if its input ended before `target_count`.
pub fn ensure_complete(
    archive_source: &ArchiveSource,
    summary: &RunSummary,
    partition: Option<u32>,
    target_count: Option<u64>,
) -> Result<()> {
    summary.ensure_not_cancelled()?;
    if target_count.is_some() && matches!(summary.end_reason, EndReason::EndOfInput) {
        return Err(archive_source.build_exhausted_error(
            partition,
            summary.counts.document_count,
            target_count,
            &summary.rejection_counts,
        ));
    }
    Ok(())
}

fn is_broken_pipe(error: &Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe)
}

/// An expired `--time-limit` is an error here, because an export cannot be resumed.
pub fn explain_discarded_output(error: Error, name: &str, deadline: Option<Instant>) -> Error {
    let message = format!("{name} was not written, and any earlier file of that name is unchanged");
    if !error.is::<Cancelled>() {
        error.context(message)
    } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
        anyhow!("{message}: --time-limit expired before the export was complete. Raise it, or lower --doc-total")
    } else {
        // The CLI prints no error for a run that a signal cancelled.
        log::error!("{message}: the export was interrupted");
        error
    }
}
