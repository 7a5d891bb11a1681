//! Queries the time range and the histogram of a dataset's documents.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use crate::autoindex::model::{Dataset, Timeline};
use crate::formats::FieldType;
use crate::node::{Index, list_buckets};

const BUCKET_COUNT: u64 = 40;

/// Uses the first date field that has values. Returns `None` if there is no such field.
pub fn query_timeline(index: &Index, dataset: &Dataset) -> Result<Option<Timeline>> {
    for (field, _) in dataset.list_leaf_fields().into_iter().filter(|(_, field)| field.field_type == FieldType::Date) {
        let response = index.aggregate(json!({"range": {"stats": {"field": field}}}))?;
        let [Some(first_ms), Some(last_ms)] = ["min", "max"].map(|key| Some(response["range"][key].as_f64()? as i64))
        else {
            continue;
        };
        let interval_ms = last_ms.abs_diff(first_ms) / BUCKET_COUNT + 1;
        let parameters =
            json!({"field": field, "interval": interval_ms, "offset": first_ms.rem_euclid(interval_ms as i64)});
        let response = index.aggregate(json!({"intervals": {"histogram": parameters}}))?;
        let histogram =
            list_buckets(&response["intervals"]).filter_map(|bucket| bucket["doc_count"].as_u64()).collect();
        // Tables use 9999-12-31 for "never", which exceeds `Timestamp::MAX`.
        let [first, last] =
            [first_ms, last_ms].map(|time_ms| Timestamp::from_millisecond(time_ms).unwrap_or(Timestamp::MAX));
        return Ok(Some(Timeline { field, first, last, histogram, interval_ms }));
    }
    Ok(None)
}
