//! The scratch index of `index bench`. It has the same name in every run, so that a rerun from any machine finds the
//! one that a killed run has left.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use crate::cancellation::CancellationToken;
use crate::estimate::ScratchIndex;
use crate::index_spec::IndexSpec;
use crate::node::{Index, IndexInfo, Node, send_with_replica_count};
use crate::process_id::ProcessId;

const OWNER_KEY: &str = "vesiro_indexer_bench";
/// An index whose owner is on another machine is abandoned if it receives no document for this long.
const OBSERVATION_TIME: Duration = Duration::from_secs(5);

pub fn get_bench_index(node: &Node) -> Index {
    Index::new(node, &format!("{}-bench", ScratchIndex::build_name_prefix("bench")))
}

/// Fails if `index` belongs to a running benchmark, whose timings this one would distort.
pub fn ensure_unused(index: &Index, cancellation: &CancellationToken) -> Result<()> {
    let Some(info) = index.get_info()? else { return Ok(()) };
    let owner = ProcessId::deserialize(&info.meta[OWNER_KEY]).ok();
    let is_in_use = match owner.as_ref().and_then(ProcessId::is_running) {
        Some(is_running) => is_running,
        None => {
            let path = "/_stats/indexing?filter_path=indices.*.uuid,_all.primaries.indexing.index_total";
            let read_activity = || index.request_json(Method::GET, path, None).ok();
            let initial_activity = read_activity();
            cancellation.sleep(OBSERVATION_TIME)?;
            read_activity() != initial_activity
        }
    };
    let owner = owner.map_or("an unknown process".into(), |owner| owner.to_string());
    ensure!(!is_in_use, "another `index bench` is using this cluster ({owner}); wait until it has ended");
    log::info!("deleting {}, the scratch index of a killed run", index.name());
    Ok(())
}

/// `replica_count` of `None` selects the lowest that the cluster accepts.
pub fn create_bench_index(index: &Index, spec: &IndexSpec, replica_count: Option<u32>) -> Result<IndexInfo> {
    let owner = json!(ProcessId::get_current());
    let result = send_with_replica_count(replica_count, |number_of_replicas| {
        let mut body = IndexSpec { number_of_replicas, ..spec.clone() }.build_creation_body();
        body["aliases"] = json!({});
        body["mappings"]["_meta"] = json!({OWNER_KEY: owner});
        index.create_idempotent(&body, |info| info.meta[OWNER_KEY] == owner)
    });
    result.with_context(|| format!("cannot create the scratch index {}", index.name()))
}
