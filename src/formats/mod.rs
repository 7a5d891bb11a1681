//! Converts the files that `autoindex` finds to JSON documents. Web archives are only detected here; `warc` reads them.
//!
//! ```text
//! bytes ─▶ decode ─▶ text ─▶ splitter ─▶ splits ─▶ json | table | log | page ─▶ entries ─▶ encoder ─▶ JSON
//! ```
//!
//! An *entry* is the input of one document: a JSON value, a table row, a log entry or a section of a page. A *split* is
//! a run of complete entries that a worker thread parses independently.
//!
//! [`scan_file`] samples a file once, and returns its [`ParseOptions`] and the [`Profile`] from which a [`Schema`] is
//! inferred. The same bytes and options always yield the same entries, wherever the split boundaries fall. Offsets
//! count bytes of the text, after decompression and decoding.
//!
//! Workbooks, databases, documents, XML and YAML first pass through `extract`, whose output is such text.

mod decode;
mod detect;
mod entry;
mod extract;
mod file_format;
mod format_1;
mod inference;
mod json;
mod json_wrapper;
mod line_ends;
mod lines;
mod log;
mod page;
mod parse_options;
mod scan;
mod source_format;
mod splitter;
mod table;
#[cfg(test)]
mod tests;
mod text_split;
mod values;

pub use decode::{ByteStream, FileCompression};
pub use entry::{EntryPosition, Link};
pub use extract::{
    Extraction, ExtractionError, Extractor, SIGNATURE_BYTES, extract_text, find_database_of_sidecar,
    find_write_ahead_log, open_source_text,
};
pub use file_format::FileFormat;
pub use format_1::matches_format_1;
pub use inference::{
    EntryEncoder, Field, FieldType, OTHER_FIELD, Profile, Schema, TYPE_MISMATCH_FIELD, share_date_orders,
};
pub use page::extract_html_links;
pub use parse_options::{ParseOptions, open_text_stream};
pub use scan::{ScanOptions, ScanOutcome, scan_file};
pub use source_format::SourceFormat;
pub use splitter::TextSplitter;
pub use text_split::TextSplit;
pub use values::is_number_date_or_address;
