//! The fixture of most tests: a sandbox, a corpus, and an index that the binary reaches through a fault proxy.

use serde_json::Value;

use super::command::{Command, RunningCommand};
use super::corpus::{COLLECTION, Corpus};
use super::node::{Index, Node};
use super::proxy::{Fault, Proxy};
use super::sandbox::Sandbox;
use super::source_server::SourceServer;

pub struct IndexFixture {
    pub proxy: Proxy,
    pub index: Index,
    pub corpus: Corpus,
    pub sandbox: Sandbox,
    /// The value of `--node-url`; initially the proxy's URL.
    pub node_url: String,
    /// The source options of `populate` and `verify`; initially the corpus's directory as a `local` source.
    pub source_options: String,
}

impl IndexFixture {
    /// Creates an empty index over three files of 200 pages.
    pub fn with_small_corpus() -> Self {
        Self::new(Corpus::new(3, 200), "")
    }

    pub fn new(corpus: Corpus, create_options: &str) -> Self {
        Self::without_index(&Node::get_shared(), corpus).with_index(create_options)
    }

    /// Creates an empty index over the directory `archive`, which contains the corpus as `0.warc.wet.gz` and so on.
    pub fn with_directory(corpus: Corpus, create_options: &str) -> Self {
        let fixture = Self::without_index(&Node::get_shared(), corpus);
        for file_index in 0..fixture.corpus.files.len() {
            fixture
                .sandbox
                .write_file(&format!("archive/{file_index}.warc.wet.gz"), fixture.corpus.read_file(file_index));
        }
        fixture.build_index_command(&format!("create --paths archive {create_options}")).assert_success();
        fixture
    }

    pub fn delete_state_store(&self) {
        std::fs::remove_dir_all(self.sandbox.get_home_directory().join(".local")).unwrap();
    }

    /// Reserves an index name without creating the index.
    pub fn without_index(node: &Node, corpus: Corpus) -> Self {
        let proxy = Proxy::new(node);
        let (node_url, source) = (proxy.url.clone(), corpus.format_source_options());
        Self { proxy, index: node.reserve_index(), corpus, sandbox: Sandbox::new(), node_url, source_options: source }
    }

    pub fn with_index(self, options: &str) -> Self {
        self.create_index(options).assert_success();
        self
    }

    /// Serves the corpus over HTTP, and makes that server the source of later commands.
    pub fn start_source(&mut self) -> SourceServer {
        let source = SourceServer::new(self.corpus.directory());
        self.source_options = source.format_source_options();
        source
    }

    /// Simulates moving to another host, with an empty state store. Returns the previous sandbox.
    pub fn replace_sandbox(&mut self) -> Sandbox {
        std::mem::replace(&mut self.sandbox, Sandbox::new())
    }

    /// Builds `index --node-url URL` followed by `arguments`.
    pub fn build_command(&self, arguments: &str) -> Command {
        self.sandbox.build_command(&format!("index --node-url {} {arguments}", self.node_url))
    }

    /// Like `build_command`, and appends this index's `--index-name`.
    pub fn build_index_command(&self, arguments: &str) -> Command {
        self.build_command(&format!("{arguments} --index-name {}", self.index.name))
    }

    pub fn create_index(&self, options: &str) -> Command {
        self.build_index_command(&format!("create --collection {COLLECTION} {options}"))
    }

    pub fn populate_index(&self, options: &str) -> Command {
        self.build_index_command(&format!("populate {} {options}", self.source_options))
    }

    /// Returns the command of `populate_index` as a shell command line.
    pub fn format_populate_command(&self, options: &str) -> String {
        let Self { node_url, index, source_options: source, .. } = self;
        format!("vesiro-indexer index --node-url {node_url} populate --index-name {} {source} {options}", index.name)
    }

    /// Writes beyond `max_kib` of a file fail. Simulates a full disk, which an unprivileged test cannot create.
    pub fn populate_with_file_size_limit(&self, max_kib: u32, options: &str) -> Command {
        self.sandbox.build_shell_command(&format!(
            "trap '' XFSZ; ulimit -f {max_kib}; exec {}",
            self.format_populate_command(options)
        ))
    }

    /// Limits a bulk to about ten short pages, so that a small corpus produces many requests.
    pub fn populate_in_small_bulks(&self, options: &str) -> Command {
        self.populate_index(options).args("--bulk-size 12KB")
    }

    /// Spawns a run with two workers. Its first 8 bulks succeed, and later ones block until `Proxy::clear_faults`.
    pub fn spawn_blocked_run(&self, options: &str) -> RunningCommand {
        self.proxy.inject_after_bulks(8, Fault::Block);
        let mut run = self.populate_in_small_bulks(options).args("--worker-amount 2").spawn();
        run.wait_until("a bulk is blocked", |_| self.proxy.blocked_count() > 0);
        run
    }

    /// Kills a run with bulks in flight. The node still applies those bulks, but the run never sees the responses.
    pub fn kill_during_run(&self, options: &str) {
        self.spawn_blocked_run(options).kill();
        self.proxy.clear_faults();
        self.proxy.wait_until_idle();
    }

    pub fn verify_index(&self, options: &str) -> Command {
        self.build_index_command(&format!("verify {} {options}", self.source_options))
    }

    pub fn get_status(&self) -> Value {
        self.build_index_command("status --json").assert_success().parse_json()
    }

    pub fn list_records(&self) -> Value {
        self.sandbox.build_command("records list --display-mode json").assert_success().parse_json()
    }

    pub fn get_record(&self) -> Value {
        self.sandbox
            .build_command(&format!("records show --uuid {}", self.index.get_uuid()))
            .assert_success()
            .parse_json()
    }

    pub fn list_invalid_records(&self) -> Vec<Value> {
        self.get_record()["junk"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_first_documents(&self, count: usize) {
        self.index.assert_document_ids(&self.corpus.list_first_ids(count));
    }

    /// Clears the proxy's faults, runs `--doc-delta delta`, and asserts exit code 0, exactly the first `delta`
    /// documents and no junk. No earlier run on this index may have completed.
    #[track_caller]
    pub fn assert_populate_completes(&self, delta: usize) {
        self.proxy.clear_faults();
        self.populate_index(&format!("--doc-delta {delta}"))
            .run()
            .assert_exit(0, "completed")
            .assert_counters(&format!("total={delta}"));
        self.assert_first_documents(delta);
        assert_eq!(self.list_invalid_records(), [] as [Value; 0]);
    }
}
