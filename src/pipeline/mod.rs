//! The indexing pipeline: reads input files in order, encodes their records on all cores, writes the documents to a
//! [`Sink`] in batches, and saves checkpoints. It has no dependency on the node or on HTTP.
//!
//! ```text
//! prefetch    8 to 32 threads   downloads the next files into spools
//!    │
//! splitter    1 thread          guesses record boundaries
//!    │ InputSplit               each is encoded into a Chunk on the rayon pool (encoder)
//! stitcher    1 thread          verifies the boundaries
//!    │ StitchedChunk
//! dispatcher  calling thread    builds batches (batcher) and enforces the Limit
//!    │ Batch      ▲ BatchAck    acknowledgements are put in order (ack_tracker), and saved (CheckpointStore)
//! sink_worker N threads         calls Sink::write_batch
//! ```
//!
//! **Memory.** Each queue is bounded both in messages and in bytes. A record that is too large to encode ahead of the
//! stream, or that arrives while the queued chunks exceed their budget, is encoded by the dispatcher when it is next.
//!
//! **Guarantee.** Documents are dispatched in input order, and acknowledged plus in-flight documents never exceed the
//! [`Limit`]. A checkpoint is saved only when every record before it is acknowledged, filtered or recorded as invalid.
//! Ids depend only on the input and the bulk action is `create`, so writes are idempotent: a run that resumes from any
//! saved checkpoint ends with the same documents as an uninterrupted run.

mod ack_tracker;
mod archive_inputs;
mod batch;
mod batcher;
mod budget;
mod buffer_pool;
mod checkpoint_store;
mod chunk;
mod config;
mod delta;
mod dispatcher;
mod encoder;
mod filter_monitor;
mod input;
mod input_estimate;
mod ndjson;
mod prefetch;
mod read_ahead;
mod remote_archive;
mod reporter;
mod resume;
mod run;
mod sink;
mod sink_worker;
mod split_size;
mod splitter;
mod stdin_archive;
mod stitcher;
mod summary;

#[cfg(test)]
mod tests;

pub use archive_inputs::ArchiveInputs;
pub use checkpoint_store::{CheckpointStore, NoopCheckpointStore};
pub use chunk::{Chunk, EncodeTask};
pub use config::{Limit, PipelineConfig};
pub use delta::{CheckpointDelta, InvalidRecord};
pub use encoder::RecordEncoder;
pub use input::{Archive, Input, InputSet};
pub use ndjson::{Document, compute_id_hash};
pub use prefetch::SpoolOptions;
pub use read_ahead::ReadAhead;
pub use run::run;
pub use sink::{Sink, SinkConfig, WriteRequest, WriteStatus};
pub use summary::{EndReason, RunSummary};
