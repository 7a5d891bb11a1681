//! Selects a replica count that the cluster accepts. With `cluster.routing.allocation.awareness.balance`, OpenSearch
//! requires the number of copies of each shard to be a multiple of its number of zones.

use anyhow::Result;

use super::error::as_error_response;

/// Calls `send` with the `requested` replica count. Without one, calls it with 0 and, if the cluster rejects that,
/// with the lowest count that it accepts.
pub fn send_with_replica_count<T>(requested: Option<u32>, mut send: impl FnMut(u32) -> Result<T>) -> Result<T> {
    send(requested.unwrap_or(0)).or_else(|error| match (parse_zone_count(&error), requested) {
        (None, _) => Err(error),
        (Some(zone_count), None) => send(zone_count - 1),
        (Some(zone_count), Some(replica_count)) => Err(error.context(format!(
            "the cluster has {zone_count} zones, and rejects --number-of-replicas {replica_count}; use {}",
            zone_count - 1
        ))),
    })
}

/// Returns the cluster's number of zones, if `error` is the rejection of a replica count.
pub fn parse_zone_count(error: &anyhow::Error) -> Option<u32> {
    let reason = as_error_response(error)?.reason.strip_prefix("Validation Failed: ")?;
    let (_, suffix) = reason.split_once("a multiple of total awareness attributes [")?;
    suffix.split_once(']')?.0.parse().ok().filter(|zone_count| *zone_count > 0)
}
