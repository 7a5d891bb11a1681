//! Writes one batch to the sink, advances the progress meter, and builds the batch's acknowledgement.

use std::cell::Cell;

use anyhow::Result;

use super::batch::{Batch, BatchAck, ChunkRange};
use super::config::{Limit, PipelineConfig};
use super::delta::{CheckpointDelta, InvalidRecord};
use super::ndjson::Document;
use super::sink::{WriteRequest, WriteStatus};
use crate::cancellation::CancellationToken;
use crate::checkpoint::DocumentCounts;

pub fn write_batch(config: &PipelineConfig, batch: Batch, abort_token: &CancellationToken) -> Result<BatchAck> {
    let Batch { sequence_number, ranges, document_count: sent_count, input_bytes, id_hashes, mut delta } = batch;
    let documents: Vec<_> = ranges.iter().flat_map(ChunkRange::iter_documents).collect();
    // The units of progress are those that `Reporter::begin_phase` selects for the limit.
    let has_document_limit = matches!(config.limit, Limit::Documents(_));
    let progress_bytes =
        if matches!(config.limit, Limit::Bytes(_)) { delta.counts.submitted_bytes } else { input_bytes };
    let (reported_count, reported_bytes) = (Cell::new(0), Cell::new(0));
    let acknowledge = |stored_count: usize| {
        let (stored_count, stored_bytes) = (stored_count as u64, progress_bytes * stored_count as u64 / sent_count);
        reported_count.update(|count| count + stored_count);
        reported_bytes.update(|bytes| bytes + stored_bytes);
        config.progress.advance(if has_document_limit { stored_count } else { 0 }, stored_bytes);
    };
    if !documents.is_empty() {
        let request = WriteRequest { documents: &documents, sequence_number, abort_token, report_stored: &acknowledge };
        let statuses = config.sink.write_batch(&request)?;
        record_statuses(&mut delta, &documents, statuses, config.inputs.filters_duplicate_ids());
        let DocumentCounts { document_count, submitted_bytes, .. } = delta.counts;
        config.progress.update_statistics(|statistics| statistics.record_documents(document_count, submitted_bytes));
    }
    let item_count = match has_document_limit {
        true => delta.counts.document_count.saturating_sub(reported_count.get()),
        false => delta.files.iter().filter(|file| file.final_size.is_some()).count() as u64,
    };
    config.progress.advance(item_count, progress_bytes - reported_bytes.get());
    Ok(BatchAck { sequence_number, sent_count, id_hashes, delta })
}

fn record_statuses(
    delta: &mut CheckpointDelta,
    documents: &[Document],
    statuses: Vec<WriteStatus>,
    filters_duplicate_ids: bool,
) {
    assert_eq!(statuses.len(), documents.len(), "the sink must return one status for each document");
    for (document, status) in documents.iter().zip(statuses) {
        match status {
            WriteStatus::DuplicateId => delta.push_duplicate(document, filters_duplicate_ids),
            WriteStatus::Rejected(reason) => delta.push_invalid(InvalidRecord::from_rejection(document, reason)),
            WriteStatus::Created | WriteStatus::AlreadyExists => {
                delta.counts.document_count += 1;
                delta.counts.unconfirmed_count += u64::from(status == WriteStatus::AlreadyExists);
                delta.get_file_progress(document.file_index).document_count += 1;
            }
        }
    }
}
