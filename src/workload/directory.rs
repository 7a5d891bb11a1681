//! The output directory. Its files appear only when all are complete, and an existing file is never replaced.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::spec::WorkloadSpec;
use crate::atomic_file::{AtomicFile, is_temporary_name};
use crate::cancellation::CancellationToken;
use crate::json::find_difference;
use crate::progress::{Progress, ProgressUnit};

const OPTIONS_NAME: &str = "vesiro-workload.json";
const COMPARISON_BLOCK_BYTES: u64 = 1 << 20;
/// The modules of Python and of the tools that are likely names of a directory.
const PYTHON_MODULE_NAMES: [&str; 12] = [
    "code",
    "csv",
    "elasticsearch",
    "esrally",
    "html",
    "http",
    "json",
    "opensearchpy",
    "osbenchmark",
    "random",
    "site",
    "test",
];

/// Fails if the benchmark tools could not import `path` as a Python package, which they do by its name.
pub fn check_directory_name(path: &Path) -> Result<()> {
    let absolute_path = std::path::absolute(path).context("--output is empty")?;
    let name = absolute_path.file_name().unwrap_or_default().to_string_lossy();
    ensure!(
        !name.contains('.'),
        "the name of --output {} contains a dot, so OpenSearch Benchmark and Rally could not load it; use a name such \
         as {}",
        path.display(),
        name.replace('.', "_")
    );
    ensure!(
        !PYTHON_MODULE_NAMES.contains(&&*name),
        "the name of --output {} is that of a Python module, so OpenSearch Benchmark and Rally could not load it; use a \
         name such as {name}-workload",
        path.display()
    );
    Ok(())
}

pub struct WorkloadDirectory {
    path: PathBuf,
    /// In the order of their commits. The first has the options, which let a later run complete the directory.
    files: Vec<AtomicFile>,
    _lock: File,
}

impl WorkloadDirectory {
    /// Fails unless `path` is new, empty, or has a workload of `spec`.
    pub fn open(path: &Path, spec: &WorkloadSpec) -> Result<Self> {
        let open_directory = || fs::create_dir_all(path).and_then(|()| Ok((path.canonicalize()?, File::open(path)?)));
        let (path, lock) = open_directory().with_context(|| format!("cannot use --output {}", path.display()))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another `workload` is writing {}; wait for it, or choose another --output", path.display());
        }
        let options = json!(spec);
        ensure_compatible(&path, &options)?;
        let mut directory = Self { path, files: Vec::new(), _lock: lock };
        directory.add_text(OPTIONS_NAME, &format!("{options:#}\n"))?;
        Ok(directory)
    }

    /// Returns a file that gets `name` in [`Self::commit`].
    pub fn add_file(&mut self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        let file = AtomicFile::create(path.clone()).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(self.files.push_mut(file).file.try_clone()?)
    }

    pub fn add_text(&mut self, name: &str, text: &str) -> Result<()> {
        let mut file = self.add_file(name)?;
        file.write_all(text.as_bytes()).with_context(|| format!("cannot write {}", self.path.join(name).display()))
    }

    /// Adds the files that are missing. Fails without a change if an existing file has other content.
    pub fn commit(self, progress: &Progress, cancellation: &CancellationToken) -> Result<()> {
        let (existing_files, new_files): (Vec<_>, Vec<_>) =
            self.files.into_iter().partition(|file| file.target_path.symlink_metadata().is_ok());
        if !existing_files.is_empty() {
            let total_bytes = existing_files.iter().map(get_length).sum::<io::Result<u64>>()?;
            progress.begin_phase("finalize-verify", ProgressUnit::Bytes, 0, total_bytes);
        }
        for file in &existing_files {
            let path = file.target_path.display();
            ensure!(
                has_same_content(file, progress, cancellation).with_context(|| format!("cannot read {path}"))?,
                "{path} differs from what this run would write: it was edited, or the input or the release has \
                 changed. Delete the directory, or choose another --output"
            );
        }
        cancellation.ensure_not_cancelled()?;
        progress.begin_phase("finalize-write", ProgressUnit::Items, new_files.len() as u64, 0);
        for file in new_files {
            let path = file.target_path.clone();
            file.commit().with_context(|| format!("cannot write {}", path.display()))?;
            progress.advance(1, 0);
        }
        Ok(())
    }
}

fn ensure_compatible(directory: &Path, options: &Value) -> Result<()> {
    let (path, options_path) = (directory.display(), directory.join(OPTIONS_NAME));
    let stored_bytes = match fs::read(&options_path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            for entry in fs::read_dir(directory).with_context(|| format!("cannot read --output {path}"))? {
                let name = entry?.file_name();
                ensure!(
                    name == "lost+found" || is_temporary_name(&name.to_string_lossy()),
                    "{path} contains {name:?}, which is not part of a workload; choose a new or empty --output"
                );
            }
            return Ok(());
        }
        result => result.with_context(|| format!("cannot read {}", options_path.display()))?,
    };
    let stored = serde_json::from_slice(&stored_bytes).with_context(|| {
        format!("{} is damaged; delete the directory, or choose another --output", options_path.display())
    })?;
    match find_difference("", &stored, options) {
        None => Ok(()),
        Some((name, stored, requested)) => bail!(
            "{path} contains a workload with other options: {name} is {stored} there, and {requested} now. Delete the \
             directory, or choose another --output"
        ),
    }
}

fn get_length(file: &AtomicFile) -> io::Result<u64> {
    Ok(file.file.metadata()?.len())
}

/// Compares `file` with the existing file at its target path.
fn has_same_content(file: &AtomicFile, progress: &Progress, cancellation: &CancellationToken) -> Result<bool> {
    let length = get_length(file)?;
    if file.target_path.metadata()?.len() != length {
        return Ok(false);
    }
    let (existing_file, mut blocks) = (File::open(&file.target_path)?, [Vec::new(), Vec::new()]);
    for offset in (0..length).step_by(COMPARISON_BLOCK_BYTES as usize) {
        cancellation.ensure_not_cancelled()?;
        let block_bytes = COMPARISON_BLOCK_BYTES.min(length - offset);
        for (source, block) in [&file.file, &existing_file].into_iter().zip(&mut blocks) {
            block.resize(block_bytes as usize, 0);
            source.read_exact_at(block, offset)?;
        }
        if blocks[0] != blocks[1] {
            return Ok(false);
        }
        progress.advance(0, block_bytes);
    }
    Ok(true)
}
