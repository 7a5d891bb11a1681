//! Field infos, `.fnm`: the name and number of each field of a segment, and the structures that it has.

use std::io;

use super::data_output::DataOutput;
use super::doc_values;
use super::file::SegmentDirectory;

const OMIT_NORMS_FLAG: u8 = 2;

/// The discriminants are the stored codes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum IndexOptions {
    #[default]
    None = 0,
    Documents = 1,
    /// Documents, frequencies and positions. Only such a field has norms.
    Positions = 3,
}

/// The discriminants are the stored codes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum DocValuesType {
    #[default]
    None = 0,
    Numeric = 1,
    SortedSet = 4,
    SortedNumeric = 5,
}

#[derive(Clone, Debug, Default)]
pub struct FieldInfo {
    pub name: String,
    pub number: u32,
    pub index_options: IndexOptions,
    pub doc_values_type: DocValuesType,
    /// The length of a point in bytes, if the field has points.
    pub point_len: Option<usize>,
}

pub fn write_field_infos(directory: &SegmentDirectory, fields: &[&FieldInfo]) -> io::Result<()> {
    let mut file = directory.create_file(None, "fnm", "Lucene94FieldInfos", 2)?;
    let output = &mut file.buffer;
    output.write_vint(fields.len() as u64);
    for field in fields {
        output.write_bytes(field.name.as_bytes());
        output.write_vint(field.number.into());
        let flags = if field.index_options == IndexOptions::Documents { OMIT_NORMS_FLAG } else { 0 };
        // The doc values have no skip index, and the generation -1 because they were never updated.
        output.extend([flags, field.index_options as u8, field.doc_values_type as u8, 0]);
        output.write_u64(u64::MAX);
        let mut attributes = Vec::new();
        if field.index_options != IndexOptions::None {
            attributes.push(("PerFieldPostingsFormat.format", directory.codec.name()));
            attributes.push(("PerFieldPostingsFormat.suffix", "0"));
        }
        if field.doc_values_type != DocValuesType::None {
            attributes.push(("PerFieldDocValuesFormat.format", doc_values::FORMAT_NAME));
            attributes.push(("PerFieldDocValuesFormat.suffix", "0"));
        }
        output.write_string_map(&attributes);
        match field.point_len {
            Some(point_len) => output.extend([1, 1, point_len as u8]),
            None => output.push(0),
        }
        // No vector dimensions, with the default encoding and similarity.
        output.extend([0, 1, 0]);
    }
    file.finish().map(drop)
}
