//! Adapts the pending files of a plan to the pipeline's [`InputSet`].
//!
//! Only the bytes that the plan hashed are read. A text file is hashed again while it is read, to detect a rewrite.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::archive::{DecompressedArchive, FileArchive};
use super::entry_writer::{DatasetTarget, EntryWriter};
use crate::autoindex::file_hash::HashingReader;
use crate::autoindex::input_reader::{Content, InputReader};
use crate::autoindex::model::{FileRecord, FileRecords, IndexedFile, JournalState, PrefixHash, ResumePoint};
use crate::autoindex::relations::build_record_page;
use crate::document::{Mapping, RecordFilter};
use crate::formats::{EntryEncoder, FileCompression, FileFormat, TextSplitter};
use crate::pipeline::{Archive, EncodeTask, Input, InputSet, ReadAhead, RecordEncoder};

pub struct PlannedFiles<'a> {
    input_reader: &'a InputReader,
    files: &'a [FileRecord],
    /// By dataset name.
    targets: BTreeMap<String, Arc<DatasetTarget>>,
    read_results: ReadResults,
}

/// Written by the reader thread, and consumed by the checkpoint writer. The maps are keyed by file index.
#[derive(Default)]
pub struct ReadResults {
    /// In input order.
    pub split_offsets: Mutex<VecDeque<SplitOffset>>,
    pub failures: Mutex<BTreeMap<usize, ReadFailure>>,
    /// The start of the second-to-last split of each completely read, seekable file.
    pub resume_points: Mutex<BTreeMap<usize, ResumePoint>>,
}

/// Maps the start of a split in the decoded text to the approximate offset in the file.
pub struct SplitOffset {
    pub file_index: usize,
    pub text_offset: u64,
    pub file_offset: u64,
}

pub enum ReadFailure {
    /// The content differs from the plan's fingerprint.
    Changed,
    Io(io::Error),
}

/// Gives access to the hash while a decoder owns the reader.
#[derive(Clone)]
struct SharedReader(Arc<Mutex<HashingReader<io::Take<Content>>>>);

impl Read for SharedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.lock().read(buffer)
    }
}

/// Returns the files with unsent entries. A partially sent file is first. The others are sorted by dataset, so that a
/// bulk request touches few shards.
pub fn list_pending_files(files: &FileRecords) -> Vec<FileRecord> {
    let mut pending_files: Vec<_> =
        files.values().filter(|file| file.get_remaining_bytes().is_some()).cloned().collect();
    pending_files.sort_by_cached_key(|file| {
        file.as_indexed().map(|indexed| (indexed.position.is_none(), indexed.dataset.clone()))
    });
    pending_files
}

impl<'a> PlannedFiles<'a> {
    /// `files` must be a result of [`list_pending_files`], or a part of one.
    pub fn new(input_reader: &'a InputReader, state: &JournalState, files: &'a [FileRecord]) -> Self {
        let targets = state.datasets.iter().map(|(name, dataset)| {
            let target =
                DatasetTarget { index_name: state.get_index_name(name), encoder: EntryEncoder::new(&dataset.schema) };
            (name.clone(), Arc::new(target))
        });
        Self { input_reader, files, targets: targets.collect(), read_results: ReadResults::default() }
    }

    pub(super) fn read_results(&self) -> &ReadResults {
        &self.read_results
    }

    fn open_archive(&self, record: &FileRecord, indexed: &IndexedFile, mapping: Mapping, file: File) -> Input<'_> {
        let length = record.fingerprint.length;
        let archive: Arc<dyn Archive> = match indexed.parse_options.compression {
            FileCompression::None | FileCompression::Gzip => Arc::new(FileArchive::new(file, length)),
            compression => Arc::new(DecompressedArchive::new(compression, file, length)),
        };
        let encoder = RecordEncoder {
            index_name: Some(self.targets[&indexed.dataset].index_name.clone()),
            source_path: Some(record.name.path.clone()),
            extract_attachment: (indexed.collects_links)
                .then_some(|id, offset, record| Some(Arc::new(build_record_page(id, offset, record)?))),
            ..RecordEncoder::new(mapping, RecordFilter::default())
        };
        Input::Archive(archive, Arc::new(encoder))
    }

    /// Returns an input with one encode task for each split of the file's text.
    fn open_text(&self, file_index: usize, indexed: &IndexedFile, mut file: Content) -> io::Result<Input<'_>> {
        let FileRecord { name, fingerprint, .. } = &self.files[file_index];
        let start_offset = indexed.position.as_ref().map_or(indexed.start_offset, |position| position.offset);
        let (ResumePoint { offset, line }, prefix_hash) = match indexed.hashed_prefix.as_deref() {
            Some((resume_point, prefix_hash)) if resume_point.offset <= start_offset => {
                (*resume_point, prefix_hash.clone())
            }
            _ => (ResumePoint::START, PrefixHash::default()),
        };
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        let mut reader =
            SharedReader(Arc::new(HashingReader::new(file.take(fingerprint.length - offset), prefix_hash).into()));
        let mut splitter =
            Some(TextSplitter::resume(&indexed.parse_options, reader.clone(), offset, line, start_offset)?);
        let writer =
            Arc::new(EntryWriter::new(name.path.clone(), indexed.clone(), self.targets[&indexed.dataset].clone()));
        let (mut file_offset, is_seekable) = (indexed.completed_bytes, indexed.parse_options.is_seekable());
        let mut last_split_starts = [None; 2];
        Ok(Input::Tasks(Box::new(std::iter::from_fn(move || {
            let Some(split) = splitter.as_mut()?.next() else {
                splitter = None;
                self.verify_content(file_index, &mut reader);
                if let Some(resume_point) = last_split_starts[0].filter(|_| is_seekable) {
                    self.read_results.resume_points.lock().insert(file_index, resume_point);
                }
                // An empty task reports the bytes after the last split as progress.
                let input_bytes = fingerprint.length.saturating_sub(file_offset);
                return (input_bytes > 0)
                    .then(|| Ok(EncodeTask { input_bytes, buffered_bytes: 0, encode: Box::new(|_| None) }));
            };
            let text_offset = split.offset();
            last_split_starts = [last_split_starts[1], Some(ResumePoint { offset: text_offset, line: split.line() })];
            self.read_results.split_offsets.lock().push_back(SplitOffset { file_index, text_offset, file_offset });
            let input_bytes = reader.0.lock().hash().length().saturating_sub(file_offset);
            file_offset += input_bytes;
            Some(Ok(writer.clone().create_task(split, input_bytes)))
        }))))
    }

    /// Records a failure unless the file has the plan's fingerprint.
    fn verify_content(&self, file_index: usize, reader: &mut SharedReader) {
        // A decoder stops before the end of corrupt data.
        let copy_error = io::copy(reader, &mut io::sink()).err();
        let mut reader = reader.0.lock();
        let failure = match copy_error.or_else(|| reader.take_read_error()) {
            Some(error) => ReadFailure::Io(error),
            None if reader.hash().to_fingerprint().has_same_content(&self.files[file_index].fingerprint) => return,
            None => ReadFailure::Changed,
        };
        self.read_results.failures.lock().insert(file_index, failure);
    }
}

impl InputSet for PlannedFiles<'_> {
    fn file_count(&self) -> usize {
        self.files.len()
    }

    fn get_name(&self, file_index: usize) -> String {
        self.files[file_index].name.path.clone()
    }

    fn get_size(&self, file_index: usize) -> Option<u64> {
        // For an archive, the pipeline subtracts the bytes before the checkpoint.
        let record = &self.files[file_index];
        record.as_indexed().and_then(|indexed| indexed.archive_length).or(record.get_remaining_bytes())
    }

    fn may_have_duplicate_ids(&self) -> bool {
        self.files.iter().any(FileRecord::is_archive)
    }

    fn reports_progress_by_file(&self) -> bool {
        true
    }

    /// A file that cannot be opened is an empty input with a recorded failure, so that the run continues.
    fn open(&self, file_index: usize, _offset: u64, _: &Arc<ReadAhead>) -> Result<Input<'_>> {
        let record = &self.files[file_index];
        let indexed = record.as_indexed().expect("a pending file is indexed");
        let input = match indexed.parse_options.format {
            FileFormat::Archive(kind) => self
                .input_reader
                .open_file(&record.name)
                .map(|(file, _)| self.open_archive(record, indexed, kind.into(), file)),
            _ => self.input_reader.open_record(record).and_then(|content| self.open_text(file_index, indexed, content)),
        };
        Ok(input.unwrap_or_else(|error| {
            self.read_results.failures.lock().insert(file_index, ReadFailure::Io(error));
            Input::Tasks(Box::new(std::iter::empty()))
        }))
    }
}
