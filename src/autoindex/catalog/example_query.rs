//! Builds a dataset's example `_search` body: the latest documents that match a sampled value.

use serde_json::{Value, json};

use super::entries::FieldEntry;
use crate::formats::FieldType;

/// Examples are truncated, so a value of this length or more may match no term.
const MAX_TERM_BYTES: usize = 40;

pub fn build_example_query(fields: &[FieldEntry]) -> Value {
    let filter_by_type = |field_type| fields.iter().filter(move |entry| entry.field.field_type == field_type);
    let query = (filter_by_type(FieldType::Keyword).find_map(build_term_query))
        .or_else(|| filter_by_type(FieldType::Text).find_map(build_match_query));
    let mut body = json!({"query": query.unwrap_or(json!({"match_all": {}})), "size": 3});
    if let Some(date_field) = filter_by_type(FieldType::Date).next() {
        body["sort"] = json!([{&date_field.name: "desc"}]);
    }
    body
}

fn build_term_query(entry: &FieldEntry) -> Option<Value> {
    let term = entry.field.examples.first().filter(|example| example.len() < MAX_TERM_BYTES)?;
    Some(json!({"term": {&entry.name: term}}))
}

fn build_match_query(entry: &FieldEntry) -> Option<Value> {
    let word = entry.field.examples.first()?.split_whitespace().next()?;
    (word.len() < MAX_TERM_BYTES && word.chars().all(char::is_alphabetic))
        .then(|| json!({"match": {&entry.name: word}}))
}
