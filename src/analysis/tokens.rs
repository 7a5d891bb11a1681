//! The analyzer's output, and the buffer that holds it.

/// Number of bytes that are readable from the start of every token, and after its end.
const PADDING_LENGTH: usize = 16;

/// Consecutive tokens of a text.
#[derive(Clone, Copy)]
pub struct TokenBlock<'a> {
    /// Contains each token as lowercase UTF-8, followed by at least 16 bytes with arbitrary values.
    pub bytes: &'a [u8],
    pub spans: &'a [TokenSpan],
}

impl<'a> TokenBlock<'a> {
    /// Returns the bytes of each token, in order.
    pub fn iter_tokens(self) -> impl Iterator<Item = &'a [u8]> {
        self.spans.iter().map(move |span| &self.bytes[span.start as usize..][..span.length as usize])
    }
}

/// The byte range of a token in `TokenBlock::bytes`. It is not an offset in the text.
#[derive(Clone, Copy, Debug)]
pub struct TokenSpan {
    pub start: u32,
    pub length: u32,
}

#[derive(Default)]
pub struct TokenBuffer {
    pub bytes: Vec<u8>,
    pub spans: Vec<TokenSpan>,
}

impl TokenBuffer {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    pub fn push_token(&mut self, characters: impl Iterator<Item = char>) {
        let start = self.bytes.len();
        for character in characters {
            if character.is_ascii() {
                self.bytes.push(character as u8);
            } else {
                self.bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        self.spans.push(TokenSpan { start: start as u32, length: (self.bytes.len() - start) as u32 });
    }

    pub fn finish_block(&mut self) -> TokenBlock<'_> {
        self.bytes.extend_from_slice(&[0; PADDING_LENGTH]);
        TokenBlock { bytes: &self.bytes, spans: &self.spans }
    }
}
