//! The options of a build, and the handles that all of its steps use.

use std::sync::Arc;

use super::resources::Resources;
use crate::archive_source::ArchiveSource;
use crate::lucene::StoredFieldsMode;
use crate::progress::Progress;
use crate::segment::Schema;
use crate::snapshot::{BuildSpec, OutputDirectory};
use crate::state_store::TargetRequest;

pub struct BuildOptions {
    pub output: OutputDirectory,
    pub spec: BuildSpec,
    pub schema: Arc<Schema>,
    pub stored_fields_mode: StoredFieldsMode,
    pub request: TargetRequest,
    pub partition: u32,
    pub resources: Resources,
    pub max_minutes: Option<f64>,
    pub is_dry_run: bool,
}

impl BuildOptions {
    pub(super) fn shard_count(&self) -> u32 {
        self.spec.index_spec.number_of_shards
    }

    pub(super) fn partition_count(&self) -> u32 {
        self.spec.index_spec.partition_count
    }

    /// Returns the final document count of this partition, if the target is a count.
    pub(super) fn get_target_count(&self) -> Option<u64> {
        let TargetRequest::DocTotal(total) = self.request else { return None };
        Some(crate::index::divide_among_partitions(total, self.partition.into(), self.partition_count().into()))
    }

    /// Returns the typical size of an index relative to its JSON documents. It determines where the first segment set
    /// ends, so it is part of the output's format.
    pub(super) fn get_typical_size_ratio(&self) -> f64 {
        match (self.schema.stores_source(), self.stored_fields_mode) {
            (false, _) => 0.3,
            (true, StoredFieldsMode::BestSpeed) => 0.85,
            (true, StoredFieldsMode::BestCompression) => 0.6,
        }
    }
}

#[derive(Clone, Copy)]
pub struct BuildContext<'a> {
    pub options: &'a BuildOptions,
    pub archives: &'a ArchiveSource<'a>,
}

impl<'a> BuildContext<'a> {
    pub fn progress(self) -> &'a Progress {
        self.archives.context.progress
    }
}
