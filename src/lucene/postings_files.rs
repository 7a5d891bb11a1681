//! The `.doc`, `.pos` and `.psm` files, which receive the output of `PostingsEncoder`s.

use std::io::{self, Write};

use super::data_output::DataOutput;
use super::file::{SegmentDirectory, SegmentFile};
use super::postings::ImpactLimits;

pub struct PostingsFiles<'a> {
    /// The caller merges the limits of every encoder into this.
    pub impact_limits: ImpactLimits,
    document_file: SegmentFile<'a>,
    position_file: Option<SegmentFile<'a>>,
    meta_file: SegmentFile<'a>,
}

impl<'a> PostingsFiles<'a> {
    /// `has_positions` tells whether any field of the segment has positions.
    pub fn create(directory: &'a SegmentDirectory, has_positions: bool) -> io::Result<Self> {
        let format_name = directory.codec.name();
        let create_file = |extension, role| {
            directory.create_file(Some(format_name), extension, &format!("{format_name}PostingsWriter{role}"), 0)
        };
        Ok(Self {
            impact_limits: ImpactLimits::default(),
            document_file: create_file("doc", "Doc")?,
            position_file: has_positions.then(|| create_file("pos", "Pos")).transpose()?,
            meta_file: create_file("psm", "Meta")?,
        })
    }

    /// Returns the amounts to add to the document and position offsets of the encoder whose bytes are appended next.
    pub fn get_offsets(&self) -> (u64, u64) {
        (self.document_file.position(), self.position_file.as_ref().map_or(0, SegmentFile::position))
    }

    pub fn append_documents(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.document_file.write_all(bytes)
    }

    pub fn append_positions(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.position_file.as_mut().map_or(Ok(()), |file| file.write_all(bytes))
    }

    pub fn finish(mut self) -> io::Result<()> {
        let meta = &mut self.meta_file.buffer;
        self.impact_limits.0.as_flattened().iter().for_each(|limit| meta.write_u32(*limit as u32));
        for file in [Some(self.document_file), self.position_file].into_iter().flatten() {
            meta.write_u64(file.finish()?);
        }
        self.meta_file.finish().map(drop)
    }
}
