//! Generates searches from the documents of an index, and compares their results on two indices.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Index, send_request};

/// Collects the fields of a mapping by type, with their dotted names.
fn collect_fields(prefix: &str, definition: &Value, fields: &mut Vec<(String, String)>) {
    for (name, field) in ["properties", "fields"].iter().filter_map(|key| definition[key].as_object()).flatten() {
        fields.extend(field["type"].as_str().map(|field_type| (format!("{prefix}{name}"), field_type.into())));
        collect_fields(&format!("{prefix}{name}."), field, fields);
    }
}

/// Returns a value that a random document has in `field`, if it has any.
fn pick_value(documents: &[(String, Value)], field: &str, random: &mut Rng) -> Option<Value> {
    let pointer = format!("/{}", field.trim_end_matches(".keyword").trim_end_matches(".words").replace('.', "/"));
    let values: Vec<_> = documents.iter().filter_map(|(_, document)| document.pointer(&pointer)).collect();
    let value = *random.choice(&values)?;
    value.as_array().map_or(Some(value), |items| random.choice(items)).cloned()
}

fn generate_text_queries(field: &str, text: &str, random: &mut Rng) -> Vec<Value> {
    let words: Vec<_> = text.split_whitespace().take(400).collect();
    let Some(word) = random.choice(&words) else { return Vec::new() };
    let start = random.usize(..words.len());
    let (phrase, prefix) =
        (words[start..words.len().min(start + 3)].join(" "), String::from_iter(word.chars().take(2)));
    let any_words = (0..4).map(|_| *random.choice(&words).unwrap()).collect::<Vec<_>>().join(" ");
    vec![
        json!({"match": {field: word}}),
        json!({"match": {field: any_words}}),
        json!({"match": {field: {"query": phrase, "operator": "and"}}}),
        json!({"match_phrase": {field: phrase}}),
        json!({"match_phrase": {field: {"query": any_words, "slop": 60}}}),
        json!({"prefix": {field: prefix.to_lowercase()}}),
    ]
}

/// Each query is run for all hits, and for the top 10, where the node skips blocks by their impacts.
pub fn generate_searches(index: &Index, documents: &[(String, Value)], seed: u64) -> Vec<Value> {
    let (mut fields, mut random, mut queries, mut searches) =
        (Vec::new(), Rng::with_seed(seed), Vec::new(), Vec::new());
    collect_fields("", &index.get_definition()["mappings"], &mut fields);
    for (field, field_type) in &fields {
        queries.push(json!({"exists": {"field": field}}));
        for _ in 0..if field == "content" { 12 } else { 1 } {
            let Some(value) = pick_value(documents, field, &mut random) else { continue };
            match field_type.as_str() {
                "text" => queries.extend(generate_text_queries(field, value.as_str().unwrap(), &mut random)),
                _ => queries.extend([json!({"term": {field: value}}), json!({"range": {field: {"gte": value}}})]),
            }
        }
        if field_type != "text" {
            let terms = json!({"terms": {"field": field, "size": 10_000}});
            let aggregations = json!({"values": terms, "count": {"value_count": {"field": field}}});
            let sort = json!([{field: if random.bool() { "asc" } else { "desc" }}, "record_id"]);
            searches.push(json!({"size": 20, "sort": sort, "aggs": aggregations, "_source": false}));
        }
    }
    let ids: Vec<_> = (0..50).map(|_| &random.choice(documents).unwrap().0).collect();
    searches.push(json!({"query": {"ids": {"values": ids}}, "size": 50, "version": true}));
    searches.push(json!({"query": {"exists": {"field": "_ignored"}}, "size": 10_000, "_source": false}));
    for query in queries {
        searches.push(json!({"query": query, "size": 10_000, "_source": false}));
        searches.push(json!({"query": query, "size": 10, "track_total_hits": false, "stored_fields": "_none_"}));
    }
    searches
}

/// Returns what must be equal of each response. Equal scores can be in any order, so hits are compared by id.
fn run_searches(index: &Index, searches: &[Value]) -> Vec<Value> {
    index.post_without_body("_refresh");
    let body: String = searches.iter().map(|search| format!("{{}}\n{search}\n")).collect();
    let url = format!("{}/{}/_msearch?max_concurrent_searches=1", index.node.url, index.name);
    let response = send_request("POST", &url, &[("Content-Type", "application/x-ndjson")], body.as_bytes()).unwrap();
    let summarize = |response: &Value| {
        assert_eq!(response["_shards"]["failed"], 0, "{response}");
        let hits = response["hits"]["hits"].as_array().unwrap();
        let describe =
            |hit: &Value| json!([hit["_score"], hit["sort"], hit["_source"], hit["_version"], hit["_ignored"]]);
        let hits_by_id: BTreeMap<_, _> =
            hits.iter().filter_map(|hit| Some((hit["_id"].as_str()?, describe(hit)))).collect();
        let scores: Vec<_> = hits.iter().map(|hit| &hit["_score"]).collect();
        json!([scores, hits_by_id, response["hits"]["total"], response["aggregations"]])
    };
    response.parse_json()["responses"].as_array().unwrap().iter().map(summarize).collect()
}

#[track_caller]
pub fn assert_same_results(actual_index: &Index, expected_index: &Index, searches: &[Value]) {
    let mut hit_count = 0;
    for searches in searches.chunks(20) {
        let [actual, expected] = [actual_index, expected_index].map(|index| run_searches(index, searches));
        for ((actual, expected), search) in actual.iter().zip(&expected).zip(searches) {
            assert!(
                actual == expected,
                "{search} gives {:.900} instead of {:.900}",
                actual.to_string(),
                expected.to_string()
            );
            hit_count += usize::from(expected[0] != json!([]));
        }
    }
    assert!(searches.len() > 200 && 2 * hit_count > searches.len(), "{hit_count} of {} have hits", searches.len());
}
