//! One-dimensional points, `.kdd`, `.kdi` and `.kdm`: a binary tree over leaves of sorted values, for range queries.

use std::io;

use super::data_output::{DataOutput, count_common_prefix};
use super::file::{SegmentDirectory, SegmentFile};

const LEAF_LEN: usize = 512;
const FORMAT_VERSION: u32 = 1;
const TREE_VERSION: u32 = 10;

/// The points of one field, while they are added.
pub struct PointTreeWriter {
    value_len: usize,
    /// The current leaf.
    values: Vec<u8>,
    documents: Vec<u32>,
    /// The file offset and the first value of each written leaf.
    leaves: Vec<(u64, Vec<u8>)>,
    max_value: Vec<u8>,
    point_count: u64,
}

impl PointTreeWriter {
    pub fn new(value_len: usize) -> Self {
        let (values, documents, leaves, max_value) = Default::default();
        Self { value_len, values, documents, leaves, max_value, point_count: 0 }
    }
}

pub struct PointsWriter<'a> {
    data_file: SegmentFile<'a>,
    index_file: SegmentFile<'a>,
    meta_file: SegmentFile<'a>,
}

impl<'a> PointsWriter<'a> {
    pub fn create(directory: &'a SegmentDirectory) -> io::Result<Self> {
        Ok(Self {
            data_file: directory.create_file(None, "kdd", "Lucene90PointsFormatData", FORMAT_VERSION)?,
            index_file: directory.create_file(None, "kdi", "Lucene90PointsFormatIndex", FORMAT_VERSION)?,
            meta_file: directory.create_file(None, "kdm", "Lucene90PointsFormatMeta", FORMAT_VERSION)?,
        })
    }

    /// Points arrive by ascending value, and then by document.
    #[inline]
    pub fn push_point(&mut self, tree: &mut PointTreeWriter, value: &[u8], document: u32) -> io::Result<()> {
        tree.values.extend_from_slice(value);
        tree.documents.push(document);
        if tree.documents.len() == LEAF_LEN { self.write_leaf(tree) } else { Ok(()) }
    }

    /// `document_count` is the number of documents that have a point, at least 1.
    pub fn finish_field(
        &mut self,
        field_number: u32,
        mut tree: PointTreeWriter,
        document_count: u32,
    ) -> io::Result<()> {
        if !tree.documents.is_empty() {
            self.write_leaf(&mut tree)?;
        }
        let index = encode_subtree(&tree.leaves, 0, &vec![0; tree.value_len], false);
        let (meta, (data_start, min_value)) = (&mut self.meta_file.buffer, &tree.leaves[0]);
        meta.write_u32(field_number);
        meta.write_codec_header("BKD", TREE_VERSION);
        // The first two are the numbers of stored and of indexed dimensions.
        for value in [1, 1, LEAF_LEN, tree.value_len, tree.leaves.len()] {
            meta.write_vint(value as u64);
        }
        meta.extend(min_value.iter().chain(&tree.max_value));
        for value in [tree.point_count, document_count.into(), index.len() as u64] {
            meta.write_vint(value);
        }
        meta.write_u64(*data_start);
        meta.write_u64(self.index_file.position());
        self.index_file.buffer.extend_from_slice(&index);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let meta = &mut self.meta_file.buffer;
        meta.write_u32(u32::MAX);
        meta.write_u64(self.index_file.finish()?);
        meta.write_u64(self.data_file.finish()?);
        self.meta_file.finish().map(drop)
    }

    fn write_leaf(&mut self, tree: &mut PointTreeWriter) -> io::Result<()> {
        let values: Vec<_> = tree.values.chunks(tree.value_len).collect();
        tree.leaves.push((self.data_file.position(), values[0].into()));
        tree.max_value = values[values.len() - 1].into();
        tree.point_count += values.len() as u64;
        self.data_file.buffer.write_vint(values.len() as u64);
        write_leaf_documents(&tree.documents, &mut self.data_file.buffer);
        write_leaf_values(&values, &mut self.data_file.buffer);
        tree.values.clear();
        tree.documents.clear();
        self.data_file.flush_if_full()
    }
}

/// The first byte is the encoding: -2 for a range, -1 for a bit set, or the bits for each document.
fn write_leaf_documents(documents: &[u32], output: &mut Vec<u8>) {
    let (min, max) = documents.iter().fold((u32::MAX, 0), |(min, max), &value| (min.min(value), max.max(value)));
    let (span, is_ascending) = ((max - min) as usize + 1, documents.is_sorted_by(|left, right| left < right));
    if is_ascending && span == documents.len() {
        output.push(-2i8 as u8);
        output.write_vint(min.into());
    } else if is_ascending && span <= 16 * documents.len() {
        let (first_word, word_count) = (min / 64, max / 64 - min / 64 + 1);
        output.push(-1i8 as u8);
        output.write_vint(first_word.into());
        output.write_vint(word_count.into());
        let mut words = vec![0; word_count as usize];
        documents.iter().for_each(|document| words[(document / 64 - first_word) as usize] |= 1 << (document % 64));
        words.into_iter().for_each(|word| output.write_u64(word));
    } else if span <= usize::from(u16::MAX) {
        output.push(16);
        output.write_vint(min.into());
        let (high_half, low_half) = documents.split_at(documents.len() / 2);
        high_half.iter().zip(low_half).for_each(|(high, low)| output.write_u32((high - min) << 16 | (low - min)));
        low_half[high_half.len()..].iter().for_each(|last| output.write_u16((last - min) as u16));
    } else {
        output.push(32);
        documents.iter().for_each(|document| output.write_u32(*document));
    }
}

/// After the common prefix, a byte is the encoding: -1 for equal values, -2 for runs of equal values, or 0 for runs of
/// values whose next byte is equal.
fn write_leaf_values(values: &[&[u8]], output: &mut Vec<u8>) {
    let prefix_len = count_common_prefix(values[0], values[values.len() - 1]);
    output.write_bytes(&values[0][..prefix_len]);
    if prefix_len == values[0].len() {
        return output.push(-1i8 as u8);
    }
    let (mut value_runs, mut byte_runs) = (vec![-2i8 as u8], vec![0]);
    for run in values.chunk_by(|left, right| left == right) {
        value_runs.write_vint(run.len() as u64);
        value_runs.extend_from_slice(&run[0][prefix_len..]);
    }
    for run in values.chunk_by(|left, right| left[prefix_len] == right[prefix_len]).flat_map(|run| run.chunks(0xff)) {
        byte_runs.extend([run[0][prefix_len], run.len() as u8]);
        run.iter().for_each(|value| byte_runs.extend_from_slice(&value[prefix_len + 1..]));
    }
    output.extend_from_slice(if value_runs.len() <= byte_runs.len() { &value_runs } else { &byte_runs });
}

/// Encodes the subtree over `leaves` in preorder. Its offset and split value are relative to those of its parent.
fn encode_subtree(leaves: &[(u64, Vec<u8>)], parent_offset: u64, parent_split: &[u8], is_left: bool) -> Vec<u8> {
    let (mut output, offset) = (Vec::new(), leaves[0].0);
    if !is_left {
        output.write_vint(offset - parent_offset);
    }
    if leaves.len() == 1 {
        return output;
    }
    // The tree is complete: its last level is filled from the left.
    let full_level_len = 1 << leaves.len().ilog2();
    let (left, right) = leaves.split_at((leaves.len() - full_level_len / 2).min(full_level_len));
    let split = &right[0].1;
    let prefix_len = count_common_prefix(split, parent_split);
    let byte_delta = split.get(prefix_len).map_or(0, |byte| byte.abs_diff(parent_split[prefix_len]));
    output.write_vint((usize::from(byte_delta) * (split.len() + 1) + prefix_len) as u64);
    output.extend_from_slice(split.get(prefix_len + 1..).unwrap_or_default());
    if left.len() > 1 {
        output.write_bytes(&encode_subtree(left, offset, split, true));
    }
    output.extend(encode_subtree(right, offset, split, false));
    output
}
