//! The two formats whose files are sequences of independent members: gzip, and zstd, which calls them frames.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;
use zstd::dict::DecoderDictionary;

use super::header::{MAGIC, find_header};

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

#[derive(Clone, Copy)]
pub enum MemberCodec<'a> {
    Gzip,
    Zstd(Option<&'a DecoderDictionary<'static>>),
}

/// The reasons in `MemberEvent::Corruption`.
pub(super) struct CorruptionReasons {
    pub truncated: &'static str,
    pub corrupt: &'static str,
    pub missing_header: &'static str,
}

/// Decodes one member.
pub(super) enum MemberDecoder<'a, R> {
    Gzip(Box<GzDecoder<R>>),
    Zstd(zstd::Decoder<'a, R>),
}

/// Whether `bytes` starts with a zstd frame, which may be a skippable one.
pub fn is_zstd_frame(bytes: &[u8]) -> bool {
    bytes.starts_with(ZSTD_MAGIC) || matches!(bytes, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

impl<'a> MemberCodec<'a> {
    pub(super) fn open_decoder<R: BufRead>(self, reader: R) -> io::Result<MemberDecoder<'a, R>> {
        let decoder = match self {
            Self::Gzip => return Ok(MemberDecoder::Gzip(GzDecoder::new(reader).into())),
            Self::Zstd(None) => zstd::Decoder::with_buffer(reader)?,
            Self::Zstd(Some(dictionary)) => zstd::Decoder::with_prepared_dictionary(reader, dictionary)?,
        };
        Ok(MemberDecoder::Zstd(decoder.single_frame()))
    }

    pub(super) fn may_start_with(self, first_byte: u8) -> bool {
        match self {
            Self::Gzip => first_byte == MAGIC[0],
            Self::Zstd(_) => matches!(first_byte, 0x28 | 0x50..=0x5f),
        }
    }

    /// Returns the offset of the first probable member that has content.
    pub(super) fn find_header(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Gzip => find_header(bytes),
            Self::Zstd(_) => memchr::memmem::find(bytes, ZSTD_MAGIC),
        }
    }

    pub(super) fn get_reasons(self) -> CorruptionReasons {
        match self {
            Self::Gzip => CorruptionReasons {
                truncated: "the file ends inside a gzip member",
                corrupt: "a gzip member is corrupt, so all of its content is skipped",
                missing_header: "expected the header of a gzip member, but found other bytes",
            },
            Self::Zstd(_) => CorruptionReasons {
                truncated: "the file ends inside a zstd frame",
                corrupt: "a zstd frame is corrupt, or needs a missing dictionary or a window of over 128 MiB, so all \
                          of its content is skipped",
                missing_header: "expected the header of a zstd frame, but found other bytes",
            },
        }
    }
}

impl<R: BufRead> MemberDecoder<'_, R> {
    pub fn get_ref(&self) -> &R {
        match self {
            Self::Gzip(decoder) => decoder.get_ref(),
            Self::Zstd(decoder) => decoder.get_ref(),
        }
    }

    pub fn get_mut(&mut self) -> &mut R {
        match self {
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Zstd(decoder) => decoder.get_mut(),
        }
    }
}

impl<R: BufRead> Read for MemberDecoder<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Zstd(decoder) => decoder.read(buffer),
        }
    }
}
