//! Queries cluster-wide statistics and index names. A failed request yields `None` or an empty list, since a restricted
//! role or a hosted service may deny it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::client::Node;

/// The roles of the nodes to which new indices are allocated. `data:true` also selects warm, cold and frozen nodes.
const INDEXING_ROLES: [&str; 3] = ["data", "data_content", "data_hot"];

/// Sums the sizes of the indexing nodes' `write` thread pools.
pub fn count_write_threads(node: &Node) -> Option<usize> {
    let response =
        node.try_get_json("_nodes/data:true/thread_pool?filter_path=nodes.*.roles,nodes.*.thread_pool.write.size")?;
    Some(sum_over_nodes(&response, "/thread_pool/write/size")? as usize)
}

/// Returns the `node` object of a report. A member that the cluster does not reveal is null.
pub fn describe_cluster(node: &Node) -> Value {
    let root = node.try_get_json("").unwrap_or_default();
    let version = &root["version"];
    // Only OpenSearch names its distribution.
    let product = version["distribution"].as_str().or(version.get("number").map(|_| "elasticsearch"));
    let path = "_nodes/data:true/os,jvm?filter_path=nodes.*.roles,nodes.*.os.allocated_processors,nodes.*.jvm.mem";
    let nodes = node.try_get_json(path).unwrap_or_default();
    json!({
        "url": node.url().to_string(),
        "cluster_name": root["cluster_name"],
        "product": product,
        "version": version["number"],
        "data_node_count": nodes["nodes"].as_object().map(|nodes| nodes.len()),
        "processor_count": sum_over_nodes(&nodes, "/os/allocated_processors"),
        "heap_bytes": sum_over_nodes(&nodes, "/jvm/mem/heap_max_in_bytes"),
    })
}

/// Sums the available disk space of the indexing nodes.
pub fn get_free_disk_bytes(node: &Node) -> Option<u64> {
    let response =
        node.try_get_json("_nodes/data:true/stats/fs?filter_path=nodes.*.roles,nodes.*.fs.total.available_in_bytes")?;
    sum_over_nodes(&response, "/fs/total/available_in_bytes")
}

/// Returns the names of the indices that are not hidden, sorted.
pub fn list_index_names(node: &Node) -> Vec<String> {
    list_names_and_uuids(node).into_iter().map(|(name, _)| name).collect()
}

/// Returns the size of the primary shards of each open index, by name.
pub fn get_store_sizes(node: &Node) -> HashMap<String, u64> {
    const PATH: &str = "_stats/store?expand_wildcards=open,hidden&filter_path=indices.*.primaries.store.size_in_bytes";
    let response = node.try_get_json(PATH).unwrap_or_default();
    let indices = response["indices"].as_object().into_iter().flatten();
    indices
        .filter_map(|(name, stats)| Some((name.clone(), stats["primaries"]["store"]["size_in_bytes"].as_u64()?)))
        .collect()
}

pub fn find_index_name(node: &Node, uuid: &str) -> Option<String> {
    list_names_and_uuids(node).into_iter().find(|(_, listed_uuid)| listed_uuid == uuid).map(|(name, _)| name)
}

fn list_names_and_uuids(node: &Node) -> Vec<(String, String)> {
    let response = node.try_get_json("_cat/indices?format=json&h=index,uuid&s=index").unwrap_or_default();
    let rows =
        response.as_array().into_iter().flatten().filter_map(|row| row["index"].as_str().zip(row["uuid"].as_str()));
    rows.filter(|(name, _)| !name.starts_with('.')).map(|(name, uuid)| (name.into(), uuid.into())).collect()
}

fn sum_over_nodes(response: &Value, pointer: &str) -> Option<u64> {
    let is_indexing_role = |role: &Value| INDEXING_ROLES.iter().any(|name| role == name);
    let nodes = response["nodes"].as_object()?.values();
    let nodes = nodes.filter(|node| node["roles"].as_array().is_none_or(|roles| roles.iter().any(is_indexing_role)));
    nodes.map(|node| node.pointer(pointer)?.as_u64()).reduce(|sum, value| Some(sum? + value?))?
}
