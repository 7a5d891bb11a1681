//! The result of scanning a file: everything needed to decode, split and parse it. Stored in the journal.

use std::io::{self, Read};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::decode::{ByteStream, FileCompression, open_decoder};
use super::file_format::FileFormat;
use super::source_format::SourceFormat;
use super::values::ValueLocale;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParseOptions {
    /// Set if the other options describe the text that is extracted from the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceFormat>,
    pub compression: FileCompression,
    pub encoding: String,
    /// Set if the sample does not establish the encoding. An entry that is not UTF-8 is then decoded separately.
    #[serde(default)]
    pub encoding_fallback: Option<EncodingFallback>,
    /// Set for a table in which a CR that no LF follows is part of a cell. Otherwise such a CR ends a line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_carriage_returns: bool,
    /// The offset at which the search for entries starts: after a byte-order mark, a table header or an array's
    /// bracket.
    pub start: u64,
    #[serde(rename = "layout")]
    pub format: FileFormat,
    #[serde(rename = "spelling")]
    pub locale: ValueLocale,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EncodingFallback {
    /// The head of the file is ASCII.
    AsciiHead,
    /// The sample has too few non-ASCII bytes to distinguish a legacy encoding from corrupt UTF-8.
    #[serde(rename = "stray-bytes")]
    FewNonAsciiBytes,
}

impl ParseOptions {
    /// The name of the format as users know it.
    pub fn get_format_name(&self) -> &'static str {
        self.source.map_or(self.format.name(), SourceFormat::name)
    }

    /// The offset of the first section, if the file is a page.
    pub fn get_first_section_offset(&self) -> u64 {
        if self.format.is_single_split() { 0 } else { self.start }
    }

    /// Returns the options for appended text, given the options `later` from a scan of the longer file. Returns `None`
    /// if the appended text may change any entry except the last.
    pub fn extend_for_append(&self, later: &Self) -> Option<Self> {
        let can_grow = !matches!(self.format, FileFormat::Archive(_) | FileFormat::Page { .. });
        let continued = Self { locale: self.locale.extend_for_append(&later.locale)?, ..later.clone() };
        // An ASCII head changes only if it was the entire file, and no fallback affects ASCII text.
        let encoding_fallback = match self.encoding_fallback {
            Some(EncodingFallback::AsciiHead) => later.encoding_fallback,
            other => other,
        };
        let earlier = Self { locale: continued.locale.clone(), encoding_fallback, ..self.clone() };
        (can_grow && earlier == continued).then_some(continued)
    }

    /// Whether text offsets equal file offsets, so that `TextSplitter::resume` can start at any entry.
    pub fn is_seekable(&self) -> bool {
        self.compression == FileCompression::None
            && self.encoding == encoding_rs::UTF_8.name()
            && !matches!(self.format, FileFormat::Archive(_) | FileFormat::Page { .. })
    }
}

/// Returns `bytes` decompressed and decoded to UTF-8.
pub fn open_text_stream<'a>(options: &ParseOptions, bytes: impl Read + Send + 'a) -> io::Result<ByteStream<'a>> {
    let encoding = Encoding::for_label(options.encoding.as_bytes())
        .ok_or_else(|| io::Error::other(format!("unknown encoding {}", options.encoding)))?;
    Ok(open_decoder(options.compression.open_decompressor(bytes)?, encoding))
}
