//! The trait through which a run persists its progress.

use anyhow::Result;

use super::delta::CheckpointDelta;

pub trait CheckpointStore {
    /// Persists `acknowledged`, which starts where the delta of the previous call ended.
    ///
    /// Until the next call, the run adds at most `max_document_count` documents to the target, counted from the start
    /// of the run. After a crash, this bounds the number of documents that the target can contain.
    fn save(&mut self, acknowledged: &CheckpointDelta, max_document_count: u64) -> Result<()>;
}

/// The store of a run that cannot be resumed.
pub struct NoopCheckpointStore;

impl CheckpointStore for NoopCheckpointStore {
    fn save(&mut self, _: &CheckpointDelta, _: u64) -> Result<()> {
        Ok(())
    }
}
