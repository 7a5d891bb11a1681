//! Writes one segment from its runs. The ranges of terms are merged on the rayon pool, and this thread appends them.

use std::path::Path;

use anyhow::Result;
use parking_lot::Mutex;

use super::column_writer::{ColumnFiles, ColumnWriter};
use super::ordered_map::map_in_order;
use super::range_merger::{FieldContext, MergedRange, RangeMerger};
use super::run::Run;
use super::schema::{FieldType, PRIMARY_TERM_NUMBER, SEQUENCE_NUMBER, Schema, VERSION_NUMBER};
use super::stored_merge::StoredFieldsMerger;
use super::term_ranges::{RangePlanner, TermRange};
use super::values::encode_long;
use crate::lucene::{
    self, ABSENT_NORM, Codec, DocValuesType, DocValuesWriter, FieldInfo, IndexOptions, NormsWriter, PointTreeWriter,
    PointsWriter, PostingsFiles, SegmentDirectory, SegmentInfo, StoredFieldsMode, TermState, TermsWriter,
};

/// The least memory that a merge needs for each run.
pub const MERGE_BYTES_PER_RUN: u64 = 8 << 10;
const MIN_RANGE_BYTES: u64 = 512 << 10;
/// A range also reads one page of each run that it shares with the previous range, and must be much larger.
const RANGE_BYTES_PER_RUN: u64 = 1 << 10;
const RANGES_PER_FIELD: u64 = 2048;
/// The memory of merging a range, and of its result, relative to its size.
const RANGE_MEMORY_FACTOR: u64 = 4;

pub struct SegmentJob<'a> {
    pub schema: &'a Schema,
    /// At least one.
    pub runs: &'a [Run<'a>],
    pub codec: Codec,
    pub stored_fields_mode: StoredFieldsMode,
    pub output_directory: &'a Path,
    pub name: String,
    pub id: u128,
    /// The `_seq_no` of the first document, and the difference between those of consecutive documents.
    pub first_sequence_number: u64,
    pub sequence_step: u64,
    /// For the ranges that are merged or wait to be written.
    pub max_range_memory_bytes: u64,
    /// Receives the bytes of the runs that were consumed since the last call. An error ends the merge.
    pub report_progress: &'a dyn Fn(u64) -> Result<()>,
}

/// A field that at least one document of the segment has.
struct PresentField<'a> {
    index: usize,
    info: &'a FieldInfo,
    /// The number of documents that have a term.
    document_count: u32,
    norms: Option<Vec<u8>>,
    range_bytes: u64,
}

/// It blocks, so it must not be called on the rayon pool. The files are not synced.
pub fn write_segment(job: &SegmentJob) -> Result<SegmentInfo> {
    let document_count = job.runs[job.runs.len() - 1].end_document();
    let directory =
        SegmentDirectory::new(job.output_directory.into(), job.codec, job.name.clone(), job.id, document_count);
    let fields = load_present_fields(job)?;
    let range_memory_bytes = RANGE_MEMORY_FACTOR * fields.iter().map(|field| field.range_bytes).max().unwrap_or(1);
    let max_pending_count =
        ((job.max_range_memory_bytes / range_memory_bytes) as usize).clamp(1, 4 * rayon::current_num_threads());

    let mut columns =
        ColumnFiles { doc_values: DocValuesWriter::create(&directory)?, points: PointsWriter::create(&directory)? };
    write_terms(job, &directory, &fields, max_pending_count, &mut columns)?;
    let stored_merge = StoredFieldsMerger {
        runs: job.runs,
        mode: job.stored_fields_mode,
        field_count: 1 + u32::from(job.schema.stores_source),
        max_pending_count,
    };
    stored_merge.write_files(&directory, job.report_progress)?;
    write_metadata_columns(job, document_count, columns)?;
    if fields.iter().any(|field| field.norms.is_some()) {
        let mut writer = NormsWriter::create(&directory)?;
        for field in &fields {
            field.norms.iter().try_for_each(|norms| writer.write_field(field.info.number, norms))?;
        }
        writer.finish()?;
    }
    let metadata_fields = job.schema.list_metadata_fields();
    let infos: Vec<_> = metadata_fields.iter().chain(fields.iter().map(|field| field.info)).collect();
    lucene::write_field_infos(&directory, &infos)?;
    Ok(lucene::write_segment_info(&directory, job.stored_fields_mode)?)
}

fn load_present_fields<'a>(job: &SegmentJob<'a>) -> Result<Vec<PresentField<'a>>> {
    let mut fields = Vec::new();
    for (index, field) in job.schema.fields.iter().enumerate() {
        let all_sections = job.runs.iter().map(|run| run.fields[index]);
        let field_bytes: u64 = all_sections.clone().map(|sections| u64::from(sections.end - sections.norms)).sum();
        if field_bytes == 0 {
            continue;
        }
        let mut norms = (field.field_type == FieldType::Text).then(Vec::new);
        if let Some(norms) = &mut norms {
            for (run, sections) in job.runs.iter().zip(all_sections.clone()) {
                run.append_range(sections.norms..sections.entries, norms)?;
                norms.resize(run.end_document() as usize, ABSENT_NORM);
            }
        }
        let range_bytes = (RANGE_BYTES_PER_RUN * job.runs.len() as u64).max(field_bytes / RANGES_PER_FIELD);
        fields.push(PresentField {
            index,
            info: &field.info,
            document_count: all_sections.map(|sections| sections.document_count).sum(),
            norms,
            range_bytes: range_bytes.max(MIN_RANGE_BYTES),
        });
    }
    Ok(fields)
}

/// Writes the postings, the terms dictionary, the doc values and the points of `fields`.
fn write_terms(
    job: &SegmentJob,
    directory: &SegmentDirectory,
    fields: &[PresentField],
    max_pending_count: usize,
    columns: &mut ColumnFiles,
) -> Result<()> {
    let mut postings = PostingsFiles::create(directory, fields.iter().any(|field| field.norms.is_some()))?;
    let mut dictionary = TermsWriter::create(directory)?;
    let (&SegmentJob { runs, codec, output_directory, .. }, idle_mergers) = (job, Mutex::new(Vec::new()));
    let merge_range = |(field, range): (&PresentField, TermRange)| {
        let (info, norms) = (field.info, field.norms.as_deref());
        let context = FieldContext { runs, info, codec, norms, temporary_directory: output_directory };
        let mut merger: RangeMerger = idle_mergers.lock().pop().unwrap_or_default();
        let merged = merger.merge_range(&context, &range)?;
        idle_mergers.lock().push(merger);
        Ok((merged, range.new_bytes, range.end_term.is_none()))
    };
    // One stream for all fields, so that the pool continues with the next field while this thread finishes one.
    let ranges = fields.iter().flat_map(|field| {
        let mut planner = RangePlanner::new(runs, field.index, field.range_bytes);
        std::iter::from_fn(move || planner.plan_next_range().transpose()).map(move |range| Ok((field, range?)))
    });
    rayon::in_place_scope(|scope| {
        let mut merged_ranges = map_in_order(scope, ranges, max_pending_count, &merge_range);
        for field in fields {
            let mut terms =
                (field.info.index_options != IndexOptions::None).then(|| dictionary.begin_field(field.info));
            let mut column = (field.info.doc_values_type != DocValuesType::None).then(|| ColumnWriter::new(field.info));
            for result in merged_ranges.by_ref() {
                let (range, new_bytes, is_last) = result?;
                column.as_mut().map_or(Ok(()), |column| column.append_range(&range, columns))?;
                terms.as_mut().map_or(Ok(()), |terms| append_postings(range, terms, &mut postings))?;
                (job.report_progress)(new_bytes)?;
                if is_last {
                    break;
                }
            }
            terms.map_or(Ok(()), |terms| terms.finish(field.document_count))?;
            let segment_document_count = runs[runs.len() - 1].end_document();
            column.map_or(Ok(()), |column| column.finish(segment_document_count, field.document_count, columns))?;
        }
        Ok(postings.finish().and(dictionary.finish())?)
    })
}

fn append_postings(
    range: MergedRange,
    terms: &mut lucene::FieldTermsWriter,
    postings: &mut PostingsFiles,
) -> std::io::Result<()> {
    let (document_base, position_base) = postings.get_offsets();
    for (term, state) in range.iter_terms() {
        let document_offset = document_base + state.document_offset;
        terms.push_term(
            term,
            TermState { document_offset, position_offset: position_base + state.position_offset, ..state },
        )?;
    }
    postings.impact_limits.merge(range.impact_limits);
    range.document_bytes.drain_into(|bytes| postings.append_documents(bytes))?;
    range.position_bytes.drain_into(|bytes| postings.append_positions(bytes))
}

fn write_metadata_columns(job: &SegmentJob, document_count: u32, mut files: ColumnFiles) -> std::io::Result<()> {
    let mut tree = PointTreeWriter::new(size_of::<i64>());
    for document in 0..document_count {
        let sequence_number = job.first_sequence_number + u64::from(document) * job.sequence_step;
        files.points.push_point(&mut tree, &encode_long(sequence_number as i64), document)?;
    }
    files.points.finish_field(SEQUENCE_NUMBER, tree, document_count)?;
    files.doc_values.write_sequence(SEQUENCE_NUMBER, job.first_sequence_number as i64, job.sequence_step)?;
    files.doc_values.write_sequence(PRIMARY_TERM_NUMBER, 1, 0)?;
    files.doc_values.write_sequence(VERSION_NUMBER, 1, 0)?;
    files.points.finish().and(files.doc_values.finish())
}
