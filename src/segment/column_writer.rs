//! Writes the doc values and the points of one field from its merged terms.
//!
//! Terms arrive in the order of points and of ordinals, so only the column of ordinals needs a sort, by document.

use std::io;

use super::range_merger::MergedRange;
use super::values::decode_long;
use crate::lucene::{
    DocValuesTermsWriter, DocValuesType, DocValuesWriter, FieldInfo, PointTreeWriter, PointsWriter, ValueColumn,
};

/// The files that all fields of a segment share.
pub struct ColumnFiles<'a> {
    pub doc_values: DocValuesWriter<'a>,
    pub points: PointsWriter<'a>,
}

pub struct ColumnWriter<'a> {
    info: &'a FieldInfo,
    /// The documents of each term, concatenated, and their count for each term.
    documents: Vec<u32>,
    document_counts: Vec<u32>,
    /// The distinct values: numbers or terms, depending on the field's type.
    numbers: Vec<i64>,
    terms: DocValuesTermsWriter,
    tree: Option<PointTreeWriter>,
}

impl<'a> ColumnWriter<'a> {
    pub fn new(info: &'a FieldInfo) -> Self {
        let (documents, document_counts, numbers, terms) = Default::default();
        Self { info, documents, document_counts, numbers, terms, tree: info.point_len.map(PointTreeWriter::new) }
    }

    pub fn append_range(&mut self, range: &MergedRange, files: &mut ColumnFiles) -> io::Result<()> {
        let mut documents = range.documents.iter();
        for (term, state) in range.iter_terms() {
            self.document_counts.push(state.document_count);
            match self.info.doc_values_type {
                DocValuesType::SortedNumeric => self.numbers.push(decode_long(term)),
                _ => files.doc_values.push_term(&mut self.terms, term)?,
            }
            if let Some(tree) = &mut self.tree {
                let mut documents = documents.by_ref().take(state.document_count as usize);
                documents.try_for_each(|document| files.points.push_point(tree, term, *document))?;
            }
        }
        self.documents.extend_from_slice(&range.documents);
        Ok(())
    }

    /// The segment has `segment_document_count` documents, of which `document_count` have this field.
    pub fn finish(self, segment_document_count: u32, document_count: u32, files: &mut ColumnFiles) -> io::Result<()> {
        if let Some(tree) = self.tree {
            files.points.finish_field(self.info.number, tree, document_count)?;
        }
        // A counting sort. While it fills the ordinals, the entry of the next document is a document's cursor.
        let mut starts = vec![0; segment_document_count as usize + 1];
        self.documents.iter().for_each(|document| starts[*document as usize + 1] += 1);
        starts.iter_mut().fold(0, |sum, start| sum + std::mem::replace(start, sum));
        let (mut ordinals, mut documents) = (vec![0; self.documents.len()], self.documents.into_iter());
        for (ordinal, count) in self.document_counts.into_iter().enumerate() {
            for document in documents.by_ref().take(count as usize) {
                let cursor = &mut starts[document as usize + 1];
                ordinals[*cursor as usize] = ordinal as u32;
                *cursor += 1;
            }
        }
        let (number, column) = (self.info.number, ValueColumn { starts, ordinals });
        match self.info.doc_values_type {
            DocValuesType::SortedNumeric => files.doc_values.write_sorted_numeric(number, &column, &self.numbers),
            _ => files.doc_values.write_sorted_set(number, &column, self.terms),
        }
    }
}
