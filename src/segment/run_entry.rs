//! An entry of a run: one term with its postings.
//!
//! ```text
//! term length, term      a variable-length integer and the bytes
//! position count         a variable-length integer; its lowest bit tells whether the integers below have 32 bits or 16
//! document count         16 bits
//! positions              for each document, the first position and then the differences
//! postings               for each document, its number in the run and the term's frequency
//! ```
//!
//! Integers of a fixed width take more space than packed ones, but are written and read without branches.

use super::run::read_vint;
use crate::lucene::{DataOutput, PostingsBuffer};

pub const MAX_RUN_DOCUMENT_COUNT: usize = u16::MAX as usize;
/// The tokens of each document start at a multiple of `1 << OFFSET_BLOCK_SHIFT`.
pub const OFFSET_BLOCK_SHIFT: u32 = 8;

/// The document that a block of token offsets belongs to.
#[derive(Clone, Copy)]
pub struct OffsetBlock {
    pub document: u32,
    /// The offset of position 0.
    pub start: u32,
}

/// Appends the entry of a term that occurs at the ascending token `offsets`.
#[inline]
pub fn write_entry(term: &[u8], offsets: &[u32], blocks: &[OffsetBlock], output: &mut Vec<u8>) {
    output.write_bytes(term);
    let start = output.len();
    if !try_write_postings::<2>(offsets, blocks, output) {
        output.truncate(start);
        try_write_postings::<4>(offsets, blocks, output);
    }
}

/// Returns false if a value does not fit `WIDTH` bytes.
#[inline(always)]
fn try_write_postings<const WIDTH: usize>(offsets: &[u32], blocks: &[OffsetBlock], output: &mut Vec<u8>) -> bool {
    let encode = |value: u32| *value.to_le_bytes().first_chunk::<WIDTH>().expect("the width is at most 4");
    output.write_vint((offsets.len() as u64) << 1 | u64::from(WIDTH == 4));
    let start = output.len();
    let max_posting_count = offsets.len().min(MAX_RUN_DOCUMENT_COUNT);
    extend_with_zeros(output, 2 + WIDTH * (offsets.len() + 2 * max_posting_count));
    let (count_bytes, integers) = output[start..].split_at_mut(2);
    let (positions, postings) = integers.as_chunks_mut::<WIDTH>().0.split_at_mut(offsets.len());
    let postings = postings.as_chunks_mut::<2>().0;
    let (mut document_count, mut previous_document, mut previous_offset, mut frequency) = (0, u32::MAX, 0, 0);
    let mut all_bits = 0;
    for (&offset, position) in offsets.iter().zip(positions) {
        let block = blocks[(offset >> OFFSET_BLOCK_SHIFT) as usize];
        let is_first = block.document != previous_document;
        // A document starts after every offset of the previous one, so this needs no branch.
        let delta = offset - block.start.max(previous_offset);
        frequency = std::hint::select_unpredictable(is_first, 1, frequency + 1);
        document_count += usize::from(is_first);
        *position = encode(delta);
        postings[document_count - 1] = [encode(block.document), encode(frequency)];
        (previous_document, previous_offset) = (block.document, offset);
        all_bits |= delta | frequency;
    }
    count_bytes.copy_from_slice(&(document_count as u16).to_le_bytes());
    output.truncate(start + 2 + WIDTH * (offsets.len() + 2 * document_count));
    u64::from(all_bits) >> (8 * WIDTH) == 0
}

/// Appends at least `count` zeros. Most entries are short, and a fill of a constant size needs no call.
#[inline(always)]
fn extend_with_zeros(output: &mut Vec<u8>, count: usize) {
    if count <= 64 { output.extend_from_slice(&[0; 64]) } else { output.resize(output.len() + count, 0) }
}

pub struct RunEntry<'a> {
    pub term: &'a [u8],
    positions: &'a [u8],
    postings: &'a [u8],
    is_wide: bool,
}

impl<'a> RunEntry<'a> {
    /// Reads the entry at `offset`, and advances `offset` to the next one. Also returns the offset of the term.
    #[inline(always)]
    pub fn read(bytes: &'a [u8], offset: &mut usize) -> (Self, usize) {
        let take_bytes = |offset: &mut usize, len| &bytes[std::mem::replace(offset, *offset + len)..*offset];
        let term_len = read_vint(bytes, offset);
        let (term_offset, term) = (*offset, take_bytes(offset, term_len));
        let position_code = read_vint(bytes, offset);
        let count_bytes = take_bytes(offset, 2);
        let document_count = usize::from(u16::from_le_bytes([count_bytes[0], count_bytes[1]]));
        let width = 2 << (position_code & 1);
        let positions = take_bytes(offset, width * (position_code >> 1));
        (
            Self { term, positions, postings: take_bytes(offset, 2 * width * document_count), is_wide: width == 4 },
            term_offset,
        )
    }

    /// Appends the postings, with `first_document` added to their documents.
    #[inline(always)]
    pub fn append_postings(&self, first_document: u32, has_positions: bool, output: &mut PostingsBuffer) {
        match self.is_wide {
            false => {
                self.append_integers(first_document, has_positions, output, |bytes| u16::from_le_bytes(bytes).into())
            }
            true => self.append_integers(first_document, has_positions, output, u32::from_le_bytes),
        }
    }

    #[inline(always)]
    fn append_integers<const WIDTH: usize>(
        &self,
        first_document: u32,
        has_positions: bool,
        output: &mut PostingsBuffer,
        decode: impl Fn([u8; WIDTH]) -> u32,
    ) {
        let postings = self.postings.as_chunks::<WIDTH>().0.as_chunks::<2>().0;
        output.documents.extend(postings.iter().map(|[document, _]| first_document + decode(*document)));
        if has_positions {
            output.frequencies.extend(postings.iter().map(|[_, frequency]| decode(*frequency)));
            output.positions.extend(self.positions.as_chunks::<WIDTH>().0.iter().map(|position| decode(*position)));
        }
    }
}
