//! Creates and deletes the indices of one prefix, and decides which existing indices belong to the input directory.
//!
//! A `name` in this file is an index name without the prefix: a dataset's name, `catalog` or `edges`.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};
use ureq::http::Method;

use super::model::{CATALOG, Dataset, EDGES, JournalState, LINE_FIELD, OFFSET_FIELD, PATH_FIELD, build_index_name};
use super::options::AutoindexOptions;
use crate::node::{self, Index, IndexInfo, Node};
use crate::process_id::get_host_name;

/// The version of the document layout and of the owner tag.
const INDEX_FORMAT: u64 = 1;
/// The node's limit is 65,536.
pub const MAX_TERMS_PER_QUERY: usize = 10_000;

pub struct Indices {
    node: Node,
    prefix: String,
    /// Stored as `_meta.autoindex`. It identifies the directory's indices even if the journal is lost.
    owner_tag: Value,
    shard_count: u32,
    replica_count: Option<u32>,
}

/// An error that affects one index only. The run continues with the other datasets.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct IndexUnusable(String);

/// Elasticsearch has built-in data stream templates for `logs-*-*` and `metrics-*-*`.
#[derive(Debug, thiserror::Error)]
#[error("the index {0} cannot be created, because its name matches a data stream template; choose another --prefix")]
pub struct DataStreamConflict(String);

impl Indices {
    pub fn new(options: &AutoindexOptions, state: &JournalState) -> Self {
        let JournalState { prefix, input_directory, .. } = state;
        let host = get_host_name();
        let owner_tag = json!({"format": INDEX_FORMAT, "prefix": prefix, "folder": input_directory, "host": host});
        Self {
            node: options.node.clone(),
            prefix: prefix.clone(),
            owner_tag,
            shard_count: options.shard_count,
            replica_count: options.replica_count,
        }
    }

    pub fn get(&self, name: &str) -> Index {
        Index::new(&self.node, &build_index_name(&self.prefix, name))
    }

    /// Returns `None` if the name is unused. An alias or data stream has an empty uuid, which matches no index.
    pub fn get_info(&self, name: &str) -> Result<Option<IndexInfo>> {
        match self.get(name).get_info() {
            Err(error) if error.is::<node::NotAnIndex>() => {
                Ok(Some(IndexInfo { uuid: String::new(), meta: Value::Null, settings: Value::Null }))
            }
            info => info,
        }
    }

    /// Returns whether the index exists. Fails with [`IndexUnusable`] if it has neither the owner tag nor
    /// `stored_uuid`.
    pub fn check_ownership(&self, name: &str, stored_uuid: Option<&str>) -> Result<bool> {
        let Some(info) = self.get_info(name)? else { return Ok(false) };
        let tag = &info.meta["autoindex"];
        if *tag == self.owner_tag || stored_uuid == Some(&info.uuid) {
            return Ok(true);
        }
        let owner = match (tag["folder"].as_str(), tag["host"].as_str()) {
            (Some(directory), Some(host)) => format!("belongs to the directory {directory} on {host}"),
            _ => "was not created by autoindex".to_owned(),
        };
        let index_name = build_index_name(&self.prefix, name);
        bail!(IndexUnusable(format!("{index_name} exists and {owner}; choose another --prefix, or delete that index")))
    }

    /// Creates an empty index, which replaces an owned one of that name. Returns its uuid.
    pub fn create(&self, name: &str, stored_uuid: Option<&str>, mut mappings: Value) -> Result<String> {
        let index = self.get(name);
        if self.check_ownership(name, stored_uuid)? {
            index.delete()?;
        }
        mappings["_meta"] = json!({"autoindex": self.owner_tag});
        let shard_count = if [CATALOG, EDGES].contains(&name) { 1 } else { self.shard_count };
        let created = node::send_with_replica_count(self.replica_count, |replica_count| {
            let settings = json!({"number_of_shards": shard_count, "number_of_replicas": replica_count});
            let body = json!({"settings": settings, "mappings": mappings});
            index.create_idempotent(&body, |info| info.meta["autoindex"] == self.owner_tag)
        });
        Ok(created.map_err(|error| classify_error(&index, error))?.uuid)
    }

    /// Creates the index of `dataset` if it has no uuid. Otherwise adds the fields that `previous` lacks.
    pub fn create_or_update(&self, name: &str, dataset: &mut Dataset, previous: Option<&Dataset>) -> Result<()> {
        if dataset.uuid.is_none() {
            let stored_uuid = previous.and_then(|previous| previous.uuid.as_deref());
            dataset.uuid = Some(self.create(name, stored_uuid, build_mappings(dataset))?);
        } else if previous.is_none_or(|previous| previous.schema.fields.len() != dataset.schema.fields.len()) {
            let index = self.get(name);
            index.put_mappings(&build_mappings(dataset)).map_err(|error| classify_error(&index, error))?;
        }
        Ok(())
    }

    /// Lists the indices on the node that have the owner tag, whether or not the journal lists them.
    pub fn list_owned_names(&self) -> Vec<String> {
        let response = self.node.try_get_json(&build_owner_tag_path(&self.prefix)).unwrap_or_default();
        (response.as_object().into_iter().flatten())
            .filter(|(_, index)| index["mappings"]["_meta"]["autoindex"] == self.owner_tag)
            .filter_map(|(index_name, _)| Some(index_name.strip_prefix(&self.prefix)?.strip_prefix('-')?.to_owned()))
            .collect()
    }

    /// Deletes the index, unless it has another owner.
    pub fn delete(&self, name: &str, stored_uuid: Option<&str>) -> Result<()> {
        match self.check_ownership(name, stored_uuid) {
            Ok(_) => self.get(name).delete(),
            Err(error) if error.is::<IndexUnusable>() => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Flushes the index if its translog is asynchronous.
    pub fn flush_if_async(&self, name: &str) -> Result<()> {
        self.get_info(name)?.map_or(Ok(()), |info| self.get(name).flush_if_async(&info))
    }
}

/// Returns the full names of the indices that were created with `prefix`, for any directory.
pub fn list_prefix_indices(node: &Node, prefix: &str) -> Result<Vec<String>> {
    let response = node.request_json(Method::GET, &build_owner_tag_path(prefix), None)?;
    let indices = response.as_object().into_iter().flatten();
    let mut names: Vec<_> = indices
        .filter(|(_, index)| index["mappings"]["_meta"]["autoindex"]["prefix"] == prefix)
        .map(|(name, _)| name.clone())
        .collect();
    names.sort();
    Ok(names)
}

fn build_owner_tag_path(prefix: &str) -> String {
    format!("{}-*/_mapping?filter_path=*.mappings._meta.autoindex", crate::http::escape_segment(prefix))
}

/// Deletes the documents in which `field` has one of `values`.
pub fn delete_by_terms(index: &Index, field: &str, values: &[impl serde::Serialize]) -> Result<()> {
    values.chunks(MAX_TERMS_PER_QUERY).try_for_each(|batch| index.delete_matching(json!({"terms": {field: batch}})))
}

/// Only statuses 400 and 403 are specific to `index`. Other errors, such as a failed login, would affect all datasets.
fn classify_error(index: &Index, error: anyhow::Error) -> anyhow::Error {
    match node::as_error_response(&error).filter(|response| matches!(response.status, 400 | 403)) {
        // A rejected replica count also affects all datasets.
        Some(_) if node::parse_zone_count(&error).is_some() => error,
        // The data stream error has no specific `error_type`, so the suffix of `reason` is matched. User text, such as
        // an index or field name, never occurs at the end of `reason`.
        Some(response)
            if response.error_type == "illegal_argument_exception"
                && response.reason.ends_with("that creates data streams only, use create data stream api instead") =>
        {
            DataStreamConflict(index.name().to_owned()).into()
        }
        Some(response) => IndexUnusable(format!("the node rejected the index {}: {response}", index.name())).into(),
        None => error,
    }
}

fn build_mappings(dataset: &Dataset) -> Value {
    let mut mappings = match dataset.mapping {
        Some(mapping) => mapping.load_definition(),
        None => json!({"dynamic": false, "properties": dataset.schema.build_mapping_properties()}),
    };
    if mappings["properties"].is_null() {
        mappings["properties"] = Map::new().into();
    }
    for (field_name, field_type) in [(PATH_FIELD, "keyword"), (LINE_FIELD, "long"), (OFFSET_FIELD, "long")] {
        mappings["properties"][field_name] = json!({"type": field_type});
    }
    mappings
}
