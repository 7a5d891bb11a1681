//! Counts the documents of a dataset that have values of the wrong type or members without a field in the mapping.

use anyhow::Result;
use serde_json::{Value, json};

use crate::autoindex::model::{Dataset, DatasetStats};
use crate::formats::{OTHER_FIELD, TYPE_MISMATCH_FIELD};
use crate::node::{Index, list_buckets};

/// Logs a warning for each field with type mismatches. An archive dataset has a fixed mapping, and no mismatches.
pub fn query_dataset_stats(index: &Index, dataset: &Dataset) -> Result<DatasetStats> {
    if dataset.mapping.is_some() {
        return Ok(DatasetStats::default());
    }
    let response = index.aggregate(json!({
        "mismatches": {"terms": {"field": TYPE_MISMATCH_FIELD, "size": dataset.schema.fields.len().max(1)}},
        "unmapped": {"filter": {"exists": {"field": OTHER_FIELD}}},
    }))?;
    let parse_bucket = |bucket: &Value| Some((bucket["key"].as_str()?.to_owned(), bucket["doc_count"].as_u64()?));
    let stats = DatasetStats {
        type_mismatch_counts: list_buckets(&response["mismatches"]).filter_map(parse_bucket).collect(),
        unmapped_document_count: response["unmapped"]["doc_count"].as_u64().unwrap_or(0),
        timeline: None,
    };
    for (field, count) in &stats.type_mismatch_counts {
        log::warn!(
            "{}: {count} values of {field} do not fit its type, and are stored in {field}_as_text",
            index.name()
        );
    }
    Ok(stats)
}
