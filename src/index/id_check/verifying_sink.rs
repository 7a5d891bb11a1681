//! A sink that looks up each document's id with `_mget`, records the missing ones, and in a repair pass resends them.

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::result::{IdCheckResult, MAX_LISTED_IDS, hash_id};
use crate::index::managed_index::ManagedIndex;
use crate::pipeline::{Document, Sink, SinkConfig, WriteRequest, WriteStatus};
use crate::sinks::BulkSink;

/// Which absent documents are resent.
#[derive(Clone, Copy, PartialEq)]
pub enum RepairMode {
    Off,
    Missing,
    /// Also the documents that the node rejected earlier, which raises the count above the run's target.
    MissingAndRejected,
}

pub struct VerifyingSink<'a> {
    pub managed: &'a ManagedIndex,
    pub bulk_sink: &'a BulkSink,
    pub repair_mode: RepairMode,
    /// False in the first pass, which sends nothing.
    pub is_repair_pass: bool,
    /// The id hashes of the documents that the state store lists as rejected.
    pub rejected_id_hashes: &'a FxHashSet<u64>,
    /// Receives the hash of every id in the first pass.
    pub id_hash_file: Option<&'a Mutex<BufWriter<File>>>,
    pub result: Mutex<IdCheckResult>,
}

impl VerifyingSink<'_> {
    fn is_deduplicated(&self) -> bool {
        self.managed.spec().document_spec.filters.dedupe.is_some()
    }

    /// Returns the documents that the node rejects.
    fn resend_documents<'d>(&self, documents: Vec<Document<'d>>, request: &WriteRequest) -> Result<Vec<Document<'d>>> {
        if documents.is_empty() {
            return Ok(documents);
        }
        let ManagedIndex { index, info, .. } = self.managed;
        let statuses = self.bulk_sink.write_batch(&WriteRequest {
            sequence_number: 0,
            documents: &documents,
            abort_token: request.abort_token,
            report_stored: &drop,
        })?;
        // An ingest pipeline can store a document under another id or in another index.
        let existence = index.check_documents_exist(documents.iter().map(Document::action_metadata))?;
        let (mut result, mut rejected_documents) = (self.result.lock(), Vec::new());
        for ((document, status), exists) in documents.into_iter().zip(statuses).zip(existence) {
            match status {
                WriteStatus::Rejected(reason) => {
                    result.last_rejection = Some(reason);
                    rejected_documents.push(document);
                }
                _ if exists => {
                    result.repaired_count += 1;
                    result.recovered_id_hashes.extend(self.rejected_id_hashes.get(&hash_id(&document.parse_id())));
                }
                _ => bail!(
                    "the node acknowledged the document {}, but {} does not contain it. Remove any ingest pipeline ({}) \
                     that changes _id or _index, and rerun",
                    document.parse_id(),
                    index.name(),
                    info.describe_pipelines().as_deref().unwrap_or("none is set")
                ),
            }
        }
        Ok(rejected_documents)
    }

    fn record_absent_documents(&self, documents: &[Document]) {
        let mut result = self.result.lock();
        for document in documents {
            let id = document.parse_id();
            result.files_to_repair.insert(document.file_index);
            let is_list_full = result.missing_ids.len() == MAX_LISTED_IDS;
            if !self.rejected_id_hashes.contains(&hash_id(&id)) && (is_list_full || !result.missing_ids.contains(&id)) {
                result.files_with_missing_ids.insert(document.file_index);
                result.missing_count += 1;
                result.missing_ids.extend((!is_list_full).then_some(id));
            }
        }
    }
}

impl Sink for VerifyingSink<'_> {
    fn config(&self) -> SinkConfig<'_> {
        let config = self.bulk_sink.config();
        SinkConfig {
            name: self.managed.name(),
            max_batch_bytes: self.bulk_sink.get_lookup_batch_bytes(),
            rejects_duplicate_ids: false,
            // Of the documents with one id, the first must be sent first.
            worker_count: if self.is_repair_pass && self.is_deduplicated() { 1 } else { config.worker_count },
        }
    }

    fn write_batch(&self, request: &WriteRequest) -> Result<Vec<WriteStatus>> {
        self.bulk_sink.wait_for_lookup(request)?;
        let existence =
            self.managed.index.check_documents_exist(request.documents.iter().map(Document::action_metadata))?;
        let (mut absent_documents, mut hash_bytes) = (Vec::new(), Vec::new());
        for (document, exists) in request.documents.iter().zip(existence) {
            let id_hash = hash_id(&document.parse_id());
            hash_bytes.extend(id_hash.to_le_bytes());
            match (exists, self.rejected_id_hashes.contains(&id_hash)) {
                (true, true) => _ = self.result.lock().recovered_id_hashes.insert(id_hash),
                (true, false) => {}
                (false, true) if self.repair_mode != RepairMode::MissingAndRejected => {}
                (false, _) if self.is_deduplicated() && !self.result.lock().absent_id_hashes.insert(id_hash) => {}
                (false, _) => absent_documents.push(*document),
            }
        }
        if self.is_repair_pass {
            absent_documents = self.resend_documents(absent_documents, request)?;
        } else if let Some(file) = self.id_hash_file {
            file.lock().write_all(&hash_bytes)?;
        }
        self.record_absent_documents(&absent_documents);
        Ok(vec![WriteStatus::Created; request.documents.len()])
    }
}
