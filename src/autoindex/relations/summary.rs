//! The phases `finalize-correlate` and `finalize-histogram`: queries the relations that the catalog shows.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::histogram::query_timeline;
use super::shared_keys::find_shared_keys;
use crate::autoindex::context::RunContext;
use crate::autoindex::model::{EDGES, FileRecords, JournalState, LinkedFile, Relations};
use crate::node::{Index, list_buckets};
use crate::progress::ProgressUnit;

const MAX_LINKED_FILE_COUNT: usize = 10;

/// Verifies that the edges index has `edge_count` documents. If `state.relations` is `None`, computes it and the
/// missing timelines.
pub fn update_relations(
    context: RunContext,
    state: &mut JournalState,
    files: &FileRecords,
    edge_count: u64,
) -> Result<()> {
    let RunContext { options, journal, indices } = context;
    let (progress, dataset_count) = (&options.progress, state.datasets.len() as u64);
    let edges_index = state.edges_uuid.as_ref().map(|_| indices.get(EDGES));
    if let Some(index) = &edges_index
        && let actual_count = index.refresh_and_count()?
        && actual_count != edge_count
    {
        (state.edges_uuid, state.relations) = (None, None);
        journal.save(state)?;
        bail!("{} has {actual_count} edges, not {edge_count}. Run the same command again to rebuild it", index.name());
    }
    progress.begin_phase("finalize-correlate", ProgressUnit::Items, 2 * dataset_count, 0);
    let is_outdated = state.relations.is_none();
    if is_outdated {
        let most_linked = edges_index.as_ref().map(query_most_linked).transpose()?.unwrap_or_default();
        let correlations = find_shared_keys(indices, &state.datasets, files, progress)?;
        state.relations = Some(Relations { edge_count, most_linked, correlations });
    }
    progress.begin_phase("finalize-histogram", ProgressUnit::Items, dataset_count, 0);
    for (name, dataset) in &mut state.datasets {
        options.cancellation.ensure_not_cancelled()?;
        if is_outdated && dataset.stats.as_ref().is_some_and(|stats| stats.timeline.is_none()) {
            let timeline = query_timeline(&indices.get(name), dataset)?;
            dataset.stats.get_or_insert_default().timeline = timeline;
        }
        progress.advance(1, 0);
    }
    Ok(())
}

fn query_most_linked(edges_index: &Index) -> Result<Vec<LinkedFile>> {
    let response =
        edges_index.aggregate(json!({"targets": {"terms": {"field": "dst_path", "size": MAX_LINKED_FILE_COUNT}}}))?;
    let parse_bucket = |bucket: &Value| {
        Some(LinkedFile { path: bucket["key"].as_str()?.to_owned(), link_count: bucket["doc_count"].as_u64()? })
    };
    Ok(list_buckets(&response["targets"]).filter_map(parse_bucket).collect())
}
