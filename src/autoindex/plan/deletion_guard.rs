//! Stops a run whose deletions suggest an unmounted volume or a wrong directory, unless `--allow-delete` is given.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::rotation::{RotationSeries, list_original_names, split_path};
use super::sync_plan::SyncPlan;
use crate::autoindex::model::{FileRecord, FileRecords, FileStatus};
use crate::formats::FileFormat;

/// At most this many files, if they are all of a subdirectory's, can be replaced by others without `--allow-delete`.
const MAX_UNGUARDED_FILE_COUNT: usize = 3;
const HINT: &str = "Nothing was changed. If this is intended, run the command again with --allow-delete";

/// Fails if `plan` deletes too many of the documents in `stored_files` and `orphan_counts`, which counts those in
/// indices that the journal does not list. `previous_directory` is the journal's path, if it is not `input_directory`.
pub fn check_deletions(
    plan: &SyncPlan,
    stored_files: &FileRecords,
    orphan_counts: &BTreeMap<String, u64>,
    input_directory: &Path,
    previous_directory: Option<&str>,
) -> Result<()> {
    if plan.changes.is_empty() && orphan_counts.is_empty() {
        return Ok(());
    }
    let stored_counts = stored_files.iter().filter_map(|(path, file)| Some((path, file.as_indexed()?.document_count)));
    let is_secret = |path: &str| {
        let mut records = [path, get_file_path(stored_files, path)].into_iter().filter_map(|path| plan.files.get(path));
        records.any(|file| file.get_secret_reason().is_some())
    };
    let indexed_counts: BTreeMap<&str, u64> =
        (orphan_counts.iter().map(|(path, count)| (path, *count)).chain(stored_counts))
            .filter(|(path, count)| *count > 0 && !is_secret(path))
            .map(|(path, count)| (&**path, count))
            .collect();
    let is_rewritten = |path: &str| {
        let files = stored_files.get(path).zip(plan.files.get(path));
        plan.is_stale(path) && files.is_some_and(|(old, new)| !old.fingerprint.has_same_content(&new.fingerprint))
    };
    let is_new = |path: &str| !stored_files.contains_key(path) && !orphan_counts.contains_key(path);
    let is_written = |path: &str| plan.is_indexed(path) && (is_new(path) || is_rewritten(path));
    let written_files: Vec<_> = plan.files.values().filter(|file| is_written(&file.name.path)).collect();
    let lost_counts = find_lost_files(plan, stored_files, &indexed_counts, &written_files);

    if let Some(previous_directory) = previous_directory
        && let Some(path) = indexed_counts.keys().find(|path| lost_counts.contains_key(*path) || is_rewritten(path))
    {
        bail!(
            "the indices belong to the directory {previous_directory}, and {} lacks or replaces its file {path}. For \
             another directory, choose another --prefix. {HINT}",
            input_directory.display()
        );
    }
    let Some(example_path) = lost_counts.keys().next() else { return Ok(()) };
    let (lost_count, total_count) = (lost_counts.values().sum::<u64>(), indexed_counts.values().sum::<u64>());
    ensure!(
        !plan.files.is_empty(),
        "{} has nothing to index, so the run would delete all {total_count} documents. Check that it is mounted and \
         that not all files are excluded. {HINT}",
        input_directory.display()
    );
    let unfinished_files =
        stored_files.values().filter(|file| file.get_remaining_bytes().is_some() && plan.is_indexed(&file.name.path));
    let unfinished_paths = unfinished_files.clone().map(|file| &*file.name.path);
    let retained_paths = indexed_counts.keys().copied().filter(|path| !lost_counts.contains_key(path));
    check_subdirectories(plan, stored_files, &lost_counts, retained_paths.chain(unfinished_paths))?;
    ensure!(
        lost_count * 2 <= total_count + estimate_unsent_documents(stored_files, unfinished_files),
        "the run would delete {lost_count} of {total_count} documents, because files such as {example_path} are \
         missing, empty or excluded. {HINT}"
    );
    Ok(())
}

/// Fails if a subdirectory loses all of its documents, and either has no files left, like an unmounted volume, or loses
/// more than `MAX_UNGUARDED_FILE_COUNT` files.
fn check_subdirectories<'a>(
    plan: &SyncPlan,
    stored_files: &FileRecords,
    lost_counts: &BTreeMap<&str, u64>,
    retained_paths: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let retained_directories: HashSet<&str> = retained_paths.flat_map(list_ancestors).collect();
    let listed_directories: HashSet<&str> = plan.files.keys().flat_map(|path| list_ancestors(path)).collect();
    let directories: BTreeSet<&str> =
        lost_counts.keys().flat_map(|path| list_ancestors(get_file_path(stored_files, path))).collect();
    for directory in directories.into_iter().filter(|directory| !retained_directories.contains(directory)) {
        let lost_files = lost_counts.range(directory..).take_while(|(path, _)| path.starts_with(directory));
        ensure!(
            listed_directories.contains(directory) && lost_files.clone().count() <= MAX_UNGUARDED_FILE_COUNT,
            "the run would delete all {} documents of the subdirectory {directory}, whose files are missing, empty or \
             excluded. Check that it is mounted. {HINT}",
            lost_files.map(|(_, count)| count).sum::<u64>()
        );
    }
    Ok(())
}

/// Extrapolates from the bytes per document, so that what an interrupted run sent does not count as the whole prefix.
fn estimate_unsent_documents<'a>(
    stored_files: &FileRecords,
    unfinished_files: impl Iterator<Item = &'a FileRecord>,
) -> u64 {
    let (mut byte_count, mut document_count) = (0, 0);
    for (file, indexed) in stored_files.values().filter_map(|file| Some((file, file.as_indexed()?))) {
        byte_count += file.fingerprint.length - file.get_remaining_bytes().unwrap_or(0);
        document_count += indexed.document_count;
    }
    let document_bytes = (byte_count / document_count.max(1)).max(1);
    unfinished_files.filter_map(FileRecord::get_remaining_bytes).sum::<u64>() / document_bytes
}

/// Returns the entries of `indexed_counts` whose files are removed, and not renamed or rotated to one of
/// `written_files`.
fn find_lost_files<'a>(
    plan: &SyncPlan,
    stored_files: &FileRecords,
    indexed_counts: &BTreeMap<&'a str, u64>,
    written_files: &[&FileRecord],
) -> BTreeMap<&'a str, u64> {
    let is_removed = |path: &str| match plan.files.get(path).map(|file| &file.status) {
        Some(FileStatus::Indexed(_)) => false,
        // Rotation truncates a log, and may move the copy out of the directory.
        Some(FileStatus::Empty) => !stored_files.get(path).is_some_and(is_log),
        _ => true,
    };
    if !indexed_counts.keys().any(|path| is_removed(path)) {
        return BTreeMap::new();
    }
    let content_ids: HashSet<_> = written_files.iter().map(|file| file.fingerprint.get_content_id()).collect();
    // A suffixed copy can be in any directory (logrotate's `olddir`), unless that directory has its own original.
    let mut rotated_names = HashSet::new();
    for (directory, base_name) in written_files.iter().map(|file| split_path(&file.name.path)) {
        let is_absent = |name: &&str| !plan.files.contains_key(&format!("{directory}{name}"));
        rotated_names.extend(list_original_names(base_name).filter(is_absent));
    }
    let is_moved = |path: &str| {
        rotated_names.contains(split_path(path).1)
            || stored_files.get(path).is_some_and(|file| content_ids.contains(&file.fingerprint.get_content_id()))
    };
    let is_lost = |path: &str| is_removed(path) && !is_moved(path);
    let mut lost_files: Vec<_> = indexed_counts.iter().filter(|(path, _)| is_lost(path)).collect();
    lost_files.sort_by_key(|(_, count)| std::cmp::Reverse(**count));

    // In a series of logs that keeps one of its files, each written file accounts for one expired file.
    let continued_paths = stored_files.keys().filter(|path| plan.files.contains_key(*path) || is_moved(path));
    let continued_names: HashSet<_> = continued_paths.map(|path| RotationSeries::from_path(path).words).collect();
    let mut successor_counts: BTreeMap<_, u64> = BTreeMap::new();
    for series in
        written_files.iter().filter(|file| is_log(file)).map(|file| RotationSeries::from_path(&file.name.path))
    {
        if continued_names.contains(&series.words) {
            *successor_counts.entry(series).or_default() += 1;
        }
    }
    lost_files.retain(|(path, _)| {
        let successor_count = successor_counts.get_mut(&RotationSeries::from_path(path)).filter(|count| **count > 0);
        successor_count.map(|count| *count -= 1).is_none()
    });
    lost_files.into_iter().map(|(path, count)| (*path, *count)).collect()
}

/// Whether `file` has a log format, or a log's name and another format, such as JSON Lines.
fn is_log(file: &FileRecord) -> bool {
    file.as_indexed().is_some_and(|indexed| matches!(indexed.parse_options.format, FileFormat::Log(_)))
        || RotationSeries::from_path(&file.name.path).words.last() == Some(&"log")
}

/// Removes the name of a sheet or table from `path`.
fn get_file_path<'a>(stored_files: &'a FileRecords, path: &'a str) -> &'a str {
    stored_files.get(path).map_or(path, |file| file.name.get_file_path())
}

/// Returns the directories above `path`, each with a trailing slash.
fn list_ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash_index, _)| &path[..=slash_index])
}
