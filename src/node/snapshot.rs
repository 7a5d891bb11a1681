//! The requests that register a snapshot repository, restore from it, and follow the recovery of the restored index.

use anyhow::Result;
use serde_json::{Value, json};

use super::client::Node;
use super::error::{NodeError, as_error_response, has_status};
use super::index::Index;
use ureq::http::Method;

/// What a data node or a cluster manager reports about itself.
pub struct NodeDescription {
    pub name: String,
    /// Such as `opensearch-3.5.0`.
    pub version: String,
    /// `path.repo` and `repositories.url.allowed_urls`. `None` if the settings may not be read.
    pub repository_settings: Option<(Vec<String>, Vec<String>)>,
}

/// Describes the nodes that take part in a restore, or only the one that answers if they may not be listed.
pub fn describe_nodes(node: &Node) -> Result<Vec<NodeDescription>> {
    let describe = |description: &Value, version: &Value| {
        // Only Elasticsearch has this member.
        let is_elasticsearch =
            [description, &description["version"]].iter().any(|part| part.get("build_flavor").is_some());
        let product = if is_elasticsearch { "elasticsearch" } else { "opensearch" };
        NodeDescription {
            name: description["name"].as_str().unwrap_or_default().into(),
            version: format!("{product}-{}", version.as_str().unwrap_or_default()),
            repository_settings: description.get("settings").map(|settings| {
                (list_strings(&settings["path.repo"]), list_strings(&settings["repositories.url.allowed_urls"]))
            }),
        }
    };
    let path = "_nodes/data:true,master:true,cluster_manager:true/settings?flat_settings";
    let response = match node.request_json(Method::GET, path, None) {
        Err(error) if as_error_response(&error).is_some() => Value::Null,
        result => result?,
    };
    match response["nodes"].as_object().filter(|nodes| !nodes.is_empty()) {
        Some(nodes) => Ok(nodes.values().map(|description| describe(description, &description["version"])).collect()),
        None => node.request_json(Method::GET, "", None).map(|root| vec![describe(&root, &root["version"]["number"])]),
    }
}

/// A list setting is an array or a comma-separated string.
fn list_strings(setting: &Value) -> Vec<String> {
    let items =
        setting.as_array().map_or(std::slice::from_ref(setting), Vec::as_slice).iter().filter_map(Value::as_str);
    items.flat_map(|item| item.split(',')).map(|item| item.trim().into()).collect()
}

/// Returns `indices.recovery.max_bytes_per_sec` as the node spells it, such as `40mb`.
pub fn get_recovery_limit(node: &Node) -> Option<String> {
    let path = "_cluster/settings?include_defaults&filter_path=*.indices.recovery.max_bytes_per_sec";
    let response = node.try_get_json(path)?;
    let get_limit = |level| response[level]["indices"]["recovery"]["max_bytes_per_sec"].as_str();
    ["transient", "persistent", "defaults"].into_iter().find_map(get_limit).map(String::from)
}

pub struct Repository {
    /// Does not retry the status 500, with which a node reports every error of a repository.
    node: Node,
    path: String,
}

impl Repository {
    /// `name` must need no percent-encoding.
    pub fn new(node: &Node, name: &str) -> Self {
        Self { node: node.with_retry_filter(|error, _| !is_internal_error(error)), path: format!("_snapshot/{name}") }
    }

    pub fn is_registered(&self) -> Result<bool> {
        match self.node.request_json(Method::GET, &self.path, None) {
            Err(error) if has_status(&error, 404) => Ok(false),
            result => result.map(|_| true),
        }
    }

    pub fn register(&self, definition: &Value) -> Result<()> {
        self.node.request_json(Method::PUT, &self.path, Some(definition)).map(drop)
    }

    /// Also succeeds if it is not registered. A repository stays in use for a moment after a restore has ended.
    pub fn unregister(&self) -> Result<()> {
        let node = self.node.with_retry_filter(|error, elapsed| !is_internal_error(error) || elapsed.as_secs() < 10);
        match node.request_json(Method::DELETE, &self.path, None) {
            Err(error) if !has_status(&error, 404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Starts restoring `source_name` as `target`, with `settings` over those in the snapshot.
    pub fn start_restore(&self, snapshot_name: &str, source_name: &str, target: &Index, settings: Value) -> Result<()> {
        let body = json!({
            "indices": source_name,
            "include_global_state": false,
            "rename_pattern": ".+",
            // In a replacement, `$` refers to a group.
            "rename_replacement": target.name().replace('$', "\\$"),
            "index_settings": settings,
        });
        self.node.request_json(Method::POST, &format!("{}/{snapshot_name}/_restore", self.path), Some(&body)).map(drop)
    }
}

fn is_internal_error(error: &NodeError) -> bool {
    matches!(error, NodeError::Response(response) if response.status == 500)
}

/// Whether a primary shard has yet to be restored, so that the index has never been complete.
pub fn is_restore_unfinished(index: &Index) -> Result<bool> {
    let path = format!("_cluster/state/routing_table/{}?filter_path=**.recovery_source.type", index.build_path(""));
    let response = index.node().request_json(Method::GET, &path, None)?;
    let shards = response["routing_table"]["indices"][index.name()]["shards"].as_object().into_iter().flatten();
    Ok(shards
        .filter_map(|(_, copies)| copies.as_array())
        .flatten()
        .any(|copy| copy["recovery_source"]["type"] == "SNAPSHOT"))
}

/// The state of an index's primary shards.
#[derive(Default)]
pub struct RecoveryStatus {
    pub started_count: u32,
    pub recovered_bytes: u64,
    /// The number of nodes that are copying files.
    pub active_node_count: usize,
    /// Why a shard cannot be allocated, if the node will not try again.
    pub failure: Option<String>,
}

pub fn get_recovery_status(index: &Index) -> Result<RecoveryStatus> {
    let (node, name, mut status) = (index.node(), index.build_path(""), RecoveryStatus::default());
    let rows = node.request_json(Method::GET, &format!("_cat/shards/{name}?format=json&h=shard,prirep,state"), None)?;
    let primaries = rows.as_array().into_iter().flatten().filter(|row| row["prirep"] == "p");
    status.started_count =
        primaries.clone().filter(|row| row["state"] == "STARTED" || row["state"] == "RELOCATING").count() as u32;
    if let Some(row) = primaries.clone().find(|row| row["state"] == "UNASSIGNED") {
        let shard = row["shard"].as_str().and_then(|shard| shard.parse::<u32>().ok());
        let request = json!({"index": index.name(), "shard": shard, "primary": true});
        let explanation = node.request_json(Method::POST, "_cluster/allocation/explain", Some(&request))?;
        // After any refusal, one decider also reports that the restore has failed, which names no cause.
        let deciders = explanation["node_allocation_decisions"][0]["deciders"].as_array().into_iter().flatten();
        let refusal = deciders
            .filter(|decider| decider["decider"] != "restore_in_progress")
            .find_map(|decider| decider["explanation"].as_str());
        let (details, has_failed) = (
            explanation["unassigned_info"]["details"].as_str(),
            explanation["unassigned_info"]["reason"] == "ALLOCATION_FAILED",
        );
        let reason = details.filter(|_| has_failed).or(refusal).unwrap_or("no node can hold it");
        status.failure = (explanation["can_allocate"] == "no").then(|| reason.into());
    }
    let filter = "*.shards.type,*.shards.stage,*.shards.target.id,*.shards.index.size.recovered_in_bytes";
    let response = index.try_get_json(&format!("/_recovery?filter_path={filter}")).unwrap_or_default();
    let recoveries =
        response[index.name()]["shards"].as_array().into_iter().flatten().filter(|shard| shard["type"] == "SNAPSHOT");
    status.recovered_bytes =
        recoveries.clone().filter_map(|shard| shard["index"]["size"]["recovered_in_bytes"].as_u64()).sum();
    let active_nodes = recoveries.filter(|shard| shard["stage"] == "INDEX").map(|shard| shard["target"]["id"].as_str());
    status.active_node_count = active_nodes.collect::<std::collections::HashSet<_>>().len();
    Ok(status)
}

/// Returns the settings that the node found invalid in a snapshot, and has moved to `archived`.
pub fn list_archived_settings(index: &Index) -> Option<Value> {
    let mut response = index.try_get_json("/_settings?filter_path=*.settings.archived")?;
    response.get_mut(index.name()).map(|index| index["settings"]["archived"].take())
}
