//! The directory that `build` writes: its paths, the options that it was started with, and its manifests.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::node_version::NodeVersion;
use crate::atomic_file::write_atomically;
use crate::index_spec::IndexSpec;
use crate::json::find_difference;

/// Covers every file of the output. Raise it if an older release would misread one, or if the same options would give
/// other segments.
const FORMAT_VERSION: u64 = 1;
const BUILD_DIRECTORY_NAME: &str = "vesiro-build";

/// The options that determine the Lucene files.
#[derive(Clone, Serialize, Deserialize)]
pub struct BuildSpec {
    #[serde(rename = "recipe")]
    pub index_spec: IndexSpec,
    pub node_version: NodeVersion,
    #[serde(rename = "segment_size")]
    pub segment_bytes: u64,
}

/// Describes a finished snapshot. It is written last, so a snapshot without one is unfinished.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub snapshot_name: String,
    pub document_count: u64,
    /// The size of the Lucene files.
    pub size_bytes: u64,
    /// Ids from all parts of the index, for a read-back.
    pub sample_ids: Vec<String>,
    /// The mapping's `_meta`.
    pub meta: Value,
    /// The path and the length of each file that a restore reads.
    pub files: Vec<(PathBuf, u64)>,
}

pub struct OutputDirectory {
    /// Absolute.
    pub path: PathBuf,
}

impl OutputDirectory {
    /// Reads and writes nothing.
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self { path: path.canonicalize().or_else(|_| std::path::absolute(path))? })
    }

    pub fn get_partition_path(&self, partition: u32) -> PathBuf {
        self.get_build_path(&format!("partition-{partition}"))
    }

    pub fn get_build_path(&self, name: &str) -> PathBuf {
        self.path.join(BUILD_DIRECTORY_NAME).join(name)
    }

    /// Returns `None` if no build has been started here.
    pub fn read_spec(&self) -> Result<Option<BuildSpec>> {
        let Some(stored) = read_json::<Value>(&self.get_build_path("options.json"))? else { return Ok(None) };
        let (path, format) = (self.path.display(), &stored["format"]);
        ensure!(*format == FORMAT_VERSION, "the build in {path} has format {format}, which needs a newer release");
        serde_json::from_value(stored)
            .with_context(|| format!("the build in {path} needs a newer release, or is damaged"))
    }

    /// Fails if the directory has other content than a build of `spec`.
    pub fn ensure_compatible(&self, spec: &BuildSpec) -> Result<()> {
        let path = self.path.display();
        if let Some(stored) = self.read_spec()? {
            let Some((name, stored, requested)) = find_difference("", &json!(stored), &json!(spec)) else {
                return Ok(());
            };
            bail!(
                "{path} contains a build with other options: {name} is {stored} there, and {requested} now. Repeat the \
                 original options, or choose another --output"
            );
        }
        let entries = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            result => result.with_context(|| format!("cannot use --output {path}"))?,
        };
        let mut names = entries.flatten().map(|entry| entry.file_name());
        match names.find(|name| name != BUILD_DIRECTORY_NAME && name != "lost+found") {
            // Another partition may have started the build since the options were read.
            Some(_) if self.read_spec()?.is_some() => self.ensure_compatible(spec),
            Some(name) => {
                bail!("{path} contains {name:?}, which is not part of a build; choose a new or empty --output")
            }
            None => Ok(()),
        }
    }

    /// Stores `spec`, unless another run has.
    pub fn initialize(&self, spec: &BuildSpec) -> Result<()> {
        self.ensure_compatible(spec)?;
        let _lock = self.lock_repository()?;
        if self.read_spec()?.is_none() {
            let mut stored = json!(spec);
            stored["format"] = FORMAT_VERSION.into();
            write_json(&self.get_build_path("options.json"), &stored)?;
        }
        self.ensure_compatible(spec)
    }

    /// Blocks until no other process changes the files that partitions share.
    pub fn lock_repository(&self) -> Result<File> {
        let lock_file = || {
            fs::create_dir_all(self.get_build_path("snapshots"))?;
            let file = File::create(self.get_build_path("lock"))?;
            file.lock().map(|()| file)
        };
        lock_file().with_context(|| format!("cannot write to --output {}", self.path.display()))
    }

    /// Returns the document counts of the finished snapshots, ascending.
    pub fn list_snapshot_counts(&self) -> Result<Vec<u64>> {
        let path = self.get_build_path("snapshots");
        let mut counts = Vec::new();
        for entry in fs::read_dir(&path).with_context(|| format!("cannot read {}", path.display()))? {
            let name = entry?.file_name();
            counts.extend(name.to_str().and_then(|name| name.strip_suffix(".json")?.parse::<u64>().ok()));
        }
        counts.sort_unstable();
        Ok(counts)
    }

    pub fn read_manifest(&self, document_count: u64) -> Result<Option<Manifest>> {
        read_json(&self.get_manifest_path(document_count))
    }

    pub(super) fn get_manifest_path(&self, document_count: u64) -> PathBuf {
        self.get_build_path(&format!("snapshots/{document_count}.json"))
    }

    /// Fails if a file of the snapshot is missing or has another length. The node verifies the checksums.
    pub fn ensure_complete(&self, manifest: &Manifest) -> Result<()> {
        for (relative_path, expected_length) in &manifest.files {
            let path = self.path.join(relative_path);
            let problem = match path.metadata() {
                Ok(metadata) if metadata.len() == *expected_length => continue,
                Ok(metadata) => format!("has {} bytes instead of {expected_length}", metadata.len()),
                Err(error) => format!("cannot be read: {error}"),
            };
            bail!("the output is damaged: {} {problem}. Copy it again, or build into a new --output", path.display());
        }
        Ok(())
    }
}

/// Returns `None` if the file does not exist.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => serde_json::from_slice(&result.with_context(|| format!("cannot read {}", path.display()))?)
            .with_context(|| format!("{} is damaged; copy it again, or build into a new --output", path.display())),
    }
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, &serde_json::to_vec(value)?)
}
