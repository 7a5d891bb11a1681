//! Selects the extractor for a file, and runs it.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::output::{Extraction, ExtractionError, PartWriter};
use super::package::Package;
use super::{office, pdf, sqlite, workbook, xml, yaml};
use crate::cancellation::CancellationToken;
use crate::formats::decode::{ByteStream, FileCompression, fill_buffer, open_decoder};
use crate::formats::detect::get_extension;
use crate::formats::source_format::SourceFormat;
use crate::text::{detect_encoding, find_declared_encodings};
use crate::threads::catch_panic;

/// The length of the prefix that [`Extractor::detect`] needs.
pub const SIGNATURE_BYTES: usize = 1024;
const ENCODING_SAMPLE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Extractor {
    /// XLSX, ODS, DOCX or PPTX.
    Zip,
    /// XLS, or an encrypted XLSX, DOCX or PPTX.
    CompoundFile,
    Sqlite,
    Pdf,
    Xml,
    Yaml,
}

impl Extractor {
    /// `head` is the start of the file as stored. Returns `None` if the file is read as it is.
    pub fn detect(head: &[u8], file_name: &str) -> Option<Self> {
        static PAGE_OR_IMAGE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i-u)<(?:!doctype )?(?:html|svg)[\s>]").expect("a valid pattern"));
        let named_format = SourceFormat::from_extension(&get_extension(file_name));
        let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
        Some(match named_format {
            _ if head.starts_with(b"PK\x03\x04") => Self::Zip,
            _ if head.starts_with(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1") => Self::CompoundFile,
            _ if head.starts_with(sqlite::SIGNATURE) => Self::Sqlite,
            _ if text.starts_with(b"%PDF-") => Self::Pdf,
            Some(SourceFormat::Pdf) if memchr::memmem::find(head, b"%PDF-").is_some() => Self::Pdf,
            Some(SourceFormat::Yaml) => Self::Yaml,
            Some(SourceFormat::Xml) => Self::Xml,
            _ if text.starts_with(b"<?xml") && !PAGE_OR_IMAGE.is_match(text) => Self::Xml,
            _ => return None,
        })
    }

    /// Whether the parser bounds its own memory, recursion and time.
    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Xml | Self::Yaml)
    }

    /// Returns the size to which the limits are proportional.
    pub fn measure_input(self, file: &File, path: &Path) -> io::Result<u64> {
        let write_ahead_log = (self == Self::Sqlite).then(|| sqlite::find_write_ahead_log(path)).flatten();
        Ok(file.metadata()?.len() + write_ahead_log.map_or(0, |metadata| metadata.len()))
    }

    fn get_description(self) -> &'static str {
        match self {
            Self::Zip => "ZIP-based document",
            Self::CompoundFile => "XLS workbook",
            Self::Sqlite => "SQLite database",
            Self::Pdf => "PDF",
            Self::Xml => "XML",
            Self::Yaml => "YAML",
        }
    }
}

/// Writes the text of `file`, which is at `path`, to `output`. A panic of the parser is an error.
pub fn extract_text(
    extractor: Extractor,
    file: &File,
    path: &Path,
    output: &mut dyn Write,
    cancellation: &CancellationToken,
) -> Result<Extraction, ExtractionError> {
    let result = catch_panic(|| {
        let mut writer = PartWriter::new(output, extractor.measure_input(file, path)?, cancellation);
        let format = run_extractor(extractor, file, path, &mut writer)?;
        writer.finish(format)
    });
    result.map_err(|error| {
        error.downcast().unwrap_or_else(|error: anyhow::Error| {
            ExtractionError::Invalid(format!("the {} is damaged: {error}", extractor.get_description()))
        })
    })
}

fn run_extractor(extractor: Extractor, mut file: &File, path: &Path, writer: &mut PartWriter) -> Result<SourceFormat> {
    file.rewind()?;
    let format = match extractor {
        Extractor::Zip => {
            let package = Package::open(file)?;
            let format = package.detect_format()?;
            writer.check_expanded_size(package.sum_xml_bytes())?;
            match format {
                SourceFormat::Docx | SourceFormat::Pptx => office::write_document(&package, writer)?,
                _ => workbook::write_sheets(format, file, writer)?,
            }
            format
        }
        Extractor::CompoundFile => {
            workbook::write_sheets(SourceFormat::Xls, file, writer).map(|()| SourceFormat::Xls)?
        }
        Extractor::Sqlite => sqlite::write_tables(file, path, writer).map(|()| SourceFormat::Sqlite)?,
        Extractor::Pdf => pdf::write_pages(file, writer).map(|()| SourceFormat::Pdf)?,
        Extractor::Xml => xml::write_records(|| open_source_text(file), writer).map(|()| SourceFormat::Xml)?,
        Extractor::Yaml => yaml::write_records(open_source_text(file)?, writer).map(|()| SourceFormat::Yaml)?,
    };
    Ok(format)
}

/// Returns an XML or YAML file from its start, decompressed and decoded to UTF-8.
pub fn open_source_text(mut file: &File) -> io::Result<ByteStream<'_>> {
    file.rewind()?;
    let (mut signature, mut head) = (Vec::new(), Vec::with_capacity(8 << 10));
    fill_buffer(&mut file, &mut signature, 16)?;
    let mut stream = FileCompression::detect(&signature).open_decompressor(Cursor::new(signature).chain(file))?;
    fill_buffer(&mut stream, &mut head, ENCODING_SAMPLE_BYTES)?;
    let declared: Vec<_> = find_declared_encodings(&head).collect();
    // An ASCII sample is no evidence against the declaration.
    let encoding = match declared.first().filter(|_| head.is_ascii() && head.len() == ENCODING_SAMPLE_BYTES) {
        Some(encoding) => encoding,
        None => detect_encoding(&head, &declared),
    };
    Ok(open_decoder(Box::new(Cursor::new(head).chain(stream)), encoding))
}
