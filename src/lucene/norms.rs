//! Norms, `.nvd` and `.nvm`: the length of a text field in each document, in one byte.

use std::io;

use super::data_output::DataOutput;
use super::doc_id_set::write_doc_id_set;
use super::file::{SegmentDirectory, SegmentFile};

/// Marks a document without the field. As a norm it would mean two billion tokens.
pub const ABSENT_NORM: u8 = u8::MAX;
/// Lengths below this are exact. Above it, the excess is a float with a 3-bit mantissa.
const EXACT_LENGTH_COUNT: u32 = 24;

pub fn compute_norm(token_count: u32) -> u8 {
    let excess = token_count.saturating_sub(EXACT_LENGTH_COUNT);
    if excess < 8 {
        return token_count as u8;
    }
    let shift = excess.ilog2() - 3;
    (EXACT_LENGTH_COUNT + ((shift + 1) << 3 | (excess >> shift) & 7)) as u8
}

pub struct NormsWriter<'a> {
    data_file: SegmentFile<'a>,
    meta_file: SegmentFile<'a>,
}

impl<'a> NormsWriter<'a> {
    pub fn create(directory: &'a SegmentDirectory) -> io::Result<Self> {
        Ok(Self {
            data_file: directory.create_file(None, "nvd", "Lucene90NormsData", 0)?,
            meta_file: directory.create_file(None, "nvm", "Lucene90NormsMetadata", 0)?,
        })
    }

    /// `norms` has one entry for each document, and not all are [`ABSENT_NORM`].
    pub fn write_field(&mut self, field_number: u32, norms: &[u8]) -> io::Result<()> {
        let (meta, data_file) = (&mut self.meta_file.buffer, &mut self.data_file);
        meta.write_u32(field_number);
        let has_norm = |document| norms[document as usize] != ABSENT_NORM;
        let document_count = write_doc_id_set(meta, data_file, norms.len() as u32, has_norm);
        meta.write_u32(document_count);
        let values = norms.iter().copied().filter(|norm| *norm != ABSENT_NORM);
        let first_norm = values.clone().next().unwrap_or(0);
        if values.clone().all(|norm| norm == first_norm) {
            meta.push(0);
            meta.write_u64(i64::from(first_norm as i8) as u64);
        } else {
            meta.push(1);
            meta.write_u64(data_file.position());
            data_file.buffer.extend(values);
        }
        data_file.flush_if_full()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.meta_file.buffer.write_u32(u32::MAX);
        self.meta_file.finish().and(self.data_file.finish()).map(drop)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn norms_equal_those_that_the_node_stores() {
        let lengths = [0, 23, 24, 31, 32, 40, 41, 100, 1_000, 100_000];
        assert_eq!(lengths.map(super::compute_norm), [0, 23, 24, 31, 32, 40, 40, 57, 87, 140]);
    }
}
