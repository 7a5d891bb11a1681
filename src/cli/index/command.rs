//! Resolves the node options that all `index` subcommands share, and dispatches to the subcommand.

use argh::{ArgsInfo, FromArgs};

use super::bench::BenchCommand;
use super::clone::CloneCommand;
use super::create::CreateCommand;
use super::delete::DeleteIndexCommand;
use super::list::ListIndicesCommand;
use super::populate::PopulateCommand;
use super::restore::RestoreCommand;
use super::status::IndexStatusCommand;
use super::verify::VerifyCommand;
use crate::cli::exit::UsageError;
use crate::cli::options::{command, resolve_node_settings, resolve_node_url};
use crate::cli::settings::Settings;

const DEFAULT_NODE_URL: &str = "http://127.0.0.1:9200";

command! { [connection tls]
    /// Create, populate, verify, clone, restore, list and delete indices.
    #[argh(subcommand, name = "index")]
    pub struct IndexCommand {
        /// the node's URL, optionally with a path prefix, or a comma-separated list for load balancing (default:
        /// http://127.0.0.1:9200) [VESIRO_INDEXER_NODE_URL]
        #[argh(option, arg_name = "url")]
        node_url: Option<String>,
        #[argh(subcommand)]
        subcommand: Subcommand,
    }
}

#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand)]
enum Subcommand {
    Create(CreateCommand),
    Populate(PopulateCommand),
    Status(IndexStatusCommand),
    Verify(VerifyCommand),
    Clone(CloneCommand),
    Restore(RestoreCommand),
    Bench(BenchCommand),
    List(ListIndicesCommand),
    Delete(DeleteIndexCommand),
}

impl IndexCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let urls = resolve_node_url(settings, self.node_url.clone(), DEFAULT_NODE_URL)?;
        let node_settings = resolve_node_settings(settings, &urls, self.connection_arguments(), self.tls_arguments())?;
        match &self.subcommand {
            Subcommand::Create(command) => command.run(settings, node_settings),
            Subcommand::Populate(command) => command.run(settings, node_settings),
            Subcommand::Status(command) => command.run(settings, node_settings),
            Subcommand::Verify(command) => command.run(settings, node_settings),
            Subcommand::Restore(command) => command.run(settings, node_settings),
            Subcommand::List(command) => command.run(settings, node_settings),
            Subcommand::Delete(command) => command.run(settings, node_settings),
            Subcommand::Clone(command) => command.run(settings, node_settings),
            Subcommand::Bench(command) => command.run(settings, node_settings),
        }
    }
}
