//! Integer arrays that a reader indexes without decoding: plain ones, and monotonic ones as deviations from a line.

use std::io;

use super::data_output::DataOutput;
use super::file::SegmentFile;

const SUPPORTED_BIT_COUNTS: [u32; 14] = [1, 2, 4, 8, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64];

/// Returns the smallest supported width for `max_value`, or 0 if it is 0.
pub fn select_bit_count(max_value: u64) -> u32 {
    let Some(top_bit) = max_value.checked_ilog2() else { return 0 };
    SUPPORTED_BIT_COUNTS[SUPPORTED_BIT_COUNTS.partition_point(|bit_count| *bit_count <= top_bit)]
}

/// Writes `values` as a little-endian bit stream. `bit_count` is a result of [`select_bit_count`].
pub fn write_packed(file: &mut SegmentFile, values: impl Iterator<Item = u64>, bit_count: u32) -> io::Result<()> {
    if bit_count == 0 {
        return Ok(());
    }
    let (mut bits, mut used_bits) = (0u128, 0);
    for value in values {
        bits |= u128::from(value) << used_bits;
        used_bits += bit_count;
        if used_bits >= 64 {
            file.buffer.write_u64(bits as u64);
            file.flush_if_full()?;
            (bits, used_bits) = (bits >> 64, used_bits - 64);
        }
    }
    file.buffer.write_uint(bits as u64, used_bits.div_ceil(8) as usize);
    // A reader loads the last value as a whole integer of the next larger size.
    file.buffer.write_uint(0, (bit_count.next_power_of_two() - bit_count).div_ceil(8) as usize);
    Ok(())
}

/// Writes ascending `values` to `file`, and the line of each block of `1 << block_shift` values to `meta`.
pub fn write_monotonic(
    meta: &mut Vec<u8>,
    file: &mut SegmentFile,
    values: &[impl Copy + Into<u64>],
    block_shift: u32,
) -> io::Result<()> {
    let start = file.position();
    for block in values.chunks(1 << block_shift) {
        let rise = block[block.len() - 1].into() - block[0].into();
        let slope = (rise as f64 / (block.len() - 1).max(1) as f64) as f32;
        // The reader repeats this computation, so it must use single precision.
        let deviations = (0..).zip(block).map(|(index, value)| (*value).into() as i64 - (slope * index as f32) as i64);
        let min_deviation = deviations.clone().min().unwrap_or(0);
        let deviations = deviations.map(|deviation| deviation.abs_diff(min_deviation));
        let bit_count = select_bit_count(deviations.clone().max().unwrap_or(0));
        meta.write_u64(min_deviation as u64);
        meta.write_u32(slope.to_bits());
        meta.write_u64(file.position() - start);
        meta.push(bit_count as u8);
        write_packed(file, deviations, bit_count)?;
    }
    Ok(())
}
