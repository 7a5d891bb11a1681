//! A write-only implementation of Lucene's `Lucene103` and `Lucene104` codecs, with one file for each format.
//!
//! Each writer takes its input in the order in which the format stores it, and its output depends on nothing else, so
//! equal input gives equal bytes. Only the features that the node uses for its basic field types exist: there are no
//! deletions, payloads, offsets, term vectors, vectors or compound files.

mod block_packing;
mod commit;
mod data_output;
mod direct_packing;
mod doc_id_set;
mod doc_values;
mod doc_values_terms;
mod field_infos;
mod file;
mod impacts;
mod norms;
mod points;
mod postings;
mod postings_files;
mod segment_info;
mod stored_fields;
mod suffix_compression;
mod term_block;
mod terms;
mod terms_index;
mod version;

pub use commit::encode_commit;
pub use data_output::{DataOutput, format_base36, frame_with_checksum};
pub use doc_values::{DocValuesWriter, ValueColumn};
pub use doc_values_terms::DocValuesTermsWriter;
pub use field_infos::{DocValuesType, FieldInfo, IndexOptions, write_field_infos};
pub use file::{FileInfo, SegmentDirectory};
pub use norms::{ABSENT_NORM, NormsWriter, compute_norm};
pub use points::{PointTreeWriter, PointsWriter};
pub use postings::{ImpactLimits, PostingsBuffer, PostingsEncoder, TermState};
pub use postings_files::PostingsFiles;
pub use segment_info::{SegmentInfo, write_segment_info};
pub use stored_fields::{StoredFieldsMode, StoredFieldsWriter, encode_chunk, write_stored_binary};
pub use terms::{FieldTermsWriter, TermsWriter};
pub use version::Codec;

/// The longest term that Lucene accepts.
pub const MAX_TERM_BYTES: usize = 32_766;
/// The most documents that a Lucene index, which is one shard, can have.
pub const MAX_DOCUMENTS_PER_SHARD: u64 = 2_147_483_519;
