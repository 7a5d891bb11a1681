//! `index verify`: its arguments, its text output, and the differences that make it fail.

use std::io;

use anyhow::{Result, ensure};

use crate::archive_source::ReadContext;
use crate::cli::exit::{CommandOutcome, UsageError};
use crate::cli::options::{build_retry_policy, command, resolve_bulk_options, resolve_index_selector};
use crate::cli::output::{print_json, print_line};
use crate::cli::runner::{JobOptions, run_with_progress};
use crate::cli::settings::Settings;
use crate::cli::values::WorkerCount;
use crate::index::ManagedIndex;
use crate::index::verify::{self, VerifyReport};
use crate::node::{Node, NodeSettings};
use crate::state_store::StateStore;

command! { [source spool progress]
    /// Check that an index contains every expected document, and no other.
    #[argh(subcommand, name = "verify")]
    pub struct VerifyCommand {
        /// the name of the index to verify [VESIRO_INDEXER_INDEX_NAME]
        #[argh(option, arg_name = "name")]
        index_name: Option<String>,
        /// the uuid of the index to verify
        #[argh(option)]
        uuid: Option<String>,
        /// send the missing documents, and those that the node rejected earlier
        #[argh(switch)]
        repair: bool,
        /// the maximum number of concurrent requests (default: twice the cluster's write threads)
        /// [VESIRO_INDEXER_WORKER_AMOUNT]
        #[argh(option, long = "worker-amount", arg_name = "n")]
        worker_count: Option<WorkerCount>,
        /// print the report as JSON
        #[argh(switch)]
        json: bool,
    }
}

impl VerifyCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        let selector = resolve_index_selector(settings, &self.index_name, &self.uuid)?;
        let bulk_options = resolve_bulk_options(settings, self.worker_count, None)?;
        let state_store_path = settings.resolve_state_store_path()?;
        let node_settings = NodeSettings { retry_policy: build_retry_policy(self.stall_timeout), ..node_settings };
        let source = self.source_arguments().resolve(settings, &node_settings.tls)?;
        let spool_options = self.spool_arguments().resolve(settings)?;
        let job_options = JobOptions::new("verify", ("index", selector.as_str()), self.progress_arguments());
        run_with_progress(settings, job_options, |progress, cancellation| {
            let state_store = StateStore::open(&state_store_path)?;
            let node = Node::new(node_settings, cancellation.clone())?;
            let index = ManagedIndex::open(&node, Some(&state_store), &selector)?;
            let context = ReadContext { source, spool_options, progress, cancellation };
            let report = verify::run(index, &state_store, &context, bulk_options, self.repair)?;
            match self.json {
                true => print_json(&report)?,
                false => print_report(&report)?,
            }
            ensure_no_differences(&report).map(|()| CommandOutcome::Completed)
        })
    }
}

fn print_report(report: &VerifyReport) -> io::Result<()> {
    for (label, ids) in [("missing", &report.missing_ids), ("surplus", &report.surplus_ids)] {
        ids.iter().try_for_each(|id| print_line(format_args!("{label} {}", id.escape_debug())))?;
    }
    print_line(format_args!(
        "expected={} live={} missing={} surplus={} repaired={}",
        report.expected_count, report.live_count, report.missing_count, report.surplus_count, report.repaired_count
    ))
}

fn ensure_no_differences(report: &VerifyReport) -> Result<()> {
    let VerifyReport { missing_count, surplus_count, duplicate_count, .. } = *report;
    ensure!(
        missing_count + surplus_count == 0,
        "{missing_count} documents are missing and {surplus_count} are surplus; use --repair to send the missing \
         documents, and delete the surplus documents manually"
    );
    ensure!(
        duplicate_count == 0,
        "{duplicate_count} records repeat the id of another record, and a partitioned index cannot replace them with \
         further records. Remove them from the files, or use an index with one partition"
    );
    Ok(())
}
