//! The block tree terms dictionary: `.tim`, its index `.tip`, and the field statistics in `.tmd`.
//!
//! Terms arrive in order and are pushed on a stack. When a prefix is complete and at least `MIN_BLOCK_LEN` entries on
//! the stack share it, they are written as a block, and one entry for that block replaces them.

use std::io;

use super::data_output::{DataOutput, count_common_prefix};
use super::field_infos::{FieldInfo, IndexOptions};
use super::file::{SegmentDirectory, SegmentFile};
use super::postings::TermState;
use super::term_block::{BlockEncoder, BlockEntry, EntryKind};
use super::terms_index::{BlockPointer, write_subtree};
use super::version::Codec;

const MIN_BLOCK_LEN: usize = 25;
/// More entries are divided into consecutive *floor* blocks, by the byte that follows the prefix.
const MAX_BLOCK_LEN: usize = 48;

pub struct TermsWriter<'a> {
    codec: Codec,
    block_file: SegmentFile<'a>,
    index_file: SegmentFile<'a>,
    meta_file: SegmentFile<'a>,
    field_count: u64,
    field_metadata: Vec<u8>,
}

impl<'a> TermsWriter<'a> {
    pub fn create(directory: &'a SegmentDirectory) -> io::Result<Self> {
        let (codec, format_name) = (directory.codec, directory.codec.name());
        let create_file = |extension, codec_name| directory.create_file(Some(format_name), extension, codec_name, 0);
        let mut meta_file = create_file("tmd", "BlockTreeTermsMeta")?;
        let postings_name = format!("{format_name}PostingsWriterTerms");
        meta_file.buffer.write_index_header(&postings_name, 0, directory.id, &format!("{format_name}_0"));
        meta_file.buffer.write_vint(codec.block_len() as u64);
        Ok(Self {
            codec,
            block_file: create_file("tim", "BlockTreeTermsDict")?,
            index_file: create_file("tip", "BlockTreeTermsIndex")?,
            meta_file,
            field_count: 0,
            field_metadata: Vec::new(),
        })
    }

    pub fn begin_field(&mut self, field: &FieldInfo) -> FieldTermsWriter<'_, 'a> {
        let has_positions = field.index_options == IndexOptions::Positions;
        FieldTermsWriter {
            field_number: field.number,
            has_positions,
            index_start: self.index_file.position(),
            encoder: BlockEncoder::new(self.codec, has_positions),
            files: self,
            entries: Vec::new(),
            keys: Vec::new(),
            open_prefixes: Vec::new(),
            first_term: Vec::new(),
            term_count: 0,
            posting_count: 0,
            position_count: 0,
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        let meta = &mut self.meta_file.buffer;
        meta.write_vint(self.field_count);
        meta.extend_from_slice(&self.field_metadata);
        meta.write_u64(self.index_file.finish()?);
        meta.write_u64(self.block_file.finish()?);
        self.meta_file.finish().map(drop)
    }
}

pub struct FieldTermsWriter<'w, 'a> {
    files: &'w mut TermsWriter<'a>,
    field_number: u32,
    has_positions: bool,
    index_start: u64,
    encoder: BlockEncoder,
    /// Between calls, the top entry is the previous term.
    entries: Vec<BlockEntry>,
    /// The keys of `entries`, concatenated.
    keys: Vec<u8>,
    /// The prefixes of the previous term that several entries share: their length, and the index of the first entry.
    open_prefixes: Vec<(usize, usize)>,
    first_term: Vec<u8>,
    term_count: u64,
    posting_count: u64,
    position_count: u64,
}

impl FieldTermsWriter<'_, '_> {
    /// `term` must sort after the previous one. The offsets in `state` are those in the postings files.
    #[inline]
    pub fn push_term(&mut self, term: &[u8], state: TermState) -> io::Result<()> {
        match self.entries.last() {
            Some(previous) => self.close_prefixes(count_common_prefix(&self.keys[previous.key.clone()], term))?,
            None => self.first_term = term.into(),
        }
        self.entries
            .push(BlockEntry { key: self.keys.len()..self.keys.len() + term.len(), kind: EntryKind::Term(state) });
        self.keys.extend_from_slice(term);
        self.term_count += 1;
        self.posting_count += u64::from(state.document_count);
        self.position_count += state.position_count;
        Ok(())
    }

    /// `document_count` is the number of documents that have a term in this field.
    pub fn finish(mut self, document_count: u32) -> io::Result<()> {
        let Some(last_entry) = self.entries.last() else { return Ok(()) };
        let last_term = self.keys[last_entry.key.clone()].to_vec();
        self.close_prefixes(0)?;
        let root_offset = self.write_blocks(0, 0)?;
        let TermsWriter { index_file, field_count, field_metadata: meta, .. } = self.files;
        // A reader loads eight bytes at a time.
        index_file.buffer.write_u64(0);
        *field_count += 1;
        meta.write_vint(self.field_number.into());
        meta.write_vint(self.term_count);
        if self.has_positions {
            meta.write_vint(self.position_count);
        }
        meta.write_vint(self.posting_count);
        meta.write_vint(document_count.into());
        meta.write_bytes(&self.first_term);
        meta.write_bytes(&last_term);
        meta.write_vint(self.index_start);
        meta.write_vint(root_offset - self.index_start);
        meta.write_vint(index_file.position());
        Ok(())
    }

    /// Completes the open prefixes that are longer than `shared_len`, and opens the one of that length.
    #[inline]
    fn close_prefixes(&mut self, shared_len: usize) -> io::Result<()> {
        let mut first_index = self.entries.len() - 1;
        while let Some((prefix_len, start)) = self.open_prefixes.pop_if(|(prefix_len, _)| *prefix_len > shared_len) {
            first_index = start;
            if self.entries.len() - start >= MIN_BLOCK_LEN {
                self.write_blocks(prefix_len, start)?;
            }
        }
        if self.open_prefixes.last().map_or(0, |(prefix_len, _)| *prefix_len) < shared_len {
            self.open_prefixes.push((shared_len, first_index));
        }
        Ok(())
    }

    /// Replaces the entries from `start` on by one for their blocks. Returns the offset of its node in the index.
    fn write_blocks(&mut self, prefix_len: usize, start: usize) -> io::Result<u64> {
        let (keys, TermsWriter { block_file, index_file, .. }) = (&self.keys, &mut *self.files);
        let get_label = |entry: &BlockEntry| keys[entry.key.clone()].get(prefix_len).copied();
        let (mut remaining, mut blocks) = (&self.entries[start..], Vec::new());
        while !remaining.is_empty() {
            let starts_label = |index: &usize| get_label(&remaining[*index]) != get_label(&remaining[index - 1]);
            let floor_len = (MIN_BLOCK_LEN..remaining.len()).find(starts_label);
            let block;
            (block, remaining) =
                remaining.split_at(floor_len.filter(|_| remaining.len() > MAX_BLOCK_LEN).unwrap_or(remaining.len()));
            blocks.push(BlockPointer {
                offset: block_file.position(),
                first_label: get_label(&block[0]).unwrap_or(0),
                has_terms: block.iter().any(|entry| matches!(entry.kind, EntryKind::Term(_))),
            });
            self.encoder.write_block(block, keys, prefix_len, remaining.is_empty(), block_file);
        }
        let descendants = self.entries[start..].iter().filter_map(|entry| match entry.kind {
            EntryKind::Block { node_offset, .. } => Some((&keys[entry.key.clone()], node_offset)),
            EntryKind::Term(_) => None,
        });
        let node_offset = write_subtree(index_file, prefix_len, &blocks, &descendants.collect::<Vec<_>>());
        let key = self.entries[start].key.start..self.entries[start].key.start + prefix_len;
        self.keys.truncate(key.end);
        self.entries.truncate(start);
        self.entries.push(BlockEntry { key, kind: EntryKind::Block { offset: blocks[0].offset, node_offset } });
        block_file.flush_if_full()?;
        index_file.flush_if_full()?;
        Ok(node_offset)
    }
}
