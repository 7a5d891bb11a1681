//! Detects web archives in formats that the pipeline cannot read, so that they cause an error instead of being skipped.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use infer::archive;
use memchr::memmem;

use crate::byte_source::{ByteSource, ByteSourceReader};
use crate::formats::FileCompression;
use crate::warc::{self, ArchiveFormat, has_archive_suffix, read_content_head, read_head, split_suffix};

/// Covers the magic number of every format; that of tar is at offset 257.
const MAGIC_BYTES: u64 = 512;
const SEARCH_BYTES: usize = 64 << 10;

/// A format that may contain web archive records, but that the pipeline cannot read.
pub struct UnsupportedFormat {
    name: &'static str,
    suffixes: &'static [&'static str],
    has_magic: fn(&[u8]) -> bool,
    next_step: &'static str,
}

const fn define_format(
    name: &'static str,
    suffixes: &'static [&'static str],
    has_magic: fn(&[u8]) -> bool,
    next_step: &'static str,
) -> UnsupportedFormat {
    UnsupportedFormat { name, suffixes, has_magic, next_step }
}

const DECOMPRESS: &str = "decompress it";
const EXTRACT: &str = "extract its WARC files";

static FORMATS: [UnsupportedFormat; 7] = [
    define_format("bzip2", &["bz2"], archive::is_bz2, DECOMPRESS),
    define_format("xz", &["xz"], archive::is_xz, DECOMPRESS),
    define_format("lz4", &["lz4"], archive::is_lz4, DECOMPRESS),
    define_format(
        "compressed twice",
        &[],
        |head| archive::is_gz(head) || archive::is_zst(head) || archive::is_zip(head),
        "decompress it once",
    ),
    define_format("tar", &["tar", "tgz"], archive::is_tar, EXTRACT),
    define_format("7z", &["7z"], archive::is_7z, EXTRACT),
    define_format("RAR", &["rar"], archive::is_rar, EXTRACT),
];

fn is_arc(head: &[u8]) -> bool {
    head.starts_with(b"filedesc:")
}

impl UnsupportedFormat {
    /// Matches only names of web archives: `a.warc.xz`, but not `notes.xz`.
    pub fn detect_by_name(name: &str) -> Option<&'static Self> {
        let (_, suffix) = split_suffix(name).filter(|_| has_archive_suffix(name))?;
        FORMATS.iter().find(|format| format.suffixes.iter().any(|candidate| candidate.eq_ignore_ascii_case(suffix)))
    }

    /// Detects the format by its magic number, and by `name` only if no magic number matches.
    pub fn detect(file: &dyn ByteSource, name: &str) -> Result<Option<&'static Self>> {
        let head = match ArchiveFormat::detect_container(file)? {
            Some(ArchiveFormat::Zip) => return Ok(None),
            format => read_content_head(file, format.unwrap_or(ArchiveFormat::Warc), MAGIC_BYTES)?.unwrap_or_default(),
        };
        let format = FORMATS.iter().find(|format| (format.has_magic)(&head)).or_else(|| Self::detect_by_name(name));
        Ok(format.filter(|_| warc::detect_archive(&head).is_none() && !is_arc(&head)))
    }

    pub fn build_error(&self, file_name: &str) -> anyhow::Error {
        let Self { name, next_step, .. } = self;
        anyhow::anyhow!(
            "{file_name} is in a format that is not supported ({name}); archives must be WACZ, or WARC, WET, WAT or \
             ARC, uncompressed or compressed with gzip or zstd. Remove it from the input, or {next_step}"
        )
    }
}

/// Whether a compressed file or a container contains web archives. Reads only the first and last [`SEARCH_BYTES`].
pub fn contains_archive(file: &dyn ByteSource, size: u64) -> Result<bool> {
    let format = ArchiveFormat::detect(file, "")?;
    if format != ArchiveFormat::Warc {
        let Some(head) = read_content_head(file, format, MAGIC_BYTES)? else { return Ok(false) };
        if is_arc(&head) || warc::detect_archive(&head).is_some() {
            return Ok(true);
        }
    }
    let (compression, mut head) = (FileCompression::detect(&file.read_window(0, MAGIC_BYTES as usize)?), Vec::new());
    // A decompression error is ignored, because the bytes before it are sufficient.
    let _ = compression
        .open_decompressor(ByteSourceReader::new(file, 0))
        .and_then(|stream| stream.take(SEARCH_BYTES as u64).read_to_end(&mut head));
    let tail = file.read_window(size.saturating_sub(SEARCH_BYTES as u64), SEARCH_BYTES)?;
    let inner_head = read_head(&head, MAGIC_BYTES)?;
    let is_container = archive::is_tar(&head) || archive::is_rar(&head);
    let contains_archive_name =
        |bytes: &[u8]| [".warc", ".arc.gz"].iter().any(|suffix| memmem::find(bytes, suffix.as_bytes()).is_some());
    Ok(is_arc(&inner_head)
        || warc::detect_archive(&inner_head).is_some()
        || (is_container && (contains_archive_name(&head) || contains_archive_name(&tail))))
}

/// Fails if the name of the bucket's object `key` has an unsupported format. zstd and zip files need their first or
/// last bytes at any offset, and a resumed download lacks those.
pub fn ensure_supported_key(key: &str) -> Result<()> {
    UnsupportedFormat::detect_by_name(key).map_or(Ok(()), |format| Err(format.build_error(key)))?;
    ensure!(
        matches!(ArchiveFormat::from_name(key), ArchiveFormat::Warc | ArchiveFormat::Arc),
        "{key} is a zstd or WACZ file, which is not supported in a listing; download it, and pass it to --paths"
    );
    Ok(())
}

/// Fails if `file` is empty, consists of NUL bytes, or is in an unsupported format.
pub fn ensure_readable(file: &dyn ByteSource, file_name: &str) -> Result<()> {
    if let Some(format) = UnsupportedFormat::detect(file, file_name)? {
        bail!(format.build_error(file_name));
    }
    let mut reader = ByteSourceReader::new(file, 0);
    let is_blank = file.read_window(0, 1)?.iter().all(|byte| *byte == 0) && {
        let has_data = std::io::BufReader::new(&mut reader).bytes().any(|byte| !matches!(byte, Ok(0)));
        reader.check_source()?;
        !has_data
    };
    ensure!(
        !is_blank,
        "{file_name} contains no archive: it is empty (0 bytes, or only NUL bytes). Replace it with the complete \
         file, or remove it from the input"
    );
    let may_be_zip =
        ArchiveFormat::detect_container(file)?.unwrap_or(ArchiveFormat::from_name(file_name)) == ArchiveFormat::Zip;
    ensure!(
        !may_be_zip
            || ArchiveFormat::detect(file, file_name)? != ArchiveFormat::Zip
            || read_content_head(file, ArchiveFormat::Zip, MAGIC_BYTES)?.is_some(),
        "{file_name} is not a zip file with WARC or ARC files in it; replace it, or remove it from the input"
    );
    Ok(())
}
