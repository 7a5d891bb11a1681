//! OpenSearch, Elasticsearch, MinIO and nginx instances, started with the `lease` command of the scripts in `scripts/`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::unique_name::generate_unique_name;

/// The script removes the instance when its stdin closes: on drop, or when the test process exits.
pub struct Server {
    pub url: String,
    pub name: String,
    kind: &'static str,
    lease_process: Child,
}

impl Server {
    pub fn start(kind: &'static str, options: &[&str]) -> Self {
        Self::start_with_env(kind, options, &[])
    }

    /// Starts a node of the product that `VESIRO_TEST_SERVER` names.
    pub fn start_node(options: &[&str]) -> Self {
        match std::env::var("VESIRO_TEST_SERVER").as_deref() {
            Ok("elasticsearch") => Self::start("elasticsearch", options),
            Ok("opensearch") | Err(_) => Self::start("opensearch", options),
            Ok(other) => panic!("VESIRO_TEST_SERVER is {other:?}; expected opensearch or elasticsearch"),
        }
    }

    pub fn start_with_env(kind: &'static str, options: &[&str], variables: &[(&str, &str)]) -> Self {
        let name = generate_unique_name();
        let mut command = Self::build_script_command(kind);
        command.args(["lease", &name]).args(options).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut lease_process = command.envs(variables.iter().copied()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(lease_process.stdout.take().unwrap()).read_line(&mut url).unwrap();
        let server = Self { url: url.trim().to_owned(), name, kind, lease_process };
        assert!(server.url.starts_with("http"), "scripts/{kind} printed no URL; see its stderr");
        server
    }

    pub fn build_script_command(kind: &str) -> Command {
        let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(kind));
        // Disables the C2 compiler, which costs a short-lived node more CPU time than it saves.
        command.envs(["OPENSEARCH_JAVA_OPTS", "ELASTICSEARCH_JAVA_OPTS"].map(|name| (name, "-XX:TieredStopAtLevel=1")));
        command
    }

    /// Runs the script command `action` (`start`, `stop`, `kill` or `restart`) on this instance.
    pub fn run_action(&self, action: &str) {
        let status =
            Self::build_script_command(self.kind).args([action, &self.name]).stdout(Stdio::null()).status().unwrap();
        assert!(status.success(), "scripts/{} {action} failed", self.kind);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `wait` closes the script's stdin.
        let _ = self.lease_process.wait();
    }
}
