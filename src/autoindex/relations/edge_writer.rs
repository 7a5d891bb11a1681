//! Synchronizes `<prefix>-edges` with the links in the journal and the currently indexed documents.
//!
//! Each page stores a hash of its indexed edges. If its links now resolve differently, its edges are deleted and sent
//! again. One batch of pages is in memory at a time.

use anyhow::Result;

use super::edge::Edge;
use super::edge_inputs::EdgeInputs;
use super::link_resolver::LinkResolver;
use crate::autoindex::context::RunContext;
use crate::autoindex::indices::delete_by_terms;
use crate::autoindex::model::{EDGES, FileRecords, JournalState};
use crate::cancellation::CancellationToken;
use crate::node::Index;
use crate::pipeline::{self, NoopCheckpointStore, PipelineConfig};
use crate::progress::{Progress, ProgressUnit};
use crate::sinks::BulkSink;

const LINKS_PER_BATCH: usize = 100_000;
const PHASE: &str = "graph-corpus";

/// Runs the phase `graph-corpus`. Returns the expected document count of the edges index.
pub fn update_edges(context: RunContext, state: &JournalState, files: &FileRecords) -> Result<u64> {
    let page_count = if state.relations.is_none() { context.journal.count_pages()? } else { 0 };
    context.options.progress.begin_phase(PHASE, ProgressUnit::Items, page_count, 0);
    match &state.relations {
        Some(relations) => Ok(relations.edge_count),
        None if state.edges_uuid.is_none() => Ok(0),
        None => write_changed_edges(context, &LinkResolver::new(state, files)),
    }
}

/// Deletes the edges from and to the files at `paths`.
pub fn delete_file_edges(index: &Index, paths: &[&str]) -> Result<()> {
    index.refresh()?;
    ["src_file", "dst_file"].into_iter().try_for_each(|field| delete_by_terms(index, field, paths))
}

/// Returns the number of edges of all pages, changed or not.
fn write_changed_edges(context: RunContext, resolver: &LinkResolver) -> Result<u64> {
    let RunContext { options, journal, indices } = context;
    let index = indices.get(EDGES);
    let sink = BulkSink::new(&options.node, Some(index.name()), options.bulk_options, true, &options.progress);
    let (mut cursor, mut edge_count) = (Vec::new(), 0);
    loop {
        options.cancellation.ensure_not_cancelled()?;
        let pages = journal.load_page_batch(&mut cursor, LINKS_PER_BATCH)?;
        if pages.is_empty() {
            return Ok(edge_count);
        }
        let (page_count, find_url) = (pages.len() as u64, journal.create_url_lookup()?);
        let (mut changed_pages, mut outdated_page_ids, mut new_edges) = (Vec::new(), Vec::new(), Vec::new());
        for (file_key, mut page) in pages {
            let (edges, edges_hash) = resolver.build_edges(&find_url, &file_key, &page)?;
            edge_count += edges.len() as u64;
            if edges_hash != page.edges_hash {
                outdated_page_ids.extend(page.edges_hash.map(|_| page.id.clone()));
                page.edges_hash = edges_hash;
                changed_pages.push((file_key, page));
                new_edges.extend(edges);
            }
        }
        // Ends the read transaction before the write transaction begins.
        drop(find_url);
        if !outdated_page_ids.is_empty() {
            index.refresh()?;
            delete_by_terms(&index, "src", &outdated_page_ids)?;
        }
        if !new_edges.is_empty() {
            send_edges(&sink, new_edges, &options.cancellation)?;
        }
        journal.write(|transaction| {
            changed_pages.iter().try_for_each(|(file_key, page)| transaction.update_page(file_key, page))
        })?;
        options.progress.advance(page_count, 0);
    }
}

fn send_edges(sink: &BulkSink, edges: Vec<Edge>, cancellation: &CancellationToken) -> Result<()> {
    // Silent, because edges do not count as the run's files or records, and the phase counts pages.
    let (inputs, progress) = (EdgeInputs::new(edges), Progress::new_silent());
    let config = PipelineConfig::new(&inputs, sink, PHASE, &progress, cancellation);
    Ok(pipeline::run(&config, &mut NoopCheckpointStore)?.ensure_not_cancelled()?)
}
