//! Builds the catalog's documents from the journal, and sends those that changed.
//!
//! The field `kind` distinguishes them: one `folder` document, one `dataset` document for each dataset, and file lists.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::entries::{CATALOG_FORMAT, InvalidFileEntry};
use super::summary::describe_dataset;
use crate::autoindex::context::RunContext;
use crate::autoindex::indices::delete_by_terms;
use crate::autoindex::journal::Journal;
use crate::autoindex::model::{CATALOG, FileRecords, FileStatus, JournalState};
use crate::progress::Progress;

/// One document for each file would double the indexing work for a directory of small files.
const FILES_PER_DOCUMENT: usize = 1000;
const DATASET_ID_PREFIX: &str = "dataset:";

/// An id and the JSON.
type CatalogDocument = (String, String);

#[derive(Serialize)]
struct ListedFileEntry<'a> {
    path: &'a str,
    #[serde(rename = "bytes")]
    byte_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dataset: Option<&'a str>,
    #[serde(rename = "documents")]
    document_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<&'a str>,
}

/// Only the fields that clients search are mapped. The others are in `_source`.
pub fn build_catalog_mappings() -> Value {
    let keyword = json!({"type": "keyword"});
    let file_list = json!({"properties": {"path": keyword}});
    let properties = json!({
        "kind": keyword, "name": keyword, "files_listed": file_list, "junk_files": file_list, "junk_records": file_list,
    });
    json!({"dynamic": false, "properties": properties})
}

/// Updates the catalog index and `state.catalog_hashes`. Advances `progress` by one item for each dataset.
pub fn publish_catalog(
    context: RunContext,
    state: &mut JournalState,
    files: &FileRecords,
    progress: &Progress,
) -> Result<()> {
    let mut documents = build_dataset_documents(state, files);
    documents.extend(build_file_list_documents(context.journal, files)?);
    documents.push(("folder".to_owned(), build_directory_document(state).to_string()));
    let hashes: BTreeMap<_, _> =
        documents.iter().map(|(id, document)| (id.clone(), xxh3_64(document.as_bytes()))).collect();
    documents.retain(|(id, _)| state.catalog_hashes.get(id) != hashes.get(id));
    let is_dataset = |id: &str| id.starts_with(DATASET_ID_PREFIX);
    let changed_dataset_count = documents.iter().filter(|(id, _)| is_dataset(id)).count();
    progress.advance((state.datasets.len() - changed_dataset_count) as u64, 0);
    if hashes == state.catalog_hashes {
        return Ok(());
    }
    let obsolete_ids: Vec<String> =
        state.catalog_hashes.keys().filter(|id| !hashes.contains_key(*id)).cloned().collect();
    // With a hash of 0, the next run sends or deletes these documents if this run is killed.
    state.catalog_hashes.extend(documents.iter().map(|(id, _)| id).chain(&obsolete_ids).map(|id| (id.clone(), 0)));
    context.journal.save(state)?;
    let index = context.indices.get(CATALOG);
    documents.par_iter().try_for_each(|(id, document)| {
        index.put_document(id, document.as_bytes()).map(|()| progress.advance(u64::from(is_dataset(id)), 0))
    })?;
    index.refresh()?;
    delete_by_terms(&index, "_id", &obsolete_ids)?;
    state.catalog_hashes = hashes;
    Ok(())
}

fn build_dataset_documents(state: &JournalState, files: &FileRecords) -> Vec<CatalogDocument> {
    let documents = state.datasets.iter().map(|(name, dataset)| {
        let mut document = json!(describe_dataset(state, name, dataset, files));
        document["kind"] = "dataset".into();
        (format!("{DATASET_ID_PREFIX}{name}"), document.to_string())
    });
    documents.collect()
}

fn build_file_list_documents(journal: &Journal, files: &FileRecords) -> Result<Vec<CatalogDocument>> {
    let mut listed_files = Vec::new();
    let [mut invalid_files, mut invalid_records, mut secret_files] = [const { Vec::new() }; 3];
    for (path, file) in files {
        let byte_count = file.fingerprint.length;
        let empty_entry = ListedFileEntry { path, byte_count, dataset: None, document_count: 0, encoding: None };
        match &file.status {
            FileStatus::Indexed(indexed) => {
                listed_files.push(ListedFileEntry {
                    dataset: Some(&indexed.dataset),
                    document_count: indexed.document_count,
                    encoding: Some(&indexed.parse_options.encoding),
                    ..empty_entry
                });
                if let invalid_count @ 1.. = indexed.invalid_record_count {
                    let reason =
                        format!("{invalid_count} of {} entries are junk", invalid_count + indexed.document_count);
                    let records = journal.list_invalid_records(path)?;
                    invalid_records.push(InvalidFileEntry { path: path.clone(), reason, records });
                }
            }
            FileStatus::Empty => listed_files.push(empty_entry),
            FileStatus::Secret(reason) => secret_files.push(InvalidFileEntry::new(path, reason)),
            FileStatus::Invalid(reason) | FileStatus::Unread(reason) | FileStatus::Rejected(reason) => {
                invalid_files.push(InvalidFileEntry::new(path, reason))
            }
        }
    }
    let mut documents = encode_file_list("files_listed", &listed_files)?;
    for (kind, entries) in
        [("junk_files", invalid_files), ("junk_records", invalid_records), ("secret_files", secret_files)]
    {
        documents.extend(encode_file_list(kind, &entries)?);
    }
    Ok(documents)
}

/// `kind` must not need escaping.
fn encode_file_list(kind: &str, entries: &[impl Serialize]) -> Result<Vec<CatalogDocument>> {
    let encode_batch = |(batch_index, batch)| {
        let list = serde_json::to_string(batch)?;
        Ok((format!("{kind}:{batch_index:06}"), format!(r#"{{"kind":"{kind}","{kind}":{list}}}"#)))
    };
    entries.chunks(FILES_PER_DOCUMENT).enumerate().map(encode_batch).collect()
}

fn build_directory_document(state: &JournalState) -> Value {
    let mut document = json!(state.relations.clone().unwrap_or_default());
    document["kind"] = json!("folder");
    document["format"] = json!(CATALOG_FORMAT);
    document["prefix"] = json!(state.prefix);
    document["folder"] = json!(state.input_directory);
    document["runs"] = json!(state.runs.iter().filter(|run| run.ended.is_some()).collect::<Vec<_>>());
    document
}
