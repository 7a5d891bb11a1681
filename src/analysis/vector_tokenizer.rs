//! The vectorized tokenizer: derives token boundaries from 64-bit masks over the kinds of a chunk's bytes.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::byte_kind as kind;
use super::classifier::{Classifier, KINDS_START};
use super::offset_list::{OffsetList, WINDOW_LENGTH, iter_offsets};
use super::scanner::MAX_TOKEN_UTF16_LENGTH;
use super::tokens::{TokenBuffer, TokenSpan};

pub struct VectorTokenizer {
    simd_level: Level,
    classifier: Classifier,
    /// The start and the end of each token, alternating.
    token_bounds: OffsetList,
    fallback_offsets: Vec<usize>,
}

impl Default for VectorTokenizer {
    fn default() -> Self {
        Self::new(Level::new())
    }
}

impl VectorTokenizer {
    pub fn new(simd_level: Level) -> Self {
        Self {
            simd_level,
            classifier: Classifier::default(),
            token_bounds: OffsetList::default(),
            fallback_offsets: Vec::new(),
        }
    }

    /// Writes the tokens of `chunk`, which has at most `MAX_CHUNK_LENGTH` bytes, to the empty buffer `output`. Each
    /// span's start is also the token's offset in `chunk`.
    ///
    /// Returns ascending *fallback offsets*. Between the two separators around each of them, the tokens may be wrong.
    pub fn tokenize_chunk(&mut self, chunk: &str, output: &mut TokenBuffer) -> &[usize] {
        self.fallback_offsets.clear();
        // At least one byte of padding ends the last token.
        output.bytes.extend_from_slice(chunk.as_bytes());
        output.bytes.resize((chunk.len() + 1).next_multiple_of(WINDOW_LENGTH), 0);
        dispatch!(self.simd_level, simd => self.tokenize_padded_chunk(simd, chunk, output));
        self.fallback_offsets.sort_unstable();
        &self.fallback_offsets
    }

    #[inline(always)]
    fn tokenize_padded_chunk<S: Simd>(&mut self, simd: S, chunk: &str, output: &mut TokenBuffer) {
        self.classifier.classify_chunk(simd, chunk, &mut output.bytes, &mut self.fallback_offsets);
        self.find_boundaries(simd, output.bytes.len());
        self.write_spans(&mut output.spans);
    }

    #[inline(always)]
    fn find_boundaries<S: Simd>(&mut self, simd: S, padded_length: usize) {
        self.token_bounds.clear();
        let (mut last_in_token, mut last_joining, mut last_connectors) = (0, 0, 0);
        // Moves each bit to the next byte, and carries the last bit over to the next window.
        let shift_mask = |mask: u64, last_mask: &mut u64| mask << 1 | std::mem::replace(last_mask, mask) >> 63;
        for window_start in (0..padded_length).step_by(WINDOW_LENGTH) {
            let kinds = &self.classifier.kinds[KINDS_START + window_start - 1..][..WINDOW_LENGTH + 2];
            let previous = u8x64::from_slice(simd, &kinds[..WINDOW_LENGTH]);
            let current = u8x64::from_slice(simd, &kinds[1..=WINDOW_LENGTH]);
            let next = u8x64::from_slice(simd, &kinds[2..]);

            let shared_flags = previous & next & (kind::LETTER_FLAG | kind::DIGIT_FLAG);
            let joining = !((current >> kind::MID_SHIFT) & shared_flags).simd_eq(0).to_bitmask();
            let in_token = !(current & kind::GROUP_MASK).simd_eq(kind::NONE).to_bitmask() | joining;
            let continuing = (current & (kind::GROUP_MASK | kind::FORCED_START)).simd_eq(previous & kind::GROUP_MASK);
            let boundaries = !(continuing.to_bitmask() | joining | shift_mask(joining, &mut last_joining));
            let starts = boundaries & in_token;
            let ends = boundaries & shift_mask(in_token, &mut last_in_token);
            self.token_bounds.append_mask_pair(simd, window_start, starts, ends);

            // Connectors alone are not a token, and they join Katakana to the `WORD` group.
            let connectors = current.simd_eq(kind::CONNECTOR).to_bitmask();
            let ambiguous_starts = starts & (connectors | shift_mask(connectors, &mut last_connectors));
            for offset in iter_offsets(window_start, ambiguous_starts) {
                self.fallback_offsets.push(offset);
            }
        }
    }

    #[inline(always)]
    fn write_spans(&mut self, spans: &mut Vec<TokenSpan>) {
        let bounds = self.token_bounds.as_slice().as_chunks::<2>().0;
        let mut length_bits = 0;
        spans.extend(bounds.iter().map(|&[start, end]| {
            let length = u32::from(end) - u32::from(start);
            length_bits |= length;
            TokenSpan { start: start.into(), length }
        }));
        // A token has at most as many UTF-16 code units as bytes, and `length_bits` is at least the longest length.
        if length_bits as usize > MAX_TOKEN_UTF16_LENGTH {
            let long_spans = spans.iter().filter(|span| span.length as usize > MAX_TOKEN_UTF16_LENGTH);
            self.fallback_offsets.extend(long_spans.map(|span| span.start as usize));
        }
    }
}
