//! The `prepare` phase: creates the plan's indices or extends their mappings, and adjusts the plan to the results.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::json;

use super::sync_plan::{AddedFields, StaleDocuments, SyncPlan};
use crate::autoindex::indices::{DataStreamConflict, IndexUnusable, Indices, MAX_TERMS_PER_QUERY};
use crate::autoindex::model::{Datasets, FileStatus, PATH_FIELD};
use crate::formats::OTHER_FIELD;
use crate::node::{Index, list_buckets};
use crate::progress::{Counter, Progress};

/// Plans to resend the files whose documents were indexed before one of their members had a field in the mapping.
pub fn resend_files_with_added_fields(indices: &Indices, plan: &mut SyncPlan) -> Result<()> {
    for added in std::mem::take(&mut plan.added_fields) {
        let is_log = plan.datasets[&added.dataset].format == "logs";
        let paths = find_files_with_members(&indices.get(&added.dataset), &added, is_log)?;
        paths.iter().for_each(|path| plan.resend_file(path));
    }
    Ok(())
}

/// Returns the paths in `added.paths` whose documents may have a member with one of `added.field_names`.
fn find_files_with_members(index: &Index, added: &AddedFields, is_log: bool) -> Result<Vec<String>> {
    let mut clauses = vec![json!({"exists": {"field": OTHER_FIELD}})];
    if is_log {
        // An unmapped `key=value` pair is only in the message.
        let build_clause = |name| json!({"match_phrase": {"message": {"query": name, "zero_terms_query": "all"}}});
        clauses.extend(added.field_names.iter().map(build_clause));
    }
    let mut matching_paths = Vec::new();
    for paths in added.paths.chunks(MAX_TERMS_PER_QUERY) {
        index.refresh()?;
        let filter = json!({"terms": {PATH_FIELD: paths}});
        let query = json!({"bool": {"filter": filter, "should": clauses, "minimum_should_match": 1}});
        let aggregations = json!({"paths": {"terms": {"field": PATH_FIELD, "size": paths.len()}}});
        let response = index.search(&json!({"size": 0, "query": query, "aggs": aggregations}))?;
        let buckets = list_buckets(&response["aggregations"]["paths"]);
        matching_paths.extend(buckets.filter_map(|bucket| Some(bucket["key"].as_str()?.to_owned())));
    }
    Ok(matching_paths)
}

/// Creates or updates the index of each dataset in `plan`. A dataset whose index is unusable does not fail the run.
pub fn prepare_indices(
    indices: &Indices,
    stored_datasets: &Datasets,
    plan: &mut SyncPlan,
    progress: &Progress,
) -> Result<()> {
    let failures = plan.datasets.par_iter_mut().filter_map(|(name, dataset)| {
        let result = indices.create_or_update(name, dataset, stored_datasets.get(name));
        let error = result.inspect(|()| progress.advance(1, 0)).err()?;
        Some(error.downcast::<IndexUnusable>().map(|reason| (name.clone(), reason.to_string())))
    });
    let rejections: Result<BTreeMap<String, String>> = failures.collect();
    if rejections.as_ref().is_err_and(|error| error.is::<DataStreamConflict>()) {
        // No later run with this prefix can succeed, so none would delete the indices that this run created.
        for (name, _) in plan
            .datasets
            .iter()
            .filter(|(name, dataset)| dataset.uuid.is_some() && !stored_datasets.contains_key(*name))
        {
            let _ = indices.delete(name, None);
        }
    }
    let rejections = rejections?;
    progress.add_to_counter(Counter::DatasetsRejected, rejections.len() as u64);
    apply_rejections(plan, stored_datasets, &rejections);
    Ok(())
}

/// `rejections` has the reason by dataset name. If only a mapping update was rejected, the files that are already in
/// the index remain, with the stored schema.
fn apply_rejections(plan: &mut SyncPlan, stored_datasets: &Datasets, rejections: &BTreeMap<String, String>) {
    for (path, file) in &mut plan.files {
        if let Some(reason) = file.as_indexed().and_then(|indexed| rejections.get(&indexed.dataset))
            && plan.changes.get(path) == Some(&StaleDocuments::All)
        {
            file.status = FileStatus::Rejected(reason.clone());
        }
    }
    for name in rejections.keys() {
        plan.datasets.remove(name);
        if plan.files.values().any(|file| file.is_in_dataset(name)) {
            plan.datasets.insert(name.clone(), stored_datasets[name].clone());
        }
    }
}
