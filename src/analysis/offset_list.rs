//! Conversion of bit masks to lists of byte offsets.

use fearless_simd::prelude::*;
use fearless_simd::u16x8;

/// Number of bytes that one `u64` mask describes.
pub const WINDOW_LENGTH: usize = 64;
/// Maximum number of bytes that are tokenized at a time. With its buffers, a chunk fits in the L1 cache.
pub const MAX_CHUNK_LENGTH: usize = 4096;

/// For each byte value, the indices of its set bits.
static BIT_INDICES: [[u16; 8]; 256] = build_index_table(1);
/// For each byte value, the merged indices of the set bits of its two nibbles.
static NIBBLE_PAIR_INDICES: [[u16; 8]; 256] = build_index_table(2);

/// Treats each byte value as `mask_count` concatenated masks, and lists the indices of their set bits in order.
const fn build_index_table(mask_count: usize) -> [[u16; 8]; 256] {
    let mut table = [[0; 8]; 256];
    let mut value = 0;
    while value < table.len() {
        let (mut rank, mut count) = (0, 0);
        while rank < 8 {
            let (bit_index, mask_index) = (rank / mask_count, rank % mask_count);
            if value >> (mask_index * 8 / mask_count + bit_index) & 1 != 0 {
                table[value][count] = bit_index as u16;
                count += 1;
            }
            rank += 1;
        }
        value += 1;
    }
    table
}

/// Ascending byte offsets in a chunk. Each occurs at most twice.
pub struct OffsetList {
    offsets: Box<[u16; 2 * (MAX_CHUNK_LENGTH + WINDOW_LENGTH)]>,
    length: usize,
}

impl Default for OffsetList {
    fn default() -> Self {
        Self { offsets: Box::new([0; _]), length: 0 }
    }
}

impl OffsetList {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.length = 0;
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u16] {
        &self.offsets[..self.length]
    }

    #[inline(always)]
    pub fn iter_offsets(&self) -> impl Iterator<Item = usize> {
        self.as_slice().iter().map(|&offset| usize::from(offset))
    }

    /// Appends `window_start` plus the index of each set bit of `mask`.
    #[inline(always)]
    pub fn append_mask<S: Simd>(&mut self, simd: S, window_start: usize, mask: u64) {
        self.append_table_rows(simd, window_start, &BIT_INDICES, mask.to_le_bytes());
    }

    /// Like `append_mask` for the union of two masks, but an offset that is in both is appended twice.
    #[inline(always)]
    pub fn append_mask_pair<S: Simd>(&mut self, simd: S, window_start: usize, first: u64, second: u64) {
        const LOW_NIBBLES: u64 = u64::from_ne_bytes([0x0F; 8]);
        if first & second == 0 {
            return self.append_mask(simd, window_start, first | second);
        }
        let low_pairs = (first & LOW_NIBBLES | (second & LOW_NIBBLES) << 4).to_le_bytes();
        let high_pairs = (first >> 4 & LOW_NIBBLES | second & !LOW_NIBBLES).to_le_bytes();
        let rows: [u8; 16] = std::array::from_fn(|index| [low_pairs, high_pairs][index % 2][index / 2]);
        self.append_table_rows(simd, window_start, &NIBBLE_PAIR_INDICES, rows);
    }

    /// Each of `rows` describes an equal part of the window. Whole rows are stored and partly overwritten, so that no
    /// branch depends on the text.
    #[inline(always)]
    fn append_table_rows<S: Simd, const ROW_COUNT: usize>(
        &mut self,
        simd: S,
        window_start: usize,
        table: &[[u16; 8]; 256],
        rows: [u8; ROW_COUNT],
    ) {
        let output = &mut self.offsets[self.length..][..8 * ROW_COUNT];
        let mut base = u16x8::splat(simd, window_start as u16);
        let mut count = 0;
        for row in rows {
            (u16x8::from_slice(simd, &table[usize::from(row)]) + base).store_slice(&mut output[count..][..8]);
            count += row.count_ones() as usize;
            base += (WINDOW_LENGTH / ROW_COUNT) as u16;
        }
        self.length += count;
    }
}

/// Returns `window_start` plus the index of each set bit of `mask`. Faster than an `OffsetList` for sparse masks.
#[inline(always)]
pub fn iter_offsets(window_start: usize, mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit_index = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(window_start + bit_index as usize)
    })
}
