//! Encodes one block of the terms dictionary as its suffixes, their lengths, statistics and postings offsets.

use std::ops::Range;

use super::data_output::{DataOutput, encode_zigzag};
use super::file::SegmentFile;
use super::postings::TermState;
use super::suffix_compression::SuffixCompressor;
use super::version::Codec;

pub struct BlockEntry {
    /// The term or the block's prefix, as a range of the key buffer.
    pub key: Range<usize>,
    pub kind: EntryKind,
}

pub enum EntryKind {
    Term(TermState),
    /// A block with a longer prefix, at `offset` in the dictionary and `node_offset` in its index.
    Block {
        offset: u64,
        node_offset: u64,
    },
}

pub struct BlockEncoder {
    postings_block_len: u64,
    has_positions: bool,
    compressor: SuffixCompressor,
    suffixes: Vec<u8>,
    lengths: Vec<u8>,
    statistics: Vec<u8>,
    offsets: Vec<u8>,
}

impl BlockEncoder {
    pub fn new(codec: Codec, has_positions: bool) -> Self {
        let (compressor, suffixes, lengths, statistics, offsets) = Default::default();
        let postings_block_len = codec.block_len() as u64;
        Self { postings_block_len, has_positions, compressor, suffixes, lengths, statistics, offsets }
    }

    /// `is_last` tells whether this is the last block of its prefix.
    pub fn write_block(
        &mut self,
        entries: &[BlockEntry],
        keys: &[u8],
        prefix_len: usize,
        is_last: bool,
        file: &mut SegmentFile,
    ) {
        [&mut self.suffixes, &mut self.lengths, &mut self.statistics, &mut self.offsets]
            .into_iter()
            .for_each(Vec::clear);
        let is_leaf = entries.iter().all(|entry| matches!(entry.kind, EntryKind::Term(_)));
        let (mut previous, mut singleton_count) = (&TermState::default(), 0);
        for entry in entries {
            let suffix = &keys[entry.key.start + prefix_len..entry.key.end];
            self.suffixes.extend_from_slice(suffix);
            match &entry.kind {
                EntryKind::Term(state) => {
                    self.lengths.write_vint((suffix.len() as u64) << u32::from(!is_leaf));
                    if state.document_count == 1 && state.position_count <= 1 {
                        singleton_count += 1;
                    } else {
                        self.write_singletons(std::mem::take(&mut singleton_count));
                        self.write_statistics(state);
                    }
                    self.write_offsets(state, std::mem::replace(&mut previous, state));
                }
                EntryKind::Block { offset, .. } => {
                    self.lengths.write_vint((suffix.len() as u64) << 1 | 1);
                    self.lengths.write_vint(file.position() - offset);
                }
            }
        }
        self.write_singletons(singleton_count);

        let output = &mut file.buffer;
        output.write_vint((entries.len() as u64) << 1 | u64::from(is_last));
        let (compression, suffix_bytes) = self.compressor.compress(&self.suffixes, entries.len(), prefix_len);
        output.write_vint((self.suffixes.len() as u64) << 3 | u64::from(is_leaf) << 2 | compression as u64);
        output.extend_from_slice(suffix_bytes);
        let is_constant = self.lengths.iter().all(|byte| *byte == self.lengths[0]);
        output.write_vint((self.lengths.len() as u64) << 1 | u64::from(is_constant));
        output.extend_from_slice(if is_constant { &self.lengths[..1] } else { &self.lengths });
        output.write_bytes(&self.statistics);
        output.write_bytes(&self.offsets);
    }

    /// Writes the statistics of `count` consecutive terms that each occur once.
    #[inline]
    fn write_singletons(&mut self, count: u64) {
        if count > 0 {
            self.statistics.write_vint((count - 1) << 1 | 1);
        }
    }

    #[inline]
    fn write_statistics(&mut self, state: &TermState) {
        self.statistics.write_vint(u64::from(state.document_count) << 1);
        if self.has_positions {
            self.statistics.write_vint(state.position_count - u64::from(state.document_count));
        }
    }

    #[inline]
    fn write_offsets(&mut self, state: &TermState, previous: &TermState) {
        let offset_delta = state.document_offset - previous.document_offset;
        if state.document_count == 1 && previous.document_count == 1 && offset_delta == 0 {
            let document_delta = i64::from(state.last_document) - i64::from(previous.last_document);
            self.offsets.write_vint(encode_zigzag(document_delta) << 1 | 1);
        } else {
            self.offsets.write_vint(offset_delta << 1);
            if state.document_count == 1 {
                self.offsets.write_vint(state.last_document.into());
            }
        }
        if self.has_positions {
            self.offsets.write_vint(state.position_offset - previous.position_offset);
            if state.position_count > self.postings_block_len {
                self.offsets.write_vint(state.packed_position_bytes);
            }
        }
    }
}
