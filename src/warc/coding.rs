//! Decodes HTTP transfer and content codings. Headers are often wrong, so a coding is only removed if the body is
//! valid in it.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use httparse::{Status, parse_chunk_size};

use crate::gzip::MAGIC;
use crate::text::is_binary;

pub struct DecodedBody {
    pub bytes: Vec<u8>,
    /// False if the coded stream is truncated or corrupt. `bytes` is then the part before the error.
    pub is_complete: bool,
}

/// Removes the lower-case `coding`, and stops after `max_bytes`. `None` if `body` does not have that coding.
pub fn decode_coding(coding: &[u8], body: &[u8], max_bytes: usize) -> Option<DecodedBody> {
    // Without a magic number, a failure more likely means that the body was never compressed, unless it looks binary.
    let read_decoder = |decoder: &mut dyn Read, has_magic: bool| {
        let mut bytes = Vec::new();
        let is_complete = decoder.take(max_bytes as u64).read_to_end(&mut bytes).is_ok();
        let is_coded = match has_magic {
            true => is_complete || !bytes.is_empty(),
            false => !bytes.is_empty() && (is_complete || is_binary(body)),
        };
        is_coded.then_some(DecodedBody { bytes, is_complete })
    };
    match coding {
        b"chunked" => join_chunks(body),
        b"gzip" | b"x-gzip" if body.starts_with(MAGIC) => read_decoder(&mut GzipMembers(GzDecoder::new(body)), true),
        b"deflate" => read_decoder(&mut ZlibDecoder::new(body), true)
            .or_else(|| read_decoder(&mut DeflateDecoder::new(body), false)),
        b"br" => read_decoder(&mut brotli_decompressor::Decompressor::new(body, 16 << 10), false),
        b"zstd" => read_decoder(&mut zstd::Decoder::with_buffer(body).ok()?, true),
        _ => None,
    }
}

/// Removes whichever coding turns the binary `body` into text or into a gzip stream.
pub fn decode_undeclared_coding(body: &[u8], max_bytes: usize) -> Option<DecodedBody> {
    let try_coding = |coding: &str| {
        // Arbitrary bytes often decode as the start of a stream in the codings that have no magic number.
        let has_magic = !matches!(coding, "deflate" | "br");
        let decoded = decode_coding(coding.as_bytes(), body, max_bytes)?;
        let is_text = !is_binary(&decoded.bytes) && (has_magic || decoded.is_complete);
        (is_text || decoded.bytes.starts_with(MAGIC)).then_some(decoded)
    };
    ["gzip", "zstd", "chunked", "deflate", "br"].into_iter().find_map(try_coding)
}

/// Unlike `MultiGzDecoder`, treats trailing bytes after a member as the end of the stream, not as corruption.
struct GzipMembers<'a>(GzDecoder<&'a [u8]>);

impl Read for GzipMembers<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (self.0.read(buffer)?, *self.0.get_ref()) {
                (0, remaining) if !buffer.is_empty() && remaining.starts_with(MAGIC) => {
                    self.0 = GzDecoder::new(remaining)
                }
                (read_len, _) => return Ok(read_len),
            }
        }
    }
}

/// Returns `None` unless `body` is chunked. A line of text can be a hexadecimal number, so this requires one complete
/// chunk, or a truncated one that starts with markup or binary data.
fn join_chunks(mut body: &[u8]) -> Option<DecodedBody> {
    let mut bytes = Vec::new();
    loop {
        let (chunk_len, remaining) = match parse_chunk_size(body) {
            Ok(Status::Complete((size_line_len, chunk_len))) if size_line_len > 2 => {
                (usize::try_from(chunk_len).ok()?, &body[size_line_len..])
            }
            Ok(Status::Partial) => return (!bytes.is_empty()).then_some(DecodedBody { bytes, is_complete: false }),
            _ => return None,
        };
        if chunk_len == 0 {
            return (!bytes.is_empty() || remaining.trim_ascii().is_empty())
                .then_some(DecodedBody { bytes, is_complete: true });
        }
        if remaining.len() < chunk_len.saturating_add(2) {
            let is_chunked =
                !bytes.is_empty() || remaining.trim_ascii_start().starts_with(b"<") || is_binary(remaining);
            bytes.extend_from_slice(&remaining[..chunk_len.min(remaining.len())]);
            return is_chunked.then_some(DecodedBody { bytes, is_complete: false });
        }
        bytes.extend_from_slice(&remaining[..chunk_len]);
        body = remaining[chunk_len..].strip_prefix(b"\r\n")?;
    }
}
