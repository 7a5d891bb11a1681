//! The segment info, `.si`: a segment's version, size and files. It is written last.

use std::io;

use serde::{Deserialize, Serialize};

use super::data_output::DataOutput;
use super::file::{FileInfo, SegmentDirectory};
use super::stored_fields::StoredFieldsMode;

/// A finished segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentInfo {
    pub name: String,
    /// The high and the low half of its 128-bit id.
    pub(super) id: [u64; 2],
    pub document_count: u32,
    pub files: Vec<FileInfo>,
}

pub fn write_segment_info(directory: &SegmentDirectory, mode: StoredFieldsMode) -> io::Result<SegmentInfo> {
    let mut file = directory.create_file(None, "si", "Lucene90SegmentInfo", 0)?;
    let (output, version) = (&mut file.buffer, directory.codec.lucene_version());
    version.into_iter().for_each(|part| output.write_u32(part));
    // The oldest version that contributed a document is known, and is the same.
    output.push(1);
    version.into_iter().for_each(|part| output.write_u32(part));
    output.write_u32(directory.document_count);
    // It is not a compound file, and has no document blocks.
    output.extend([0xff, 0xff]);
    output.write_string_map(&[("source", env!("CARGO_PKG_NAME"))]);
    let mut names: Vec<_> = directory.list_files().into_iter().map(|file| file.name).collect();
    names.push(format!("{}.si", directory.name));
    output.write_vint(names.len() as u64);
    names.iter().for_each(|name| output.write_bytes(name.as_bytes()));
    output.write_string_map(&[("Lucene90StoredFieldsFormat.mode", mode.name())]);
    // The number of index sort fields.
    output.write_vint(0);
    file.finish()?;
    Ok(SegmentInfo {
        name: directory.name.clone(),
        id: [(directory.id >> 64) as u64, directory.id as u64],
        document_count: directory.document_count,
        files: directory.list_files(),
    })
}
