//! The set of the documents that have a norm or a doc value, in blocks of 65,536 documents.

use super::data_output::DataOutput;
use super::file::SegmentFile;

const BLOCK_LEN: usize = 1 << 16;
/// A block with more documents is a bit set.
const MAX_SPARSE_LEN: usize = 4095;
/// A bit set starts with the cumulative count before every `1 << RANK_POWER` documents.
const RANK_POWER: u8 = 9;
/// The set ends with this document number.
const END_DOCUMENT: u32 = i32::MAX as u32;

/// Writes the set of the documents below `document_count` for which `contains` is true. It must not be empty. Returns
/// its size.
pub fn write_doc_id_set(
    meta: &mut Vec<u8>,
    file: &mut SegmentFile,
    document_count: u32,
    contains: impl Fn(u32) -> bool,
) -> u32 {
    if (0..document_count).all(&contains) {
        // The offset -1 stands for all documents, with no jump table and no ranks.
        meta.write_u64(u64::MAX);
        meta.write_u64(0);
        meta.extend([0xff; 3]);
        return document_count;
    }
    let (start, mut output) = (file.position(), Vec::new());
    // For each block number, the count of the earlier documents and the offset of the next block that is not empty.
    let (mut jumps, mut member_count) = (Vec::new(), 0);
    for (block_index, first) in (0..document_count).step_by(BLOCK_LEN).enumerate() {
        let members: Vec<_> = (first..document_count).take(BLOCK_LEN).filter(|document| contains(*document)).collect();
        if !members.is_empty() {
            jumps.resize(block_index + 1, [member_count, output.len() as u32]);
            write_block(&mut output, &members);
            member_count += members.len() as u32;
        }
    }
    jumps.push([member_count, output.len() as u32]);
    write_block(&mut output, &[END_DOCUMENT]);
    if jumps.len() == 2 {
        jumps.clear();
    }
    jumps.as_flattened().iter().for_each(|value| output.write_u32(*value));
    file.buffer.extend_from_slice(&output);
    meta.write_u64(start);
    meta.write_u64(output.len() as u64);
    meta.write_u16(jumps.len() as u16);
    meta.push(RANK_POWER);
    member_count
}

fn write_block(output: &mut Vec<u8>, members: &[u32]) {
    output.write_u16((members[0] >> 16) as u16);
    output.write_u16((members.len() - 1) as u16);
    if members.len() <= MAX_SPARSE_LEN {
        members.iter().for_each(|document| output.write_u16(*document as u16));
    } else if members.len() < BLOCK_LEN {
        for boundary in (0..=u16::MAX).step_by(1 << RANK_POWER) {
            let rank = members.partition_point(|document| (*document as u16) < boundary);
            output.extend_from_slice(&(rank as u16).to_be_bytes());
        }
        let start = output.len();
        output.resize(start + BLOCK_LEN / 8, 0);
        for bit_index in members.iter().map(|document| *document as usize % BLOCK_LEN) {
            output[start + bit_index / 8] |= 1 << (bit_index % 8);
        }
    }
}
