//! The arguments of `autoindex`. Indexes a directory, or dispatches to a subcommand.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use argh::{ArgsInfo, FromArgs};

use super::map::MapCommand;
use super::remove::RemoveCommand;
use super::shared_options::{resolve_autoindex_node, resolve_journal_location, resolve_prefix};
use super::status::AutoindexStatusCommand;
use crate::autoindex::{self, AutoindexOptions, InputReader, PathFilter, RelationMode};
use crate::cli::decision::print_decision;
use crate::cli::exit::{CommandOutcome, UsageError, fail_with_usage_error};
use crate::cli::options::{ConnectionArguments, build_retry_policy, command, resolve_bulk_options};
use crate::cli::output::print_json;
use crate::cli::runner::{JobOptions, run_with_progress};
use crate::cli::settings::Settings;
use crate::cli::values::{BoundedNumber, DurationArg, SizeArg, WorkerCount};
use crate::node::{Node, NodeSettings};

command! { [limits connection tls progress]
    /// Index a directory of logs, JSON, tables, workbooks, databases, documents and archives. Run it again to
    /// synchronize the indices with the directory.
    #[argh(subcommand, name = "autoindex", example = "{command_name} ./logs --prefix app\n{command_name} map --prefix app")]
    pub struct AutoindexCommand {
        /// the directory to index; write ./map, ./status or ./remove for a directory of that name
        #[argh(positional, arg_name = "directory")]
        input_directory: Option<PathBuf>,
        /// the node's URL, or a comma-separated list for load balancing (default: http://localhost:9200)
        /// [VESIRO_INDEXER_NODE_URL]
        #[argh(option)]
        url: Option<String>,
        /// the prefix of the index names; use one prefix per directory (default: ax)
        #[argh(option)]
        prefix: Option<String>,
        /// the number of primary shards of each new dataset (default: 1)
        #[argh(option, arg_name = "n")]
        number_of_shards: Option<BoundedNumber<1, 1024>>,
        /// the number of replicas per shard of new indices (default: 0, or the minimum that the cluster accepts)
        #[argh(option, arg_name = "n")]
        number_of_replicas: Option<BoundedNumber<0, 1024>>,
        /// the journal's directory (default: one per cluster and prefix, under --records-path)
        #[argh(option, arg_name = "dir")]
        state_dir: Option<PathBuf>,
        /// skip paths that match this .gitignore pattern; repeatable
        #[argh(option, arg_name = "glob")]
        exclude: Vec<String>,
        /// index paths that match, even if they are hidden, in a .gitignore, or key or credential files; repeatable
        #[argh(option, arg_name = "glob")]
        include: Vec<String>,
        /// disregard .gitignore files
        #[argh(switch)]
        no_ignore: bool,
        /// follow symbolic links, also to targets outside the directory
        #[argh(switch)]
        follow_symlinks: bool,
        /// recreate the indices and send every file again
        #[argh(switch)]
        fresh: bool,
        /// keep running, and synchronize the indices whenever files change
        #[argh(switch)]
        watch: bool,
        /// permit the run to delete the documents of an emptied or large subdirectory, or most documents of the prefix
        #[argh(switch)]
        allow_delete: bool,
        /// whether the first row of every table is a header: yes or no (default: detected per file)
        #[argh(option, arg_name = "yes|no", from_str_fn(parse_yes_or_no))]
        header_row: Option<bool>,
        /// skip the detection of links, shared keys and time ranges
        #[argh(switch)]
        no_graph: bool,
        /// the maximum number of concurrent bulk requests (default: twice the cluster's write threads, reduced under
        /// backpressure) [VESIRO_INDEXER_WORKER_AMOUNT]
        #[argh(option, long = "workers", arg_name = "n")]
        worker_count: Option<WorkerCount>,
        /// the maximum size of a bulk request (default: 5MiB)
        #[argh(option, arg_name = "size")]
        bulk_size: Option<SizeArg>,
        /// stall timeout: fail if the node makes no progress for this duration (default: 600s)
        #[argh(option, long = "patience", arg_name = "duration")]
        stall_timeout: Option<DurationArg>,
        /// print the datasets, their field types and the junk as JSON, and write nothing
        #[argh(switch)]
        dry_run: bool,
        #[argh(subcommand)]
        subcommand: Option<Subcommand>,
    }
}

#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand)]
enum Subcommand {
    Status(AutoindexStatusCommand),
    Map(MapCommand),
    Remove(RemoveCommand),
}

impl AutoindexCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let has_subcommand_options = self.url.is_some()
            || self.prefix.is_some()
            || self.state_dir.is_some()
            || self.dry_run
            || self.connection_arguments() != ConnectionArguments::default();
        match (&self.subcommand, &self.input_directory) {
            (None, Some(_)) if self.watch && self.dry_run => {
                fail_with_usage_error("--watch cannot be combined with --dry-run")
            }
            (None, Some(input_directory)) => self.index_directory(settings, input_directory),
            (None, None) => {
                fail_with_usage_error("autoindex requires a directory, or the subcommand status, map or remove")
            }
            (Some(_), Some(_)) => fail_with_usage_error("the subcommands status, map and remove accept no directory"),
            (Some(_), None) if has_subcommand_options => {
                fail_with_usage_error("put the options after status, map or remove")
            }
            (Some(Subcommand::Status(command)), None) => command.run(settings),
            (Some(Subcommand::Map(command)), None) => command.run(settings),
            (Some(Subcommand::Remove(command)), None) => command.run(settings),
        }
    }

    fn index_directory(&self, settings: &Settings, input_directory: &Path) -> Result<u8, UsageError> {
        let node_settings = NodeSettings {
            retry_policy: build_retry_policy(self.stall_timeout),
            ..resolve_autoindex_node(settings, self.url.clone(), self.connection_arguments(), self.tls_arguments())?
        };
        let prefix = resolve_prefix(self.prefix.as_deref())?;
        let journal_location = resolve_journal_location(settings, self.state_dir.clone())?;
        let path_filter = PathFilter::new(&self.exclude, &self.include)?;
        let bulk_options = resolve_bulk_options(settings, self.worker_count, self.bulk_size)?;
        let limits = self.limit_arguments();
        let job_options = JobOptions {
            time_limit: limits.time_limit,
            is_dry_run: self.dry_run,
            ..JobOptions::new("autoindex", ("index", prefix), self.progress_arguments())
        };
        run_with_progress(settings, job_options, |progress, cancellation| {
            let input_directory = canonicalize_directory(input_directory)?;
            let node = Node::new(node_settings, cancellation.clone())?;
            let cluster_uuid = match self.dry_run {
                true => journal_location.fetch_cluster_uuid(&node),
                false => autoindex::wait_for_cluster_uuid(&node, prefix)?,
            };
            let options = AutoindexOptions {
                input_reader: InputReader::new(input_directory.clone(), self.follow_symlinks, cancellation.clone()),
                input_directory,
                path_filter,
                uses_gitignore: !self.no_ignore,
                is_fresh: self.fresh,
                header_row: self.header_row,
                allows_deletion: self.allow_delete,
                prefix: prefix.to_owned(),
                shard_count: self.number_of_shards.map_or(1, |count| count.0 as u32),
                replica_count: self.number_of_replicas.map(|count| count.0 as u32),
                state_dir: journal_location.find_state_dir(prefix, &node, cluster_uuid.as_deref()),
                relation_mode: if self.no_graph { RelationMode::Plain } else { RelationMode::Graph },
                max_minutes: limits.get_max_minutes(),
                node,
                cluster_uuid,
                bulk_options,
                progress: progress.clone(),
                cancellation: cancellation.clone(),
            };
            if self.dry_run {
                return print_json(&autoindex::dry_run(&options)?).map(|()| CommandOutcome::DryRun);
            }
            let result = if self.watch { autoindex::watch(options) } else { autoindex::run(&options) };
            let Err(error) = result else { return Ok(CommandOutcome::Completed) };
            print_decision(settings, &error.downcast()?, None).map(|()| CommandOutcome::NeedsDecision)
        })
    }
}

fn parse_yes_or_no(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "yes" => Ok(true),
        "no" => Ok(false),
        _ => Err("expected yes or no".into()),
    }
}

fn canonicalize_directory(path: &Path) -> Result<PathBuf> {
    let directory = path.canonicalize().with_context(|| format!("cannot open the directory {}", path.display()))?;
    ensure!(directory.is_dir(), "{} is not a directory; pass the directory that contains it", path.display());
    Ok(directory)
}
