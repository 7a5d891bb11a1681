//! Executes the journal's pending deletions: obsolete indices, and the documents and edges of changed or removed files.

use anyhow::Result;
use serde_json::json;

use crate::autoindex::context::RunContext;
use crate::autoindex::indices::delete_by_terms;
use crate::autoindex::model::{EDGES, JournalState, OFFSET_FIELD, PATH_FIELD, PendingDelete};
use crate::autoindex::relations::delete_file_edges;
use crate::node::Index;
use crate::progress::Counter;

/// A partial delete (`start_offset` > 0) adds three clauses to the query, and the node allows 1,024.
const PARTIAL_DELETES_PER_QUERY: usize = 300;

/// Idempotent: the pending deletions are removed from the journal only after all of them have succeeded.
pub fn delete_stale_documents(context: RunContext, state: &mut JournalState) -> Result<()> {
    let RunContext { options, journal, indices } = context;
    if state.edges_uuid.is_some() {
        state.obsolete_indices.remove(EDGES);
    }
    if state.pending_deletes.is_empty() && state.obsolete_indices.is_empty() {
        return Ok(());
    }
    for (name, uuid) in &state.obsolete_indices {
        log::info!("deleting the index {}, which has no remaining files", state.get_index_name(name));
        indices.delete(name, uuid.as_deref())?;
        options.progress.add_to_counter(Counter::DatasetsDeleted, u64::from(name != EDGES));
    }
    for name in state.datasets.keys() {
        let deletes: Vec<_> = state.pending_deletes.iter().filter(|delete| delete.dataset == *name).collect();
        if !deletes.is_empty() {
            options.cancellation.ensure_not_cancelled()?;
            options.progress.set_waiting_on(&state.get_index_name(name));
            delete_documents(&indices.get(name), &deletes)?;
        }
    }
    let paths = list_fully_deleted_paths(state.pending_deletes.iter());
    if state.edges_uuid.is_some() && !paths.is_empty() {
        delete_file_edges(&indices.get(EDGES), &paths)?;
    }
    let deleted_count = state.pending_deletes.drain(..).map(|delete| delete.document_count).sum();
    options.progress.add_to_counter(Counter::RecordsDeleted, deleted_count);
    state.obsolete_indices.clear();
    journal.save(state)
}

fn delete_documents(index: &Index, deletes: &[&PendingDelete]) -> Result<()> {
    index.refresh()?;
    delete_by_terms(index, PATH_FIELD, &list_fully_deleted_paths(deletes.iter().copied()))?;
    let build_clause = |PendingDelete { path, start_offset, .. }: &PendingDelete| json!({"bool": {"filter": [{"term": {PATH_FIELD: path}}, {"range": {OFFSET_FIELD: {"gte": start_offset}}}]}});
    let clauses: Vec<_> = deletes.iter().copied().filter(|delete| delete.start_offset > 0).map(build_clause).collect();
    clauses
        .chunks(PARTIAL_DELETES_PER_QUERY)
        .try_for_each(|batch| index.delete_matching(json!({"bool": {"should": batch}})))
}

/// Returns the paths of the `deletes` that cover a whole file (`start_offset` is 0).
fn list_fully_deleted_paths<'a>(deletes: impl Iterator<Item = &'a PendingDelete>) -> Vec<&'a str> {
    deletes.filter(|delete| delete.start_offset == 0).map(|delete| &*delete.path).collect()
}
