//! The arguments of `index clone`.

use crate::cancellation::CancellationToken;
use crate::cli::exit::UsageError;
use crate::cli::options::command;
use crate::cli::output::print_line;
use crate::cli::runner::run_with_logging;
use crate::cli::settings::Settings;
use crate::cli::signals::SignalHandler;
use crate::index::{self, IndexSelector, ManagedIndex};
use crate::node::{Index, Node, NodeSettings, check_index_name};
use crate::state_store::StateStore;

command! { []
    /// Copy an index and its checkpoint on the node, so that the copy can be populated further. Prints the copy's uuid.
    #[argh(subcommand, name = "clone")]
    pub struct CloneCommand {
        /// the name of the source index
        #[argh(option, long = "from", arg_name = "name")]
        source_name: String,
        /// the name of the copy
        #[argh(option, arg_name = "name")]
        index_name: String,
    }
}

impl CloneCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        check_index_name(&self.source_name)?;
        check_index_name(&self.index_name)?;
        let state_store_path = settings.resolve_state_store_path()?;
        run_with_logging(settings, || {
            // The first signal is ignored, so that the clone completes and removes the source's write block.
            SignalHandler::register()?.spawn_thread(drop, drop)?;
            let node = Node::new(node_settings, CancellationToken::default())?;
            let state_store = StateStore::open(&state_store_path)?;
            let source = ManagedIndex::open(&node, Some(&state_store), &IndexSelector::Name(self.source_name.clone()))?;
            let uuid = index::clone::run(source, &Index::new(&node, &self.index_name), &state_store)?;
            log::info!("cloned {} to {}", self.source_name, self.index_name);
            Ok(print_line(uuid)?)
        })
    }
}
