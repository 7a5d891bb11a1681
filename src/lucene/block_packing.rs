//! Bit packing of one block of postings: frame of reference (FOR), with or without patched exceptions (PFOR).
//!
//! The values are first interleaved into 32-bit words, in lanes of 8, 16 or 32 bits. Each lane of the output words then
//! takes as many whole values as fit, from the top. The low bits that remain in consecutive words form one bit stream
//! for the other values.

use super::data_output::DataOutput;

pub const MAX_BLOCK_LEN: usize = 256;
const MAX_EXCEPTION_COUNT: u32 = 7;
/// An exception stores the high bits of its value in one byte.
const MAX_PATCH_BITS: u32 = 8;

/// Returns the bit width of the largest of `values`, at least 1.
#[inline]
pub fn count_required_bits(values: &[u32]) -> u32 {
    values.iter().fold(1, |bits, value| bits | value).ilog2() + 1
}

/// Packs `values` at `bit_count` bits each, and leaves them modified. `lane_limits` are the largest bit counts for
/// lanes of 8 and of 16 bits.
#[inline]
pub fn pack_block(values: &mut [u32], bit_count: u32, lane_limits: [u32; 2], output: &mut Vec<u8>) {
    let word_count = bit_count as usize * values.len() / 32;
    let (lanes, lane_bits, lane_ones) = if bit_count <= lane_limits[0] {
        (interleave_halves(interleave_halves(values, 16), 8), 8, 0x0101_0101)
    } else if bit_count <= lane_limits[1] {
        (interleave_halves(values, 16), 16, 0x0001_0001)
    } else {
        (values, 32, 1)
    };
    let (words, mut rest) = lanes.split_at_mut(word_count);
    let mut free_bits = lane_bits - bit_count;
    words.iter_mut().for_each(|word| *word <<= free_bits);
    while free_bits >= bit_count {
        free_bits -= bit_count;
        let row;
        (row, rest) = rest.split_at_mut(word_count);
        words.iter_mut().zip(row).for_each(|(word, value)| *word |= *value << free_bits);
    }
    let (mut word_index, mut available_bits) = (0, free_bits);
    for value in rest {
        let mut remaining_bits = bit_count;
        while remaining_bits > 0 {
            let moved_bits = remaining_bits.min(available_bits);
            (remaining_bits, available_bits) = (remaining_bits - moved_bits, available_bits - moved_bits);
            let mask: u32 = lane_ones * ((1 << moved_bits) - 1);
            words[word_index] |= ((*value >> remaining_bits) & mask) << available_bits;
            if available_bits == 0 {
                (word_index, available_bits) = (word_index + 1, free_bits);
            }
        }
    }
    output.extend(words.iter().flat_map(|word| word.to_le_bytes()));
}

/// Merges the second half of `values` into the first, whose values move up by `shift` bits. Returns the first half.
#[inline]
fn interleave_halves(values: &mut [u32], shift: u32) -> &mut [u32] {
    let (high, low) = values.split_at_mut(values.len() / 2);
    high.iter_mut().zip(low).for_each(|(high, low)| *high = *high << shift | *low);
    high
}

/// Packs `values` at the smallest width that leaves at most 7 exceptions, and leaves them modified.
#[inline]
pub fn pack_patched_block(values: &mut [u32], output: &mut Vec<u8>) {
    let max_bit_count = count_required_bits(values);
    let (mut bit_count, mut exception_count) = (max_bit_count, 0);
    while bit_count > 1 && max_bit_count - bit_count < MAX_PATCH_BITS {
        let wider_count: u32 = values.iter().map(|value| u32::from(value >> (bit_count - 1) != 0)).sum();
        if wider_count > MAX_EXCEPTION_COUNT {
            break;
        }
        (bit_count, exception_count) = (bit_count - 1, wider_count as usize);
    }
    let mut exceptions = [[0; 2]; MAX_EXCEPTION_COUNT as usize + 1];
    if exception_count > 0 {
        let mut found_count = 0;
        for (index, value) in values.iter().enumerate() {
            exceptions[found_count % exceptions.len()][0] = index as u8;
            found_count += usize::from(value >> bit_count != 0);
        }
        for [index, patch] in &mut exceptions[..exception_count] {
            let value = &mut values[usize::from(*index)];
            *patch = (*value >> bit_count) as u8;
            *value &= (1 << bit_count) - 1;
        }
    }
    let exceptions = &mut exceptions[..exception_count];
    // A constant block has width 0, so its patches are not shifted and must contain the whole high part.
    if (exceptions.is_empty() || max_bit_count <= MAX_PATCH_BITS) && values.iter().all(|value| *value == values[0]) {
        exceptions.iter_mut().for_each(|[_, patch]| *patch <<= bit_count);
        output.push((exception_count << 5) as u8);
        output.write_vint(values[0].into());
    } else {
        output.push((exception_count << 5) as u8 | bit_count as u8);
        pack_block(values, bit_count, [8, 16], output);
    }
    output.extend_from_slice(exceptions.as_flattened());
}
