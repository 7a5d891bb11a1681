//! Detects the format of an archive file: its record syntax, and any container around the records.

use std::io::Read;

use anyhow::Result;
use zstd::dict::DecoderDictionary;

use super::arc::FILE_HEADER_PREFIX;
use super::detect::{detect_archive, read_head};
use super::file_name::{has_archive_suffix, split_suffix};
use super::zip_entries::LOCAL_HEADER_SIGNATURE;
use crate::byte_source::{ByteSource, ByteSourceReader};
use crate::gzip::is_zstd_frame;

const HEAD_BYTES: u64 = 512;
/// The skippable frame that the specification of WARC with zstd reserves for a dictionary.
const DICTIONARY_FRAME_MAGIC: [u8; 4] = [0x5d, 0x2a, 0x4d, 0x18];
/// The specification requires support for 8 MiB.
const MAX_DICTIONARY_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArchiveFormat {
    /// WARC, WET or WAT, plain or gzipped. Only this format can be split at any record, and decompressed in parallel.
    Warc,
    /// Plain or gzipped.
    Arc,
    /// WARC or ARC in zstd frames.
    Zstd,
    /// A WACZ package, or another zip file of archives.
    Zip,
}

impl ArchiveFormat {
    /// Detects the format by the first bytes, and by `name` only if those are damaged.
    pub fn detect(file: &dyn ByteSource, name: &str) -> Result<Self> {
        if let Some(format) = Self::detect_container(file)? {
            return Ok(format);
        }
        Ok(match read_head(file, HEAD_BYTES)? {
            head if head.starts_with(FILE_HEADER_PREFIX) => Self::Arc,
            head if detect_archive(&head).is_some() => Self::Warc,
            _ => Self::from_name(name),
        })
    }

    /// Recognises zstd and zip by their magic numbers, without decompressing.
    pub fn detect_container(file: &dyn ByteSource) -> Result<Option<Self>> {
        let magic = file.read_window(0, LOCAL_HEADER_SIGNATURE.len())?;
        Ok(is_zstd_frame(&magic).then_some(Self::Zstd).or((*magic == *LOCAL_HEADER_SIGNATURE).then_some(Self::Zip)))
    }

    pub fn from_name(name: &str) -> Self {
        match split_suffix(name)
            .filter(|_| has_archive_suffix(name))
            .map(|(_, suffix)| suffix.to_ascii_lowercase())
            .as_deref()
        {
            Some("arc") => Self::Arc,
            Some("zst" | "zstd") => Self::Zstd,
            Some("wacz" | "zip") => Self::Zip,
            _ => Self::Warc,
        }
    }
}

/// Returns the dictionary in the first frame of a zstd file, which may itself be compressed. If it is damaged, the
/// result is `None`, and the frames that need it are reported as corrupt.
pub(super) fn read_dictionary(file: &dyn ByteSource) -> Result<Option<DecoderDictionary<'static>>> {
    let header = file.read_window(0, 8)?;
    let &[DICTIONARY_FRAME_MAGIC, length] = header.as_chunks().0 else { return Ok(None) };
    let mut bytes = file.read_window(8, (u32::from_le_bytes(length) as usize).min(MAX_DICTIONARY_BYTES))?.to_vec();
    if is_zstd_frame(&bytes) {
        let (compressed, decoded) = (std::mem::take(&mut bytes), &mut bytes);
        let decoder = zstd::Decoder::with_buffer(&compressed[..])?;
        if decoder.take(MAX_DICTIONARY_BYTES as u64).read_to_end(decoded).is_err() {
            return Ok(None);
        }
    }
    // `DecoderDictionary::copy` panics on a dictionary that zstd rejects.
    Ok(zstd::zstd_safe::DDict::try_create(&bytes).map(|_| DecoderDictionary::copy(&bytes)))
}

/// Returns the first bytes in a zstd file, or as many of them as precede any corruption.
pub(super) fn read_zstd_head(
    file: &dyn ByteSource,
    dictionary: Option<&DecoderDictionary>,
    len: u64,
) -> Result<Vec<u8>> {
    let (reader, mut head) = (ByteSourceReader::new(file, 0), Vec::new());
    let decoder = match dictionary {
        Some(dictionary) => zstd::Decoder::with_prepared_dictionary(reader, dictionary)?,
        None => zstd::Decoder::with_buffer(reader)?,
    };
    let _ = decoder.take(len).read_to_end(&mut head);
    Ok(head)
}
