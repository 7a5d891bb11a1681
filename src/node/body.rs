//! The body of a request to the node, in the encoding in which it is sent.

use std::borrow::Cow;
use std::io::{self, Read};

use crate::gzip;

pub enum RequestBody<'a> {
    /// The parts are concatenated only in the connection's buffer.
    Plain(&'a [&'a [u8]]),
    Gzip(Vec<u8>),
}

impl<'a> RequestBody<'a> {
    /// Compresses on the calling thread. An empty body is never compressed.
    pub(super) fn encode(parts: &'a [&'a [u8]], should_compress: bool) -> Self {
        let body = Self::Plain(parts);
        if should_compress && body.count_bytes() > 0 { Self::Gzip(gzip::compress(&parts.concat())) } else { body }
    }

    pub fn count_bytes(&self) -> u64 {
        match self {
            Self::Plain(parts) => parts.iter().map(|part| part.len() as u64).sum(),
            Self::Gzip(bytes) => bytes.len() as u64,
        }
    }

    pub(super) fn concatenate(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Plain(parts) => parts.concat().into(),
            Self::Gzip(bytes) => bytes.into(),
        }
    }

    pub(super) fn open_reader(&self) -> impl Read {
        match self {
            Self::Plain(parts) => PartsReader { current_part: &[], remaining_parts: parts },
            Self::Gzip(bytes) => PartsReader { current_part: bytes, remaining_parts: &[] },
        }
    }
}

/// Concatenates slices. It fills the buffer of every read, so that writes to the socket are large.
struct PartsReader<'a> {
    current_part: &'a [u8],
    remaining_parts: &'a [&'a [u8]],
}

impl Read for PartsReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled_length = self.current_part.read(buffer)?;
        while filled_length < buffer.len()
            && let Some(next_part) = self.remaining_parts.split_off_first()
        {
            self.current_part = next_part;
            filled_length += self.current_part.read(&mut buffer[filled_length..])?;
        }
        Ok(filled_length)
    }
}
