//! The path of a file that is written after a run has begun, checked before it begins.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::atomic_file::{AtomicFile, resolve_target};

/// Returns `path` without symbolic links. Fails unless a regular file can be created there.
pub fn resolve_writable_path(option: &str, path: &Path) -> Result<PathBuf> {
    let resolve = || {
        let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        let target_path = resolve_target(path)?.filter(|_| !is_special).context("it is not a regular file")?;
        AtomicFile::create(target_path.clone()).map(|_| target_path)
    };
    resolve()
        .with_context(|| format!("{option} needs a file in a writable directory, and cannot use {}", path.display()))
}
