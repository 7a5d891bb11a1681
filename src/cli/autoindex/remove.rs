//! `autoindex remove`: its arguments and its output.

use std::path::PathBuf;

use super::shared_options::{resolve_autoindex_node, resolve_journal_location, resolve_prefix};
use crate::autoindex;
use crate::cancellation::CancellationToken;
use crate::cli::exit::UsageError;
use crate::cli::options::command;
use crate::cli::output::print_line;
use crate::cli::runner::run_with_logging;
use crate::cli::settings::Settings;
use crate::node::Node;

command! { [connection tls]
    /// Delete the indices that autoindex created with a prefix, and their journal. The directory is not changed.
    #[argh(subcommand, name = "remove")]
    pub struct RemoveCommand {
        /// the node's URL (default: http://localhost:9200) [VESIRO_INDEXER_NODE_URL]
        #[argh(option)]
        url: Option<String>,
        /// the --prefix with which the directory was indexed (default: ax)
        #[argh(option)]
        prefix: Option<String>,
        /// the run's --state-dir, if it had one
        #[argh(option, arg_name = "dir")]
        state_dir: Option<PathBuf>,
    }
}

impl RemoveCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let node_settings =
            resolve_autoindex_node(settings, self.url.clone(), self.connection_arguments(), self.tls_arguments())?;
        let journal_location = resolve_journal_location(settings, self.state_dir.clone())?;
        let prefix = resolve_prefix(self.prefix.as_deref())?;
        run_with_logging(settings, || {
            let node = Node::new(node_settings, CancellationToken::default())?;
            let cluster_uuid = autoindex::wait_for_cluster_uuid(&node, prefix)?;
            let state_dir = journal_location.find_state_dir(prefix, &node, cluster_uuid.as_deref());
            let removal = autoindex::remove_prefix(&node, cluster_uuid.as_deref(), prefix, &state_dir)?;
            removal.index_names.iter().try_for_each(|name| print_line(format!("deleted the index {name}")))?;
            if removal.had_journal {
                print_line(format!("deleted the journal in {}", state_dir.display()))?;
            } else if removal.index_names.is_empty() {
                log::warn!("{} has no indices of the prefix {prefix}, and there is no journal", node.url());
            }
            Ok(())
        })
    }
}
