//! `index status`: its arguments and its text output.

use anyhow::{Result, bail};

use crate::cancellation::CancellationToken;
use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::options::{command, resolve_index_selector};
use crate::cli::output::{print_json, print_line};
use crate::cli::runner::run_with_logging;
use crate::cli::settings::Settings;
use crate::cli::values::DurationArg;
use crate::index::ManagedIndex;
use crate::index::check::list_problems;
use crate::index::status::{FilePosition, IndexStatus, get_status};
use crate::node::{Node, NodeSettings};
use crate::progress::format_bytes;
use crate::state_store::{RunTarget, StateStore};
use crate::text::replace_control_characters;

command! { []
    /// Show an index's recipe, counts, size, position and last run. Can be used during a run.
    #[argh(subcommand, name = "status", example = "{command_name} --index-name web --check --max-age 26h")]
    pub struct IndexStatusCommand {
        /// the name of the index to show [VESIRO_INDEXER_INDEX_NAME]
        #[argh(option, arg_name = "name")]
        index_name: Option<String>,
        /// the uuid of the index to show
        #[argh(option)]
        uuid: Option<String>,
        /// print JSON
        #[argh(switch)]
        json: bool,
        /// exit with 1 if the last run has failed, or if the node's document count differs from the recorded one
        #[argh(switch)]
        check: bool,
        /// with --check: also exit with 1 if no run has been active within this duration, such as 26h
        #[argh(option, arg_name = "duration")]
        max_age: Option<DurationArg>,
    }
}

impl IndexStatusCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        if self.max_age.is_some() && !self.check {
            return fail_with_usage_error("--max-age requires --check");
        }
        let selector = resolve_index_selector(settings, &self.index_name, &self.uuid)?;
        let state_store_path = settings.resolve_state_store_path()?;
        run_with_logging(settings, || {
            let state_store = StateStore::open_if_present(&state_store_path)?;
            let node = Node::new(node_settings, CancellationToken::default())?;
            let index = ManagedIndex::open(&node, state_store.as_ref(), &selector)?;
            let (store, max_age) = (state_store.as_ref(), self.max_age.map(|age| age.0));
            // First, because the check refreshes the index.
            let problems = self.check.then(|| list_problems(&index, store, max_age)).transpose()?;
            let status = IndexStatus { problems, ..get_status(&index, store)? };
            if self.json { print_json(&status) } else { print_status(&status) }?;
            match status.problems.unwrap_or_default().split_last() {
                None => Ok(()),
                Some((last_problem, others)) => {
                    others.iter().for_each(|problem| log::error!("{problem}"));
                    bail!("{last_problem}")
                }
            }
        })
    }
}

fn print_status(status: &IndexStatus) -> Result<()> {
    let (spec, document_spec) = (&status.spec, &status.spec.document_spec);
    let print_row =
        |label: &str, text: String| print_line(format_args!("{label:<13}{}", replace_control_characters(&text)));
    print_row("index", format!("{} ({})", status.index_name, status.uuid))?;
    let seed = document_spec.selection.seed.map_or(String::new(), |seed| format!(", seed {seed}"));
    print_row("recipe", format!("{}{seed}, mapping {}", document_spec.selection.files, document_spec.mapping.name()))?;
    if document_spec.filters != Default::default() {
        print_row("filters", document_spec.filters.to_string())?;
    }
    let shard_count = status.number_of_shards.unwrap_or(spec.number_of_shards.into());
    let replica_count = status.number_of_replicas.unwrap_or(spec.number_of_replicas.into());
    let (codec, source) = (&status.codec, if status.enable_source { "on" } else { "off" });
    print_row("settings", format!("shards {shard_count}, replicas {replica_count}, codec {codec}, _source {source}"))?;
    print_row(
        "documents",
        format!("{} recorded, {} live, {} junk", status.document_count, status.live_count, status.invalid_record_count),
    )?;
    print_row("size", status.size_bytes.map_or("unknown".into(), |size| format_bytes(size as f64)))?;
    let segment_counts = status.segment_count.zip(status.max_segments_per_shard);
    print_row(
        "segments",
        segment_counts.map_or("unknown".into(), |(total, max_count)| format!("{total}, at most {max_count} per shard")),
    )?;
    match &status.position {
        Some(position) => print_row("position", format_position(position, status.pending_target))?,
        None => status.partitions.iter().try_for_each(|partition| {
            let position = format_position(&partition.position, partition.pending_target);
            let label = format!("partition {}", partition.partition);
            print_row(&label, format!("{} documents, {position}", partition.document_count))
        })?,
    }
    if let Some(run) = &status.last_run {
        let missing_outcome = match (status.is_running, status.may_run_elsewhere) {
            (true, _) => "running",
            (false, true) => "killed, or running on another machine",
            (false, false) => "killed",
        };
        let outcome = run.outcome.as_ref().map_or(missing_outcome, |outcome| outcome.as_str());
        let text = format!("{:.0}, {}, {} documents: {outcome}", run.started, run.request, run.document_count);
        print_row("last run", text)?;
    }
    Ok(print_row("running", status.lock_holder.as_ref().map_or("no".into(), |holder| format!("yes, {holder}")))?)
}

fn format_position(position: &FilePosition, pending_target: Option<RunTarget>) -> String {
    let total = position.file_count.map_or(String::new(), |file_count| format!(" of {file_count}"));
    let location =
        position.file.as_ref().map_or(String::new(), |file| format!(", at offset {} of {file}", position.offset));
    let target = pending_target.map_or(String::new(), |target| format!("; unfinished run with {}", target.request));
    format!("{}{total} files done{location}{target}", position.completed_file_count)
}
