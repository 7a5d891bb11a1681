//! Tests of `autoindex` against a real node, and their shared fixture.

mod convergence;
mod deletions;
mod extracted_formats;
mod faults;
mod field_types;
mod first_run;
mod ignored_files;
mod incremental;
mod index_phase;
mod large_files;
mod lifecycle;
mod options;
mod relations;
mod secrets;
mod upgrade;
mod values;

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use serde_json::{Value, json};

use crate::support::{Command, CommandOutput, Node, Proxy, Sandbox, generate_unique_name};

/// An input directory named `data`, a unique prefix, and a fault-injecting proxy in front of the node.
struct DirectoryFixture {
    sandbox: Sandbox,
    node: Node,
    proxy: Proxy,
    prefix: String,
}

impl DirectoryFixture {
    fn new() -> Self {
        let node = Node::get_shared();
        Self { sandbox: Sandbox::new(), proxy: Proxy::new(&node), node, prefix: generate_unique_name() }
    }

    fn write_file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        self.sandbox.write_file(&format!("data/{path}"), content);
        self
    }

    fn append_to_file(&self, path: &str, content: &str) {
        std::fs::File::options().append(true).open(self.get_path(path)).unwrap().write_all(content.as_bytes()).unwrap();
    }

    fn get_path(&self, path: &str) -> std::path::PathBuf {
        self.sandbox.get_path("data").join(path)
    }

    fn remove_file(&self, path: &str) {
        std::fs::remove_file(self.get_path(path)).unwrap();
    }

    /// Builds an `autoindex` command with `arguments`, the proxy's URL and the prefix.
    fn build_command(&self, arguments: &str) -> Command {
        self.sandbox.build_command(&format!("autoindex {arguments} --url {} --prefix {}", self.proxy.url, self.prefix))
    }

    fn build_plain_command(&self) -> Command {
        self.build_command("data --no-graph --progress plain")
    }

    #[track_caller]
    fn run_autoindex(&self) -> CommandOutput {
        self.build_plain_command().run().assert_exit(0, "completed")
    }

    #[track_caller]
    fn get_catalog(&self) -> Value {
        self.build_command("map --json").assert_success().parse_json()
    }

    #[track_caller]
    fn get_status(&self) -> Value {
        self.build_command("status --json").assert_success().parse_json()
    }

    fn get_index_name(&self, dataset: &str) -> String {
        format!("{}-{dataset}", self.prefix)
    }

    /// Returns the names of the prefix's indices, without the prefix.
    fn list_indices(&self) -> Vec<String> {
        let rows = self.node.get_json(&format!("_cat/indices/{}-*?format=json&h=index&s=index", self.prefix));
        rows.as_array()
            .unwrap()
            .iter()
            .map(|row| row["index"].as_str().unwrap()[self.prefix.len() + 1..].to_owned())
            .collect()
    }

    fn search_documents(&self, dataset: &str, query: Value) -> BTreeMap<String, Value> {
        // Dropping the handle would delete the index.
        let index = std::mem::ManuallyDrop::new(self.node.get_index_handle(&self.get_index_name(dataset)));
        index
            .search_all(json!({"query": query}))
            .into_iter()
            .map(|mut hit| (hit["_id"].as_str().unwrap().to_owned(), hit["_source"].take()))
            .collect()
    }

    /// Returns the documents sorted by path and offset.
    fn list_documents(&self, dataset: &str) -> Vec<Value> {
        let mut documents: Vec<_> = self.search_documents(dataset, json!({"match_all": {}})).into_values().collect();
        documents.sort_by_key(|document| (document["ax_path"].to_string(), document["ax_offset"].as_u64()));
        documents
    }

    fn list_field_values(&self, dataset: &str, field: &str) -> Value {
        self.list_documents(dataset).iter().map(|document| document[field].clone()).collect()
    }

    fn get_field_type(&self, dataset: &str, field: &str) -> Value {
        let name = self.get_index_name(dataset);
        self.node.get_json(&format!("{name}/_mapping"))[&name]["mappings"]["properties"][field]["type"].take()
    }

    /// Checks the documents and mappings of all indices, the output of `map`, and the bytes of the journal.
    #[track_caller]
    fn assert_stored_nowhere(&self, value: &str) {
        let mut stored = vec![
            self.get_catalog().to_string(),
            self.node.get_json(&format!("{}-*/_mapping", self.prefix)).to_string(),
        ];
        stored.extend(self.list_indices().iter().map(|name| json!(self.list_documents(name)).to_string()));
        let journal_files =
            self.sandbox.list_files("..").into_iter().filter(|path| path.extension() == Some("mdb".as_ref()));
        stored.extend(journal_files.map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()));
        let found = stored.iter().find(|text| text.contains(value));
        assert!(found.is_none(), "{value} is in {:.2000}", found.unwrap().escape_debug().to_string());
    }

    /// Asserts that `dataset` has the documents of a first run over the current files.
    #[track_caller]
    fn assert_equals_fresh_run(&self, dataset: &str) {
        let fresh = Self::new();
        let arguments = format!("autoindex --no-graph --url {} --prefix {}", self.node.url, fresh.prefix);
        let output = fresh.sandbox.build_command(&arguments).arg(self.get_path("")).run();
        assert!(matches!(output.exit_code, Some(0 | 3)), "{output}");
        let [actual, expected] =
            [self, &fresh].map(|directory| directory.search_documents(dataset, json!({"match_all": {}})));
        let difference = actual.iter().chain(&expected).find(|(id, _)| actual.get(*id) != expected.get(*id));
        assert!(
            difference.is_none(),
            "{} documents, expected {}; first difference: {difference:?}",
            actual.len(),
            expected.len()
        );
    }
}

impl Drop for DirectoryFixture {
    fn drop(&mut self) {
        if let Ok(names) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.list_indices())) {
            names.iter().for_each(|name| drop(self.node.get_index_handle(&self.get_index_name(name))));
        }
    }
}

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/integration/autoindex/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn generate_log_lines(numbers: Range<usize>) -> String {
    let format_line = |number: usize| {
        format!(
            "2025-03-01T{:02}:{:02}:{:02}Z INFO request served n={number}\n",
            number / 3600 % 24,
            number / 60 % 60,
            number % 60
        )
    };
    numbers.map(format_line).collect()
}
