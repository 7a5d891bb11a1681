//! `index populate --dry-run`: describes a run without writing to the state store or the node.

use anyhow::Result;
use serde_json::{Value, json};

use super::capacity::check_capacity;
use super::context::PopulateOptions;
use super::estimate::predict_without_probe;
use super::resume::ResumePoint;
use crate::archive_source::{ArchiveSource, ReadContext};
use crate::index::managed_index::ManagedIndex;
use crate::state_store::StateStore;

pub fn dry_run(
    managed: &ManagedIndex,
    store: Option<&StateStore>,
    context: &ReadContext,
    options: &PopulateOptions,
) -> Result<Value> {
    let archives = ArchiveSource::new(&managed.spec().document_spec, context)?;
    let start = ResumePoint::find(managed, options, None)?;
    let files = managed.load_file_list(store, &archives, start.get_phase())?.select_partition(options.partition);
    let warnings = check_capacity(managed, &start, &files, options.max_segment_count.is_some())?;
    let prediction =
        store.map(|store| predict_without_probe(managed, store, &start, &archives.build_inputs(&files))).transpose()?;
    let file_index = start.state.checkpoint.file_index;
    Ok(json!({
        "index_name": managed.name(),
        "uuid": managed.uuid(),
        "recipe": managed.spec(),
        "partition": options.partition,
        "request": options.request,
        "documents_now": start.state.counts.document_count,
        "documents_at_end": start.target.document_count,
        "documents_to_add": start.count_documents_to_add(),
        "files": files.len(),
        "files_done": file_index,
        "next_file": (file_index < files.len()).then(|| files.get_key(file_index)),
        "estimate": prediction.flatten().map(|prediction| prediction.estimate),
        "warnings": warnings,
    }))
}
