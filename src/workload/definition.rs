//! Formats the two files that the benchmark tools render as Jinja templates: the definition and the index body.

use std::fmt::Display;

use serde_json::{Value, json};

use super::queries::QueryList;
use super::spec::WorkloadSpec;

pub const CORPUS_NAME: &str = "documents.ndjson";
pub const INDEX_BODY_NAME: &str = "index.json";
const TARGET_BULK_BYTES: u64 = 5_000_000;
const MAX_BULK_DOCUMENT_COUNT: u64 = 5000;
/// Both tools report the 99th percentile only from this many samples.
const MIN_ITERATION_COUNT: usize = 100;
const MERGE_TIMEOUT_SECONDS: u32 = 86_400;

/// Returns a placeholder that [`format_definition`] replaces with the Jinja `expression`.
fn build_expression(expression: impl Display) -> Value {
    format!("<<{expression}>>").into()
}

fn build_parameter(name: &str, default: impl Display) -> Value {
    build_expression(format_args!("{name} | default({default})"))
}

/// Returns `workload.json` or `track.json`. It contains no text from the user or the documents.
pub fn format_definition(spec: &WorkloadSpec, corpus_bytes: u64, query_lists: &[QueryList]) -> String {
    let index_name = build_expression("index_name | default('vesiro-workload') | string");
    let bulk_size = (TARGET_BULK_BYTES / corpus_bytes.div_ceil(spec.document_count)).clamp(1, MAX_BULK_DOCUMENT_COUNT);
    let build_refresh = |name| json!({"operation": {"name": name, "operation-type": "refresh", "index": index_name}});
    let indexing_tasks = [
        json!({"operation": {"name": "delete-index", "operation-type": "delete-index"}}),
        json!({"operation": {"name": "create-index", "operation-type": "create-index"}}),
        json!({
            "operation": {"name": "index", "operation-type": "bulk", "bulk-size": build_parameter("bulk_size", bulk_size)},
            "clients": build_parameter("bulk_indexing_clients", 4),
        }),
        build_refresh("refresh-after-index"),
        json!({"operation": {
            "name": "force-merge",
            "operation-type": "force-merge",
            "max-num-segments": build_parameter("max_num_segments", 1),
            "request-timeout": MERGE_TIMEOUT_SECONDS,
        }}),
        build_refresh("refresh-after-force-merge"),
    ];
    let search_tasks: Vec<_> = query_lists.iter().map(build_search_task).collect();
    let definition = json!({
        "version": 2,
        "description": format!("{} documents of the mapping {}", spec.document_count, spec.index_spec.document_spec.mapping.name()),
        "indices": [{"name": index_name, "body": INDEX_BODY_NAME}],
        "corpora": [{
            "name": "documents",
            "documents": [
                {"source-file": CORPUS_NAME, "document-count": spec.document_count, "uncompressed-bytes": corpus_bytes},
            ],
        }],
        "operations": Value::from_iter(query_lists.iter().map(|list| build_search_operation(list, &index_name))),
        // The default depends on `index_name`, so that omitting the procedure never deletes the user's index.
        spec.format.get_procedures_key(): [
            {
                "name": "index-and-search",
                "description": "Deletes and creates the index, loads and merges it, and runs the queries.",
                "default": build_expression("(index_name is undefined)"),
                "schedule": Value::from([&indexing_tasks[..], &search_tasks].concat()),
            },
            {
                "name": "search-only",
                "description": "Runs the queries on the existing index that the parameter index_name names.",
                "default": build_expression("(index_name is defined)"),
                "schedule": search_tasks,
            },
        ],
    });
    format!("{definition:#}\n").replace("\"<<", "{{ ").replace(">>\"", " | tojson }}")
}

fn build_search_operation(list: &QueryList, index_name: &Value) -> Value {
    json!({
        "name": list.type_name,
        "operation-type": "search",
        "param-source": "query-list",
        "query-type": list.type_name,
        "index": index_name,
        "cache": false,
        "detailed-results": true,
        "assertions": [{"property": "hits", "condition": ">", "value": 0}],
    })
}

/// By default, every query runs equally often.
fn build_search_task(list: &QueryList) -> Value {
    json!({
        "operation": list.type_name,
        "clients": build_parameter("search_clients", 1),
        "warmup-iterations": build_parameter("warmup_iterations", list.lines.len()),
        "iterations": build_parameter("iterations", MIN_ITERATION_COUNT.next_multiple_of(list.lines.len())),
    })
}

/// Returns `body` as JSON that Jinja leaves unchanged. Its delimiters `{{`, `{%` and `{#` can occur only in a JSON
/// string, where an escape sequence replaces their brace.
pub fn format_index_body(body: &Value) -> String {
    let text = format!("{body:#}\n");
    let mut escaped = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        match character {
            '{' if text[offset + 1..].starts_with(['{', '%', '#']) => escaped.push_str("\\u007b"),
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn index_body_has_no_jinja_delimiter_and_the_same_value() {
        let body = json!({"{{a}}": ["{{{{", "\\{%", "{#{", {"{": {"#": {}}}]});
        let text = format_index_body(&body);
        assert!(["{{", "{%", "{#"].iter().all(|delimiter| !text.contains(delimiter)), "{text}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), body);
    }
}
