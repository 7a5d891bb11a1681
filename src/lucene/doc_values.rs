//! Doc values, `.dvd` and `.dvm`: the columns that sorts and aggregations read.

use std::io;

use super::data_output::DataOutput;
use super::direct_packing::{select_bit_count, write_monotonic, write_packed};
use super::doc_id_set::write_doc_id_set;
use super::doc_values_terms::{ADDRESS_BLOCK_SHIFT, DocValuesTermsWriter};
use super::file::{SegmentDirectory, SegmentFile};

pub(super) const FORMAT_NAME: &str = "Lucene90";
const NUMERIC_CODE: u8 = 0;
const SORTED_SET_CODE: u8 = 3;
const SORTED_NUMERIC_CODE: u8 = 4;
/// A column with at most this many distinct numbers may be stored as indices into a table.
const MAX_TABLE_LEN: usize = 256;

/// The values of a field by document, as ordinals: indices into its sorted distinct values. It is not empty.
pub struct ValueColumn {
    /// For each document and for the end, the index of its first ordinal.
    pub starts: Vec<u32>,
    /// Ascending within each document.
    pub ordinals: Vec<u32>,
}

impl ValueColumn {
    fn is_multi_valued(&self) -> bool {
        self.starts.windows(2).any(|pair| pair[1] - pair[0] > 1)
    }
}

/// A stored integer `n` stands for `table[n]` if there is a table, and otherwise for `min + n * factor`.
struct NumberEncoding<'a> {
    table: Option<&'a [i64]>,
    min: i64,
    factor: u64,
    max_stored: u64,
}

pub struct DocValuesWriter<'a> {
    document_count: u32,
    data_file: SegmentFile<'a>,
    meta_file: SegmentFile<'a>,
}

impl<'a> DocValuesWriter<'a> {
    pub fn create(directory: &'a SegmentDirectory) -> io::Result<Self> {
        Ok(Self {
            document_count: directory.document_count,
            data_file: directory.create_file(Some(FORMAT_NAME), "dvd", "Lucene90DocValuesData", 0)?,
            meta_file: directory.create_file(Some(FORMAT_NAME), "dvm", "Lucene90DocValuesMetadata", 0)?,
        })
    }

    /// Writes a NUMERIC field whose value in document `n` is `first + n * step`.
    pub fn write_sequence(&mut self, field_number: u32, first: i64, step: u64) -> io::Result<()> {
        self.write_field_header(field_number, NUMERIC_CODE);
        write_doc_id_set(&mut self.meta_file.buffer, &mut self.data_file, self.document_count, |_| true);
        let max_stored = if step == 0 { 0 } else { u64::from(self.document_count) - 1 };
        let encoding = NumberEncoding { table: None, min: first, factor: step, max_stored };
        self.write_numbers(&encoding, (0..self.document_count).map(u64::from))
    }

    /// `numbers` are the distinct values, ascending.
    pub fn write_sorted_numeric(&mut self, field_number: u32, column: &ValueColumn, numbers: &[i64]) -> io::Result<()> {
        self.write_field_header(field_number, SORTED_NUMERIC_CODE);
        let document_count = self.write_documents(column);
        let (min, ordinals) = (numbers[0], column.ordinals.iter().copied());
        let factor = numbers.iter().fold(0, |factor, number| compute_gcd(number.abs_diff(min), factor)).max(1);
        let (max_quotient, max_ordinal) = (numbers[numbers.len() - 1].abs_diff(min) / factor, numbers.len() as u64 - 1);
        if numbers.len() <= MAX_TABLE_LEN && select_bit_count(max_ordinal) < select_bit_count(max_quotient) {
            let encoding = NumberEncoding { table: Some(numbers), min: 0, factor: 1, max_stored: max_ordinal };
            self.write_numbers(&encoding, ordinals.map(u64::from))?;
        } else {
            let encoding = NumberEncoding { table: None, min, factor, max_stored: max_quotient };
            self.write_numbers(&encoding, ordinals.map(|ordinal| numbers[ordinal as usize].abs_diff(min) / factor))?;
        }
        self.write_addresses(column, document_count)
    }

    /// Appends the next distinct value of a SORTED_SET field. Values arrive in order, before the field's column.
    pub fn push_term(&mut self, terms: &mut DocValuesTermsWriter, term: &[u8]) -> io::Result<()> {
        terms.push_term(term, &mut self.data_file)
    }

    pub fn write_sorted_set(
        &mut self,
        field_number: u32,
        column: &ValueColumn,
        terms: DocValuesTermsWriter,
    ) -> io::Result<()> {
        let encoding = NumberEncoding { table: None, min: 0, factor: 1, max_stored: terms.term_count() - 1 };
        let terms_meta = terms.finish(&mut self.data_file)?;
        self.write_field_header(field_number, SORTED_SET_CODE);
        let is_multi_valued = column.is_multi_valued();
        self.meta_file.buffer.push(is_multi_valued.into());
        let document_count = self.write_documents(column);
        self.write_numbers(&encoding, column.ordinals.iter().copied().map(u64::from))?;
        if is_multi_valued {
            self.write_addresses(column, document_count)?;
        }
        self.meta_file.buffer.extend_from_slice(&terms_meta);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.meta_file.buffer.write_u32(u32::MAX);
        self.meta_file.finish().and(self.data_file.finish()).map(drop)
    }

    fn write_field_header(&mut self, field_number: u32, type_code: u8) {
        self.meta_file.buffer.write_u32(field_number);
        self.meta_file.buffer.push(type_code);
    }

    /// Returns the number of documents that have a value.
    fn write_documents(&mut self, ValueColumn { starts, .. }: &ValueColumn) -> u32 {
        let has_value = |document| starts[document as usize] < starts[document as usize + 1];
        write_doc_id_set(&mut self.meta_file.buffer, &mut self.data_file, self.document_count, has_value)
    }

    fn write_numbers(
        &mut self,
        encoding: &NumberEncoding,
        stored: impl Iterator<Item = u64> + Clone,
    ) -> io::Result<()> {
        let (meta, start) = (&mut self.meta_file.buffer, self.data_file.position());
        meta.write_u64(stored.clone().count() as u64);
        meta.write_u32(encoding.table.map_or(u32::MAX, |table| table.len() as u32));
        encoding.table.unwrap_or_default().iter().for_each(|number| meta.write_u64(*number as u64));
        let bit_count = select_bit_count(encoding.max_stored);
        meta.push(bit_count as u8);
        write_packed(&mut self.data_file, stored, bit_count)?;
        // The last value is the offset of a jump table, which does not exist.
        for value in [encoding.min as u64, encoding.factor, start, self.data_file.position() - start, u64::MAX] {
            meta.write_u64(value);
        }
        Ok(())
    }

    fn write_addresses(&mut self, column: &ValueColumn, document_count: u32) -> io::Result<()> {
        let (meta, start) = (&mut self.meta_file.buffer, self.data_file.position());
        meta.write_u32(document_count);
        if column.ordinals.len() > document_count as usize {
            let mut addresses = column.starts.clone();
            addresses.dedup();
            meta.write_u64(start);
            meta.write_vint(ADDRESS_BLOCK_SHIFT.into());
            write_monotonic(meta, &mut self.data_file, &addresses, ADDRESS_BLOCK_SHIFT)?;
            meta.write_u64(self.data_file.position() - start);
        }
        Ok(())
    }
}

fn compute_gcd(left: u64, right: u64) -> u64 {
    if right == 0 { left } else { compute_gcd(right, left % right) }
}
