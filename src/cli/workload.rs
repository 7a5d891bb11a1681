//! The arguments of `workload`.

use std::path::PathBuf;
use std::time::Instant;

use super::exit::{CommandOutcome, UsageError};
use super::options::command;
use super::runner::{JobOptions, run_with_progress};
use super::settings::Settings;
use super::values::{BoundedNumber, DurationArg};
use crate::archive_source::ReadContext;
use crate::workload::{WorkloadFormat, WorkloadSpec, check_directory_name, check_queried_fields, write_workload};

const DEFAULT_QUERY_COUNT: usize = 1000;

command! { [content layout source spool tls progress]
    /// Write a workload for OpenSearch Benchmark, or a Rally track: the documents, the index body, and queries drawn
    /// from the documents. Uses no node and no records.
    #[argh(
        subcommand,
        name = "workload",
        example = "{command_name} --collection cc-wet2024-shuffled --doc-total 1m --object-source https --output web-workload"
    )]
    pub struct WorkloadCommand {
        /// the directory to write: a new or empty one, with no dot in its name
        #[argh(option, short = 'o', arg_name = "dir")]
        output: PathBuf,
        /// the number of documents in the corpus. The queries have hits in an index of at least this size
        #[argh(option, arg_name = "n")]
        doc_total: BoundedNumber<1, { i64::MAX as u64 / 2 }>,
        /// osb for OpenSearch Benchmark, or rally (default: osb)
        #[argh(option)]
        format: Option<WorkloadFormat>,
        /// the number of distinct queries, divided among ten query types; at most 100k (default: 1000)
        #[argh(option, arg_name = "n")]
        query_count: Option<BoundedNumber<1, 100_000>>,
        /// another seed draws other queries from the same documents (default: 0)
        #[argh(option, arg_name = "n")]
        query_seed: Option<u64>,
        /// fail and write nothing after this duration, such as 50m
        #[argh(option, arg_name = "duration")]
        time_limit: Option<DurationArg>,
    }
}

impl WorkloadCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let document_spec = self.document_arguments().resolve(settings)?;
        let spec = WorkloadSpec {
            index_spec: self.layout_arguments().resolve(settings, document_spec, None)?.0,
            format: self.format.unwrap_or(WorkloadFormat::Osb),
            document_count: self.doc_total.0,
            query_count: self.query_count.map_or(DEFAULT_QUERY_COUNT, |count| count.0 as usize),
            query_seed: self.query_seed.unwrap_or_default(),
        };
        check_queried_fields(&spec.index_spec)?;
        check_directory_name(&self.output)?;
        let source = self.source_arguments().resolve(settings, &self.tls_arguments().resolve(settings)?)?;
        let spool_options = self.spool_arguments().resolve(settings)?;
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit.0));
        let label = ("output", self.output.display());
        let job_options =
            JobOptions { time_limit: self.time_limit, ..JobOptions::new("workload", label, self.progress_arguments()) };
        run_with_progress(settings, job_options, |progress, cancellation| {
            let context = ReadContext { source, spool_options, progress, cancellation };
            write_workload(&spec, &self.output, &context, deadline).map(|()| CommandOutcome::Completed)
        })
    }
}
