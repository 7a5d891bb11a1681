//! Writes the stored fields of a segment: divides the runs' documents into chunks, and compresses them in parallel.

use std::ops::Range;

use anyhow::Result;

use super::ordered_map::map_in_order;
use super::run::{Run, decode_integers};
use crate::lucene::{SegmentDirectory, StoredFieldsMode, StoredFieldsWriter, encode_chunk};

const TASK_BYTES: usize = 512 << 10;

/// Consecutive chunks.
#[derive(Default)]
struct CompressionTask<'a> {
    first_document: u32,
    /// For each chunk, the sizes of its documents.
    chunks: Vec<Vec<u32>>,
    slices: Vec<(&'a Run<'a>, Range<u32>)>,
}

pub struct StoredFieldsMerger<'a> {
    pub runs: &'a [Run<'a>],
    pub mode: StoredFieldsMode,
    /// The number of stored fields in each document.
    pub field_count: u32,
    pub max_pending_count: usize,
}

impl<'a> StoredFieldsMerger<'a> {
    pub fn write_files(&self, directory: &SegmentDirectory, report_progress: &dyn Fn(u64) -> Result<()>) -> Result<()> {
        let mut writer = StoredFieldsWriter::create(directory, self.mode)?;
        let compress_task = |task| self.compress_task(task);
        rayon::in_place_scope(|scope| {
            for chunks in map_in_order(scope, self.plan_tasks(), self.max_pending_count, &compress_task) {
                for (lengths, chunk) in chunks? {
                    writer.append_chunk(&chunk, &lengths)?;
                    report_progress(lengths.iter().sum::<u32>().into())?;
                }
            }
            Ok(writer.finish()?)
        })
    }

    fn plan_tasks(&self) -> impl Iterator<Item = Result<CompressionTask<'a>>> {
        let (mut runs, mode) = (self.runs.iter(), self.mode);
        // The current run, the offset of its next document, and the sizes of its remaining documents.
        let (mut run, mut offset, mut lengths) = (&self.runs[0], 0, Vec::new().into_iter());
        let mut plan_task = move || {
            let first_document = run.end_document() - lengths.len() as u32;
            let mut task = CompressionTask {
                first_document: if offset == 0 { 0 } else { first_document },
                ..CompressionTask::default()
            };
            let (mut chunk, mut chunk_bytes, mut task_bytes) = (Vec::new(), 0, 0);
            while task_bytes < TASK_BYTES {
                let Some(length) = lengths.next() else {
                    let Some(next_run) = runs.next() else { break };
                    let mut bytes = Vec::new();
                    (run, offset) = (next_run, next_run.stored_offset + 4 * next_run.document_count);
                    run.append_range(run.stored_offset..offset, &mut bytes)?;
                    lengths = decode_integers(&bytes).into_iter();
                    continue;
                };
                match task.slices.last_mut() {
                    Some((last_run, range)) if std::ptr::eq(*last_run, run) => range.end += length,
                    _ => task.slices.push((run, offset..offset + length)),
                }
                chunk.push(length);
                (offset, chunk_bytes) = (offset + length, chunk_bytes + length as usize);
                if mode.is_chunk_complete(chunk.len(), chunk_bytes) {
                    task.chunks.push(std::mem::take(&mut chunk));
                    task_bytes += std::mem::take(&mut chunk_bytes);
                }
            }
            task.chunks.extend((!chunk.is_empty()).then_some(chunk));
            Ok((!task.chunks.is_empty()).then_some(task))
        };
        std::iter::from_fn(move || plan_task().transpose())
    }

    /// Returns the sizes of the documents and the encoded bytes of each chunk.
    fn compress_task(&self, task: CompressionTask) -> Result<Vec<(Vec<u32>, Vec<u8>)>> {
        let mut bytes = Vec::new();
        task.slices.into_iter().try_for_each(|(run, range)| run.append_range(range, &mut bytes))?;
        let (mut first_document, mut remaining) = (task.first_document, &bytes[..]);
        let compress_chunk = |lengths: Vec<u32>| {
            let chunk_bytes;
            (chunk_bytes, remaining) = remaining.split_at(lengths.iter().sum::<u32>() as usize);
            let chunk = encode_chunk(self.mode, first_document, self.field_count, &lengths, chunk_bytes);
            first_document += lengths.len() as u32;
            (lengths, chunk)
        };
        Ok(task.chunks.into_iter().map(compress_chunk).collect())
    }
}
