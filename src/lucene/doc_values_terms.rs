//! The dictionary of a SORTED_SET field: its distinct values, front-coded and compressed in blocks of 64.

use std::io;

use super::data_output::{DataOutput, count_common_prefix};
use super::direct_packing::write_monotonic;
use super::file::SegmentFile;

pub(super) const ADDRESS_BLOCK_SHIFT: u32 = 16;
const BLOCK_LEN: u64 = 64;
/// Every `1 << INDEX_SHIFT`th term has its distinguishing prefix in an index, for lookups by value.
const INDEX_SHIFT: u32 = 10;

#[derive(Default)]
pub struct DocValuesTermsWriter {
    term_count: u64,
    start: u64,
    previous_term: Vec<u8>,
    /// The first term of the current block. It is stored whole, and is the LZ4 dictionary of the others.
    first_term: Vec<u8>,
    block: Vec<u8>,
    block_offsets: Vec<u64>,
    index_keys: Vec<u8>,
    index_offsets: Vec<u64>,
    max_term_len: usize,
    max_block_len: usize,
}

impl DocValuesTermsWriter {
    pub(super) fn term_count(&self) -> u64 {
        self.term_count
    }

    pub(super) fn push_term(&mut self, term: &[u8], file: &mut SegmentFile) -> io::Result<()> {
        let prefix_len = count_common_prefix(&self.previous_term, term);
        if self.term_count == 0 {
            self.start = file.position();
            self.index_offsets.push(0);
        } else if self.term_count.is_multiple_of(1 << INDEX_SHIFT) {
            self.index_offsets.push(self.index_keys.len() as u64);
            self.index_keys.extend_from_slice(&term[..=prefix_len]);
        }
        if self.term_count.is_multiple_of(BLOCK_LEN) {
            self.write_block(file)?;
            self.block_offsets.push(file.position() - self.start);
            file.buffer.write_bytes(term);
            term.clone_into(&mut self.first_term);
        } else {
            let lengths = [prefix_len, term.len() - prefix_len - 1];
            self.block.push((lengths[0].min(15) | lengths[1].min(15) << 4) as u8);
            for excess in lengths.into_iter().filter_map(|length| length.checked_sub(15)) {
                self.block.write_vint(excess as u64);
            }
            self.block.extend_from_slice(&term[prefix_len..]);
        }
        term.clone_into(&mut self.previous_term);
        self.max_term_len = self.max_term_len.max(term.len());
        self.term_count += 1;
        Ok(())
    }

    /// Returns the dictionary's part of the field's metadata.
    pub(super) fn finish(mut self, file: &mut SegmentFile) -> io::Result<Vec<u8>> {
        self.write_block(file)?;
        let mut meta = Vec::new();
        let write_extents = |meta: &mut Vec<u8>, [start, middle, end]: [u64; 3]| {
            [start, middle - start, middle, end - middle].into_iter().for_each(|value| meta.write_u64(value));
        };
        meta.write_vint(self.term_count);
        meta.write_u32(ADDRESS_BLOCK_SHIFT);
        let blocks_end = file.position();
        write_monotonic(&mut meta, file, &self.block_offsets, ADDRESS_BLOCK_SHIFT)?;
        meta.write_u32(self.max_term_len as u32);
        meta.write_u32(self.max_block_len as u32);
        let index_start = file.position();
        write_extents(&mut meta, [self.start, blocks_end, index_start]);

        meta.write_u32(INDEX_SHIFT);
        file.buffer.extend_from_slice(&self.index_keys);
        self.index_offsets.push(self.index_keys.len() as u64);
        let keys_end = file.position();
        write_monotonic(&mut meta, file, &self.index_offsets, ADDRESS_BLOCK_SHIFT)?;
        write_extents(&mut meta, [index_start, keys_end, file.position()]);
        Ok(meta)
    }

    fn write_block(&mut self, file: &mut SegmentFile) -> io::Result<()> {
        if !self.block.is_empty() {
            file.buffer.write_vint(self.block.len() as u64);
            file.buffer.extend_from_slice(&lz4_flex::block::compress_with_dict(&self.block, &self.first_term));
            self.max_block_len = self.max_block_len.max(self.block.len());
            self.block.clear();
        }
        file.flush_if_full()
    }
}
