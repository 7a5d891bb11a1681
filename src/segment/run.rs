//! The layout of a run, and reading one from the file that contains it.
//!
//! ```text
//! header           32-bit integers: the document count, the offset of the stored lengths, and `FieldSections` by field
//! for each field   norms: one byte per document, for a text field
//!                  entries: the terms in order, with their postings (see `run_entry.rs`), in pages
//!                  page index: for each page, its length, whether it has one entry, and its first term
//! stored lengths   a 32-bit integer per document
//! stored fields    uncompressed
//! ```

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::schema::Schema;
use crate::lucene::DataOutput;

/// The offsets are relative to the run. A field that no document has is empty.
#[derive(Clone, Copy)]
pub(super) struct FieldSections {
    /// The number of documents with at least one term.
    pub document_count: u32,
    pub norms: u32,
    pub entries: u32,
    pub page_index: u32,
    pub end: u32,
}

pub(super) fn compute_header_len(schema: &Schema) -> usize {
    4 * (2 + 5 * schema.fields.len())
}

pub(super) fn encode_header(document_count: u32, stored_offset: u32, fields: &[FieldSections]) -> Vec<u8> {
    let mut header = Vec::new();
    header.write_u32(document_count);
    header.write_u32(stored_offset);
    for &FieldSections { document_count, norms, entries, page_index, end } in fields {
        [document_count, norms, entries, page_index, end].into_iter().for_each(|value| header.write_u32(value));
    }
    header
}

pub struct Run<'a> {
    file: &'a File,
    offset: u64,
    pub(super) document_count: u32,
    /// The number of its first document in the segment.
    pub(super) first_document: u32,
    pub(super) stored_offset: u32,
    pub(super) fields: Vec<FieldSections>,
}

impl<'a> Run<'a> {
    /// Opens the consecutive runs of one segment, which are at `offsets` in `file`.
    pub fn open_all(file: &'a File, offsets: &[u64], schema: &Schema) -> io::Result<Vec<Self>> {
        let (mut header, mut next_document) = (vec![0; compute_header_len(schema)], 0);
        let open_run = |&offset: &u64| {
            file.read_exact_at(&mut header, offset)?;
            let values = decode_integers(&header);
            let fields = values[2..].as_chunks().0.iter().map(|&[document_count, norms, entries, page_index, end]| {
                FieldSections { document_count, norms, entries, page_index, end }
            });
            let (document_count, stored_offset, first_document) = (values[0], values[1], next_document);
            next_document += document_count;
            Ok(Self { file, offset, document_count, first_document, stored_offset, fields: fields.collect() })
        };
        offsets.iter().map(open_run).collect()
    }

    /// Returns the number of documents in this run and the earlier ones.
    pub fn end_document(&self) -> u32 {
        self.first_document + self.document_count
    }

    pub(super) fn read_exact(&self, offset: u32, output: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(output, self.offset + u64::from(offset))
    }

    pub(super) fn append_range(&self, range: Range<u32>, output: &mut Vec<u8>) -> io::Result<()> {
        let start = output.len();
        output.resize(start + range.len(), 0);
        self.read_exact(range.start, &mut output[start..])
    }
}

pub(super) fn decode_integers(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)).collect()
}

/// Reads an integer that `DataOutput::write_vint` wrote at `offset`, and advances `offset`.
#[inline(always)]
pub(super) fn read_vint(bytes: &[u8], offset: &mut usize) -> usize {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = bytes[*offset];
        *offset += 1;
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return value;
        }
        shift += 7;
    }
}
