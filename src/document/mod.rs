//! Converts WARC records to documents.
//!
//! [`SelectedRecord`] applies a [`RecordFilter`], and writes the document of a [`Mapping`]. `typed` has the field rules
//! of `cc-wet` and `cc-warc`, and `web_page` those of `cc-page`. Both pass each value to a `FieldVisitor`;
//! `json_writer` is the visitor that writes JSON. The `raw` mapping has dynamic fields, and writes JSON directly.

mod field;
mod filter;
mod host;
mod json_writer;
mod language;
mod mapping;
mod raw;
mod selection;
mod typed;
mod web_page;

#[cfg(test)]
mod tests;

pub use field::{DocumentField, Origin};
pub use filter::{
    DedupeKey, DomainList, FilterRejection, FilterSpec, RecordFilter, RejectionCounts, Sample, SampleRate, TimePeriod,
    matches_media_type_pattern, parse_language_code, parse_media_type_pattern, parse_status_pattern,
};
pub use mapping::{BodyStatus, Mapping};
pub use selection::{SelectedRecord, SelectionError};
pub use web_page::{EXTRACTOR_VERSION, PAGE_MEDIA_TYPES};
