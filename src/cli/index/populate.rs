//! `index populate`: resolves the target, the partition and the other options of a run.

use jiff::Timestamp;

use crate::archive_source::ReadContext;
use crate::cli::decision::print_smaller_target_decision;
use crate::cli::exit::{CommandOutcome, UsageError, fail_with_usage_error};
use crate::cli::options::{
    build_retry_policy, command, find_requested_partition, resolve_bulk_options, resolve_index_selector,
    resolve_partition,
};
use crate::cli::output::print_json;
use crate::cli::runner::{JobOptions, run_with_progress};
use crate::cli::settings::Settings;
use crate::cli::values::{BoundedNumber, Count, SizeArg, WorkerCount};
use crate::index::populate::{self, PopulateOptions, PopulateOutcome, StartAttempt};
use crate::index::{IndexSelector, ManagedIndex};
use crate::index_spec::IndexSpec;
use crate::node::{Node, NodeSettings};
use crate::state_store::{StateStore, TargetRequest};

command! { [limits source spool progress report]
    /// Add documents to an index, resuming from its checkpoint. With no target, add all remaining documents.
    #[argh(
        subcommand,
        name = "populate",
        example = "{command_name} --index-name web --doc-total 10m --object-source https
{command_name} --index-name web --doc-total 10m --object-source https --force-merge 1 --report run.html
{command_name} --index-name web --doc-delta 100k --object-source https --quiet --metrics-file web.prom"
    )]
    pub struct PopulateCommand {
        /// the name of the index to populate [VESIRO_INDEXER_INDEX_NAME]
        #[argh(option, arg_name = "name")]
        index_name: Option<String>,
        /// the uuid of the index to populate
        #[argh(option)]
        uuid: Option<String>,
        /// add exactly this many documents; after an unfinished run, the same number completes that run
        #[argh(option, arg_name = "n")]
        doc_delta: Option<Count>,
        /// add documents until the index has exactly this many; idempotent
        #[argh(option, arg_name = "n")]
        doc_total: Option<Count>,
        /// add documents until the primary shards have this size after merging, such as 50GB or 1TiB
        #[argh(option, arg_name = "size")]
        target_size: Option<SizeArg>,
        /// with --target-size: skip the final force merge, which leaves the index larger than the target
        #[argh(switch)]
        no_merge: bool,
        /// end with at most this many segments per shard and no recovery source, even if no document is missing
        #[argh(option, long = "force-merge", arg_name = "n")]
        max_segment_count: Option<BoundedNumber<1, 1_000_000>>,
        /// the maximum number of concurrent bulk requests (default: twice the cluster's write threads, reduced under
        /// backpressure) [VESIRO_INDEXER_WORKER_AMOUNT]
        #[argh(option, long = "worker-amount", arg_name = "n")]
        worker_count: Option<WorkerCount>,
        /// the maximum size of a bulk request (default: 5MiB)
        #[argh(option, arg_name = "size")]
        bulk_size: Option<SizeArg>,
        /// refresh the index at the end, even with --no-verify
        #[argh(switch)]
        refresh_when_done: bool,
        /// skip the final refresh, count check and read-back
        #[argh(switch)]
        no_verify: bool,
        /// print the plan as JSON, and write nothing
        #[argh(switch)]
        dry_run: bool,
        /// the zero-based partition to populate (default: JOB_COMPLETION_INDEX, else SLURM_ARRAY_TASK_ID)
        #[argh(option, arg_name = "i")]
        partition: Option<BoundedNumber<0, 1023>>,
        /// set the replica count to 0 during the run, and restore it at the end
        #[argh(switch)]
        defer_replicas: bool,
    }
}

impl PopulateCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        let selector = resolve_index_selector(settings, &self.index_name, &self.uuid)?;
        let request = self.resolve_target()?;
        let bulk_options = resolve_bulk_options(settings, self.worker_count, self.bulk_size)?;
        let state_store_path = settings.resolve_state_store_path()?;
        let node_settings = NodeSettings { retry_policy: build_retry_policy(self.stall_timeout), ..node_settings };
        let mut source = self.source_arguments().resolve(settings, &node_settings.tls)?;
        let spool_options = self.spool_arguments().resolve(settings)?;
        if self.dry_run && source.caches_downloads() {
            source.cache = None;
        }
        let limits = self.limit_arguments();
        let report_writer = self.report_arguments().resolve(settings, request, self.dry_run)?;
        let job_options = JobOptions {
            time_limit: limits.time_limit,
            report_writer: Some(&report_writer),
            is_dry_run: self.dry_run,
            ..JobOptions::new("populate", ("index", selector.as_str()), self.progress_arguments())
        };
        let job_options = job_options.with_partition_label(find_requested_partition(settings, self.partition));
        run_with_progress(settings, job_options, |progress, cancellation| {
            let state_store = match self.dry_run {
                true => StateStore::open_if_present(&state_store_path)?,
                false => Some(StateStore::open(&state_store_path)?),
            };
            let node = Node::new(node_settings, cancellation.clone())?;
            let select_partition = |name: &str, spec: &IndexSpec| {
                resolve_partition(settings, self.partition, name, spec.partition_count, request)
            };
            let attempt = StartAttempt {
                store: state_store.as_ref().filter(|_| !self.dry_run),
                node: &node,
                started: Timestamp::now(),
                request,
                select_partition: &|record| select_partition(&record.index_name, &record.spec).ok(),
                cancellation,
            };
            let index = ManagedIndex::open(&node, state_store.as_ref(), &selector)
                .inspect_err(|error| attempt.record_failure(&selector, error))?;
            let uuid_selector = IndexSelector::Uuid(index.uuid().into());
            let options = PopulateOptions {
                request,
                partition: select_partition(index.name(), index.spec())?,
                bulk_options,
                should_refresh: self.refresh_when_done,
                should_verify: !self.no_verify,
                should_defer_replicas: self.defer_replicas,
                max_segment_count: self.get_max_segment_count(),
                max_minutes: limits.get_max_minutes(),
            };
            let context = ReadContext { source, spool_options, progress, cancellation };
            let Some(state_store) = state_store.as_ref().filter(|_| !self.dry_run) else {
                print_json(&populate::dry_run(&index, state_store.as_ref(), &context, &options)?)?;
                return Ok(CommandOutcome::DryRun);
            };
            let result = populate::run(index, state_store, &context, &options, &report_writer);
            match result.inspect_err(|error| attempt.record_failure(&uuid_selector, error))? {
                PopulateOutcome::Completed => Ok(CommandOutcome::Completed),
                PopulateOutcome::NeedsDecision { exceeded, reachable_document_count } => {
                    print_smaller_target_decision(settings, &exceeded, reachable_document_count)
                        .map(|()| CommandOutcome::NeedsDecision)
                }
            }
        })
    }

    fn resolve_target(&self) -> Result<TargetRequest, UsageError> {
        let request = match (self.doc_delta, self.doc_total, self.target_size) {
            (None, None, None) => TargetRequest::Everything,
            (Some(count), None, None) => TargetRequest::DocDelta(count.0),
            (None, Some(count), None) => TargetRequest::DocTotal(count.0),
            (None, None, Some(size)) => TargetRequest::TargetSize(size.0),
            _ => return fail_with_usage_error("--doc-delta, --doc-total and --target-size are mutually exclusive"),
        };
        if self.no_merge && self.target_size.is_none() {
            return fail_with_usage_error("--no-merge requires --target-size");
        }
        if self.no_merge && self.max_segment_count.is_some() {
            return fail_with_usage_error("--no-merge and --force-merge are mutually exclusive");
        }
        Ok(request)
    }

    fn get_max_segment_count(&self) -> Option<usize> {
        match self.target_size {
            // The size is measured with one segment.
            Some(_) => (!self.no_merge).then_some(1),
            None => self.max_segment_count.map(|count| count.0 as usize),
        }
    }
}
