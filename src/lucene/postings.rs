//! Encodes the postings of terms: documents, frequencies and skip data for `.doc`, and positions for `.pos`.
//!
//! The bytes of a term contain only relative offsets, so ranges of terms can be encoded in parallel and concatenated.

use super::block_packing::{MAX_BLOCK_LEN, count_required_bits, pack_block, pack_patched_block};
use super::data_output::{DataOutput, count_significant_bytes};
use super::impacts::{ImpactSet, write_impacts};
use super::version::Codec;

/// The second level of skip data has one entry for each group of this many blocks.
const BLOCKS_PER_GROUP: u32 = 32;

/// Postings of one term, by ascending document. `frequencies` and `positions` are empty for a field without positions.
#[derive(Default)]
pub struct PostingsBuffer {
    pub documents: Vec<u32>,
    pub frequencies: Vec<u32>,
    /// For each document, its first position and then the differences between its positions.
    pub positions: Vec<u32>,
}

/// What the terms dictionary stores about the postings of a term.
#[derive(Clone, Copy, Default)]
pub struct TermState {
    pub document_count: u32,
    /// The postings of a term in one document are only this number, in the dictionary.
    pub last_document: u32,
    pub position_count: u64,
    pub document_offset: u64,
    pub position_offset: u64,
    /// The length of the term's packed position blocks.
    pub packed_position_bytes: u64,
}

/// The largest impact lists at each skip level, as a count and in bytes. A reader sizes its buffers by them.
#[derive(Clone, Copy, Default)]
pub struct ImpactLimits(pub(super) [[usize; 2]; 2]);

impl ImpactLimits {
    pub fn merge(&mut self, other: Self) {
        for (limit, other) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *limit = (*limit).max(*other);
        }
    }
}

/// The end of the last block or group of a term.
#[derive(Clone, Copy, Default)]
struct SkipPoint {
    /// The last document plus 1.
    next_document: u32,
    packed_position_bytes: u64,
}

pub struct PostingsEncoder<'a> {
    /// The caller appends the current term's postings.
    pub pending: PostingsBuffer,
    /// The encoded bytes. The caller may remove them at any time.
    pub document_bytes: Vec<u8>,
    pub position_bytes: Vec<u8>,
    pub impact_limits: ImpactLimits,
    codec: Codec,
    /// By document. `None` for a field without frequencies and positions.
    norms: Option<&'a [u8]>,
    /// The offsets count from the first byte that this encoder has produced.
    term: TermState,
    term_document_bytes: u64,
    /// The leading `pending.positions` that belong to documents that are already encoded.
    carried_position_count: usize,
    block_end: SkipPoint,
    group_end: SkipPoint,
    /// The blocks of the current group, which follow the group's skip data.
    group_bytes: Vec<u8>,
    block_impacts: ImpactSet,
    group_impacts: ImpactSet,
    impacts: Vec<(u32, u8)>,
    impact_bytes: Vec<u8>,
    block_bytes: Vec<u8>,
}

impl<'a> PostingsEncoder<'a> {
    pub fn new(codec: Codec, norms: Option<&'a [u8]>) -> Self {
        Self {
            pending: PostingsBuffer::default(),
            document_bytes: Vec::new(),
            position_bytes: Vec::new(),
            impact_limits: ImpactLimits::default(),
            codec,
            norms,
            term: TermState::default(),
            term_document_bytes: 0,
            carried_position_count: 0,
            block_end: SkipPoint::default(),
            group_end: SkipPoint::default(),
            group_bytes: Vec::new(),
            block_impacts: ImpactSet::default(),
            group_impacts: ImpactSet::default(),
            impacts: Vec::new(),
            impact_bytes: Vec::new(),
            block_bytes: Vec::new(),
        }
    }

    /// Encodes and removes the whole blocks of `pending`. Calling it bounds the memory of a long list.
    pub fn encode_full_blocks(&mut self) {
        let block_len = self.codec.block_len();
        let encoded_count = self.pending.documents.len() / block_len * block_len;
        let mut packed_count = 0;
        for start in (0..encoded_count).step_by(block_len) {
            if self.norms.is_some() {
                let frequencies = &self.pending.frequencies[start..start + block_len];
                self.carried_position_count += frequencies.iter().sum::<u32>() as usize;
                packed_count = self.pack_positions(packed_count);
            }
            self.encode_block(start);
        }
        self.pending.documents.drain(..encoded_count);
        if self.norms.is_some() {
            self.pending.frequencies.drain(..encoded_count);
            self.pending.positions.drain(..packed_count);
        }
    }

    /// Encodes the rest of the current term, which must have a document.
    #[inline]
    pub fn finish_term(&mut self) -> TermState {
        if self.pending.documents.len() >= self.codec.block_len() {
            self.encode_full_blocks();
        }
        let initial_len = self.document_bytes.len();
        if self.term.document_count > 0 {
            self.document_bytes.append(&mut self.group_bytes);
            self.group_impacts.drain_into(&mut self.impacts);
        }
        self.term.document_count += self.pending.documents.len() as u32;
        match self.term.document_count {
            1 => self.term.last_document = self.pending.documents[0],
            _ => self.encode_last_documents(),
        }
        let document_byte_count = self.term_document_bytes + (self.document_bytes.len() - initial_len) as u64;

        self.carried_position_count = self.pending.positions.len();
        let packed_count = self.pack_positions(0);
        let initial_len = self.position_bytes.len();
        for &position in &self.pending.positions[packed_count..] {
            self.position_bytes.write_vint(position.into());
        }
        let position_byte_count = self.term.packed_position_bytes + (self.position_bytes.len() - initial_len) as u64;
        self.term.position_count += self.carried_position_count as u64;

        self.pending.documents.clear();
        self.pending.frequencies.clear();
        self.pending.positions.clear();
        (self.term_document_bytes, self.carried_position_count) = (0, 0);
        (self.block_end, self.group_end) = Default::default();
        let next_term = TermState {
            document_offset: self.term.document_offset + document_byte_count,
            position_offset: self.term.position_offset + position_byte_count,
            ..TermState::default()
        };
        std::mem::replace(&mut self.term, next_term)
    }

    /// Packs the whole blocks of the carried positions, which begin at index `start`. Returns the index after them.
    #[inline]
    fn pack_positions(&mut self, mut start: usize) -> usize {
        let (block_len, initial_len) = (self.codec.block_len(), self.position_bytes.len());
        while self.carried_position_count >= block_len {
            pack_patched_block(&mut self.pending.positions[start..start + block_len], &mut self.position_bytes);
            self.carried_position_count -= block_len;
            self.term.position_count += block_len as u64;
            start += block_len;
        }
        self.term.packed_position_bytes += (self.position_bytes.len() - initial_len) as u64;
        start
    }

    /// Appends the block of pending documents at index `start` to the group, after its skip data.
    fn encode_block(&mut self, start: usize) {
        let range = start..start + self.codec.block_len();
        let previous_end = self.block_end;
        self.block_end = SkipPoint {
            next_document: self.pending.documents[range.end - 1] + 1,
            packed_position_bytes: self.term.packed_position_bytes,
        };
        self.block_bytes.clear();
        if let Some(norms) = self.norms {
            let norms = self.pending.documents[range.clone()].iter().map(|&document| norms[document as usize]);
            self.block_impacts.extend(self.pending.frequencies[range.clone()].iter().copied().zip(norms));
            self.block_impacts.drain_into(&mut self.impacts);
            self.group_impacts.extend(self.impacts.iter().copied());
            self.encode_impacts(0);
            self.block_bytes.write_bytes(&self.impact_bytes);
            self.block_bytes.write_vint(self.block_end.packed_position_bytes - previous_end.packed_position_bytes);
            self.block_bytes.push(self.carried_position_count as u8);
        }
        let skip_byte_count = self.block_bytes.len();
        let documents = &self.pending.documents[range.clone()];
        encode_documents(self.codec, documents, previous_end.next_document, &mut self.block_bytes);
        if self.norms.is_some() {
            pack_patched_block(&mut self.pending.frequencies[range.clone()], &mut self.block_bytes);
        }
        let header = &mut self.impact_bytes;
        header.clear();
        write_vint15(header, self.block_end.next_document - previous_end.next_document);
        write_vint15(header, self.block_bytes.len() as u32);
        self.group_bytes.write_vint((header.len() + skip_byte_count) as u64);
        self.group_bytes.extend_from_slice(header);
        self.group_bytes.extend_from_slice(&self.block_bytes);
        self.term.document_count += range.len() as u32;
        if self.term.document_count.is_multiple_of(BLOCKS_PER_GROUP * range.len() as u32) {
            self.encode_group();
        }
    }

    fn encode_group(&mut self) {
        let previous_end = std::mem::replace(&mut self.group_end, self.block_end);
        self.block_bytes.clear();
        if self.norms.is_some() {
            self.group_impacts.drain_into(&mut self.impacts);
            self.encode_impacts(1);
            let impact_byte_count = self.impact_bytes.len();
            self.impact_bytes.write_vint(self.group_end.packed_position_bytes - previous_end.packed_position_bytes);
            self.impact_bytes.push(self.carried_position_count as u8);
            self.block_bytes.write_u16(self.impact_bytes.len() as u16 + 2);
            self.block_bytes.write_u16(impact_byte_count as u16);
            self.block_bytes.extend_from_slice(&self.impact_bytes);
        }
        let initial_len = self.document_bytes.len();
        self.document_bytes.write_vint((self.group_end.next_document - previous_end.next_document).into());
        self.document_bytes.write_vint((self.block_bytes.len() + self.group_bytes.len()) as u64);
        self.document_bytes.extend_from_slice(&self.block_bytes);
        self.document_bytes.append(&mut self.group_bytes);
        self.term_document_bytes += (self.document_bytes.len() - initial_len) as u64;
    }

    /// Encodes `impacts` as `impact_bytes`.
    fn encode_impacts(&mut self, skip_level: usize) {
        self.impact_bytes.clear();
        write_impacts(&self.impacts, &mut self.impact_bytes);
        let [max_count, max_bytes] = &mut self.impact_limits.0[skip_level];
        (*max_count, *max_bytes) = (self.impacts.len().max(*max_count), self.impact_bytes.len().max(*max_bytes));
    }

    /// Encodes the documents after the last whole block, as groups of four variable-length deltas.
    #[inline]
    fn encode_last_documents(&mut self) {
        let (PostingsBuffer { documents, frequencies, .. }, output) = (&mut self.pending, &mut self.document_bytes);
        let mut next_document = self.block_end.next_document;
        for document in documents.iter_mut() {
            (*document, next_document) = (*document + 1 - next_document, *document + 1);
        }
        for (delta, frequency) in documents.iter_mut().zip(&*frequencies) {
            *delta = *delta << 1 | u32::from(*frequency == 1);
        }
        let (groups, rest) = documents.as_chunks::<4>();
        for group in groups {
            let lengths = group.map(|delta| count_significant_bytes(delta.into()));
            output.push(lengths.iter().fold(0, |flags, length| flags << 2 | (*length as u8 - 1)));
            group.iter().zip(lengths).for_each(|(delta, length)| output.write_uint((*delta).into(), length));
        }
        rest.iter().for_each(|delta| output.write_vint((*delta).into()));
        for &frequency in frequencies.iter().filter(|frequency| **frequency != 1) {
            output.write_vint(frequency.into());
        }
    }
}

/// Encodes a block of `documents`, which start at or after `first_document`, as a range, a bit set or packed deltas.
#[inline]
fn encode_documents(codec: Codec, documents: &[u32], first_document: u32, output: &mut Vec<u8>) {
    let span = (documents[documents.len() - 1] + 1 - first_document) as usize;
    if span == documents.len() {
        return output.push(0);
    }
    let deltas = &mut [0; MAX_BLOCK_LEN][..documents.len()];
    deltas[0] = documents[0] + 1 - first_document;
    for ((delta, document), previous) in deltas[1..].iter_mut().zip(&documents[1..]).zip(documents) {
        *delta = document - previous;
    }
    let bit_count = count_required_bits(deltas);
    // As in Lucene, a bit set may be up to one bit per document larger, because it is faster to intersect.
    if (bit_count as usize + 1) * documents.len() <= span {
        output.push(bit_count as u8);
        return pack_block(deltas, bit_count, codec.delta_lane_limits(), output);
    }
    let word_count = span.div_ceil(64);
    output.push((word_count as u8).wrapping_neg());
    let start = output.len();
    output.resize(start + 8 * word_count, 0);
    for bit_index in documents.iter().map(|document| (document - first_document) as usize) {
        output[start + bit_index / 8] |= 1 << (bit_index % 8);
    }
}

/// Writes 15 bits in two bytes, and any higher bits as a variable-length integer.
fn write_vint15(output: &mut Vec<u8>, value: u32) {
    let high_bits = value >> 15;
    output.write_u16(value as u16 & 0x7fff | u16::from(high_bits != 0) << 15);
    if high_bits != 0 {
        output.write_vint(high_bits.into());
    }
}
