//! The impacts of a range of postings: the pairs of frequency and norm of which one has the highest score. A search
//! skips a range whose impacts cannot reach the top results.

use super::data_output::{DataOutput, encode_zigzag};

pub struct ImpactSet {
    /// By norm. A higher norm is a longer field, and scores lower.
    max_frequencies: [u32; 256],
    min_norm: u8,
    max_norm: u8,
}

impl Default for ImpactSet {
    fn default() -> Self {
        Self { max_frequencies: [0; 256], min_norm: u8::MAX, max_norm: 0 }
    }
}

impl ImpactSet {
    #[inline]
    pub fn extend(&mut self, impacts: impl Iterator<Item = (u32, u8)>) {
        let (mut min_norm, mut max_norm) = (self.min_norm, self.max_norm);
        for (frequency, norm) in impacts {
            let max_frequency = &mut self.max_frequencies[usize::from(norm)];
            *max_frequency = frequency.max(*max_frequency);
            (min_norm, max_norm) = (min_norm.min(norm), max_norm.max(norm));
        }
        (self.min_norm, self.max_norm) = (min_norm, max_norm);
    }

    /// Replaces `impacts` with the pairs that no other pair outscores, by ascending frequency, and clears the set.
    #[inline]
    pub fn drain_into(&mut self, impacts: &mut Vec<(u32, u8)>) {
        impacts.clear();
        let mut max_frequency = 0;
        for norm in usize::from(self.min_norm)..usize::from(self.max_norm) + 1 {
            let frequency = std::mem::take(&mut self.max_frequencies[norm]);
            if frequency > max_frequency {
                max_frequency = frequency;
                impacts.push((frequency, norm as u8));
            }
        }
        (self.min_norm, self.max_norm) = (u8::MAX, 0);
    }
}

pub fn write_impacts(impacts: &[(u32, u8)], output: &mut Vec<u8>) {
    let (mut previous_frequency, mut previous_norm) = (0, 0);
    for &(frequency, norm) in impacts {
        // The format stores a norm as a signed byte.
        let norm = i64::from(norm as i8);
        let norm_gap = norm - previous_norm - 1;
        output.write_vint(u64::from(frequency - previous_frequency - 1) << 1 | u64::from(norm_gap != 0));
        if norm_gap != 0 {
            output.write_vint(encode_zigzag(norm_gap));
        }
        (previous_frequency, previous_norm) = (frequency, norm);
    }
}
