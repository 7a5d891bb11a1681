//! Turns a [`DocumentSpec`] into its file list and the inputs of a pipeline run. Shared by `index` and `export`.

use std::sync::Arc;

use anyhow::Result;

use crate::cancellation::CancellationToken;
use crate::collection::{FileList, ListContext};
use crate::document::{FilterRejection, FilterSpec, RecordFilter, RejectionCounts};
use crate::index_spec::DocumentSpec;
use crate::pipeline::{ArchiveInputs, RecordEncoder, SpoolOptions};
use crate::progress::Progress;
use crate::source::ObjectSource;

const FILTER_HINT: &str = "Lower the target, add files, or use a recipe with other filters";

/// The input ended before the target was reached.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SourceExhausted(String);

/// The settings and handles that every command needs to read archives.
pub struct ReadContext<'a> {
    /// Serves the files of a collection or a listing. Local files have their own source.
    pub source: ObjectSource,
    pub spool_options: SpoolOptions,
    pub progress: &'a Progress,
    pub cancellation: &'a CancellationToken,
}

/// The archives of one [`DocumentSpec`].
pub struct ArchiveSource<'a> {
    pub document_spec: DocumentSpec,
    pub source: ObjectSource,
    pub context: &'a ReadContext<'a>,
    encoder: Arc<RecordEncoder>,
}

impl<'a> ArchiveSource<'a> {
    pub fn new(spec: &DocumentSpec, context: &'a ReadContext) -> Result<Self> {
        spec.ensure_reproducible()?;
        let encoder = RecordEncoder::new(spec.mapping, RecordFilter::new(&spec.filters)?);
        let source = spec.selection.files.get_local_source().unwrap_or_else(|| context.source.clone());
        Ok(Self { document_spec: spec.clone(), source, context, encoder: encoder.into() })
    }

    pub fn list_files(&self, phase: &'static str, bypass_cache: bool) -> Result<FileList> {
        let ReadContext { progress, cancellation, .. } = *self.context;
        self.document_spec.selection.list_files(&ListContext {
            source: &self.source,
            bypass_cache,
            progress,
            phase,
            cancellation,
        })
    }

    pub fn build_inputs(&self, files: &Arc<FileList>) -> ArchiveInputs {
        ArchiveInputs::new(
            files.clone(),
            self.source.clone(),
            self.document_spec.selection.files.clone(),
            self.context.spool_options.clone(),
            self.encoder.clone(),
        )
    }

    /// `target_count` is `None` if the target is a size. `rejection_counts` are those of the last pipeline run.
    pub fn build_exhausted_error(
        &self,
        partition: Option<u32>,
        document_count: u64,
        target_count: Option<u64>,
        rejection_counts: &RejectionCounts,
    ) -> anyhow::Error {
        let files = &self.document_spec.selection.files;
        let prefix = partition.map_or(String::new(), |partition| format!("partition {partition} of "));
        let shortfall = target_count.map_or("too few for that size".into(), |count| format!("and {count} are needed"));
        let filters = &self.document_spec.filters;
        let next_step = match rejection_counts.sum_counts() {
            0 if *filters == FilterSpec::default() => "; lower the target, or add files".into(),
            0 => format!("; its filters are {filters}. {FILTER_HINT}"),
            count => {
                let causes = rejection_counts.describe(|rejection| filters.format_option(rejection));
                let dedupe =
                    filters.dedupe.map(|_| format!(", before {}", filters.format_option(FilterRejection::Duplicate)));
                format!("; this run filtered {count} records{}: {causes}. {FILTER_HINT}", dedupe.unwrap_or_default())
            }
        };
        SourceExhausted(format!("{prefix}{files} contains only {document_count} documents, {shortfall}{next_step}"))
            .into()
    }
}
