//! Compares the input directory with the journal and builds the [`SyncPlan`]. Writes nothing, locally or on the node.
//!
//! A file is hashed only if its metadata changed, and scanned only if its hash or its scan settings changed.

use std::collections::BTreeSet;
use std::io;

use anyhow::Result;
use rayon::prelude::*;

use super::candidates::{ScanCandidate, hash_contents};
use super::file_scan::{ScanResult, scan_candidate};
use super::regroup::regroup_files;
use super::report::report_ignored_files;
use super::sync_plan::{StaleDocuments, SyncPlan};
use super::walk::{ListedFile, list_files};
use crate::autoindex::file_hash::{FileChange, has_planned_content};
use crate::autoindex::journal::Journal;
use crate::autoindex::model::{
    FileName, FileRecord, FileRecords, FileStatus, IndexedFile, JournalState, SCANNER_VERSION, ScanSettings,
    iter_file_records, iter_indexed_files,
};
use crate::autoindex::options::{AutoindexOptions, RelationMode};
use crate::autoindex::secrets;
use crate::progress::{Progress, ProgressUnit};

/// Bounds the number of scan results, which contain example values, in memory.
const FILES_PER_SCAN_BATCH: usize = 512;

struct Planner<'a> {
    options: &'a AutoindexOptions,
    stored_files: &'a FileRecords,
    plan: SyncPlan,
}

/// Runs the phases `walk`, `hash` and `scan`, and begins `prepare`. `journal` is `None` in a dry run without one.
pub fn build_plan(
    options: &AutoindexOptions,
    journal: Option<&Journal>,
    state: &JournalState,
    stored_files: &FileRecords,
) -> Result<SyncPlan> {
    options.progress.begin_phase("walk", ProgressUnit::Items, 0, 0);
    let listing = list_files(options, &options.progress)?;
    if listing.files.is_empty() {
        log::warn!("{} has no files that are not hidden, ignored or excluded", options.input_directory.display());
    }
    let plan =
        SyncPlan { generation: state.generation + 1, ignored_counts: listing.ignored_counts, ..SyncPlan::default() };
    let mut planner = Planner { options, stored_files, plan };
    listing.errors.into_iter().for_each(|(name, reason)| planner.add_listing_error(name, reason));
    let candidates = planner.hash_files(listing.files)?;
    planner.scan_files(&candidates, journal)?;

    let mut plan = planner.plan;
    report_ignored_files(&plan.ignored_counts, &plan.files, &options.progress);
    let removed_paths = stored_files.keys().filter(|path| !plan.files.contains_key(*path));
    plan.changes.extend(removed_paths.map(|path| (path.clone(), StaleDocuments::All)));
    if plan.changes.is_empty() && !state.datasets.values().any(|dataset| dataset.is_frozen) {
        plan.datasets = state.datasets.clone();
    } else {
        resend_archives_with_duplicates(&mut plan, stored_files);
        regroup_files(options, journal, &state.datasets, stored_files, &mut plan)?;
    }
    options.progress.begin_phase("prepare", ProgressUnit::Items, plan.datasets.len() as u64, 0);
    Ok(plan)
}

/// Runs the phase `replay`. Returns whether the pending plan, whose files are `planned_files`, still matches the input
/// directory. If it does not, a new plan retains the progress of the unchanged files.
pub fn can_replay(options: &AutoindexOptions, planned_files: &FileRecords) -> Result<bool> {
    options.progress.begin_phase("replay", ProgressUnit::Items, planned_files.len() as u64, 0);
    let listing = list_files(options, &Progress::new_silent())?;
    let count_planned_records = |listed: &ListedFile| {
        let records = iter_file_records(planned_files, &listed.name.path);
        let record_count = records.clone().count();
        options.progress.advance(record_count as u64, 0);
        (record_count > 0 && { records }.all(|file| is_up_to_date(options, file, listed))).then_some(record_count)
    };
    let can_replay = listing.errors.is_empty()
        && listing.files.iter().map(count_planned_records).sum::<Option<usize>>() == Some(planned_files.len());
    if can_replay {
        report_ignored_files(&listing.ignored_counts, planned_files, &options.progress);
    }
    Ok(can_replay)
}

impl<'a> Planner<'a> {
    /// Runs the phase `hash`. Adds the unchanged files to the plan, and returns the files that must be scanned.
    fn hash_files(&mut self, listed_files: Vec<ListedFile>) -> Result<Vec<ScanCandidate<'a>>> {
        let options @ AutoindexOptions { progress, cancellation, .. } = self.options;
        let stored_files = self.stored_files;
        let find_stored = |path: &str| stored_files.get(path).filter(|file| is_reusable(options, file));
        let mut outdated_files = Vec::new();
        for listed in listed_files {
            let (path, settings) = (&listed.name.path, get_scan_settings(options, &listed));
            let records = iter_file_records(stored_files, path);
            let is_current = |file: &FileRecord| {
                is_reusable(options, file)
                    && file.settings == settings
                    && file.fingerprint.matches_metadata(&listed.metadata)
            };
            if records.clone().map(is_current).min() == Some(true) {
                self.plan.files.extend(records.map(|file| (file.name.path.clone(), file.clone())));
            } else if let Some(reason) = check_secret_name(&listed) {
                if find_stored(path).and_then(FileRecord::get_secret_reason).is_none() {
                    self.plan.changes.insert(path.clone(), StaleDocuments::All);
                }
                let status = FileStatus::Secret(reason.into());
                self.plan.files.insert(path.clone(), FileRecord::without_fingerprint(listed.name.clone(), status));
            } else {
                drop(records);
                outdated_files.push(listed);
            }
        }

        let byte_count = outdated_files.iter().map(|listed| listed.metadata.len()).sum();
        progress.begin_phase("hash", ProgressUnit::Bytes, outdated_files.len() as u64, byte_count);
        let hash_file = |listed: &ListedFile| {
            cancellation.ensure_not_cancelled().map_err(io::Error::other)?;
            progress.set_waiting_on_file(&listed.name.path, Some(listed.metadata.len()));
            let result = hash_contents(options, listed, get_scan_settings(options, listed), find_stored);
            progress.advance(1, 0);
            result
        };
        let results: Vec<_> = outdated_files.par_iter().map(hash_file).collect();
        cancellation.ensure_not_cancelled()?;
        let mut candidates = Vec::with_capacity(results.len());
        for (listed, result) in outdated_files.into_iter().zip(results) {
            for candidate in result.map_err(|error| self.add_read_error(listed.name, &error)).into_iter().flatten() {
                let ScanCandidate { name, settings, hash, stored, .. } = &candidate;
                match stored.filter(|file| hash.change == FileChange::Unchanged && file.settings == *settings) {
                    Some(file) => {
                        self.plan.touched_paths.push(name.path.clone());
                        let file = FileRecord { fingerprint: hash.fingerprint, ..file.clone() };
                        self.plan.files.insert(name.path.clone(), file);
                    }
                    None => candidates.push(candidate),
                }
            }
        }
        Ok(candidates)
    }

    /// Runs the phase `scan`, and adds `candidates` to the plan.
    fn scan_files(&mut self, candidates: &[ScanCandidate], journal: Option<&Journal>) -> Result<()> {
        let (options, generation) = (self.options, self.plan.generation);
        let byte_count = candidates.iter().map(|candidate| candidate.hash.fingerprint.length).sum();
        options.progress.begin_phase("scan", ProgressUnit::Bytes, candidates.len() as u64, byte_count);
        for batch in candidates.chunks(FILES_PER_SCAN_BATCH) {
            let results: Vec<_> =
                batch.par_iter().map(|candidate| scan_candidate(options, journal, candidate, generation)).collect();
            options.cancellation.ensure_not_cancelled()?;
            for (ScanCandidate { name, settings, hash, .. }, result) in batch.iter().zip(results) {
                let was_indexed = iter_file_records(self.stored_files, &name.path).any(FileRecord::is_indexed);
                match result {
                    Err(error) => self.add_read_error(name.clone(), &error.downcast()?),
                    Ok(ScanResult { status: FileStatus::Invalid(reason), .. })
                        if was_indexed && hash.change != FileChange::Unchanged =>
                    {
                        self.add_unreadable_file(name.clone(), format!("can no longer be read: {reason}"))
                    }
                    Ok(ScanResult { status, profile, stale_documents }) => {
                        if let Some((profile, serialized)) = profile {
                            self.plan.profiles.insert(&name.path, profile, serialized);
                        }
                        let file = FileRecord {
                            name: name.clone(),
                            fingerprint: hash.fingerprint,
                            settings: *settings,
                            status,
                        };
                        self.plan.changes.insert(name.path.clone(), stale_documents);
                        self.plan.files.insert(name.path.clone(), file);
                    }
                }
            }
        }
        Ok(())
    }

    /// If `name` is a directory, its stored files are retained, because they may still exist.
    fn add_listing_error(&mut self, name: FileName, reason: String) {
        let directory = format!("{}/", name.path);
        let descendants =
            self.stored_files.range(directory.clone()..).take_while(|(path, _)| path.starts_with(&directory));
        for (path, file) in descendants {
            self.plan.files.insert(path.clone(), file.clone());
            self.plan.unreadable_paths.insert(path.clone());
        }
        self.add_unreadable_file(name, reason);
    }

    /// A file that was removed after the walk is omitted from the plan.
    fn add_read_error(&mut self, name: FileName, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            self.add_unreadable_file(name, format!("cannot be read: {error}"));
        }
    }

    /// An indexed file keeps its record and its documents, because they are not known to be stale.
    fn add_unreadable_file(&mut self, name: FileName, reason: String) {
        let path = name.path.clone();
        let records: Vec<_> = iter_file_records(self.stored_files, &path).collect();
        if records.iter().any(|file| file.is_indexed()) {
            self.plan.read_failures.push((path, reason));
            self.plan.unreadable_paths.extend(records.iter().map(|file| file.name.path.clone()));
            self.plan.files.extend(records.into_iter().map(|file| (file.name.path.clone(), file.clone())));
        } else {
            self.plan.changes.insert(path.clone(), StaleDocuments::All);
            self.plan.files.insert(path, FileRecord::without_fingerprint(name, FileStatus::Unread(reason)));
        }
    }
}

fn get_scan_settings(options: &AutoindexOptions, listed: &ListedFile) -> ScanSettings {
    ScanSettings { version: SCANNER_VERSION, header_row: options.header_row, is_included: listed.is_included }
}

fn check_secret_name(listed: &ListedFile) -> Option<&'static str> {
    let mut names = [listed.name.get_base_name()].into_iter().chain(listed.link_target_name.as_deref());
    names.find_map(secrets::check_file_name).filter(|_| !listed.is_included)
}

/// Whether `file` is valid for this run, provided that the file's content and scan settings are unchanged.
fn is_reusable(options: &AutoindexOptions, file: &FileRecord) -> bool {
    match &file.status {
        _ if options.is_fresh => false,
        FileStatus::Empty | FileStatus::Invalid(_) | FileStatus::Secret(_) => true,
        FileStatus::Unread(_) | FileStatus::Rejected(_) => false,
        FileStatus::Indexed(indexed) => {
            let needs_links = options.relation_mode == RelationMode::Graph && indexed.parse_options.format.has_pages();
            indexed.collects_links || !needs_links
        }
    }
}

/// Whether a scan of `listed` would produce `file`. Reads the file only if its metadata changed.
fn is_up_to_date(options: &AutoindexOptions, file: &FileRecord, listed: &ListedFile) -> bool {
    if check_secret_name(listed).is_some() && !options.is_fresh {
        return file.get_secret_reason().is_some();
    }
    is_reusable(options, file)
        && file.settings == get_scan_settings(options, listed)
        && (file.fingerprint.matches_metadata(&listed.metadata)
            || (file.name.part.is_none()
                && file.fingerprint.length == listed.metadata.len()
                && has_planned_content(&options.input_reader, file, &options.cancellation)))
}

/// A record that was invalid because another archive had its id must be indexed once that archive is stale.
fn resend_archives_with_duplicates(plan: &mut SyncPlan, stored_files: &FileRecords) {
    let stale_files = plan.changes.keys().filter(|path| plan.is_stale(path)).filter_map(|path| stored_files.get(path));
    let stale_archives = stale_files.filter(|file| file.is_archive()).filter_map(FileRecord::as_indexed);
    let dataset_names: BTreeSet<&String> = stale_archives.map(|indexed| &indexed.dataset).collect();
    let may_have_duplicates =
        |indexed: &IndexedFile| indexed.invalid_record_count > 0 && dataset_names.contains(&indexed.dataset);
    let archives = iter_indexed_files(&plan.files).filter(|(_, indexed)| may_have_duplicates(indexed));
    let paths: Vec<_> = archives.map(|(path, _)| path.to_owned()).collect();
    paths.iter().for_each(|path| plan.resend_file(path));
}
