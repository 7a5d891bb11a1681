//! Collects the values of one field in a run as a flat list of term ids, and sorts that list into postings.

use std::ops::Range;

use anyhow::Result;

use super::run::FieldSections;
use super::run_entry::{OFFSET_BLOCK_SHIFT, OffsetBlock, write_entry};
use super::schema::FieldType;
use super::term_sort::TermGroups;
use super::term_table::{NO_TERM, TERM_PADDING, TermTable};
use super::values::encode_term;
use crate::analysis::Analyzer;
use crate::lucene::{ABSENT_NORM, DataOutput, compute_norm};

/// The unused positions between two values of a text field.
const POSITION_GAP: usize = 100;
/// A value up to this length is kept, so that it is not analysed again if the next value equals it.
const MAX_REPEATED_VALUE_BYTES: usize = 2048;
/// A merge rereads one page of each run for each range of terms, so the page size follows the size of the field.
const PAGES_PER_FIELD: usize = 4096;
const PAGE_BYTES: Range<usize> = 256..4096;
/// The memory for a token and for a distinct term, including their share of the sort and of the encoded run.
const BYTES_PER_TOKEN: usize = 13;
const BYTES_PER_TERM: usize = 64;

/// The tokens of one document that has the field.
struct DocumentTokens {
    document: u32,
    /// A range of `term_ids`.
    range: Range<usize>,
    /// The length of `range` without the gaps.
    token_count: usize,
}

pub struct FieldInverter {
    field_type: FieldType,
    table: TermTable,
    term_ids: Vec<u32>,
    documents: Vec<DocumentTokens>,
    previous_value: String,
    /// The range of `term_ids` that `previous_value` gave.
    previous_ids: Option<Range<usize>>,
    term: Vec<u8>,
}

impl FieldInverter {
    pub fn new(field_type: FieldType) -> Self {
        let (table, term_ids, documents, previous_value, previous_ids, term) = Default::default();
        Self { field_type, table, term_ids, documents, previous_value, previous_ids, term }
    }

    pub fn estimate_memory_bytes(&self) -> usize {
        BYTES_PER_TOKEN * self.term_ids.len()
            + BYTES_PER_TERM * self.table.id_limit()
            + 2 * self.table.long_term_bytes()
    }

    /// Documents arrive in order. Returns false if the value is ignored.
    pub fn add_value(&mut self, document: u32, value: &str, analyzer: &mut Analyzer) -> Result<bool> {
        let is_further_value = self.documents.last().is_some_and(|tokens| tokens.document == document);
        if is_further_value && self.field_type == FieldType::Text {
            self.term_ids.extend([NO_TERM; POSITION_GAP]);
        }
        let start = self.term_ids.len();
        match self.previous_ids.clone() {
            Some(range) if self.previous_value == value => self.term_ids.extend_from_within(range),
            _ => {
                if !self.append_term_ids(value, analyzer)? {
                    return Ok(false);
                }
                self.previous_value.clear();
                self.previous_ids = (value.len() <= MAX_REPEATED_VALUE_BYTES).then(|| {
                    self.previous_value.push_str(value);
                    start..self.term_ids.len()
                });
            }
        }
        if !is_further_value {
            self.documents.push(DocumentTokens { document, range: start..start, token_count: 0 });
        }
        let tokens = self.documents.last_mut().expect("the document has an element");
        tokens.range.end = self.term_ids.len();
        tokens.token_count += self.term_ids.len() - start;
        Ok(true)
    }

    /// Returns false if the value is ignored.
    fn append_term_ids(&mut self, value: &str, analyzer: &mut Analyzer) -> Result<bool> {
        if self.field_type == FieldType::Text {
            analyzer.analyze(value, |tokens| self.table.intern_tokens(tokens, &mut self.term_ids));
            return Ok(true);
        }
        self.term.clear();
        if !encode_term(self.field_type, value, &mut self.term)? {
            return Ok(false);
        }
        let len = self.term.len();
        self.term.extend([0; TERM_PADDING]);
        self.term_ids.push(self.table.intern_term(&self.term, len));
        Ok(true)
    }

    /// Returns the term that was added last. The field must not be text.
    pub fn get_last_term(&self) -> &[u8] {
        self.table.get_term(self.term_ids[self.term_ids.len() - 1])
    }

    /// Appends the field's sections to `run`, and clears the field. The run has `document_count` documents.
    pub fn write_sections(
        &mut self,
        document_count: usize,
        groups: &mut TermGroups,
        run: &mut Vec<u8>,
    ) -> FieldSections {
        let norms = run.len();
        if self.field_type == FieldType::Text && !self.documents.is_empty() {
            run.resize(norms + document_count, ABSENT_NORM);
            for tokens in &self.documents {
                run[norms + tokens.document as usize] = compute_norm(tokens.token_count as u32);
            }
        }
        let entries = run.len();
        let page_index = self.write_entries(groups, run);
        run.extend_from_slice(&page_index);
        let sections = FieldSections {
            document_count: self.documents.iter().filter(|tokens| tokens.token_count > 0).count() as u32,
            norms: norms as u32,
            entries: entries as u32,
            page_index: (run.len() - page_index.len()) as u32,
            end: run.len() as u32,
        };
        self.table.clear();
        self.term_ids.clear();
        self.documents.clear();
        self.previous_ids = None;
        sections
    }

    /// Returns the page index.
    fn write_entries(&self, groups: &mut TermGroups, run: &mut Vec<u8>) -> Vec<u8> {
        // Each token gets an offset, from which one lookup gives both its document and its position.
        let mut blocks = Vec::new();
        let slices = self.documents.iter().map(|tokens| {
            let start = (blocks.len() as u32) << OFFSET_BLOCK_SHIFT;
            let block_count = tokens.range.len().div_ceil(1 << OFFSET_BLOCK_SHIFT);
            blocks.resize(blocks.len() + block_count, OffsetBlock { document: tokens.document, start });
            (start, &self.term_ids[tokens.range.clone()])
        });
        groups.group_items(&self.table, &self.term_ids, slices);

        let page_bytes = (self.estimate_memory_bytes() / 3 / PAGES_PER_FIELD).clamp(PAGE_BYTES.start, PAGE_BYTES.end);
        let mut page_index = Vec::new();
        let mut push_page = |range: Range<usize>, first_id, entry_count| {
            if entry_count > 0 {
                page_index.write_vint((range.len() as u64) << 1 | u64::from(entry_count == 1));
                page_index.write_bytes(self.table.get_term(first_id));
            }
        };
        let (mut page_start, mut first_id, mut entry_count) = (run.len(), NO_TERM, 0);
        for (id, offsets) in groups.iter_groups() {
            let entry_start = run.len();
            write_entry(self.table.get_term(id), offsets, &blocks, run);
            // An entry that is larger than a page thus has a page of its own.
            if run.len() - page_start > page_bytes || entry_count == 0 {
                push_page(page_start..entry_start, first_id, entry_count);
                (page_start, first_id, entry_count) = (entry_start, id, 0);
            }
            entry_count += 1;
        }
        push_page(page_start..run.len(), first_id, entry_count);
        page_index
    }
}
