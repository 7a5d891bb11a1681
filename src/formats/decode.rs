//! Opens the decompressor and the character decoder that convert a file's bytes to UTF-8 text.

use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::MultiBzDecoder;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use serde::{Deserialize, Serialize};

const READ_BUFFER_BYTES: usize = 64 << 10;
const MAX_DICTIONARY_BYTES: usize = 8 << 20;
/// `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 256 << 10;

pub type ByteStream<'a> = Box<dyn Read + Send + 'a>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileCompression {
    None,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl FileCompression {
    pub fn detect(head: &[u8]) -> Self {
        match head {
            [0x1f, 0x8b, 0x08, ..] => Self::Gzip,
            // The second pattern is a skippable frame, which parallel compressors write first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // The header is ASCII, so the magic number of the first block or of the stream's end is required too.
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P") =>
            {
                Self::Bzip2
            }
            _ => Self::None,
        }
    }

    pub fn open_decompressor<'a>(self, bytes: impl Read + Send + 'a) -> io::Result<ByteStream<'a>> {
        Ok(match self {
            Self::None => Box::new(bytes),
            Self::Gzip => Box::new(MultiGzDecoder::new(BufReader::with_capacity(READ_BUFFER_BYTES, bytes))),
            Self::Xz => Box::new(XzReader::new_mem_limit(
                BufReader::with_capacity(READ_BUFFER_BYTES, bytes),
                true,
                MAX_XZ_MEMORY_KIB,
            )),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(BufReader::with_capacity(READ_BUFFER_BYTES, bytes))),
            Self::Zstd => {
                let mut bytes = BufReader::with_capacity(READ_BUFFER_BYTES, bytes);
                let dictionary = read_zstd_dictionary(&mut bytes)?;
                Box::new(zstd::Decoder::with_dictionary(bytes, &dictionary)?)
            }
        })
    }
}

/// Consumes the optional first frame of a `.warc.zst`, which contains the dictionary, compressed or not, of all other
/// frames. Returns an empty dictionary if there is no such frame.
fn read_zstd_dictionary(bytes: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let &[0x5d, 0x2a, 0x4d, 0x18, a, b, c, d, ..] = bytes.fill_buf()? else { return Ok(Vec::new()) };
    bytes.consume(8);
    let mut frame = Vec::new();
    fill_buffer(bytes, &mut frame, MAX_DICTIONARY_BYTES.min(u32::from_le_bytes([a, b, c, d]) as usize))?;
    if FileCompression::detect(&frame) == FileCompression::Zstd {
        zstd::bulk::decompress(&frame, MAX_DICTIONARY_BYTES)
    } else {
        Ok(frame)
    }
}

/// Appends up to `byte_count` bytes to `buffer`. Returns false if the stream ended first.
pub fn fill_buffer(stream: &mut dyn Read, buffer: &mut Vec<u8>, byte_count: usize) -> io::Result<bool> {
    Ok(stream.take(byte_count as u64).read_to_end(buffer)? == byte_count)
}

/// Returns `stream` as UTF-8. UTF-8 input is not validated or changed, so its text offsets equal its file offsets.
pub fn open_decoder<'a>(stream: ByteStream<'a>, encoding: &'static Encoding) -> ByteStream<'a> {
    if encoding == UTF_8 {
        return stream;
    }
    // The decoder drops part of the last character in reads of under four bytes; `BufReader` prevents such reads.
    Box::new(BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(stream)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoder_replaces_truncated_last_character_in_single_byte_reads() {
        let (mut stream, mut text) = (open_decoder(Box::new(&b"a\xab"[..]), encoding_rs::EUC_KR), Vec::new());
        while fill_buffer(&mut stream, &mut text, 1).unwrap() {}
        assert_eq!(text, "a\u{fffd}".as_bytes());
    }
}
