//! Merges one range of terms from all runs, and encodes its postings. Ranges are merged in parallel.
//!
//! Equal terms are found by hashing, so the cost of an entry does not depend on the number of runs.

use std::io;
use std::path::Path;

use super::overflow_buffer::OverflowBuffer;
use super::run::Run;
use super::run_entry::RunEntry;
use super::term_ranges::{RunSlice, TermRange};
use super::term_sort::TermGroups;
use super::term_table::{TERM_PADDING, TermTable};
use crate::analysis::{TokenBlock, TokenSpan};
use crate::lucene::{Codec, DocValuesType, FieldInfo, ImpactLimits, IndexOptions, PostingsEncoder, TermState};

/// A term's postings are encoded whenever this many are decoded, so that they are still in the cache.
const MAX_PENDING_COUNT: usize = 4096;

#[derive(Default)]
pub struct MergedRange {
    /// The terms, concatenated.
    term_bytes: Vec<u8>,
    /// The length and the state of each term. Its offsets are relative to this range.
    terms: Vec<(u16, TermState)>,
    pub document_bytes: OverflowBuffer,
    pub position_bytes: OverflowBuffer,
    pub impact_limits: ImpactLimits,
    /// The documents of each term, concatenated. Empty for a field without doc values.
    pub documents: Vec<u32>,
}

impl MergedRange {
    pub fn iter_terms(&self) -> impl Iterator<Item = (&[u8], TermState)> {
        let mut term_bytes = &self.term_bytes[..];
        self.terms.iter().filter_map(move |(len, state)| Some((term_bytes.split_off(..usize::from(*len))?, *state)))
    }
}

/// The inputs that are the same for all ranges of a field.
pub struct FieldContext<'a> {
    pub runs: &'a [Run<'a>],
    pub info: &'a FieldInfo,
    pub codec: Codec,
    pub norms: Option<&'a [u8]>,
    pub temporary_directory: &'a Path,
}

/// Its buffers are reused for each range.
#[derive(Default)]
pub struct RangeMerger {
    input: Vec<u8>,
    /// For each entry in the range: its offset in `input` and its run's first document, its term, and that term's id.
    entries: Vec<(u32, u32)>,
    term_spans: Vec<TokenSpan>,
    term_ids: Vec<u32>,
    table: TermTable,
    groups: TermGroups,
}

impl RangeMerger {
    pub fn merge_range(&mut self, field: &FieldContext, range: &TermRange) -> io::Result<MergedRange> {
        let mut writer = RangeWriter {
            field,
            encoder: PostingsEncoder::new(field.codec, field.norms),
            output: MergedRange::default(),
            term_start: 0,
        };
        if range.is_single_term {
            for slice in &range.slices {
                self.load_slices(field.runs, range, std::slice::from_ref(slice))?;
                (0..self.entries.len()).try_for_each(|index| self.push_entry(index, &mut writer))?;
            }
            writer.finish_term(&range.first_term);
        } else {
            self.load_slices(field.runs, range, &range.slices)?;
            self.table.clear();
            self.term_ids.clear();
            for spans in self.term_spans.chunks(256) {
                self.table.intern_tokens(TokenBlock { bytes: &self.input, spans }, &mut self.term_ids);
            }
            self.groups.group_items(&self.table, &self.term_ids, [(0, &self.term_ids[..])].into_iter());
            writer.output.terms.reserve_exact(self.table.id_limit());
            for (id, indices) in self.groups.iter_groups() {
                indices.iter().try_for_each(|index| self.push_entry(*index as usize, &mut writer))?;
                writer.finish_term(self.table.get_term(id));
            }
        }
        let RangeWriter { encoder, mut output, .. } = writer;
        (output.document_bytes.tail, output.position_bytes.tail) = (encoder.document_bytes, encoder.position_bytes);
        Ok(MergedRange { impact_limits: encoder.impact_limits, ..output })
    }

    /// Reads `slices`, and lists their entries that are in `range`.
    fn load_slices(&mut self, runs: &[Run], range: &TermRange, slices: &[RunSlice]) -> io::Result<()> {
        let input_len = slices.iter().map(|slice| slice.bytes.len()).sum::<usize>() + TERM_PADDING;
        self.input.resize(self.input.len().max(input_len), 0);
        self.entries.clear();
        self.term_spans.clear();
        let mut start = 0;
        for slice in slices {
            let (run, end) = (&runs[slice.run_index], start + slice.bytes.len());
            run.read_exact(slice.bytes.start, &mut self.input[start..end])?;
            let last_page_start = start + (slice.last_page_start - slice.bytes.start) as usize;
            let (mut offset, mut has_started) = (std::mem::replace(&mut start, end), false);
            while offset < end {
                let (entry_offset, (entry, term_offset)) = (offset, RunEntry::read(&self.input, &mut offset));
                if entry_offset >= last_page_start && range.end_term.as_deref().is_some_and(|end| entry.term >= end) {
                    break;
                }
                has_started = has_started || *entry.term >= *range.first_term;
                if has_started {
                    self.entries.push((entry_offset as u32, run.first_document));
                    self.term_spans.push(TokenSpan { start: term_offset as u32, length: entry.term.len() as u32 });
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn push_entry(&self, index: usize, writer: &mut RangeWriter) -> io::Result<()> {
        let (offset, first_document) = self.entries[index];
        writer.push_postings(&RunEntry::read(&self.input, &mut (offset as usize)).0, first_document)
    }
}

struct RangeWriter<'a> {
    field: &'a FieldContext<'a>,
    encoder: PostingsEncoder<'a>,
    output: MergedRange,
    /// The index of the current term's first document in `output.documents`.
    term_start: usize,
}

impl RangeWriter<'_> {
    #[inline(always)]
    fn push_postings(&mut self, entry: &RunEntry, first_document: u32) -> io::Result<()> {
        let (pending, info) = (&mut self.encoder.pending, self.field.info);
        let initial_len = pending.documents.len();
        entry.append_postings(first_document, info.index_options == IndexOptions::Positions, pending);
        if info.doc_values_type != DocValuesType::None {
            self.output.documents.extend_from_slice(&pending.documents[initial_len..]);
        }
        if info.index_options == IndexOptions::None {
            pending.documents.clear();
        } else if pending.documents.len() + pending.positions.len() >= MAX_PENDING_COUNT {
            self.encoder.encode_full_blocks();
            let directory = self.field.temporary_directory;
            self.output.document_bytes.take_if_large(&mut self.encoder.document_bytes, directory)?;
            self.output.position_bytes.take_if_large(&mut self.encoder.position_bytes, directory)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn finish_term(&mut self, term: &[u8]) {
        let start = std::mem::replace(&mut self.term_start, self.output.documents.len());
        let state = match self.field.info.index_options {
            IndexOptions::None => {
                TermState { document_count: (self.term_start - start) as u32, ..TermState::default() }
            }
            _ => self.encoder.finish_term(),
        };
        self.output.term_bytes.extend_from_slice(term);
        self.output.terms.push((term.len() as u16, state));
    }
}
