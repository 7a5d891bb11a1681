//! The arguments of `index delete`.

use crate::cancellation::CancellationToken;
use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::options::command;
use crate::cli::runner::run_with_logging;
use crate::cli::settings::Settings;
use crate::index::delete::delete_by_name;
use crate::node::{Index, Node, NodeSettings, check_index_name};
use crate::state_store::StateStore;

command! { []
    /// Delete an index that this tool created, and its record. Refuses any other index, and one with a run in progress.
    #[argh(subcommand, name = "delete")]
    pub struct DeleteIndexCommand {
        /// the name of one index, not an alias or a pattern; never read from a variable
        #[argh(option, arg_name = "name")]
        index_name: String,
    }
}

impl DeleteIndexCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        if self.index_name.contains(['*', '?', ',']) || self.index_name == "_all" {
            return fail_with_usage_error(
                "--index-name takes the name of one index, not a wildcard or a list; `index list` shows the names",
            );
        }
        check_index_name(&self.index_name)?;
        let state_store_path = settings.resolve_state_store_path()?;
        run_with_logging(settings, || {
            let node = Node::new(node_settings, CancellationToken::default())?;
            delete_by_name(&StateStore::open(&state_store_path)?, &Index::new(&node, &self.index_name))
        })
    }
}
