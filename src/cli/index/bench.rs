//! `index bench`: its arguments and its table.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;
use std::str::FromStr;

use crate::archive_source::ReadContext;
use crate::bench::{self, BenchOptions, BenchResults, CombinationResult};
use crate::cli::exit::{CommandOutcome, UsageError, fail_with_usage_error};
use crate::cli::options::{build_retry_policy, command};
use crate::cli::output::{print_json, print_line};
use crate::cli::runner::{JobOptions, run_with_progress};
use crate::cli::settings::Settings;
use crate::cli::values::{BoundedNumber, SizeArg, WorkerCount};
use crate::lucene::MAX_DOCUMENTS_PER_SHARD;
use crate::node::{Node, NodeSettings};

const DEFAULT_ROUND_COUNT: usize = 3;
/// A smaller value has lost its unit, as the 1 in `1,5MB` has.
const MIN_BULK_BYTES: u64 = 1000;

command! { [content layout source spool progress]
    /// Find the fastest --bulk-size and --worker-amount for a cluster. Leaves no index behind.
    #[argh(
        subcommand,
        name = "bench",
        example = "{command_name} --collection cc-wet2024 --doc-total 200k --object-source https --bulk-size 1MB,5MB,20MB --worker-amount 4,8,16"
    )]
    pub struct BenchCommand {
        /// the number of documents in each trial; they are staged in --spool-dir
        #[argh(option, arg_name = "n")]
        doc_total: BoundedNumber<1, MAX_DOCUMENTS_PER_SHARD>,
        /// the sizes of a bulk request to compare, separated by commas (default: 1MiB,5MiB,15MiB)
        #[argh(option, long = "bulk-size", arg_name = "sizes")]
        bulk_sizes: Vec<String>,
        /// the numbers of concurrent requests to compare (default: half, once and twice the default of `populate`)
        #[argh(option, long = "worker-amount", arg_name = "counts")]
        worker_counts: Vec<String>,
        /// the number of trials of each combination (default: 3)
        #[argh(option, long = "repeat", arg_name = "n")]
        round_count: Option<BoundedNumber<1, 1000>>,
        /// the number of replicas per shard (default: 0, or the minimum that the cluster accepts)
        /// [VESIRO_INDEXER_NUMBER_OF_REPLICAS]
        #[argh(option, arg_name = "n")]
        number_of_replicas: Option<BoundedNumber<0, 1024>>,
        /// print the results as JSON
        #[argh(switch)]
        json: bool,
    }
}

impl BenchCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        let document_spec = self.document_arguments().resolve(settings)?;
        let replica_count =
            settings.resolve(self.number_of_replicas, "NUMBER_OF_REPLICAS")?.map(|count| count.0 as u32);
        let (spec, replica_count) = self.layout_arguments().resolve(settings, document_spec, replica_count)?;
        if spec.partition_count > 1 {
            return fail_with_usage_error("index bench runs in one process; remove --partitions");
        }
        let options = BenchOptions {
            spec,
            replica_count,
            document_count: self.doc_total.0,
            bulk_sizes: parse_list("--bulk-size", &self.bulk_sizes, |size: SizeArg| size.0)?,
            worker_counts: parse_list("--worker-amount", &self.worker_counts, |count: WorkerCount| count.0 as usize)?,
            round_count: self.round_count.map_or(DEFAULT_ROUND_COUNT, |count| count.0 as usize),
        };
        if let Some(bytes) = options.bulk_sizes.iter().find(|bytes| **bytes < MIN_BULK_BYTES) {
            return fail_with_usage_error(format!(
                "--bulk-size lists {bytes} bytes; give each size its unit, as in 1MB,5MB"
            ));
        }
        let node_settings = NodeSettings { retry_policy: build_retry_policy(self.stall_timeout), ..node_settings };
        let source = self.source_arguments().resolve(settings, &node_settings.tls)?;
        let spool_options = self.spool_arguments().resolve(settings)?;
        let job_options = JobOptions::new("bench", ("node", &node_settings.urls[0]), self.progress_arguments());
        run_with_progress(settings, job_options, |progress, cancellation| {
            let node = Node::new(node_settings, cancellation.clone())?;
            let results = bench::run(&node, &ReadContext { source, spool_options, progress, cancellation }, options)?;
            match self.json {
                true => print_json(&results)?,
                false => print_results(&results)?,
            }
            Ok(CommandOutcome::Completed)
        })
    }
}

/// Returns the distinct values of a repeated, comma-separated option in ascending order.
fn parse_list<Arg: FromStr<Err: Display>, Value: Ord>(
    option: &str,
    arguments: &[String],
    get_value: fn(Arg) -> Value,
) -> Result<Vec<Value>, UsageError> {
    let items = arguments.iter().flat_map(|argument| argument.split_terminator(','));
    let values = items.map(|item| {
        item.parse().map(get_value).map_err(|error| UsageError(format!("{option} has an invalid value: {error}")))
    });
    Ok(values.collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
}

fn print_results(results: &BenchResults) -> io::Result<()> {
    let print_row = |cells: [String; 10]| print_line(cells.map(|cell| format!("{cell:>11}")).concat());
    let header =
        ["bulk size", "workers", "median/s", "min/s", "max/s", "spread", "p50 ms", "p99 ms", "retries", "limited by"];
    print_row(header.map(String::from))?;
    for result @ CombinationResult { combination, bulk_latency_ms: latency, .. } in &results.results {
        print_row([
            combination.format_bulk_size(),
            combination.worker_count.to_string(),
            format!("{:.0}", result.documents_per_second),
            format!("{:.0}", result.min_documents_per_second),
            format!("{:.0}", result.max_documents_per_second),
            if results.round_count > 1 { format!("{:.0}%", 100.0 * result.spread) } else { "-".into() },
            latency.map_or("-".into(), |latency| format!("{:.0}", latency.p50)),
            latency.map_or("-".into(), |latency| format!("{:.0}", latency.p99)),
            result.bulk_retries.to_string(),
            result.bottleneck.into(),
        ])?;
    }
    print_line(format_args!("\nbest: {}", results.best.options))?;
    results
        .best
        .overlapping
        .iter()
        .try_for_each(|other| print_line(format_args!("within its spread: {}", other.format_options())))
}
