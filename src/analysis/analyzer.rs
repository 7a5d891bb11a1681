//! Divides a text into chunks, and combines the results of the vectorized tokenizer and the scanner.

use std::ops::Range;

use super::character_class::CharacterClass;
use super::character_table::CHARACTER_TABLE;
use super::offset_list::MAX_CHUNK_LENGTH;
use super::scanner::Scanner;
use super::tokens::{TokenBlock, TokenBuffer, TokenSpan};
use super::vector_tokenizer::VectorTokenizer;

/// Holds buffers of bounded size. Reuse one instance per thread.
#[derive(Default)]
pub struct Analyzer {
    tokenizer: VectorTokenizer,
    output: TokenBuffer,
    /// The vectorized tokenizer's spans, while they are merged with the scanner's.
    provisional_spans: Vec<TokenSpan>,
}

impl Analyzer {
    #[cfg(test)]
    pub(super) fn with_simd_level(simd_level: fearless_simd::Level) -> Self {
        Self { tokenizer: VectorTokenizer::new(simd_level), ..Self::default() }
    }

    /// Calls `consume` with the tokens of `text` in order, a block at a time. A block has 1 to 4,096 tokens.
    pub fn analyze(&mut self, text: &str, mut consume: impl FnMut(TokenBlock<'_>)) {
        let mut scanner = Scanner::new(text);
        let mut start = 0;
        while start < text.len() {
            start = self.analyze_chunk(text, start, &mut scanner);
            if !self.output.spans.is_empty() {
                consume(self.output.finish_block());
            }
        }
    }

    /// Replaces `output` with the tokens of the chunk at `start`, and returns the start of the next chunk.
    fn analyze_chunk(&mut self, text: &str, start: usize, scanner: &mut Scanner<'_>) -> usize {
        self.output.clear();
        let mut end = text.floor_char_boundary(start + MAX_CHUNK_LENGTH);
        if end < text.len() {
            match text[start..end].rfind(is_separator) {
                Some(offset) => end = text.ceil_char_boundary(start + offset + 1),
                None => return scanner.scan_range(start..end, &mut self.output),
            }
        }
        let chunk = &text[start..end];
        let fallback_offsets = self.tokenizer.tokenize_chunk(chunk, &mut self.output);
        if fallback_offsets.is_empty() {
            return end;
        }

        std::mem::swap(&mut self.output.spans, &mut self.provisional_spans);
        self.output.spans.clear();
        let mut remaining_spans = self.provisional_spans.as_slice();
        let mut scanned_end = 0;
        for &offset in fallback_offsets {
            if offset >= scanned_end {
                let range = expand_to_separators(chunk, offset);
                self.output.spans.extend_from_slice(take_spans_before(&mut remaining_spans, range.start));
                take_spans_before(&mut remaining_spans, range.end);
                scanner.scan_range(start + range.start..start + range.end, &mut self.output);
                scanned_end = range.end;
            }
        }
        self.output.spans.extend_from_slice(remaining_spans);
        end
    }
}

fn is_separator(character: char) -> bool {
    CHARACTER_TABLE.get_class(character) == CharacterClass::Separator
}

/// Returns the range from the last separator before `offset` to the next one, or to the bounds of `chunk`.
fn expand_to_separators(chunk: &str, offset: usize) -> Range<usize> {
    let (before, after) = chunk.split_at(offset);
    before.rfind(is_separator).unwrap_or(0)..offset + after.find(is_separator).unwrap_or(after.len())
}

/// Removes and returns the leading spans that start before `offset`.
fn take_spans_before<'a>(spans: &mut &'a [TokenSpan], offset: usize) -> &'a [TokenSpan] {
    let (taken, remaining) = spans.split_at(spans.partition_point(|span| (span.start as usize) < offset));
    *spans = remaining;
    taken
}
