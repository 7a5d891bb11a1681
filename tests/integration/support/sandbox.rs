//! An isolated environment for the binary: temporary directories, no inherited variables, and loopback sources only.

use std::fs;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, LazyLock};

use tempfile::TempDir;

use super::command::Command;
use super::http;

const BINARY_PATH: &str = env!("CARGO_BIN_EXE_vesiro-indexer");

/// Responds 404 to every request. Replaces the public default URLs of the `s3` and `https` sources.
static NOT_FOUND_SERVER_URL: LazyLock<String> =
    LazyLock::new(|| http::start_http_server(|_, connection| connection.send_json_response(404, b"")));

/// Simulates one host: a working directory, a home directory with the state store, and a `TMPDIR`.
#[derive(Clone)]
pub struct Sandbox {
    root: Arc<TempDir>,
}

impl Sandbox {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        for directory in ["work", "home", "tmp"] {
            fs::create_dir(root.path().join(directory)).unwrap();
        }
        // Stops the search for `.env` in parent directories at the sandbox root.
        fs::write(root.path().join(".env"), "").unwrap();
        Self { root: Arc::new(root) }
    }

    /// Resolves `relative_path` against the working directory.
    pub fn get_path(&self, relative_path: &str) -> PathBuf {
        self.root.path().join("work").join(relative_path)
    }

    pub fn get_home_directory(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn write_file(&self, relative_path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.get_path(relative_path);
        write_file(&path, content);
        path
    }

    pub fn read_file(&self, relative_path: &str) -> Vec<u8> {
        fs::read(self.get_path(relative_path)).unwrap()
    }

    /// Lists the files below `relative_path` recursively; `..` lists the whole sandbox.
    pub fn list_files(&self, relative_path: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.get_path(relative_path)).sort_by_file_name().into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
    }

    #[track_caller]
    pub fn assert_no_file_contains(&self, secret: &str) {
        for path in self.list_files("..") {
            assert!(memchr::memmem::find(&fs::read(&path).unwrap(), secret.as_bytes()).is_none(), "{}", path.display());
        }
    }

    /// Builds a command of the binary with `arguments`, split at whitespace.
    pub fn build_command(&self, arguments: &str) -> Command {
        self.build_isolated_command(BINARY_PATH).args(arguments)
    }

    /// Builds a command that runs `line` in bash, with the binary on `PATH` as `vesiro-indexer`.
    pub fn build_shell_command(&self, line: &str) -> Command {
        let path = format!("{}:{}", Path::new(BINARY_PATH).parent().unwrap().display(), std::env::var("PATH").unwrap());
        self.build_isolated_command("bash").env("PATH", path).arg("-c").arg(line)
    }

    fn build_isolated_command(&self, program: &str) -> Command {
        let mut command = process::Command::new(program);
        command.env_clear().current_dir(self.get_path(""));
        Command(command)
            .env("HOME", self.get_home_directory())
            .env("TMPDIR", self.root.path().join("tmp"))
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ENDPOINT_URL", &*NOT_FOUND_SERVER_URL)
            .env("VESIRO_INDEXER_HTTPS_URL", &*NOT_FOUND_SERVER_URL)
    }
}

pub(super) fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
