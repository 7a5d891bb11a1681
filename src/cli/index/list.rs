//! `index list`: its arguments and its text output.

use crate::cancellation::CancellationToken;
use crate::cli::exit::UsageError;
use crate::cli::options::command;
use crate::cli::output::{print_json, print_table};
use crate::cli::runner::run_with_logging;
use crate::cli::settings::Settings;
use crate::index::list::{IndexOverview, list_indices};
use crate::node::{Node, NodeSettings};
use crate::progress::format_bytes;
use crate::state_store::{RunOutcome, StateStore};

const COLUMNS: [&str; 6] = ["index_name", "collection", "mapping", "documents", "size", "last_run"];

command! { []
    /// List the node's indices that this tool created. When piped, the table is tab-separated and has no header.
    #[argh(subcommand, name = "list")]
    pub struct ListIndicesCommand {
        /// print JSON
        #[argh(switch)]
        json: bool,
    }
}

impl ListIndicesCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        let state_store_path = settings.resolve_state_store_path()?;
        run_with_logging(settings, || {
            let state_store = StateStore::open_if_present(&state_store_path)?;
            let node = Node::new(node_settings, CancellationToken::default())?;
            let overviews = list_indices(&node, state_store.as_ref())?;
            if self.json { print_json(&overviews) } else { Ok(print_table(COLUMNS, overviews.iter().map(format_row))?) }
        })
    }
}

fn format_row(overview: &IndexOverview) -> [String; COLUMNS.len()] {
    let document_spec = &overview.spec.document_spec;
    let run_state = match overview.last_run.as_ref().map(|run| &run.outcome) {
        None => "none",
        Some(None) if overview.is_running => "running",
        Some(None) => "unfinished",
        Some(Some(RunOutcome::Failed(_))) => "failed",
        Some(Some(outcome)) => outcome.as_str(),
    };
    [
        overview.index_name.clone(),
        document_spec.selection.files.to_string(),
        document_spec.mapping.name().into(),
        overview.document_count.to_string(),
        overview.size_bytes.map_or("unknown".into(), |size| format_bytes(size as f64)),
        run_state.into(),
    ]
}
