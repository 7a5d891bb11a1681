//! Tests against an Elasticsearch node with security and TLS, and their shared fixture. That node is installed through
//! Maven, so they are ignored by default, and `scripts/test-elasticsearch` runs them.

mod authentication;
mod memory_limit;
mod privileges;

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{COLLECTION, Command, Corpus, Sandbox, Server, generate_unique_name};

const SUPERUSER_CREDENTIALS: &str = "admin:pa$s #w:ord";

struct SecureNode {
    server: Server,
    ca_cert_path: PathBuf,
}

static SECURE_NODE: LazyLock<SecureNode> = LazyLock::new(|| {
    let ca_cert_path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.pem", generate_unique_name()));
    let security_options = ["--user", SUPERUSER_CREDENTIALS, "--tls", ca_cert_path.to_str().unwrap()];
    let memory_options = ["--setting", "indexing_pressure.memory.limit: 8mb"];
    SecureNode {
        server: Server::start("elasticsearch", &[&security_options[..], &memory_options].concat()),
        ca_cert_path,
    }
});

/// A sandbox, a corpus and a unique index name. Indices are not deleted, since the node is removed on exit.
struct SecureFixture {
    sandbox: Sandbox,
    corpus: Corpus,
    index_name: String,
}

impl SecureFixture {
    fn new(corpus: Corpus) -> Self {
        Self { sandbox: Sandbox::new(), corpus, index_name: generate_unique_name() }
    }

    /// Replaces `INDEX` in `arguments` by the index name, and `SOURCE` by the source options. Sets no CA or login.
    fn build_untrusting_command(&self, arguments: &str) -> Command {
        let arguments =
            arguments.replace("INDEX", &self.index_name).replace("SOURCE", &self.corpus.format_source_options());
        self.sandbox.build_command(&arguments).env("VESIRO_INDEXER_NODE_URL", &SECURE_NODE.server.url)
    }

    /// As `build_untrusting_command`, with the node's CA.
    fn build_command(&self, arguments: &str) -> Command {
        self.build_untrusting_command(arguments).env("VESIRO_INDEXER_CA_CERT", &SECURE_NODE.ca_cert_path)
    }

    fn build_superuser_command(&self, arguments: &str) -> Command {
        self.build_command(arguments).env("VESIRO_INDEXER_USER", SUPERUSER_CREDENTIALS)
    }

    fn with_index(self, options: &str) -> Self {
        self.build_superuser_command(&format!("index create --collection {COLLECTION} --index-name INDEX {options}"))
            .assert_success();
        self
    }

    /// Sends a request as the superuser. `INDEX` in `path` is replaced by the index name.
    #[track_caller]
    fn request_json(&self, method: &str, path: &str, body: Value) -> Value {
        let mut curl = self.sandbox.build_shell_command(r#"curl --silent --show-error --fail-with-body "$@""#);
        curl = curl.args("curl --header Content-Type:application/json --request").arg(method);
        curl = curl.arg("--user").arg(SUPERUSER_CREDENTIALS).arg("--cacert").arg(&SECURE_NODE.ca_cert_path);
        if !body.is_null() {
            curl = curl.arg("--data").arg(body.to_string());
        }
        let url = format!("{}/{}", SECURE_NODE.server.url, path.replace("INDEX", &self.index_name));
        curl.arg(url).assert_success().parse_json()
    }

    fn count_documents(&self, index_name: &str) -> Value {
        self.request_json("POST", &format!("{index_name}/_refresh"), Value::Null);
        self.request_json("GET", &format!("{index_name}/_count"), Value::Null)["count"].take()
    }

    /// Returns an encoded API key with no cluster privilege, and only `grants`: pairs of index pattern and privilege.
    fn create_api_key(&self, grants: &[(&str, &str)]) -> String {
        let build_entry = |(pattern, privilege): &(&str, &str)| json!({"names": [pattern.replace("INDEX", &self.index_name)], "privileges": [privilege]});
        let role = json!({"indices": grants.iter().map(build_entry).collect::<Vec<_>>()});
        let body = json!({"name": self.index_name, "role_descriptors": {"role": role}});
        self.request_json("POST", "_security/api_key", body)["encoded"].as_str().unwrap().to_owned()
    }
}
