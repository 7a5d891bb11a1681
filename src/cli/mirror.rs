//! The arguments of `mirror fetch` and `mirror serve`.

use std::path::PathBuf;

use argh::{ArgsInfo, FromArgs};

use super::exit::{CommandOutcome, UsageError, fail_with_usage_error};
use super::options::{SourceArguments, command, resolve_selection};
use super::output::print_line;
use super::runner::{JobOptions, run_with_logging, run_with_progress};
use super::settings::Settings;
use super::values::{Count, DurationArg, SourceKind};
use crate::collection::CollectionName;
use crate::mirror::{MirrorServer, fetch_collection};
use crate::source::ObjectSource;

const DEFAULT_LISTEN_ADDRESS: &str = "127.0.0.1:8920";

command! { []
    /// Download part of Common Crawl to a local directory, and serve it over HTTP.
    #[argh(subcommand, name = "mirror")]
    pub struct MirrorCommand {
        #[argh(subcommand)]
        subcommand: Subcommand,
    }
}

#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand)]
enum Subcommand {
    Fetch(FetchCommand),
    Serve(ServeCommand),
}

command! { [source tls progress]
    /// Download a collection's listings and its first files into --data-dir.
    #[argh(subcommand, name = "fetch")]
    struct FetchCommand {
        /// the collection, such as cc-wet2024-shuffled [VESIRO_INDEXER_COLLECTION]
        #[argh(option, arg_name = "name")]
        collection: Option<CollectionName>,
        /// instead of --collection: a *.paths[.gz] listing
        #[argh(option, arg_name = "path")]
        paths: Option<PathBuf>,
        /// the shuffle seed of a -shuffled collection (default: 0)
        #[argh(option, arg_name = "n")]
        seed: Option<u64>,
        /// the number of files to download, in the collection's order (default: all)
        #[argh(option, long = "files", arg_name = "n")]
        max_file_count: Option<Count>,
    }
}

command! { [tls]
    /// Serve a directory over HTTP, for --object-source server. Prints the server's URL.
    #[argh(subcommand, name = "serve")]
    struct ServeCommand {
        /// a directory whose relative paths are the bucket's keys [VESIRO_INDEXER_DATA_DIR]
        #[argh(option, arg_name = "dir")]
        data_dir: Option<PathBuf>,
        /// the address and port to listen on (default: 127.0.0.1:8920)
        #[argh(option, arg_name = "address")]
        listen: Option<String>,
        /// s3, https or server: the source from which missing objects are downloaded and cached
        #[argh(option, arg_name = "source")]
        upstream: Option<SourceKind>,
        /// the base URL for --upstream server [VESIRO_INDEXER_SERVER_URL]
        #[argh(option, arg_name = "url")]
        server_url: Option<String>,
        /// stall timeout: fail a download if the upstream makes no progress for this duration (default: 600s)
        #[argh(option, long = "patience", arg_name = "duration")]
        stall_timeout: Option<DurationArg>,
    }
}

impl MirrorCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        match &self.subcommand {
            Subcommand::Fetch(command) => command.run(settings),
            Subcommand::Serve(command) => command.run(settings),
        }
    }
}

impl FetchCommand {
    fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let selection = resolve_selection(settings, self.collection.clone(), self.paths.as_slice(), self.seed)?;
        if selection.files.get_local_source().is_some() {
            return fail_with_usage_error(format!(
                "--paths must be a listing of the bucket's keys, but {} is a local archive or directory",
                selection.files
            ));
        }
        let source = self.source_arguments().resolve(settings, &self.tls_arguments().resolve(settings)?)?;
        let (cache, remote) = match source {
            ObjectSource { cache: Some(cache), remote: Some(remote) } => (cache, remote),
            ObjectSource { cache: None, .. } => return fail_with_usage_error("--data-dir is required"),
            ObjectSource { remote: None, .. } => {
                return fail_with_usage_error("mirror fetch requires --object-source s3, https or server, not local");
            }
        };
        let max_file_count = self.max_file_count.map(|count| count.0 as usize);
        let job_options = JobOptions::new("fetch", ("output", cache.root().display()), self.progress_arguments());
        run_with_progress(settings, job_options, |progress, cancellation| {
            fetch_collection(&selection, max_file_count, &cache, &remote, progress, cancellation)?;
            Ok(CommandOutcome::Completed)
        })
    }
}

impl ServeCommand {
    fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let Some(directory) = settings.resolve(self.data_dir.clone(), "DATA_DIR")? else {
            return fail_with_usage_error("--data-dir is required");
        };
        let upstream = match self.upstream {
            None => None,
            Some(SourceKind::Local) => return fail_with_usage_error("--upstream must be s3, https or server"),
            object_source => {
                let arguments = SourceArguments {
                    object_source,
                    server_url: self.server_url.clone(),
                    data_dir: None,
                    stall_timeout: self.stall_timeout,
                };
                arguments.resolve(settings, &self.tls_arguments().resolve(settings)?)?.remote
            }
        };
        run_with_logging(settings, || {
            let address = self.listen.as_deref().unwrap_or(DEFAULT_LISTEN_ADDRESS);
            let server = MirrorServer::bind(&directory, address, upstream)?;
            log::info!("serving {} at {}", directory.display(), server.url());
            print_line(server.url())?;
            server.run()
        })
    }
}
