//! Measures and force-merges the Lucene segments of an index's shards.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::Method;

use super::index::Index;

/// Returns the current disk usage, which can be several times the size after a merge.
pub fn get_store_size(index: &Index) -> Option<u64> {
    let response = index.try_get_json("/_stats/store?filter_path=_all.primaries.store.size_in_bytes")?;
    response["_all"]["primaries"]["store"]["size_in_bytes"].as_u64()
}

/// The primary or a replica of a shard.
pub struct ShardCopy {
    /// The shard number and the node id.
    pub id: (String, String),
    pub is_primary: bool,
    /// The sizes of the segments in the last commit, so flush first. Unlike the store size, they are not cached, and
    /// exclude merged segments that a searcher keeps open until the next refresh.
    pub committed_sizes: Vec<u64>,
    /// The sizes of the segments as of the last refresh.
    pub searchable_sizes: Vec<u64>,
}

pub fn list_shard_copies(index: &Index) -> Result<Vec<ShardCopy>> {
    parse_shard_copies(index, &index.request_json(Method::GET, "/_segments", None)?)
        .with_context(|| format!("the response to GET /{}/_segments lists no shards", index.name()))
}

/// The segments of all primary shards.
#[derive(Clone, Copy)]
pub struct SegmentSummary {
    /// As of the last refresh or the last commit, whichever is larger. Unlike the store size, it is not cached.
    pub size_bytes: u64,
    /// This and the next count are as of the last refresh.
    pub segment_count: usize,
    pub max_segments_per_shard: usize,
}

/// Makes one short attempt.
pub fn summarize_segments(index: &Index) -> Option<SegmentSummary> {
    let primaries: Vec<_> = try_list_shard_copies(index)?.into_iter().filter(|copy| copy.is_primary).collect();
    let sum_sizes = |copy: &ShardCopy| copy.searchable_sizes.iter().sum::<u64>().max(copy.committed_sizes.iter().sum());
    let segment_counts = primaries.iter().map(|copy| copy.searchable_sizes.len());
    Some(SegmentSummary {
        size_bytes: primaries.iter().map(sum_sizes).sum(),
        segment_count: segment_counts.clone().sum(),
        max_segments_per_shard: segment_counts.max()?,
    })
}

/// As [`list_shard_copies`], with one short attempt.
pub fn try_list_shard_copies(index: &Index) -> Option<Vec<ShardCopy>> {
    parse_shard_copies(index, &index.try_get_json("/_segments")?)
}

fn parse_shard_copies(index: &Index, response: &Value) -> Option<Vec<ShardCopy>> {
    let parse_copy = |(id, copy): ((String, String), &Value)| {
        let list_sizes = |flag: &str| {
            let segments = copy["segments"].as_object().into_iter().flat_map(|segments| segments.values());
            segments
                .filter(|segment| segment[flag] == true)
                .filter_map(|segment| segment["size_in_bytes"].as_u64())
                .collect()
        };
        let is_primary = copy["routing"]["primary"] == true;
        ShardCopy { id, is_primary, committed_sizes: list_sizes("committed"), searchable_sizes: list_sizes("search") }
    };
    Some(iter_copies(index, response)?.map(parse_copy).collect())
}

/// Returns the disk usage of each shard copy by its id. It includes the partial output of a merge, and the node caches
/// it for 10 s.
pub fn list_store_sizes(index: &Index) -> Option<HashMap<(String, String), u64>> {
    let response = index
        .try_get_json("/_stats/store?level=shards&filter_path=indices.*.shards.*.routing,indices.*.shards.*.store")?;
    iter_copies(index, &response)?.map(|(id, copy)| Some((id, copy["store"]["size_in_bytes"].as_u64()?))).collect()
}

/// Sums the committed segments of the primaries.
pub fn get_total_segment_size(index: &Index) -> Result<u64> {
    Ok(list_shard_copies(index)?.iter().filter(|copy| copy.is_primary).flat_map(|copy| &copy.committed_sizes).sum())
}

/// Whether no retention lease covers any operation, so that a merge drops the recovery source. Returns `None` if the
/// statistics are unavailable.
pub fn is_history_released(index: &Index) -> Option<bool> {
    const FIELDS: &str = "indices.*.shards.*.routing,indices.*.shards.*.seq_no,indices.*.shards.*.retention_leases";
    let response = index.try_get_json(&format!("/_stats/docs?level=shards&filter_path={FIELDS}"))?;
    let is_released = |shard: &Value| {
        let (max_seq_no, leases) =
            (shard["seq_no"]["max_seq_no"].as_i64()?, shard["retention_leases"]["leases"].as_array()?);
        Some(leases.iter().all(|lease| lease["retaining_seq_no"].as_i64() > Some(max_seq_no)))
    };
    iter_copies(index, &response)?.try_fold(true, |are_released, (_, shard)| Some(are_released && is_released(shard)?))
}

/// Deletes `count` ids that do not exist. The node stores a tombstone document for each.
pub fn write_tombstones(index: &Index, count: u64) -> Result<()> {
    let body: String =
        (0..count).map(|number| format!("{{\"delete\":{{\"_id\":\"tombstone {number}\"}}}}\n")).collect();
    let response = index.post_bytes("/_bulk?filter_path=items.*.error.reason", body.as_bytes())?;
    let reason = &response["items"][0]["delete"]["error"]["reason"];
    ensure!(reason.is_null(), "the node rejected a delete operation on {}: {reason}", index.name());
    Ok(())
}

/// The node treats `max_segment_count` as a goal, which it may miss if it is above 1.
pub fn force_merge(index: &Index, max_segment_count: usize) -> Result<()> {
    let response = index.post_long_running(&format!("/_forcemerge?max_num_segments={max_segment_count}"), None)?;
    let reason = &response["_shards"]["failures"][0]["reason"]["reason"];
    ensure!(reason.is_null(), "the merge failed on {} shards: {reason}", response["_shards"]["failed"]);
    Ok(())
}

/// Iterates over the shard copies in a `_segments` or `_stats` response, each with its [`ShardCopy::id`].
fn iter_copies<'a>(
    index: &Index,
    response: &'a Value,
) -> Option<impl Iterator<Item = ((String, String), &'a Value)> + use<'a>> {
    let shards = response["indices"][index.name()]["shards"].as_object()?;
    Some(shards.iter().flat_map(|(number, copies)| {
        let get_id = |copy: &Value| (number.clone(), copy["routing"]["node"].as_str().unwrap_or_default().into());
        copies.as_array().into_iter().flatten().map(move |copy| (get_id(copy), copy))
    }))
}
