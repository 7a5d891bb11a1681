//! Turns JSON documents into a Lucene segment, in bounded memory and on all cores.
//!
//! An [`Inverter`] turns a cache-sized batch of documents into a *run*: each field's sorted terms with their postings.
//! The caller writes the runs to a file. [`write_segment`] divides each field into ranges of terms, merges and encodes
//! the ranges in parallel, and appends the results in order. The segment depends only on the documents and their order,
//! not on how they were divided into runs or ranges.

mod column_writer;
mod field_inverter;
mod inverter;
mod ordered_map;
mod overflow_buffer;
mod range_merger;
mod run;
mod run_entry;
mod schema;
mod stored_merge;
mod term_ranges;
mod term_sort;
mod term_table;
#[cfg(test)]
mod tests;
mod values;
mod writer;

pub use inverter::Inverter;
pub use run::Run;
pub use schema::Schema;
pub use term_table::TermTable;
pub use writer::{MERGE_BYTES_PER_RUN, SegmentJob, write_segment};
