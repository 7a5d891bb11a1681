//! Verifies the splitter's speculative boundaries, and joins the splits into one ordered stream of chunks.
//!
//! A split's chunk is valid only if the preceding input ended exactly at the split's start. Any range without a valid
//! chunk (a false boundary, records that span gzip members, corruption) is read here sequentially, and its records are
//! then encoded on the rayon pool.

use std::sync::Arc;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};

use super::budget::ByteBudget;
use super::chunk::{Chunk, EncodeTask};
use super::input::InputSet;
use super::read_ahead::ReadAhead;
use super::split_size::SplitSizer;
use super::splitter::{InputSplit, OpenArchive, SplitCoverage};
use crate::byte_source::ByteSource;
use crate::cancellation::Cancelled;
use crate::gzip::SpillOptions;
use crate::warc::{ArchiveCompression, ArchiveReader, ReadItem, RecordBatch, RecordLocation};

/// The input between two calls of `Archive::release_before`.
const RELEASE_INTERVAL_BYTES: u64 = 4 << 20;
/// Bounds the sequentially read records that wait to be encoded.
const MAX_QUEUED_RECORD_BYTES: usize = 24 << 20;

/// A chunk, and the task for the input that did not fit into it.
type ChunkWithRemainder = (Chunk, Option<EncodeTask>);

pub enum ChunkState {
    Ready(ChunkWithRemainder),
    /// Being encoded on the rayon pool.
    Pending(Receiver<Result<ChunkWithRemainder>>),
    /// Encoded on the dispatcher thread when it is next.
    Deferred(EncodeTask),
}

impl ChunkState {
    /// Waits for the chunk or encodes it, and releases its part of the chunk budget.
    pub fn into_chunk(self) -> Result<ChunkWithRemainder> {
        let (mut chunk, remainder) = match self {
            Self::Ready(encoded) => encoded,
            Self::Pending(receiver) => receiver.recv()??,
            Self::Deferred(task) => Chunk::build_next(|chunk| task.encode_into(chunk))?,
        };
        chunk.reservation = None;
        Ok((chunk, remainder))
    }

    fn empty() -> Self {
        Self::Ready((Chunk::default(), None))
    }
}

/// The message from the stitcher to the dispatcher.
pub struct StitchedChunk {
    pub file_index: usize,
    /// `None` if the file is not an archive.
    pub compression: Option<ArchiveCompression>,
    pub state: ChunkState,
    pub input_bytes: u64,
    /// The file's size, if the file ends with this chunk.
    pub final_file_size: Option<u64>,
}

struct Stitcher<'a> {
    read_ahead: &'a ReadAhead,
    split_sizer: &'a SplitSizer,
    chunks: &'a Sender<Result<StitchedChunk>>,
    chunk_budget: &'a Arc<ByteBudget>,
    record_budget: Arc<ByteBudget>,
    spill_options: Option<SpillOptions<'a>>,
    /// `None` before the first split.
    file_index: Option<usize>,
    /// The file's entries before this offset have been sent.
    offset: u64,
    /// The argument of the last call of `Archive::release_before`.
    released_offset: u64,
}

pub fn stitch_splits(
    inputs: &dyn InputSet,
    splits: &Receiver<Result<InputSplit>>,
    read_ahead: &ReadAhead,
    split_sizer: &SplitSizer,
    chunk_budget: &Arc<ByteBudget>,
    chunks: &Sender<Result<StitchedChunk>>,
) -> Result<()> {
    let mut stitcher = Stitcher {
        read_ahead,
        split_sizer,
        chunks,
        chunk_budget,
        record_budget: ByteBudget::new(MAX_QUEUED_RECORD_BYTES),
        spill_options: inputs.get_spill_options(),
        file_index: None,
        offset: 0,
        released_offset: 0,
    };
    for split in splits {
        let split = split?;
        stitcher.append_split(&split).with_context(|| format!("cannot read {}", inputs.get_name(split.file_index)))?;
    }
    Ok(())
}

impl Stitcher<'_> {
    fn append_split(&mut self, split: &InputSplit) -> Result<()> {
        if self.file_index.replace(split.file_index) != Some(split.file_index) {
            (self.offset, self.released_offset) = (split.range.start, split.range.start);
        }
        let encoded = split.encoded.as_ref().map(|receiver| receiver.recv()?).transpose()?;
        if let Some((chunk, SplitCoverage { end_offset, remainder })) = encoded
            && self.offset == split.range.start
        {
            if split.archive.is_some() {
                self.split_sizer.record_expansion(end_offset - self.offset, chunk.buffer_len());
            }
            let is_end_of_file = split.is_last && end_offset == split.range.end;
            self.send_chunk(split, ChunkState::Ready((chunk, remainder)), end_offset, is_end_of_file)?;
            if is_end_of_file {
                return Ok(());
            }
        }
        if let Some(archive) = &split.archive {
            if self.offset < split.range.end {
                self.read_sequentially(split, archive)?;
            }
            if split.range.end >= self.released_offset + RELEASE_INTERVAL_BYTES {
                self.released_offset = split.range.end;
                archive.bytes.release_before(self.released_offset);
            }
        }
        if split.is_last {
            self.send_chunk(split, ChunkState::empty(), self.offset, true)?;
        }
        Ok(())
    }

    /// Reads from `self.offset` to the first verified boundary at or after the end of `split`.
    fn read_sequentially(&mut self, split: &InputSplit, archive: &OpenArchive) -> Result<()> {
        let mut reader =
            ArchiveReader::new(&*archive.bytes, archive.compression, self.offset).with_spill(self.spill_options);
        while let Some(mut batch) = reader.next_batch(split.range.end)? {
            if let Some(corrupt_index) =
                batch.items.iter().position(|(_, item)| matches!(item, ReadItem::Corruption(_)))
                && let location = batch.items[corrupt_index].0
                && let Some(second_copy) = archive.bytes.fetch_again(location.offset)?
            {
                batch.items.truncate(corrupt_index);
                self.send_records(split, archive, batch, self.offset)?;
                return self.read_second_copy(split, archive, &*second_copy, location);
            }
            self.send_records(split, archive, batch, reader.offset())?;
        }
        self.advance_to(split, reader.offset())
    }

    /// Continues at `start` in `second_copy`. Corruption in that copy too becomes an invalid record.
    fn read_second_copy(
        &mut self,
        split: &InputSplit,
        archive: &OpenArchive,
        second_copy: &dyn ByteSource,
        start: RecordLocation,
    ) -> Result<()> {
        let mut reader = ArchiveReader::new(second_copy, archive.compression, start.offset);
        let mut skip_count = start.ordinal as usize;
        for end_offset in [split.range.end, u64::MAX] {
            while let Some(mut batch) = reader.next_batch(end_offset)? {
                skip_count -= batch.items.drain(..skip_count.min(batch.items.len())).count();
                self.send_records(split, archive, batch, reader.offset())?;
            }
            // If the first copy ends here, it may have been truncated in transit, so the second is read to its end.
            if !archive.bytes.read_window(reader.offset(), 1)?.is_empty() {
                break;
            }
        }
        self.advance_to(split, reader.offset())
    }

    fn send_records(
        &mut self,
        split: &InputSplit,
        archive: &OpenArchive,
        batch: RecordBatch,
        end_offset: u64,
    ) -> Result<()> {
        let reservation = self.record_budget.reserve(batch.bytes.len());
        let task = archive.encoder.clone().build_task(batch).with_reservation(reservation);
        let receiver = Chunk::build_on_pool(self.chunk_budget, move |chunk| Ok(task.encode_into(chunk)));
        self.send_chunk(split, ChunkState::Pending(receiver), end_offset, false)?;
        Ok(self.record_budget.wait_for_capacity(self.read_ahead.close_token())?)
    }

    /// Accounts for input without records, such as padding, up to `end_offset`.
    fn advance_to(&mut self, split: &InputSplit, end_offset: u64) -> Result<()> {
        if end_offset > self.offset { self.send_chunk(split, ChunkState::empty(), end_offset, false) } else { Ok(()) }
    }

    fn send_chunk(
        &mut self,
        split: &InputSplit,
        state: ChunkState,
        end_offset: u64,
        is_end_of_file: bool,
    ) -> Result<()> {
        let input_bytes = end_offset.saturating_sub(self.offset);
        self.offset += input_bytes;
        if let Some(archive) = &split.archive {
            archive.bytes.check_length(self.offset)?;
        }
        let stitched = StitchedChunk {
            file_index: split.file_index,
            compression: split.archive.as_ref().map(|archive| archive.compression),
            state,
            input_bytes,
            final_file_size: is_end_of_file.then_some(self.offset),
        };
        self.chunks.send(Ok(stitched)).map_err(|_| Cancelled)?;
        let (file_index, offset) =
            if is_end_of_file { (split.file_index + 1, 0) } else { (split.file_index, self.offset) };
        self.read_ahead.advance_position(file_index, offset, input_bytes);
        Ok(())
    }
}
