//! Decides which files in the repository must stay as they are, and deletes a partition's other segments.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::context::BuildOptions;
use super::state::{BuildState, SegmentSet, list_segment_paths};
use crate::lucene::FileInfo;
use crate::snapshot::ShardFile;

/// Returns the files of every snapshot and of the partition's finished sets, relative to the output. The manifests
/// protect a snapshot even if the checkpoint is lost.
pub fn list_retained_files(options: &BuildOptions, state: &BuildState) -> Result<HashSet<PathBuf>> {
    let sets = state.full_sets.iter().chain(state.finished_targets.iter().map(|target| &target.last_set));
    let mut paths: HashSet<_> = sets.flat_map(|set| list_segment_paths(options.partition, set)).collect();
    for count in options.output.list_snapshot_counts()? {
        let files = options.output.read_manifest(count)?.into_iter().flat_map(|manifest| manifest.files);
        paths.extend(files.map(|(path, _)| path));
    }
    Ok(paths)
}

/// Fails unless the retained file at `path` has the length and the checksum of `expected`, which was just written for
/// the same documents.
pub fn ensure_same_content(path: &Path, expected: &FileInfo) -> Result<()> {
    let (file, mut checksum) = (File::open(path)?, [0; 4]);
    let has_length = file.metadata()?.len() == expected.length;
    ensure!(
        has_length
            && file.read_exact_at(&mut checksum, expected.length - 4).is_ok()
            && checksum == expected.checksum.to_be_bytes(),
        "the input has changed since {} was built from it, and that file was left as it is. Restore the input, or \
         build into a new --output",
        path.display()
    );
    Ok(())
}

/// Deletes the segments of measurements and of interrupted runs.
pub fn delete_unused_segments(options: &BuildOptions, state: &BuildState) -> Result<()> {
    let (mut used_paths, prefix) = (list_retained_files(options, state)?, format!("__{}-", options.partition));
    let open_set = SegmentSet { end: state.open_set.end.clone(), segments: state.open_set.segments.clone() };
    used_paths.extend(list_segment_paths(options.partition, &open_set));
    for directory in (0..options.shard_count()).map(ShardFile::get_directory) {
        for entry in fs::read_dir(options.output.path.join(&directory)).into_iter().flatten() {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            if name.to_string_lossy().starts_with(&prefix) && !used_paths.contains(&directory.join(name)) {
                fs::remove_file(path)?;
            }
        }
    }
    Ok(())
}
