//! `build`: resolves the recipe, the target and the resources of a build.

use std::num::NonZero;
use std::path::PathBuf;

use super::decision::print_smaller_target_decision;
use super::exit::{CommandOutcome, UsageError, fail_with_usage_error};
use super::options::{command, find_requested_partition, resolve_node_settings, resolve_partition};
use super::output::print_json;
use super::runner::{JobOptions, run_with_progress};
use super::settings::Settings;
use super::values::{BoundedNumber, Count, SizeArg};
use crate::archive_source::ReadContext;
use crate::build::{self, BuildOptions, BuildOutcome, MIN_MEMORY_BYTES, Resources, derive_schema};
use crate::node::Node;
use crate::restore::check_nodes_for_build;
use crate::snapshot::{BuildSpec, NodeVersion, OutputDirectory, Product};
use crate::state_store::TargetRequest;

const DEFAULT_SEGMENT_BYTES: u64 = 5_000_000_000;
const MIN_SEGMENT_BYTES: u64 = 10_000;
const DEFAULT_MEMORY_BYTES: u64 = 1 << 30;

command! { [content layout limits source spool connection tls progress report]
    /// Write an index as a snapshot, without a node. `index restore` then loads it into a cluster.
    #[argh(
        subcommand,
        name = "build",
        example = "{command_name} --collection cc-wet2024-shuffled --doc-total 10m --object-source https --output /srv/repo/web"
    )]
    pub struct BuildCommand {
        /// the directory for the snapshot and the build's checkpoint: a new or empty one, or an earlier build to extend
        #[argh(option, short = 'o', arg_name = "dir")]
        output: PathBuf,
        /// write exactly this many documents (default: all)
        #[argh(option, arg_name = "n")]
        doc_total: Option<Count>,
        /// write documents until the Lucene files have this size, such as 50GB or 1TiB
        #[argh(option, arg_name = "size")]
        target_size: Option<SizeArg>,
        /// the oldest node that must read the index, such as opensearch-3.6 or elasticsearch-9.2 (default:
        /// opensearch-3.3)
        #[argh(option, arg_name = "name")]
        node_version: Option<NodeVersion>,
        /// instead of --node-version: ask this node for its version, and check that it can restore
        #[argh(option, arg_name = "url")]
        node_url: Option<String>,
        /// the approximate size of a full segment; a smaller shard is one segment (default: 5GB)
        #[argh(option, arg_name = "size")]
        segment_size: Option<SizeArg>,
        /// the peak memory, at least 256MB (default: 1GiB)
        #[argh(option, arg_name = "size")]
        memory_limit: Option<SizeArg>,
        /// the number of threads (default: all cores, if --memory-limit has 32MiB for each)
        #[argh(option, long = "threads", arg_name = "n")]
        thread_count: Option<BoundedNumber<1, 1024>>,
        /// the zero-based partition to build (default: JOB_COMPLETION_INDEX, else SLURM_ARRAY_TASK_ID)
        #[argh(option, arg_name = "i")]
        partition: Option<BoundedNumber<0, 1023>>,
        /// print the plan as JSON, and write nothing
        #[argh(switch)]
        dry_run: bool,
    }
}

impl BuildCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let index_spec =
            self.layout_arguments().resolve(settings, self.document_arguments().resolve(settings)?, None)?.0;
        let (mut schema, stored_fields_mode) = derive_schema(&index_spec)?;
        let request = self.resolve_target()?;
        let partition = resolve_partition(settings, self.partition, "the build", index_spec.partition_count, request)?;
        let (segment_bytes, memory_bytes) = self.resolve_sizes()?;
        let core_count = std::thread::available_parallelism().map_or(1, NonZero::get);
        let thread_count = self.thread_count.map_or(core_count, |count| count.0 as usize);
        let resources = Resources::new(memory_bytes, thread_count, index_spec.number_of_shards);
        let resolve_node =
            |urls| resolve_node_settings(settings, urls, self.connection_arguments(), self.tls_arguments());
        let node_settings = self.node_url.as_deref().map(resolve_node).transpose()?;
        if node_settings.is_some() && self.node_version.is_some() {
            return fail_with_usage_error("--node-version and --node-url are mutually exclusive");
        }
        let mut source = self.source_arguments().resolve(settings, &self.tls_arguments().resolve(settings)?)?;
        if self.dry_run && source.caches_downloads() {
            source.cache = None;
        }
        let (spool_options, limits) = (self.spool_arguments().resolve(settings)?, self.limit_arguments());
        let report_writer = self.report_arguments().resolve(settings, request, self.dry_run)?;
        let job_options = JobOptions {
            time_limit: limits.time_limit,
            thread_count: resources.thread_count,
            report_writer: Some(&report_writer),
            is_dry_run: self.dry_run,
            ..JobOptions::new("build", ("output", self.output.display()), self.progress_arguments())
        };
        let job_options = job_options.with_partition_label(find_requested_partition(settings, self.partition));
        run_with_progress(settings, job_options, |progress, cancellation| {
            if resources.thread_count < thread_count {
                log::warn!(
                    "--memory-limit suffices for {} of {thread_count} threads; raise it",
                    resources.thread_count
                );
            }
            let output = OutputDirectory::new(&self.output)?;
            let node_version = match node_settings {
                Some(node_settings) => {
                    check_nodes_for_build(&Node::new(node_settings, cancellation.clone())?, &output.path)?
                }
                None => self.node_version.unwrap_or(Product::OpenSearch.get_oldest_version()),
            };
            if node_version.records_ignored_fields() {
                schema.add_ignored_field();
            }
            let options = BuildOptions {
                output,
                spec: BuildSpec { index_spec, node_version, segment_bytes },
                schema: schema.into(),
                stored_fields_mode,
                request,
                partition,
                resources,
                max_minutes: limits.get_max_minutes(),
                is_dry_run: self.dry_run,
            };
            match build::run(&options, &ReadContext { source, spool_options, progress, cancellation }, &report_writer)?
            {
                BuildOutcome::Completed => Ok(CommandOutcome::Completed),
                BuildOutcome::DryRun(plan) => print_json(&plan).map(|()| CommandOutcome::DryRun),
                BuildOutcome::NeedsDecision { exceeded, reachable_document_count } => {
                    print_smaller_target_decision(settings, &exceeded, reachable_document_count)
                        .map(|()| CommandOutcome::NeedsDecision)
                }
            }
        })
    }

    fn resolve_target(&self) -> Result<TargetRequest, UsageError> {
        match (self.doc_total, self.target_size) {
            (None, None) => Ok(TargetRequest::Everything),
            (Some(count), None) => Ok(TargetRequest::DocTotal(count.0)),
            (None, Some(size)) => Ok(TargetRequest::TargetSize(size.0)),
            _ => fail_with_usage_error("--doc-total and --target-size are mutually exclusive"),
        }
    }

    /// Returns the segment size and the memory limit.
    fn resolve_sizes(&self) -> Result<(u64, u64), UsageError> {
        let segment_bytes = self.segment_size.map_or(DEFAULT_SEGMENT_BYTES, |size| size.0);
        match self.memory_limit.map_or(DEFAULT_MEMORY_BYTES, |size| size.0) {
            _ if segment_bytes < MIN_SEGMENT_BYTES => fail_with_usage_error("--segment-size must be at least 10KB"),
            ..MIN_MEMORY_BYTES => fail_with_usage_error("--memory-limit must be at least 256MB"),
            memory_bytes => Ok((segment_bytes, memory_bytes)),
        }
    }
}
