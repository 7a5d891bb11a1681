//! `build` and `index restore`. The node must run on this machine and have a `path.repo`.

mod check_index;
mod determinism;
mod faults;
mod partitions;
mod queries;
mod refusals;
mod restore;
mod shapes;
mod sizes;
mod stored;
mod twins;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{COLLECTION, Command, Corpus, IndexFixture, Node, ResponseFault, SourceServer};

/// An [`IndexFixture`] without an index, and a directory for outputs that the node can read.
struct BuildFixture {
    base: IndexFixture,
    repository_root: TempDir,
    /// The options that select the documents; initially the corpus's collection.
    document_options: String,
}

impl BuildFixture {
    fn new(corpus: Corpus) -> Self {
        Self::on_node(&Node::get_shared(), corpus)
    }

    fn on_node(node: &Node, corpus: Corpus) -> Self {
        let root = describe_node(node)["settings"]["path"]["repo"][0].take();
        let repository_root = TempDir::new_in(root.as_str().expect("the node has a path.repo")).unwrap();
        fs::set_permissions(&repository_root, Permissions::from_mode(0o755)).unwrap();
        let document_options = format!("--collection {COLLECTION}");
        Self { base: IndexFixture::without_index(node, corpus), repository_root, document_options }
    }

    fn get_output_path(&self, output: &str) -> PathBuf {
        self.repository_root.path().join(output)
    }

    /// Returns the arguments of a build for the default node version.
    fn format_arguments(&self, output: &str, options: &str) -> String {
        let (path, source) = (self.get_output_path(output), &self.base.source_options);
        format!("build {} {source} --output {} {options}", self.document_options, path.display())
    }

    /// Builds for the version of the fixture's node.
    fn build_output(&self, output: &str, options: &str) -> Command {
        let options = format!("--node-url {} {options}", self.base.index.node.url);
        self.base.sandbox.build_command(&self.format_arguments(output, &options))
    }

    fn restore_output(&self, output: &str, options: &str) -> Command {
        self.base.build_index_command(&format!("restore --from {} {options}", self.get_output_path(output).display()))
    }

    fn read_manifest(&self, output: &str, document_count: usize) -> Value {
        let path = self.get_output_path(output).join(format!("vesiro-build/snapshots/{document_count}.json"));
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    /// Returns the path of each Lucene file of a snapshot, by its shard and its name in Lucene.
    fn list_lucene_files(&self, output: &str, document_count: usize) -> BTreeMap<(String, String), PathBuf> {
        let manifest = self.read_manifest(output, document_count);
        let paths = manifest["files"].as_array().unwrap().iter().map(|file| file[0].as_str().unwrap());
        let describe_file = |path: &str| {
            let (directory, blob_name) = path.split_once("/__")?;
            let (shard, name) = (directory.rsplit('/').next()?, blob_name.rsplit('-').next()?);
            Some(((shard.into(), name.into()), self.get_output_path(output).join(path)))
        };
        paths.filter_map(describe_file).collect()
    }

    #[track_caller]
    fn assert_same_files(&self, expected_output: &str, actual_output: &str, document_count: usize) {
        let [expected, actual] =
            [expected_output, actual_output].map(|name| self.list_lucene_files(name, document_count));
        assert_eq!(Vec::from_iter(actual.keys()), Vec::from_iter(expected.keys()));
        for (name, path) in actual {
            assert!(
                fs::read(path).unwrap() == fs::read(&expected[&name]).unwrap(),
                "{name:?} of {actual_output} differs"
            );
        }
    }

    /// Returns the names of the registered repositories that refer to this fixture's outputs.
    fn list_repositories(&self) -> Vec<String> {
        let (repositories, root) = (self.base.index.node.get_json("_snapshot"), self.repository_root.path().to_str());
        let is_own = |definition: &Value| definition.to_string().contains(root.unwrap());
        repositories
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, value)| is_own(value))
            .map(|(name, _)| name.clone())
            .collect()
    }
}

/// Returns the settings and the process of the node that answers.
fn describe_node(node: &Node) -> Value {
    node.get_json("_nodes/_local/settings,process")["nodes"].as_object().unwrap().values().next().unwrap().clone()
}

/// Makes the download of the third file stall, so that a build waits after the first two.
fn stall_last_file(source: &SourceServer) {
    source.set_request_rule(|request, _| match request.path().ends_with(&Corpus::format_key(2)) {
        true => ResponseFault::StallAt(0),
        false => ResponseFault::None,
    });
}
