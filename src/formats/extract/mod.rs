//! Extracts UTF-8 text from the formats that cannot be split and parsed as a stream.
//!
//! The text of a file has one or more *parts*. Each is then scanned and parsed like a file of its own:
//!
//! | Source | Parts | Text |
//! |---|---|---|
//! | XLSX, XLS, ODS | One for each sheet | CSV |
//! | SQLite | One for each table | JSON Lines |
//! | XML, YAML | One | JSON Lines |
//! | PDF, DOCX, PPTX | One | Plain text |
//!
//! The parsers of binary formats can exhaust memory, stack or time, so callers run them in a child process.

mod dispatch;
mod office;
mod output;
mod package;
mod pdf;
mod sqlite;
mod tree;
mod workbook;
mod xml;
mod xml_events;
mod yaml;

pub use dispatch::{Extractor, SIGNATURE_BYTES, extract_text, open_source_text};
pub use output::{Extraction, ExtractionError};
pub use sqlite::{find_database_of_sidecar, find_write_ahead_log};
