//! The options of `index populate`, and the read-only state that all steps of a run share.

use anyhow::Result;

use crate::archive_source::ArchiveSource;
use crate::index::lock::IndexLock;
use crate::index::managed_index::ManagedIndex;
use crate::progress::{Progress, ProgressUnit};
use crate::sinks::BulkOptions;
use crate::state_store::{StateStore, TargetRequest};

pub struct PopulateOptions {
    pub request: TargetRequest,
    pub partition: u32,
    pub bulk_options: BulkOptions,
    /// Refresh the index at the end.
    pub should_refresh: bool,
    /// Check the count and read back a sample of ids at the end.
    pub should_verify: bool,
    pub should_defer_replicas: bool,
    /// Force-merge each shard to this many segments at the end.
    pub max_segment_count: Option<usize>,
    pub max_minutes: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct PopulateContext<'a> {
    pub managed: &'a ManagedIndex,
    /// The lock of `options.partition`.
    pub lock: &'a IndexLock,
    pub store: &'a StateStore,
    pub archives: &'a ArchiveSource<'a>,
    pub options: &'a PopulateOptions,
}

impl PopulateContext<'_> {
    pub fn progress(&self) -> &Progress {
        self.archives.context.progress
    }

    /// Reports `operation` as a progress phase of `item_count` items that waits on the index.
    pub fn run_phase<T>(
        &self,
        phase: &'static str,
        item_count: usize,
        operation: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.progress().begin_phase(phase, ProgressUnit::Items, item_count as u64, 0);
        self.progress().set_waiting_on(self.managed.name());
        operation().inspect(|_| self.progress().advance(item_count as u64, 0))
    }
}
