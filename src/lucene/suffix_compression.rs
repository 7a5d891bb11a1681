//! Compresses the concatenated suffixes of a block of terms, with LZ4 or as 6-bit lower-case ASCII.

use super::data_output::DataOutput;

/// The discriminant is the code in the block's header.
pub enum SuffixCompression {
    None = 0,
    LowercaseAscii = 1,
    Lz4 = 2,
}

#[derive(Default)]
pub struct SuffixCompressor {
    output: Vec<u8>,
    exceptions: Vec<[u8; 2]>,
    lz4_table: lz4_flex::block::CompressTable,
}

impl SuffixCompressor {
    /// Uses Lucene's thresholds, which leave the blocks uncompressed that most lookups and fuzzy queries read.
    pub fn compress<'a>(
        &'a mut self,
        suffixes: &'a [u8],
        entry_count: usize,
        prefix_len: usize,
    ) -> (SuffixCompression, &'a [u8]) {
        if suffixes.len() <= 2 * entry_count || prefix_len <= 2 {
            (SuffixCompression::None, suffixes)
        } else if suffixes.len() > 6 * entry_count && self.try_compress_lz4(suffixes) {
            (SuffixCompression::Lz4, &self.output)
        } else if self.try_pack_lowercase(suffixes) {
            (SuffixCompression::LowercaseAscii, &self.output)
        } else {
            (SuffixCompression::None, suffixes)
        }
    }

    /// Succeeds if LZ4 saves more than the 25% of the other method.
    fn try_compress_lz4(&mut self, bytes: &[u8]) -> bool {
        self.output.resize(lz4_flex::block::get_maximum_output_size(bytes.len()), 0);
        let length = lz4_flex::block::compress_into_with_table(bytes, &mut self.output, &mut self.lz4_table);
        self.output.truncate(length.expect("the output has the maximum size"));
        self.output.len() < bytes.len() - bytes.len() / 4
    }

    /// Succeeds if at most one byte in 32 is outside the 64 that can be packed.
    fn try_pack_lowercase(&mut self, bytes: &[u8]) -> bool {
        self.exceptions.clear();
        let mut previous_index = 0;
        for (index, _) in bytes.iter().enumerate().filter(|(_, byte)| !matches!(byte, 0x1f..=0x3e | 0x5f..=0x7e)) {
            // An exception is its distance from the previous one and its value. A longer gap takes several.
            loop {
                let distance = (index - previous_index).min(0xff);
                previous_index += distance;
                self.exceptions.push([distance as u8, bytes[previous_index]]);
                if previous_index == index {
                    break;
                }
            }
            if self.exceptions.len() > bytes.len() / 32 {
                return false;
            }
        }
        self.output.clear();
        self.output.extend(bytes.iter().map(|byte| byte.wrapping_add(1)).map(|code| code & 0x1f | (code & 0x40) >> 1));
        // The last quarter of the codes is distributed over the two free bits of the first three quarters.
        let quarter_len = bytes.len() / 4;
        let (packed, last_quarter) = self.output.split_at_mut(bytes.len() - quarter_len);
        for (index, code) in last_quarter.iter().enumerate() {
            for quarter in 0..3 {
                packed[quarter * quarter_len + index] |= code << (2 * quarter + 2) & 0xc0;
            }
        }
        self.output.truncate(bytes.len() - quarter_len);
        self.output.write_vint(self.exceptions.len() as u64);
        self.output.extend_from_slice(self.exceptions.as_flattened());
        self.output.len() < bytes.len()
    }
}
