//! Parses the WARC format, versions 0.18 to 1.1, and the HTTP messages in its records.
//!
//! [`parse_record`] parses one record from a slice without copying. [`ArchiveReader`] applies it to a whole plain or
//! gzipped file, and recovers from corruption. [`Payload`] decodes the HTTP body of a record to text.
//! [`ContainerReader`] reads the other [`ArchiveFormat`]s as WARC records: ARC, zstd and WACZ.

mod arc;
mod coding;
mod compression;
mod container;
mod detect;
mod file_name;
mod format;
mod header_fields;
mod http_head;
mod parser;
mod payload;
mod reader;
mod record;
mod record_stream;
mod zip_entries;
mod zip_reader;

#[cfg(test)]
pub mod testing;

pub use compression::ArchiveCompression;
pub use container::{ContainerReader, read_content_head};
pub use detect::{ArchiveKind, detect_archive, read_head};
pub use file_name::{has_archive_suffix, split_suffix};
pub use format::ArchiveFormat;
pub use header_fields::{unfold, unfold_uri};
pub use parser::{InputEnd, ParseResult, find_record_start, measure_padding, parse_record};
pub use payload::{Payload, PayloadLabels};
pub use reader::{ArchiveReader, ReadItem, RecordBatch, RecordLocation};
pub use record::{HeaderField, Record};
