//! Divides input files into splits and starts encoding each on the rayon pool, so that all cores work on one file.
//!
//! A boundary in an archive is speculative: an offset that looks like the start of a gzip member or a record. The
//! stitcher verifies it.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};

use super::budget::ByteBudget;
use super::chunk::{Chunk, EncodeTask};
use super::config::PipelineConfig;
use super::encoder::RecordEncoder;
use super::input::{Archive, Container, Input};
use super::read_ahead::ReadAhead;
use super::split_size::SplitSizer;
use crate::byte_source::ByteWindow;
use crate::cancellation::Cancelled;
use crate::source::Spool;
use crate::warc::{ArchiveCompression, ContainerReader};

/// The search for a boundary starts with this many bytes, and doubles them until it finds one.
const INITIAL_SEARCH_BYTES: usize = 64 << 10;
/// Without a boundary in this many bytes, the file is probably one gzip member, and is read sequentially.
const MAX_SEARCH_BYTES: usize = 8 << 20;
/// Consecutive searches overlap by more than a gzip header or a WARC version line.
const SEARCH_OVERLAP_BYTES: usize = 32;
/// Bounds the total `buffered_bytes` of the queued tasks.
const MAX_QUEUED_TASK_BYTES: usize = 32 << 20;

pub struct OpenArchive {
    pub bytes: Arc<dyn Archive>,
    pub encoder: Arc<RecordEncoder>,
    pub compression: ArchiveCompression,
}

/// A byte range of an input file. The ranges of one file are contiguous.
pub struct InputSplit {
    pub file_index: usize,
    /// `None` unless the file is an `Input::Archive`.
    pub archive: Option<Arc<OpenArchive>>,
    pub range: Range<u64>,
    pub is_last: bool,
    /// The result from the rayon pool. `None` if the file has no tasks, or no boundary was found.
    pub encoded: Option<Receiver<Result<(Chunk, SplitCoverage)>>>,
}

/// The part of a split that was encoded.
pub struct SplitCoverage {
    /// The chunk and `remainder` cover the split's range up to this file offset.
    pub end_offset: u64,
    /// The task for the input that did not fit into the chunk.
    pub remainder: Option<EncodeTask>,
}

/// The bytes of the next split of an archive.
struct SplitWindow {
    window: ByteWindow,
    /// The offset of the boundary in `window`, if there is one.
    split_len: Option<usize>,
    is_last: bool,
}

struct InputSplitter<'a> {
    read_ahead: &'a ReadAhead,
    split_sizer: &'a SplitSizer,
    splits: &'a Sender<Result<InputSplit>>,
    chunk_budget: &'a Arc<ByteBudget>,
    task_budget: Arc<ByteBudget>,
}

/// Sends the splits of all input from `config.start` on to `splits`, in order.
pub fn split_inputs(
    config: &PipelineConfig,
    read_ahead: &Arc<ReadAhead>,
    split_sizer: &SplitSizer,
    chunk_budget: &Arc<ByteBudget>,
    splits: &Sender<Result<InputSplit>>,
) -> Result<()> {
    let task_budget = ByteBudget::new(MAX_QUEUED_TASK_BYTES);
    let splitter = InputSplitter { read_ahead, split_sizer, splits, chunk_budget, task_budget };
    let mut resume_position = config.start.position.as_ref();
    for file_index in config.start.file_index..config.inputs.file_count() {
        let (offset, stored_compression) =
            resume_position.take().map_or((0, None), |position| (position.offset, position.compression));
        read_ahead.wait_for_capacity(file_index, offset)?;
        let split_file = || match config.inputs.open(file_index, offset, read_ahead)? {
            Input::Tasks(tasks) => splitter.send_tasks(file_index, offset, tasks),
            Input::Container(container) => splitter.send_container(file_index, offset, &container),
            Input::Archive(bytes, encoder) => {
                let compression = match stored_compression {
                    Some(compression) => compression,
                    None => ArchiveCompression::detect(&*bytes)?.unwrap_or(ArchiveCompression::None),
                };
                splitter.split_archive(file_index, offset, &Arc::new(OpenArchive { bytes, encoder, compression }))
            }
        };
        split_file().with_context(|| format!("cannot read {}", config.inputs.get_name(file_index)))?;
    }
    Ok(())
}

impl InputSplitter<'_> {
    /// Sends one split for each task.
    fn send_tasks(
        &self,
        file_index: usize,
        mut start: u64,
        tasks: impl Iterator<Item = Result<EncodeTask>>,
    ) -> Result<()> {
        let mut tasks = tasks.peekable();
        if tasks.peek().is_none() {
            return self.send_end_of_file(file_index, start);
        }
        while let Some(task) = tasks.next() {
            start = self.send_task(file_index, start, task?, tasks.peek().is_none())?;
        }
        Ok(())
    }

    /// Sends one split for each batch of records.
    fn send_container(&self, file_index: usize, mut start: u64, container: &Container) -> Result<()> {
        let Container { archive, format, encoder, spool_directory } = container;
        let create_temp_file = &|| Spool::create_temp_file(spool_directory);
        ContainerReader { file: &**archive, format: *format, create_temp_file }.visit_batches(
            start,
            &mut |batch, end| {
                self.read_ahead.wait_for_capacity(file_index, start)?;
                archive.check_length(end)?;
                archive.release_before(start);
                let task = EncodeTask { input_bytes: end.saturating_sub(start), ..encoder.clone().build_task(batch) };
                start = self.send_task(file_index, start, task, false)?;
                Ok(())
            },
        )?;
        self.send_end_of_file(file_index, start)
    }

    /// Returns the file offset after `task`.
    fn send_task(&self, file_index: usize, start: u64, task: EncodeTask, is_last: bool) -> Result<u64> {
        self.task_budget.wait_for_capacity(self.read_ahead.close_token())?;
        let (end_offset, reservation) = (start + task.input_bytes, self.task_budget.reserve(task.buffered_bytes));
        let task = task.with_reservation(reservation);
        let encoded = Some(Chunk::build_on_pool(self.chunk_budget, move |chunk| {
            Ok(SplitCoverage { end_offset, remainder: task.encode_into(chunk) })
        }));
        self.send_split(InputSplit { file_index, archive: None, range: start..end_offset, is_last, encoded })?;
        Ok(end_offset)
    }

    fn send_end_of_file(&self, file_index: usize, size: u64) -> Result<()> {
        self.send_split(InputSplit { file_index, archive: None, range: size..size, is_last: true, encoded: None })
    }

    fn split_archive(&self, file_index: usize, mut start: u64, archive: &Arc<OpenArchive>) -> Result<()> {
        loop {
            self.read_ahead.wait_for_capacity(file_index, start)?;
            let SplitWindow { window, split_len, is_last } = self.find_next_split(archive, start)?;
            let end = start + split_len.unwrap_or(window.len()) as u64;
            let encoded = split_len.map(|split_len| {
                let archive = archive.clone();
                Chunk::build_on_pool(self.chunk_budget, move |chunk| {
                    let end_offset =
                        archive.encoder.encode_split(&window[..split_len], start, archive.compression, chunk);
                    window.check_pages()?;
                    Ok(SplitCoverage { end_offset, remainder: None })
                })
            });
            let archive = Some(archive.clone());
            self.send_split(InputSplit { file_index, archive, range: start..end, is_last, encoded })?;
            if is_last {
                return Ok(());
            }
            start = end;
        }
    }

    /// Finds the first boundary that is at least the target split length after `start`.
    fn find_next_split(&self, archive: &OpenArchive, start: u64) -> Result<SplitWindow> {
        let target_len = self.split_sizer.split_len();
        let (mut search_start, mut search_len) = (target_len, INITIAL_SEARCH_BYTES);
        loop {
            let window = archive.bytes.read_window(start, target_len + search_len)?;
            let is_end_of_file = window.len() < target_len + search_len;
            let (split_len, is_last) = if is_end_of_file && search_len == INITIAL_SEARCH_BYTES {
                (Some(window.len()), true)
            } else if let Some(boundary) = archive.compression.find_boundary(&window[search_start..]) {
                (Some(search_start + boundary), false)
            } else if is_end_of_file {
                (Some(window.len()), true)
            } else if search_len >= MAX_SEARCH_BYTES {
                (None, false)
            } else {
                (search_start, search_len) = (window.len() - SEARCH_OVERLAP_BYTES, 2 * search_len);
                continue;
            };
            return Ok(SplitWindow { window, split_len, is_last });
        }
    }

    fn send_split(&self, split: InputSplit) -> Result<()> {
        Ok(self.splits.send(Ok(split)).map_err(|_| Cancelled)?)
    }
}
