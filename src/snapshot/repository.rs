//! Writes the metadata that makes Lucene files a snapshot: only the parts that a node needs to list and restore it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::output_directory::{BuildSpec, Manifest, OutputDirectory, write_json};
use super::routing::ShardRouter;
use crate::atomic_file::write_atomically;
use crate::lucene::{FileInfo, format_base36, frame_with_checksum};

/// The name and the id of the index in every snapshot. A restore renames it.
pub const INDEX_NAME: &str = "vesiro";

/// A Lucene file in a shard's directory, where it has the name `blob_name`.
pub struct ShardFile {
    pub blob_name: String,
    pub info: FileInfo,
}

impl ShardFile {
    /// `owner` distinguishes the files that have the same name in different snapshots.
    pub fn new(owner: &str, info: FileInfo) -> Self {
        Self { blob_name: format!("__{owner}-{}", info.name), info }
    }

    /// Returns the path of a shard's directory, relative to the output directory.
    pub fn get_directory(shard: u32) -> PathBuf {
        format!("indices/{INDEX_NAME}/{shard}").into()
    }
}

/// The caller holds the repository lock.
pub struct SnapshotWriter<'a> {
    output: &'a OutputDirectory,
    spec: &'a BuildSpec,
    manifest: Manifest,
}

impl<'a> SnapshotWriter<'a> {
    pub fn new(output: &'a OutputDirectory, spec: &'a BuildSpec, document_count: u64, sample_ids: Vec<String>) -> Self {
        let snapshot_name = format_snapshot_name(document_count);
        let manifest =
            Manifest { snapshot_name, document_count, size_bytes: 0, sample_ids, meta: Value::Null, files: Vec::new() };
        Self { output, spec, manifest }
    }

    /// `files` are in the shard's directory already. `commit` is the description and the content of its commit file.
    pub fn add_shard(&mut self, shard: u32, mut files: Vec<ShardFile>, commit: (FileInfo, Vec<u8>)) -> Result<()> {
        let (directory, name) = (ShardFile::get_directory(shard), self.manifest.snapshot_name.clone());
        fs::create_dir_all(self.output.path.join(&directory))?;
        let commit_file = ShardFile::new(&name, commit.0);
        write_atomically(&self.output.path.join(&directory).join(&commit_file.blob_name), &commit.1)?;
        files.push(commit_file);
        let lucene_version =
            self.spec.node_version.select_codec().lucene_version().map(|part| part.to_string()).join(".");
        let mut entries = Vec::new();
        for ShardFile { blob_name, info } in files {
            self.manifest.size_bytes += info.length;
            self.manifest.files.push((directory.join(&blob_name), info.length));
            entries.push(json!({
                "name": blob_name,
                "physical_name": info.name,
                "length": info.length,
                "checksum": format_base36(info.checksum.into()),
                "written_by": lucene_version,
            }));
        }
        self.write_blob(
            &directory.join(format!("snap-{name}.dat")),
            "snapshot",
            &json!({"name": name, "files": entries}),
        )
    }

    /// Adds the snapshot to the repository. `body` is the request that would create the index.
    pub fn finish(mut self, body: &Value) -> Result<Manifest> {
        let name = self.manifest.snapshot_name.clone();
        let metadata_path = format!("indices/{INDEX_NAME}/meta-{name}.dat");
        self.write_blob(metadata_path.as_ref(), "index-metadata", &self.build_index_metadata(body))?;
        let shard_count = self.spec.index_spec.number_of_shards;
        let snapshot = json!({
            "name": name,
            "uuid": name,
            "indices": [INDEX_NAME],
            "state": "SUCCESS",
            "total_shards": shard_count,
            "successful_shards": shard_count,
        });
        self.write_blob(format!("snap-{name}.dat").as_ref(), "snapshot", &json!({ "snapshot": snapshot }))?;

        let mut names: Vec<_> = self.output.list_snapshot_counts()?.into_iter().map(format_snapshot_name).collect();
        let generation = names.len() as u64;
        names.push(name);
        let snapshots: Vec<_> = names.iter().map(|name| json!({"name": name, "uuid": name})).collect();
        let listing = json!({"snapshots": snapshots, "indices": {INDEX_NAME: {"id": INDEX_NAME, "snapshots": names}}});
        write_json(&self.output.path.join(format!("index-{generation}")), &listing)?;
        write_atomically(&self.output.path.join("index.latest"), &generation.to_be_bytes())?;
        self.manifest.meta = body["mappings"]["_meta"].clone();
        write_json(&self.output.get_manifest_path(self.manifest.document_count), &self.manifest)?;
        Ok(self.manifest)
    }

    fn build_index_metadata(&self, body: &Value) -> Value {
        let shard_count = self.spec.index_spec.number_of_shards;
        let settings = body["settings"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let mut settings: Map<_, _> = settings.map(|(name, value)| (name.clone(), convert_to_strings(value))).collect();
        for (name, value) in [
            ("index.number_of_shards", shard_count),
            ("index.number_of_replicas", self.spec.index_spec.number_of_replicas),
            ("index.version.created", self.spec.node_version.compute_id()),
        ] {
            settings.insert(name.into(), value.to_string().into());
        }
        json!({INDEX_NAME: {
            "version": 1,
            "mapping_version": 1,
            "settings_version": 1,
            "aliases_version": 1,
            "routing_num_shards": ShardRouter { shard_count }.count_routing_shards(),
            "primary_terms": vec![1; shard_count as usize],
            "settings": settings,
            "mappings": [{"_doc": body["mappings"]}],
            "aliases": body.get("aliases").unwrap_or(&json!({})),
        }})
    }

    fn write_blob(&mut self, relative_path: &Path, codec_name: &str, content: &Value) -> Result<()> {
        let bytes = frame_with_checksum(codec_name, 1, &serde_smile::to_vec(content)?);
        self.manifest.files.push((relative_path.into(), bytes.len() as u64));
        write_atomically(&self.output.path.join(relative_path), &bytes)
    }
}

fn format_snapshot_name(document_count: u64) -> String {
    format!("documents-{document_count}")
}

/// The node stores each setting as a string or a list of strings.
fn convert_to_strings(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(convert_to_strings).collect(),
        Value::String(_) => value.clone(),
        _ => value.to_string().into(),
    }
}
