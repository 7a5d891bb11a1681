//! Finds pairs of fields in different datasets that contain the same keys, such as user ids.
//!
//! The most frequent values of each field are sampled, and then searched in the fields of the other datasets.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::autoindex::indices::Indices;
use crate::autoindex::model::{Correlation, Dataset, Datasets, FileRecords, iter_indexed_files};
use crate::autoindex::secrets::{contains_secret, is_secret_field};
use crate::formats::{FieldType, is_number_date_or_address};
use crate::node::{Index, list_buckets};
use crate::progress::Progress;

/// One query contains the samples of all other datasets. With these three limits, it has fewer than 65,536 terms.
const MAX_DATASET_COUNT: usize = 64;
const MAX_FIELDS_PER_DATASET: usize = 24;
const MAX_VALUES_PER_FIELD: usize = 40;
const SAMPLED_DOCUMENT_COUNT: usize = 2000;
/// A field with fewer distinct values is a flag, a level or a status.
const MIN_KEY_COUNT: usize = 8;
/// Smaller numbers are counters, sizes and codes.
const MIN_NUMERIC_KEY: i64 = 1000;
/// If a field contains more than this fraction of the integers in its range, a match can be coincidental.
const MAX_SPARSE_DENSITY: f64 = 0.1;

struct FieldSample<'a> {
    dataset: &'a str,
    field: String,
    field_type: FieldType,
    values: Vec<String>,
}

/// The values of other datasets' samples that occur in one field.
#[derive(Default)]
struct FieldMatches {
    values: BTreeSet<String>,
    is_dense: bool,
}

/// Advances `progress` by up to two items for each dataset.
pub fn find_shared_keys(
    indices: &Indices,
    datasets: &Datasets,
    files: &FileRecords,
    progress: &Progress,
) -> Result<Vec<Correlation>> {
    let mut candidates: Vec<_> = datasets.iter().map(|(name, dataset)| (&**name, list_key_fields(dataset))).collect();
    candidates.retain(|(_, fields)| !fields.is_empty());
    if candidates.len() < 2 {
        return Ok(Vec::new());
    }
    let mut document_counts: BTreeMap<&str, u64> = BTreeMap::new();
    for (_, indexed) in iter_indexed_files(files) {
        *document_counts.entry(&indexed.dataset).or_default() += indexed.document_count;
    }
    candidates.sort_by_key(|(name, _)| std::cmp::Reverse(document_counts.get(name)));
    candidates.truncate(MAX_DATASET_COUNT);
    candidates.sort_by_key(|(name, _)| *name);
    let mut samples = Vec::new();
    for (name, fields) in candidates {
        samples.extend(sample_fields(&indices.get(name), name, fields)?);
        progress.advance(1, 0);
    }
    // Each pair of fields is tested in both directions. The direction with the higher match ratio is kept.
    let mut correlations: BTreeMap<[(&str, &str); 2], Correlation> = BTreeMap::new();
    for targets in samples.chunk_by(|left, right| left.dataset == right.dataset) {
        let sources: Vec<_> = samples.iter().filter(|sample| sample.dataset != targets[0].dataset).collect();
        for target in targets {
            let matches = query_matches(&indices.get(target.dataset), target, &sources)?;
            for source in &sources {
                let Some(correlation) = build_correlation(source, target, &matches) else { continue };
                let mut pair = [(target.dataset, &*target.field), (source.dataset, &*source.field)];
                pair.sort();
                let has_lower_ratio = |other: &Correlation| {
                    other.found_count * correlation.sampled_count < correlation.found_count * other.sampled_count
                };
                if correlations.get(&pair).is_none_or(has_lower_ratio) {
                    correlations.insert(pair, correlation);
                }
            }
        }
        progress.advance(1, 0);
    }
    Ok(correlations.into_values().collect())
}

/// Returns no fields for an archive dataset, whose fields describe the crawl and not the content.
fn list_key_fields(dataset: &Dataset) -> Vec<(String, FieldType)> {
    (dataset.schema.fields.iter())
        .filter(|(_, field)| matches!(field.field_type, FieldType::Keyword | FieldType::Ip | FieldType::Long))
        .filter(|(name, _)| !is_secret_field(name))
        .map(|(name, field)| (name.clone(), field.field_type))
        .take(MAX_FIELDS_PER_DATASET)
        .collect()
}

/// Samples the most frequent values in `SAMPLED_DOCUMENT_COUNT` documents, so the cost does not depend on the index
/// size.
fn sample_fields<'a>(
    index: &Index,
    dataset: &'a str,
    fields: Vec<(String, FieldType)>,
) -> Result<Vec<FieldSample<'a>>> {
    let aggregations = fields.iter().enumerate().map(|(field_index, (field, _))| {
        (field_index.to_string(), json!({"terms": {"field": field, "size": MAX_VALUES_PER_FIELD}}))
    });
    let aggregations: Map<_, _> = aggregations.collect();
    let response = index
        .aggregate(json!({"sample": {"sampler": {"shard_size": SAMPLED_DOCUMENT_COUNT}, "aggs": aggregations}}))?;
    let samples = fields.into_iter().enumerate().map(|(field_index, (field, field_type))| {
        let values = list_bucket_keys(&response["sample"][field_index.to_string()]);
        let values = values.filter(|value| may_be_key(value) && !contains_secret(value)).collect();
        FieldSample { dataset, field, field_type, values }
    });
    Ok(samples.filter(|sample| sample.values.len() >= MIN_KEY_COUNT).collect())
}

/// Rejects values that unrelated fields have in common: round numbers, powers of two, dates and month names.
fn may_be_key(value: &str) -> bool {
    match value.parse::<i64>() {
        Ok(_) if value.starts_with("00") => true,
        Ok(number) => number >= MIN_NUMERIC_KEY && number % 50 != 0 && number.count_ones() > 1,
        Err(_) if value.parse::<IpAddr>().is_ok() => true,
        Err(_) => {
            value.len() > 1
                && !is_number_date_or_address(value)
                && !is_number_date_or_address(&format!("1 {value} 2000"))
        }
    }
}

/// Searches the field of `target` for the values of `sources`.
fn query_matches(index: &Index, target: &FieldSample, sources: &[&FieldSample]) -> Result<FieldMatches> {
    let has_target_type = |value: &&String| match target.field_type {
        FieldType::Long => value.parse::<i64>().is_ok_and(|number| number.to_string() == **value),
        FieldType::Ip => value.parse::<IpAddr>().is_ok(),
        _ => true,
    };
    let terms: BTreeSet<_> = sources.iter().flat_map(|source| &source.values).filter(has_target_type).collect();
    if terms.len() < MIN_KEY_COUNT {
        return Ok(FieldMatches::default());
    }
    let field = &target.field;
    let aggregations = json!({"matches": {"terms": {"field": field, "size": terms.len(), "include": terms}}});
    let response = index.search(&json!({"size": 0, "query": {"terms": {field: terms}}, "aggs": aggregations}))?;
    let values: BTreeSet<String> = list_bucket_keys(&response["aggregations"]["matches"]).collect();
    let is_dense = target.field_type == FieldType::Long && values.len() >= MIN_KEY_COUNT && is_dense(index, field)?;
    Ok(FieldMatches { values, is_dense })
}

/// Uses the range from the 10th to the 90th percentile, so that one outlier does not make a counter sparse.
fn is_dense(index: &Index, field: &str) -> Result<bool> {
    let response = index.aggregate(json!({
        "distinct": {"cardinality": {"field": field}},
        "range": {"percentiles": {"field": field, "percents": [10, 90]}},
    }))?;
    let percentiles = &response["range"]["values"];
    let [distinct_count, lower_bound, upper_bound] =
        [&response["distinct"]["value"], &percentiles["10.0"], &percentiles["90.0"]]
            .map(|number| number.as_f64().unwrap_or(0.0));
    Ok(distinct_count > (upper_bound - lower_bound) * MAX_SPARSE_DENSITY)
}

/// Returns a correlation if at least `MIN_KEY_COUNT`, and at least half, of the values of `source` are in `matches`.
fn build_correlation(source: &FieldSample, target: &FieldSample, matches: &FieldMatches) -> Option<Correlation> {
    let shared_values: Vec<&String> = source.values.iter().filter(|value| matches.values.contains(*value)).collect();
    // Serial numbers are dense too. Only their field names distinguish them from counters.
    let are_identifiers = || {
        is_identifier_name(&source.field)
            && is_identifier_name(&target.field)
            && (source.field != "id" || target.field != "id")
    };
    let has_enough_matches = shared_values.len() >= MIN_KEY_COUNT && shared_values.len() * 2 >= source.values.len();
    (has_enough_matches && (!matches.is_dense || are_identifiers())).then(|| Correlation {
        a_dataset: source.dataset.to_owned(),
        a_field: source.field.clone(),
        b_dataset: target.dataset.to_owned(),
        b_field: target.field.clone(),
        sampled_count: source.values.len(),
        found_count: shared_values.len(),
        examples: shared_values.into_iter().take(3).cloned().collect(),
    })
}

fn is_identifier_name(field: &str) -> bool {
    let last_word = field.rsplit(['_', '.', '-', ' ']).next().unwrap_or(field).to_lowercase();
    ["id", "key", "no", "nr", "number"].contains(&&*last_word) || field.ends_with("Id") || field.ends_with("ID")
}

fn list_bucket_keys(aggregation: &Value) -> impl Iterator<Item = String> {
    list_buckets(aggregation)
        .map(|bucket| bucket["key"].as_str().map_or_else(|| bucket["key"].to_string(), str::to_owned))
}

#[cfg(test)]
mod tests {
    #[test]
    fn may_be_key_rejects_values_common_to_unrelated_fields() {
        let values = ["u17", "48213", "0042", "10.0.0.1", "7", "2500", "4096", "March", "01/02/2025"];
        assert_eq!(values.into_iter().filter(|value| super::may_be_key(value)).collect::<Vec<_>>(), values[..4]);
    }
}
