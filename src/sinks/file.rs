//! The sink of `export`: writes documents in order as NDJSON, optionally compressed in parallel with gzip or zstd.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::str::FromStr;

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::gzip;
use crate::pipeline::{Document, Sink, SinkConfig, WriteRequest, WriteStatus};
use crate::progress::Bottleneck;

const BATCH_BYTES: u64 = 4 << 20;
/// The uncompressed size of one gzip member or zstd frame. Members are compressed independently, on all cores.
const MEMBER_BYTES: usize = 256 << 10;
const ZSTD_LEVEL: i32 = 1;

#[derive(Clone, Copy)]
pub enum OutputCompression {
    Gzip,
    Zstd,
}

impl OutputCompression {
    /// Returns one gzip member or zstd frame. Both formats allow concatenation.
    fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip => Ok(gzip::compress(bytes)),
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
                compressor.include_checksum(true)?;
                let mut frame = compressor.compress(bytes)?;
                frame.shrink_to_fit();
                Ok(frame)
            }
        }
    }
}

/// The value of `--format`.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputFormat {
    /// An action line before each document, as in a `_bulk` request.
    Bulk,
    Docs,
}

impl FromStr for OutputFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "bulk" => Ok(Self::Bulk),
            "docs" => Ok(Self::Docs),
            _ => Err("expected bulk or docs".into()),
        }
    }
}

pub struct FileSink {
    pub file: File,
    /// The path or `stdout`, for messages.
    pub name: String,
    pub format: OutputFormat,
    pub compression: Option<OutputCompression>,
}

impl FileSink {
    fn iter_parts<'a>(&self, documents: &[Document<'a>]) -> impl Iterator<Item = &'a [u8]> {
        documents.iter().flat_map(if self.format == OutputFormat::Bulk {
            Document::bulk_parts
        } else {
            Document::source_parts
        })
    }

    /// For an output with no documents: a file of 0 bytes is neither valid gzip nor valid zstd.
    pub fn write_empty_member(&self) -> Result<()> {
        self.compression
            .map_or(Ok(()), |compression| self.write_slices(&mut [IoSlice::new(&compression.compress(b"")?)]))
    }

    fn write_slices(&self, mut slices: &mut [IoSlice]) -> Result<()> {
        while !slices.is_empty() {
            match (&self.file).write_vectored(slices) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => {
                    IoSlice::advance_slices(&mut slices, result.with_context(|| format!("cannot write {}", self.name))?)
                }
            }
        }
        Ok(())
    }
}

/// Groups `parts` into about [`MEMBER_BYTES`] each. A larger part is split, so that it is never copied as a whole.
fn group_into_members<'a>(parts: impl Iterator<Item = &'a [u8]>) -> Vec<Vec<&'a [u8]>> {
    let (mut groups, mut group_len) = (Vec::<Vec<_>>::new(), 0);
    for slice in parts.flat_map(|part| part.chunks(MEMBER_BYTES)) {
        match groups.last_mut().filter(|_| group_len < MEMBER_BYTES) {
            Some(group) => group.push(slice),
            None => {
                groups.push(vec![slice]);
                group_len = 0;
            }
        }
        group_len += slice.len();
    }
    groups
}

impl Sink for FileSink {
    fn config(&self) -> SinkConfig<'_> {
        let max_batch_bytes = if self.compression.is_some() {
            BATCH_BYTES.max((4 * MEMBER_BYTES * rayon::current_num_threads()) as u64)
        } else {
            BATCH_BYTES
        };
        SinkConfig::sequential(&self.name, max_batch_bytes)
    }

    fn get_bottleneck(&self) -> Bottleneck {
        Bottleneck::Output
    }

    fn write_batch(&self, WriteRequest { documents, .. }: &WriteRequest) -> Result<Vec<WriteStatus>> {
        if let Some(compression) = self.compression {
            let groups = group_into_members(self.iter_parts(documents));
            let members = groups.par_iter().map(|slices| compression.compress(&slices.concat()));
            let members = members.collect::<io::Result<Vec<_>>>()?;
            self.write_slices(&mut members.iter().map(|member| IoSlice::new(member)).collect::<Vec<_>>())?;
        } else {
            self.write_slices(&mut self.iter_parts(documents).map(IoSlice::new).collect::<Vec<_>>())?;
        }
        Ok(vec![WriteStatus::Created; documents.len()])
    }
}
