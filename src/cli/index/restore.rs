//! The arguments of `index restore`.

use std::path::PathBuf;

use url::Url;

use crate::cli::exit::{CommandOutcome, UsageError, fail_with_usage_error};
use crate::cli::options::{build_retry_policy, command};
use crate::cli::output::print_line;
use crate::cli::runner::{JobOptions, run_with_progress};
use crate::cli::settings::Settings;
use crate::cli::values::{BoundedNumber, Count, DurationArg};
use crate::node::{Index, Node, NodeSettings, check_index_name};
use crate::restore::{self, RepositoryLocation, RestoreOptions};
use crate::snapshot::OutputDirectory;

command! { [progress]
    /// Restore the output of `build` as a new index. Prints its uuid.
    #[argh(subcommand, name = "restore", example = "{command_name} --from /srv/repo/web --index-name web")]
    pub struct RestoreCommand {
        /// the --output of `build`; it is only read
        #[argh(option, long = "from", arg_name = "dir")]
        output_path: PathBuf,
        /// the name of the new index [VESIRO_INDEXER_INDEX_NAME]
        #[argh(option, arg_name = "name")]
        index_name: Option<String>,
        /// the number of replicas per shard (default: 0, or the minimum that the cluster accepts)
        /// [VESIRO_INDEXER_NUMBER_OF_REPLICAS]
        #[argh(option, arg_name = "n")]
        number_of_replicas: Option<BoundedNumber<0, 1024>>,
        /// restore the snapshot that has this many documents (default: the largest)
        #[argh(option, arg_name = "n")]
        doc_total: Option<Count>,
        /// the path at which the nodes see the directory, under their path.repo (default: that of --from)
        #[argh(option, arg_name = "path")]
        node_path: Option<PathBuf>,
        /// instead of a shared directory: the URL at which the nodes read it (default with --listen: http://ADDRESS/)
        #[argh(option, arg_name = "url")]
        repository_url: Option<String>,
        /// serve the directory over HTTP at this address during the restore, without authentication
        #[argh(option, long = "listen", arg_name = "address")]
        listen_address: Option<String>,
        /// stall timeout: fail if the node makes no progress for this duration (default: 600s)
        #[argh(option, long = "patience", arg_name = "duration")]
        stall_timeout: Option<DurationArg>,
    }
}

impl RestoreCommand {
    pub fn run(&self, settings: &Settings, node_settings: NodeSettings) -> Result<u8, UsageError> {
        let Some(name) = settings.resolve(self.index_name.clone(), "INDEX_NAME")? else {
            return fail_with_usage_error("--index-name or VESIRO_INDEXER_INDEX_NAME is required");
        };
        check_index_name(&name)?;
        let output = OutputDirectory::new(&self.output_path)?;
        let options = RestoreOptions {
            document_count: self.doc_total.map(|count| count.0),
            replica_count: settings.resolve(self.number_of_replicas, "NUMBER_OF_REPLICAS")?.map(|count| count.0 as u32),
            location: self.resolve_location(&output)?,
            listen_address: self.listen_address.clone(),
            output,
        };
        let node_settings = NodeSettings { retry_policy: build_retry_policy(self.stall_timeout), ..node_settings };
        let job_options = JobOptions::new("restore", ("index", &name), self.progress_arguments());
        run_with_progress(settings, job_options, |progress, cancellation| {
            let index = Index::new(&Node::new(node_settings, cancellation.clone())?, &name);
            print_line(restore::run(&index, &options, progress, cancellation)?)?;
            Ok(CommandOutcome::Completed)
        })
    }

    fn resolve_location(&self, output: &OutputDirectory) -> Result<RepositoryLocation, UsageError> {
        let default_url = self.listen_address.as_ref().map(|address| format!("http://{address}"));
        let Some(text) = self.repository_url.clone().or(default_url) else {
            return Ok(RepositoryLocation::Directory(self.node_path.clone().unwrap_or(output.path.clone())));
        };
        // Without the final slash, the node reports that the snapshot does not exist.
        match Url::parse(&format!("{}/", text.trim_end_matches('/'))) {
            _ if self.node_path.is_some() => {
                fail_with_usage_error("--node-path excludes --repository-url and --listen")
            }
            Ok(url) if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) || url.port() == Some(0) => {
                fail_with_usage_error("the nodes cannot connect to that --listen address; pass --repository-url too")
            }
            Ok(url)
                if matches!(url.scheme(), "http" | "https")
                    && url.username().is_empty()
                    && url.password().is_none()
                    && url.query().is_none() =>
            {
                Ok(RepositoryLocation::Url(url))
            }
            _ => fail_with_usage_error("--repository-url must be an http or https URL without a login or a query"),
        }
    }
}
