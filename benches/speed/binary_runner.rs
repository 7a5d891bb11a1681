//! Builds commands of the binary under test, isolated from the user's state store, `.env` and environment.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::corpus::Corpus;
use crate::measure::time_command;
use crate::unique_name::generate_unique_name;
use crate::work_directory::get_work_directory;

/// The binary under test: `VESIRO_BENCH_BINARY`, for comparing two commits, or else the one that cargo built.
/// The path is absolute, because commands run in a temporary directory.
pub static BINARY_PATH: LazyLock<PathBuf> = LazyLock::new(|| match std::env::var_os("VESIRO_BENCH_BINARY") {
    Some(path) => fs::canonicalize(&path).unwrap_or_else(|error| panic!("VESIRO_BENCH_BINARY={path:?}: {error}")),
    None => env!("CARGO_BIN_EXE_vesiro-indexer").into(),
});

/// Runs the binary with an empty state store in `home_directory`, and no inherited environment variables.
pub struct BinaryRunner {
    pub home_directory: TempDir,
    pub node_url: String,
}

impl BinaryRunner {
    pub fn new(node_url: &str) -> Self {
        let home_directory = TempDir::new_in(get_work_directory()).unwrap();
        fs::write(home_directory.path().join(".env"), "").unwrap();
        Self { home_directory, node_url: node_url.into() }
    }

    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&*BINARY_PATH);
        command.args(arguments).current_dir(&self.home_directory).env_clear().envs([
            ("HOME", self.home_directory.path().to_str().unwrap()),
            ("RUST_LOG", "error"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("VESIRO_INDEXER_OBJECT_SOURCE", "local"),
            ("VESIRO_INDEXER_DATA_DIR", "."),
            ("VESIRO_INDEXER_PROGRESS", "none"),
            ("VESIRO_INDEXER_NODE_URL", &self.node_url),
        ]);
        command
    }

    /// Creates an index with a unique name and `options`, and returns the name.
    pub fn create_index(&self, options: &[&str]) -> String {
        let name = generate_unique_name();
        time_command(self.build_command(&["index", "create", "--index-name", &name]).args(options));
        name
    }

    /// Creates an index over `corpus`, and returns the command that populates it from local files with 4 workers.
    pub fn prepare_populate(&self, corpus: &Corpus, create_options: &[&str]) -> Command {
        let listing = corpus.write_listing(self.home_directory.path());
        let name = self.create_index(&[&["--paths", listing.to_str().unwrap()], create_options].concat());
        let mut command = self.build_command(&["index", "populate", "--index-name", &name]);
        command.env("VESIRO_INDEXER_DATA_DIR", &corpus.directory).env("VESIRO_INDEXER_WORKER_AMOUNT", "4");
        command
    }
}

/// Makes `command` download from the HTTP server at `url` instead of reading local files.
pub fn set_server_source(mut command: Command, url: &str) -> Command {
    command.args(["--object-source", "server", "--server-url", url]).env_remove("VESIRO_INDEXER_DATA_DIR");
    command
}
