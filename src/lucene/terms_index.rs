//! The index of the terms dictionary: a trie from each block's prefix to the block.
//!
//! A node refers to its children by their distance, and blocks are completed from the longest prefix to the shortest,
//! so each node is written as soon as its block is. The trie is never held in memory.

use super::data_output::{DataOutput, count_common_prefix, count_significant_bytes};
use super::file::SegmentFile;

/// One of the blocks that have the same prefix.
pub struct BlockPointer {
    pub offset: u64,
    /// The byte that follows the prefix in the block's first entry.
    pub first_label: u8,
    pub has_terms: bool,
}

/// Writes the node at depth `prefix_len` that points to `blocks`, which may be empty, and the nodes that connect it to
/// `descendants`: nodes that are already written, each with its key and offset, by key. Returns the node's offset.
pub fn write_subtree(
    file: &mut SegmentFile,
    prefix_len: usize,
    blocks: &[BlockPointer],
    descendants: &[(&[u8], u64)],
) -> u64 {
    let groups = descendants.chunk_by(|left, right| left.0[prefix_len] == right.0[prefix_len]);
    let write_child = |group: &[(&[u8], u64)]| {
        let (key, mut offset) = group[0];
        let branch_len = count_common_prefix(key, group[group.len() - 1].0);
        if group.len() > 1 {
            offset = write_subtree(file, branch_len, &[], group);
        }
        for &label in key[prefix_len + 1..branch_len].iter().rev() {
            offset = write_node(file, &[], &[(label, offset)]);
        }
        (key[prefix_len], offset)
    };
    let children: Vec<_> = groups.map(write_child).collect();
    write_node(file, blocks, &children)
}

/// `children` are labels and node offsets, by label. The low two bits of a node's header tell which form it has.
fn write_node(file: &mut SegmentFile, blocks: &[BlockPointer], children: &[(u8, u64)]) -> u64 {
    let (node_offset, output) = (file.position(), &mut file.buffer);
    let has_floor = blocks.len() > 1;
    let block_code = blocks.first().map(|block| block.offset << 2 | u64::from(block.has_terms) << 1 | has_floor as u64);
    let code_len = count_significant_bytes(block_code.unwrap_or(0));
    let distances = children.iter().map(|(_, offset)| node_offset - offset);
    let distance_len = count_significant_bytes(distances.clone().max().unwrap_or(0));
    let write_code = |output: &mut Vec<u8>| block_code.into_iter().for_each(|code| output.write_uint(code, code_len));
    let write_distances = |output: &mut Vec<u8>| distances.for_each(|value| output.write_uint(value, distance_len));
    match children {
        [] => {
            let offset_len = count_significant_bytes(blocks[0].offset);
            output.push((offset_len as u8 - 1) << 2 | u8::from(blocks[0].has_terms) << 5 | u8::from(has_floor) << 6);
            output.write_uint(blocks[0].offset, offset_len);
        }
        [(label, _)] => {
            let form = if block_code.is_some() { 1 } else { 2 };
            output.extend([form | (distance_len as u8 - 1) << 2 | (code_len as u8 - 1) << 5, *label]);
            write_distances(output);
            write_code(output);
        }
        [(min_label, _), ..] => {
            let (label_encoding, labels) = encode_labels(children);
            let header = 3
                | (distance_len - 1) << 2
                | usize::from(block_code.is_some()) << 5
                | (code_len - 1) << 6
                | label_encoding << 9
                | (labels.len() - 1) << 11;
            output.write_u16(header as u16);
            output.push(*min_label);
            write_code(output);
            if has_floor {
                output.push((children.len() - 1) as u8);
            }
            output.extend_from_slice(&labels);
            write_distances(output);
        }
    }
    if has_floor {
        output.write_vint(blocks.len() as u64 - 1);
        for block in &blocks[1..] {
            output.push(block.first_label);
            output.write_vint((block.offset - blocks[0].offset) << 1 | u64::from(block.has_terms));
        }
    }
    node_offset
}

/// Returns the code and the bytes of the shortest of three encodings: a bit set, the labels, or the absent labels.
fn encode_labels(children: &[(u8, u64)]) -> (usize, Vec<u8>) {
    let (min_label, max_label) = (children[0].0, children[children.len() - 1].0);
    let span = usize::from(max_label - min_label) + 1;
    let (bit_set_len, present_len, absent_len) = (span.div_ceil(8), children.len() - 1, span - children.len() + 1);
    if bit_set_len <= present_len.min(absent_len) {
        let mut bits = vec![0; bit_set_len];
        for bit_index in children.iter().map(|(label, _)| usize::from(label - min_label)) {
            bits[bit_index / 8] |= 1 << (bit_index % 8);
        }
        (2, bits)
    } else if present_len <= absent_len {
        (1, children[1..].iter().map(|(label, _)| *label).collect())
    } else {
        let absent_labels = children.windows(2).flat_map(|pair| pair[0].0 + 1..pair[1].0);
        (0, [max_label].into_iter().chain(absent_labels).collect())
    }
}
