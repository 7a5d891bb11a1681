//! Runs the pipeline into a [`CorpusSink`], draws the queries, and commits the directory.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::corpus_sink::{CorpusSink, CorpusStatistics, TEST_DOCUMENT_COUNT};
use super::definition::{CORPUS_NAME, INDEX_BODY_NAME, format_definition, format_index_body};
use super::directory::WorkloadDirectory;
use super::fields::QueriedFields;
use super::queries::{QueryList, draw_queries};
use super::sample::Sampler;
use super::spec::WorkloadSpec;
use crate::archive_source::{ArchiveSource, ReadContext};
use crate::cancellation::Cancelled;
use crate::export::{create_id_set, ensure_complete, explain_discarded_output, run_pipeline};
use crate::index::divide_among_partitions;
use crate::progress::ProgressUnit;
use crate::sinks::{FileSink, OutputFormat};

/// The name that `--test-mode` derives from [`CORPUS_NAME`].
const TEST_CORPUS_NAME: &str = "documents-1k.ndjson";

/// `deadline` is when `--time-limit` expires.
pub fn write_workload(
    spec: &WorkloadSpec,
    path: &Path,
    context: &ReadContext,
    deadline: Option<Instant>,
) -> Result<()> {
    write_directory(spec, path, context).map_err(|error| match error.is::<Cancelled>() {
        true => explain_discarded_output(error, &path.display().to_string(), deadline),
        false => error,
    })
}

fn write_directory(spec: &WorkloadSpec, path: &Path, context: &ReadContext) -> Result<()> {
    let mut directory = WorkloadDirectory::open(path, spec)?;
    let fields = QueriedFields::from_mapping(spec.index_spec.document_spec.mapping);
    let mut create_sink = |name| {
        let (file, name) = (directory.add_file(name)?, path.join(name).display().to_string());
        anyhow::Ok(FileSink { file, name, format: OutputFormat::Docs, compression: None })
    };
    let sink = CorpusSink {
        corpus_sink: create_sink(CORPUS_NAME)?,
        test_sink: create_sink(TEST_CORPUS_NAME)?,
        fields: &fields,
        sampler: Sampler::new(spec.query_seed, spec.document_count),
        statistics: Default::default(),
    };
    write_corpus(spec, &sink, context)?;
    let corpus_bytes = sink.corpus_sink.file.metadata()?.len();

    context.progress.begin_phase("queries", ProgressUnit::None, 0, 0);
    let query_lists = select_queries(spec, &sink.statistics.into_inner(), &fields)?;
    let query_lines: Vec<_> = query_lists.iter().flat_map(|list| &list.lines).map(String::as_str).collect();
    if spec.document_count < TEST_DOCUMENT_COUNT {
        // The tools reject a shorter file while they build its table of line offsets, which is empty at this size.
        directory.add_text(&format!("{TEST_CORPUS_NAME}.offset"), "")?;
    }
    let stem = spec.format.get_file_stem();
    directory.add_text("queries.ndjson", &query_lines.concat())?;
    directory.add_text(INDEX_BODY_NAME, &format_index_body(&spec.index_spec.build_creation_body()))?;
    directory.add_text(&format!("{stem}.py"), include_str!("param_source.py"))?;
    // Last, so that the tools reject an incomplete directory.
    directory.add_text(&format!("{stem}.json"), &format_definition(spec, corpus_bytes, &query_lists))?;
    directory.commit(context.progress, context.cancellation)?;
    log::info!("{} has {} documents and {} queries", path.display(), spec.document_count, query_lines.len());
    Ok(())
}

/// Writes the documents that an index of the recipe has: each partition's quota, without repeated ids.
fn write_corpus(spec: &WorkloadSpec, sink: &CorpusSink, context: &ReadContext) -> Result<()> {
    let (document_spec, partition_count) = (&spec.index_spec.document_spec, spec.index_spec.partition_count);
    let archive_source = ArchiveSource::new(document_spec, context)?;
    let all_files = archive_source.list_files("walk", document_spec.selection.files.may_grow())?;
    let id_set = create_id_set(context);
    for partition in 0..u64::from(partition_count).min(spec.document_count) as u32 {
        let files = Arc::new(all_files.clone().select_partition(partition, partition_count));
        let quota = Some(divide_among_partitions(spec.document_count, partition.into(), partition_count.into()));
        let summary = run_pipeline(&archive_source, &files, quota, sink, Some(&id_set))?;
        ensure_complete(&archive_source, &summary, (partition_count > 1).then_some(partition), quota)?;
    }
    Ok(())
}

/// Returns the lists that are not empty.
fn select_queries(
    spec: &WorkloadSpec,
    statistics: &CorpusStatistics,
    fields: &QueriedFields,
) -> Result<Vec<QueryList>> {
    let (lists, empty_lists): (Vec<_>, Vec<_>) = draw_queries(statistics, fields, spec.query_count, spec.query_seed)
        .into_iter()
        .partition(|list| !list.lines.is_empty());
    ensure!(
        !lists.is_empty(),
        "the documents have no words and no dates, so no query would have hits; use other input"
    );
    let query_count: usize = lists.iter().map(|list| list.lines.len()).sum();
    if query_count < spec.query_count {
        log::warn!("the documents gave only {query_count} of {} distinct queries; raise --doc-total", spec.query_count);
    }
    if !empty_lists.is_empty() {
        let names: Vec<_> = empty_lists.iter().map(|list| list.type_name).collect();
        log::warn!("there is no query of these types: {}. Raise --doc-total or --query-count", names.join(", "));
    }
    Ok(lists)
}
