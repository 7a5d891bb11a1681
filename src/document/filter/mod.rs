//! The filter options: [`FilterSpec`] is their stored form, and [`RecordFilter`] applies it to records.

mod domain_list;
mod record_filter;
mod rejection;
mod spec;
mod values;

pub use domain_list::DomainList;
pub use record_filter::RecordFilter;
pub use rejection::{FilterRejection, RejectionCounts};
pub use spec::FilterSpec;
pub use values::{
    DedupeKey, Sample, SampleRate, TimePeriod, matches_media_type_pattern, parse_language_code,
    parse_media_type_pattern, parse_status_pattern,
};
