//! The result of an extraction, and the writer that limits the text and records its parts.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::cancellation::CancellationToken;
use crate::formats::source_format::SourceFormat;

const BASE_EXPANDED_BYTES: u64 = 64 << 20;
/// Deflate reaches a ratio of 1,000. Real workbooks stay below 100.
const MAX_EXPANSION_RATIO: u64 = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extraction {
    pub format: SourceFormat,
    /// In the order of their text. There is at least one.
    pub parts: Vec<ExtractedPart>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExtractedPart {
    /// The name of the sheet or table. `None` if the format has one part, or the file has no data.
    pub name: Option<String>,
    pub length: u64,
    /// Warnings for the user.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum ExtractionError {
    /// The junk reason. It holds until the file changes.
    #[error("{0}")]
    Invalid(String),
    /// A later attempt may succeed.
    #[error("{0}")]
    Transient(String),
    /// The file is to be read as it is.
    #[error("the file is not in a format that is extracted")]
    NotApplicable,
}

pub struct PartWriter<'a> {
    output: BufWriter<&'a mut dyn Write>,
    parts: Vec<ExtractedPart>,
    current_part: ExtractedPart,
    written_bytes: u64,
    max_bytes: u64,
    cancellation: &'a CancellationToken,
}

impl ExtractionError {
    pub(super) fn for_encrypted_file() -> Self {
        Self::Invalid("the file is encrypted; save a copy without a password".into())
    }

    pub fn for_failed_write(error: io::Error) -> Self {
        Self::Transient(format!("its text cannot be written to a temporary file: {error}; check TMPDIR"))
    }
}

impl<'a> PartWriter<'a> {
    /// `input_bytes` is the size of the source file.
    pub fn new(output: &'a mut dyn Write, input_bytes: u64, cancellation: &'a CancellationToken) -> Self {
        Self {
            output: BufWriter::with_capacity(64 << 10, output),
            parts: Vec::new(),
            current_part: ExtractedPart::default(),
            written_bytes: 0,
            max_bytes: BASE_EXPANDED_BYTES + input_bytes * MAX_EXPANSION_RATIO,
            cancellation,
        }
    }

    /// Fails if the file may not expand to `byte_count` bytes.
    pub fn check_expanded_size(&self, byte_count: u64) -> Result<()> {
        ensure!(
            byte_count <= self.max_bytes,
            ExtractionError::Invalid(format!(
                "the file expands to more than the limit of {} MiB plus {MAX_EXPANSION_RATIO} times its size",
                BASE_EXPANDED_BYTES >> 20
            ))
        );
        Ok(())
    }

    pub fn ensure_not_cancelled(&self) -> Result<()> {
        Ok(self.cancellation.ensure_not_cancelled().map_err(|error| ExtractionError::Transient(error.to_string()))?)
    }

    pub fn write_text(&mut self, text: &[u8]) -> Result<()> {
        self.written_bytes += text.len() as u64;
        self.current_part.length += text.len() as u64;
        self.check_expanded_size(self.written_bytes)?;
        Ok(self.output.write_all(text).map_err(ExtractionError::for_failed_write)?)
    }

    /// Adds a warning to the current part.
    pub fn add_note(&mut self, note: String) {
        self.current_part.notes.push(note);
    }

    /// Names the text since the previous part. A part without text is omitted, and its notes go to the next part.
    pub fn end_part(&mut self, name: &str) {
        if self.current_part.length > 0 {
            self.parts.push(ExtractedPart { name: Some(name.to_owned()), ..std::mem::take(&mut self.current_part) });
        }
    }

    pub fn finish(mut self, format: SourceFormat) -> Result<Extraction> {
        self.output.flush().map_err(ExtractionError::for_failed_write)?;
        match self.parts.last_mut() {
            Some(last_part) => last_part.notes.append(&mut self.current_part.notes),
            None => self.parts.push(self.current_part),
        }
        Ok(Extraction { format, parts: self.parts })
    }
}
