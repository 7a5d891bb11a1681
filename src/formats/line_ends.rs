//! Replaces each CR that no LF follows by LF, so that the parsers see only LF and CRLF. Offsets do not change.

use std::io::{self, Read};

use memchr::memchr;

/// A CR at the end of `text` is replaced too. Returns whether any was replaced.
pub fn replace_lone_carriage_returns(text: &mut [u8]) -> bool {
    let (mut start, mut is_replaced) = (0, false);
    while let Some(match_offset) = memchr(b'\r', &text[start..]) {
        start += match_offset + 1;
        if text.get(start) != Some(&b'\n') {
            (text[start - 1], is_replaced) = (b'\n', true);
        }
    }
    is_replaced
}

pub struct LineEndReader<R> {
    inner: R,
    /// The result of reading the byte after a CR that ended the caller's buffer.
    lookahead: Option<io::Result<u8>>,
}

impl<R> LineEndReader<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, lookahead: None }
    }
}

impl<R: Read> Read for LineEndReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let length = match self.lookahead.take() {
            Some(byte) => {
                buffer[0] = byte?;
                1
            }
            None => self.inner.read(buffer)?,
        };
        let mut text = &mut buffer[..length];
        if text.ends_with(b"\r") {
            let mut next = [0];
            self.lookahead = self.inner.read(&mut next).map(|length| (length == 1).then_some(next[0])).transpose();
            if next == *b"\n" {
                text = &mut text[..length - 1];
            }
        }
        replace_lone_carriage_returns(text);
        Ok(length)
    }
}
