//! The arguments of `export`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::exit::{CommandOutcome, UsageError};
use super::options::command;
use super::runner::{JobOptions, run_with_progress};
use super::settings::Settings;
use super::values::{Count, DurationArg};
use crate::archive_source::ReadContext;
use crate::export::{ExportOptions, export_documents, select_compression};
use crate::sinks::OutputFormat;

command! { [content source spool tls progress]
    /// Write the documents that `index populate` would send, in order, as NDJSON. Uses no node and no records.
    #[argh(subcommand, name = "export")]
    pub struct ExportCommand {
        /// write exactly this many documents (default: all)
        #[argh(option, arg_name = "n")]
        doc_total: Option<Count>,
        /// the output file; the suffix .gz or .zst selects compression (default: stdout)
        #[argh(option, short = 'o', arg_name = "file")]
        output: Option<PathBuf>,
        /// bulk for a _bulk request body, or docs for one document per line (default: bulk)
        #[argh(option)]
        format: Option<OutputFormat>,
        /// stop cleanly after this duration, such as 50m
        #[argh(option, arg_name = "duration")]
        time_limit: Option<DurationArg>,
    }
}

impl ExportCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let spool_options = self.spool_arguments().resolve(settings)?;
        let document_spec = self.document_arguments().resolve_with_stdin(settings, Some(&spool_options.directory))?;
        let source = self.source_arguments().resolve(settings, &self.tls_arguments().resolve(settings)?)?;
        let output_path = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let options = ExportOptions {
            output_path,
            format: self.format.unwrap_or(OutputFormat::Bulk),
            compression: output_path.map(select_compression).transpose()?.flatten(),
            document_count: self.doc_total.map(|count| count.0),
            deadline: self.time_limit.and_then(|limit| Instant::now().checked_add(limit.0)),
        };
        let label = ("output", output_path.unwrap_or(Path::new("-")).display());
        let job_options =
            JobOptions { time_limit: self.time_limit, ..JobOptions::new("export", label, self.progress_arguments()) };
        run_with_progress(settings, job_options, |progress, cancellation| {
            let context = ReadContext { source, spool_options, progress, cancellation };
            export_documents(&document_spec, &context, &options).map(|()| CommandOutcome::Completed)
        })
    }
}
