//! Refuses the recipes whose index would differ from the one that a node writes. A restore would not notice that.

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::document::Mapping;
use crate::index_spec::IndexSpec;
use crate::lucene::StoredFieldsMode;
use crate::segment::Schema;

/// The index settings, and groups of them, that have no effect on the content of a segment.
const SUPPORTED_SETTINGS: [&str; 27] = [
    "auto_expand_replicas",
    "codec",
    "gc_deletes",
    "hidden",
    "highlight",
    "indexing.slowlog",
    "max_docvalue_fields_search",
    "max_inner_result_window",
    "max_regex_length",
    "max_rescore_window",
    "max_result_window",
    "max_script_fields",
    "max_terms_count",
    "merge",
    "number_of_replicas",
    "number_of_shards",
    "priority",
    "queries",
    "query",
    "refresh_interval",
    "requests",
    "routing.allocation",
    "routing.rebalance",
    "search",
    "store.preload",
    "translog",
    "unassigned",
];

pub fn derive_schema(spec: &IndexSpec) -> Result<(Schema, StoredFieldsMode)> {
    derive_supported_schema(spec).map_err(|cause| {
        anyhow!("`build` cannot write this index: {cause}. Use `index create` and `index populate`, which support it")
    })
}

fn derive_supported_schema(spec: &IndexSpec) -> Result<(Schema, StoredFieldsMode)> {
    let (mapping, body) = (spec.document_spec.mapping, spec.build_creation_body());
    ensure!(mapping != Mapping::Raw, "the mapping is raw, whose fields only a node can derive");
    let mode = match spec.codec.as_str() {
        "default" | "lz4" => StoredFieldsMode::BestSpeed,
        "best_compression" | "zlib" => StoredFieldsMode::BestCompression,
        codec => bail!("the codec is {codec:?}, and not default or best_compression"),
    };
    for name in body["settings"].as_object().into_iter().flat_map(|settings| settings.keys()) {
        let is_in_group = |group: &&str| format!("{name}.").starts_with(&format!("index.{group}."));
        ensure!(SUPPORTED_SETTINGS.iter().any(is_in_group), "--index-body has the setting {name}");
    }
    let schema = Schema::from_mappings(&body["mappings"])?;
    ensure_same_types("", &mapping.load_definition(), &body["mappings"])?;
    Ok((schema, mode))
}

/// The documents' values are valid only for the built-in types.
fn ensure_same_types(prefix: &str, built_in: &Value, actual: &Value) -> Result<()> {
    for (name, definition) in built_in["properties"].as_object().into_iter().flatten() {
        let actual = &actual["properties"][name];
        ensure!(
            actual.is_object() && actual["type"] == definition["type"],
            "--index-body changes the type of the field {prefix}{name}"
        );
        ensure_same_types(&format!("{prefix}{name}."), definition, actual)?;
    }
    Ok(())
}
