//! Derives the datasets and their schemas from the profiles of all files, so that they do not depend on previous runs.
//!
//! An index cannot change or drop a field, so a dataset whose schema conflicts with its files is rebuilt. The exception
//! is a *frozen* dataset: it has an unreadable file, whose documents a rebuild would lose.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::case_conflicts::list_case_conflicts;
use super::dataset_names::assign_names;
use super::examples::update_examples;
use super::grouping::{FileGroup, FileGrouper};
use super::rotation::RotationSeries;
use super::sync_plan::{AddedFields, SyncPlan};
use crate::autoindex::journal::Journal;
use crate::autoindex::model::{Dataset, Datasets, FileRecord, FileRecords, iter_indexed_files};
use crate::autoindex::options::AutoindexOptions;
use crate::formats::{self, Profile};

/// Sets `plan.datasets` and the dataset of each indexed file.
pub fn regroup_files(
    options: &AutoindexOptions,
    journal: Option<&Journal>,
    stored_datasets: &Datasets,
    stored_files: &FileRecords,
    plan: &mut SyncPlan,
) -> Result<()> {
    let get_stored_dataset = |path: &str| Some(&*stored_files.get(path)?.as_indexed()?.dataset);
    let frozen_names: BTreeSet<&str> =
        plan.unreadable_paths.iter().filter_map(|path| get_stored_dataset(path)).collect();
    let mut grouper = FileGrouper::new(stored_datasets.iter().filter(|(name, _)| frozen_names.contains(name.as_str())));
    // Consecutive files often have the same profile.
    let (mut profile_id, mut profile) = (None, Profile::default());
    for (path, indexed) in iter_indexed_files(&plan.files) {
        options.cancellation.ensure_not_cancelled()?;
        if profile_id != indexed.profile_id {
            profile_id = indexed.profile_id;
            profile = profile_id.map(|id| plan.profiles.load_profile(id, journal)).transpose()?.unwrap_or_default();
        }
        grouper.add_file(
            &plan.files[path].name,
            &indexed.parse_options,
            &profile,
            frozen_names.get(&*indexed.dataset).copied(),
        )?;
    }
    let groups = assign_names(grouper.into_groups(), stored_datasets, get_stored_dataset);

    // The datasets that receive a new or resent file.
    let mut extended_names = BTreeSet::new();
    for (name, group) in &groups {
        let dataset =
            build_dataset(name, group, stored_datasets.get(name).filter(|_| group.is_frozen || !options.is_fresh));
        assign_files(plan, name, group, &dataset, stored_datasets.get(name));
        if group.paths.iter().any(|path| plan.is_stale(path)) {
            extended_names.insert(name.as_str());
        }
        let mut series_paths: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        group.paths.iter().for_each(|path| series_paths.entry(RotationSeries::from_path(path)).or_default().push(path));
        series_paths.values().for_each(|paths| share_date_orders(plan, paths));
        plan.datasets.insert(name.clone(), dataset);
    }
    list_case_conflicts(&plan.datasets, &extended_names).iter().for_each(|warning| log::warn!("{warning}"));

    // Examples are sampled again after any change but an append, so that no example from a removed file remains.
    let is_replaced = |path: &&String| {
        let [stored_settings, settings] = [stored_files, &plan.files].map(|files| Some(files.get(*path)?.settings));
        plan.is_stale(path) || stored_settings != settings
    };
    let mut outdated_names: BTreeSet<&str> = extended_names.into_iter().chain(frozen_names).collect();
    outdated_names.extend(plan.changes.keys().filter(is_replaced).filter_map(|path| get_stored_dataset(path)));
    outdated_names.extend(plan.added_fields.iter().map(|added| &*added.dataset));
    let outdated_groups: Vec<_> = groups.iter().filter(|(name, _)| outdated_names.contains(name.as_str())).collect();
    update_examples(options, &outdated_groups, plan);
    Ok(())
}

/// The result has no uuid if its index must be created.
fn build_dataset(name: &str, group: &FileGroup, stored: Option<&Dataset>) -> Dataset {
    let mut dataset = group.create_dataset();
    if let Some(stored) = stored.filter(|stored| group.has_same_format(stored)) {
        let conflict = stored.schema.find_conflict(&group.profile);
        match &conflict {
            Some(conflict) if group.is_frozen => {
                log::warn!("the dataset {name} is not rebuilt while it has an unreadable file, although {conflict}")
            }
            Some(conflict) => log::info!("the dataset {name} is rebuilt, because {conflict}"),
            None => {}
        }
        if group.is_frozen || conflict.is_none() {
            dataset = Dataset { is_frozen: group.is_frozen, ..stored.clone() };
        }
    }
    if let omitted_count @ 1.. = dataset.schema.extend(&group.profile) {
        log::warn!(
            "the dataset {name} exceeds the field limit by at least {omitted_count} fields, which are searchable as text only"
        );
    }
    dataset
}

/// Plans to resend the files of `group` whose index changes, and records the fields that an existing index gains.
fn assign_files(plan: &mut SyncPlan, name: &str, group: &FileGroup, dataset: &Dataset, stored: Option<&Dataset>) {
    for path in &group.paths {
        let indexed = plan.files.get_mut(path).and_then(FileRecord::as_indexed_mut).expect("a grouped file is indexed");
        if indexed.dataset != name || dataset.uuid.is_none() {
            indexed.dataset = name.to_owned();
            plan.resend_file(path);
        }
    }
    if let Some(stored) = stored.filter(|_| dataset.uuid.is_some()) {
        let is_new = |field_name: &&String| !stored.schema.fields.contains_key(*field_name);
        let field_names: Vec<String> = dataset.schema.fields.keys().filter(is_new).cloned().collect();
        if !field_names.is_empty() {
            let paths = group.partial_paths.iter().filter(|path| !plan.is_stale(path)).cloned().collect();
            plan.added_fields.push(AddedFields { dataset: name.to_owned(), field_names, paths });
        }
    }
}

/// Resolves an ambiguous order of day and month from the other files in `paths`. These must be one rotation series:
/// logs of one dataset can come from unrelated programs.
fn share_date_orders(plan: &mut SyncPlan, paths: &[&str]) {
    let indexed_files = paths.iter().map(|path| plan.files[*path].as_indexed().expect("a grouped file is indexed"));
    let mut copies: Vec<_> =
        indexed_files.map(|indexed| (indexed.parse_options.clone(), indexed.notes.clone())).collect();
    let mut references: Vec<_> = copies.iter_mut().map(|(parse_options, notes)| (parse_options, notes)).collect();
    let changed_indices = formats::share_date_orders(&mut references);
    for (&path, (parse_options, notes)) in paths.iter().zip(copies) {
        let indexed = plan.files.get_mut(path).and_then(FileRecord::as_indexed_mut).expect("a grouped file is indexed");
        if (indexed.parse_options != parse_options || indexed.notes != notes) && !plan.unreadable_paths.contains(path) {
            (indexed.parse_options, indexed.notes) = (parse_options, notes);
            plan.touched_paths.push(path.to_owned());
        }
    }
    changed_indices.into_iter().for_each(|path_index| plan.resend_file(paths[path_index]));
}
