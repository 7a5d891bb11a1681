//! `autoindex status`: its arguments and its text output.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use anyhow::anyhow;

use super::shared_options::{resolve_autoindex_node, resolve_journal_location, resolve_prefix};
use crate::autoindex::{self, AutoindexStatus};
use crate::cancellation::CancellationToken;
use crate::cli::exit::UsageError;
use crate::cli::options::command;
use crate::cli::output::{print_json, print_line};
use crate::cli::runner::run_with_logging;
use crate::cli::settings::Settings;
use crate::node::Node;
use crate::progress::format_bytes;
use crate::text::replace_control_characters;

command! { [connection tls]
    /// Show the journal's counts, the node's counts, and the state of the run: running, finished, stopped or dead.
    #[argh(subcommand, name = "status")]
    pub struct AutoindexStatusCommand {
        /// the node's URL (default: the journal's with --state-dir, else http://localhost:9200)
        /// [VESIRO_INDEXER_NODE_URL]
        #[argh(option)]
        url: Option<String>,
        /// the run's --prefix, which locates its journal (default: ax)
        #[argh(option)]
        prefix: Option<String>,
        /// the run's --state-dir, if it had one
        #[argh(option, arg_name = "dir")]
        state_dir: Option<PathBuf>,
        /// print JSON
        #[argh(switch)]
        json: bool,
    }
}

impl AutoindexStatusCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let resolve_node =
            |url| resolve_autoindex_node(settings, url, self.connection_arguments(), self.tls_arguments());
        let node_settings = resolve_node(self.url.clone())?;
        let journal_location = resolve_journal_location(settings, self.state_dir.clone())?;
        let prefix = resolve_prefix(self.prefix.as_deref())?;
        run_with_logging(settings, || {
            let node = Node::new(node_settings, CancellationToken::default())?;
            let cluster_uuid = journal_location.fetch_cluster_uuid(&node);
            let state_dir = journal_location.find_state_dir(prefix, &node, cluster_uuid.as_deref());
            let status = autoindex::get_status(&state_dir, |journal_url| {
                if self.url.is_some() || self.state_dir.is_none() || node.url().to_string() == journal_url {
                    return Ok(node);
                }
                let node_settings = resolve_node(Some(journal_url.to_owned()));
                Node::new(node_settings.map_err(|UsageError(message)| anyhow!(message))?, CancellationToken::default())
            })?;
            if self.json { print_json(&status) } else { Ok(print_line(StatusText(&status).to_string().trim_end())?) }
        })
    }
}

struct StatusText<'a>(&'a AutoindexStatus);

impl Display for StatusText<'_> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let Self(status) = self;
        let outcome =
            status.last_run.as_ref().and_then(|run| Some(format!("{:.0}: {}", run.ended?, run.outcome.as_ref()?)));
        let detail =
            status.lock_holder.clone().or(outcome).unwrap_or("it was killed; the same command finishes it".to_owned());
        writeln!(formatter, "run        {} ({})", status.state, replace_control_characters(&detail))?;
        writeln!(formatter, "folder     {}", replace_control_characters(&status.input_directory))?;
        writeln!(formatter, "node       {}", status.url)?;
        let remaining = format!("{} ({})", status.pending_file_count, format_bytes(status.pending_bytes as f64));
        writeln!(
            formatter,
            "files      {}, of which {} junk and {remaining} still to be sent",
            status.file_count, status.invalid_file_count
        )?;
        writeln!(formatter, "documents  {}, and {} junk", status.document_count, status.invalid_record_count)?;
        for dataset in &status.datasets {
            let live_count = dataset
                .live_document_count
                .map_or("no count from the node".to_owned(), |count| format!("{count} on the node"));
            writeln!(formatter, "  {}: {} in the journal, {live_count}", dataset.index, dataset.document_count)?;
        }
        Ok(())
    }
}
