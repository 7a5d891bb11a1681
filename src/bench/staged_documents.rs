//! The documents of a benchmark, read from the source once into a temporary file, so that a trial only copies them.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::archive_source::{ArchiveSource, ReadContext};
use crate::export::ensure_complete;
use crate::id_set::IdSet;
use crate::index_spec::DocumentSpec;
use crate::pipeline::{
    self, Chunk, Document, EncodeTask, Input, InputSet, Limit, NoopCheckpointStore, PipelineConfig, ReadAhead, Sink,
    SinkConfig, WriteRequest, WriteStatus,
};
use crate::warc::RecordLocation;

const BLOCK_BYTES: u64 = 1 << 20;
/// The memory with which repeated ids are found. The rest of the ids is in temporary files.
const ID_SET_BYTES: usize = 64 << 20;

/// The file has two lines for each document: its id as a JSON string, and its source.
pub struct StagedDocuments {
    /// Unnamed, so that even a killed process leaves none.
    file: File,
    /// Each is the input of one task.
    blocks: Mutex<Vec<Range<u64>>>,
}

impl StagedDocuments {
    /// Also returns the size of the documents as `_bulk` bodies.
    pub fn stage(document_spec: &DocumentSpec, context: &ReadContext, document_count: u64) -> Result<(Self, u64)> {
        let directory = &context.spool_options.directory;
        let file = tempfile::tempfile_in(directory)
            .with_context(|| format!("cannot write to --spool-dir {}", directory.display()))?;
        let (staged, archives) = (Self { file, blocks: Mutex::default() }, ArchiveSource::new(document_spec, context)?);
        let inputs = archives.build_inputs(&Arc::new(archives.list_files("walk", false)?));
        let id_set = Mutex::new(IdSet::new(directory.clone(), ID_SET_BYTES));
        let config = PipelineConfig {
            limit: Limit::Documents(document_count),
            id_set: Some(&id_set),
            abort_on_rejection_rate: false,
            ..PipelineConfig::new(&inputs, &staged, "stage", context.progress, context.cancellation)
        };
        let summary = pipeline::run(&config, &mut NoopCheckpointStore)?;
        ensure_complete(&archives, &summary, None, Some(document_count))?;
        Ok((staged, summary.counts.submitted_bytes))
    }

    fn get_length(&self) -> u64 {
        self.blocks.lock().last().map_or(0, |block| block.end)
    }

    fn read_block(&self, block: Range<u64>) -> Result<EncodeTask> {
        let mut bytes = vec![0; (block.end - block.start) as usize];
        self.file.read_exact_at(&mut bytes, block.start).context("cannot read the staged documents")?;
        let buffered_bytes = bytes.len();
        let encode = Box::new(move |chunk: &mut Chunk| {
            let mut line_ends = memchr::memchr_iter(b'\n', &bytes);
            let mut start = 0;
            while let Some((id_end, end)) = line_ends.next().zip(line_ends.next()) {
                let id: String =
                    serde_json::from_slice(&bytes[start..id_end]).expect("write_batch writes a JSON string");
                let location = RecordLocation { offset: block.start + start as u64, ..RecordLocation::default() };
                chunk.push_document(location, &id, None, |output| output.extend_from_slice(&bytes[id_end + 1..end]));
                start = end + 1;
            }
            None
        });
        Ok(EncodeTask { input_bytes: buffered_bytes as u64, buffered_bytes, encode })
    }
}

impl Sink for StagedDocuments {
    fn config(&self) -> SinkConfig<'_> {
        SinkConfig::sequential("spool", BLOCK_BYTES)
    }

    fn write_batch(&self, WriteRequest { documents, .. }: &WriteRequest) -> Result<Vec<WriteStatus>> {
        let mut bytes = Vec::with_capacity(documents.iter().map(Document::byte_len).sum());
        for document in *documents {
            serde_json::to_writer(&mut bytes, &document.parse_id())?;
            bytes.push(b'\n');
            document.source_parts().iter().for_each(|part| bytes.extend_from_slice(part));
        }
        let start = self.get_length();
        self.file
            .write_all_at(&bytes, start)
            .context("cannot stage the documents; lower --doc-total, or choose another --spool-dir")?;
        self.blocks.lock().push(start..start + bytes.len() as u64);
        Ok(vec![WriteStatus::Created; documents.len()])
    }
}

impl InputSet for StagedDocuments {
    fn file_count(&self) -> usize {
        1
    }

    fn get_name(&self, _: usize) -> String {
        "the staged documents".into()
    }

    fn get_size(&self, _: usize) -> Option<u64> {
        Some(self.get_length())
    }

    fn may_have_duplicate_ids(&self) -> bool {
        false
    }

    fn open(&self, _: usize, _: u64, _: &Arc<ReadAhead>) -> Result<Input<'_>> {
        Ok(Input::Tasks(Box::new(self.blocks.lock().clone().into_iter().map(|block| self.read_block(block)))))
    }
}
