//! Stored fields, `.fdt`, `.fdx` and `.fdm`: the documents' `_id` and `_source`, compressed in chunks.
//!
//! A chunk is divided into blocks, so that reading one document decompresses little else.

use std::cell::RefCell;
use std::io::{self, Write};

use libdeflater::{CompressionLvl, Compressor};

use super::data_output::DataOutput;
use super::direct_packing::write_monotonic;
use super::file::{SegmentDirectory, SegmentFile};

const FORMAT_VERSION: u32 = 1;
const INDEX_BLOCK_SHIFT: u32 = 10;
const BINARY_TYPE_CODE: u64 = 1;
/// An LZ4 chunk starts with a dictionary of half the size of a block.
const LZ4_BLOCK_COUNT: usize = 10;
/// libdeflate cannot use a preset dictionary. Blocks a third larger than Lucene's make up for that.
const DEFLATE_BLOCK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoredFieldsMode {
    BestSpeed,
    BestCompression,
}

impl StoredFieldsMode {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::BestSpeed => "BEST_SPEED",
            Self::BestCompression => "BEST_COMPRESSION",
        }
    }

    /// Returns the size in bytes and in documents at which a chunk is complete.
    fn get_chunk_limits(self) -> (usize, usize) {
        match self {
            Self::BestSpeed => (80 << 10, 1024),
            Self::BestCompression => (480 << 10, 4096),
        }
    }

    /// A chunk ends with the first document that makes this true, or with the segment's last one.
    pub fn is_chunk_complete(self, document_count: usize, byte_count: usize) -> bool {
        let (max_bytes, max_document_count) = self.get_chunk_limits();
        byte_count >= max_bytes || document_count >= max_document_count
    }
}

/// Appends a binary field, the concatenation of `parts`, to a serialized document.
pub fn write_stored_binary(output: &mut Vec<u8>, field_number: u32, parts: &[&[u8]]) {
    output.write_vint(u64::from(field_number) << 3 | BINARY_TYPE_CODE);
    output.write_vint(parts.iter().map(|part| part.len() as u64).sum());
    parts.iter().for_each(|part| output.extend_from_slice(part));
}

/// Compresses consecutive serialized documents of `field_count` fields each. Chunks can be encoded in parallel.
pub fn encode_chunk(
    mode: StoredFieldsMode,
    first_document: u32,
    field_count: u32,
    lengths: &[u32],
    bytes: &[u8],
) -> Vec<u8> {
    let (mut output, chunk_bytes) = (Vec::with_capacity(bytes.len()), mode.get_chunk_limits().0);
    let (is_incomplete, is_sliced) =
        (!mode.is_chunk_complete(lengths.len(), bytes.len()), bytes.len() >= 2 * chunk_bytes);
    output.write_vint(first_document.into());
    output.write_vint((lengths.len() as u64) << 2 | u64::from(is_incomplete) << 1 | u64::from(is_sliced));
    write_integers(&mut output, &vec![field_count; lengths.len()]);
    write_integers(&mut output, lengths);
    for slice in bytes.chunks(if is_sliced { chunk_bytes } else { bytes.len() }) {
        match mode {
            StoredFieldsMode::BestSpeed => compress_lz4(slice, &mut output),
            StoredFieldsMode::BestCompression => compress_deflate(slice, &mut output),
        }
    }
    output
}

fn write_integers(output: &mut Vec<u8>, values: &[u32]) {
    if values.iter().all(|value| *value == values[0]) {
        if values.len() > 1 {
            output.push(0);
        }
        return output.write_vint(values[0].into());
    }
    let bit_count = (values.iter().fold(0xff, |bits, value| bits | value).ilog2() as usize + 1).next_power_of_two();
    output.push(bit_count as u8);
    // Each whole block of 128 values is transposed: a word takes one value from each part of the block.
    let (blocks, rest) = values.as_chunks::<128>();
    for block in blocks {
        for word_index in 0..2 * bit_count {
            let column = block[word_index..].iter().step_by(2 * bit_count);
            output.write_u64(column.fold(0, |word, value| word << bit_count | u64::from(*value)));
        }
    }
    rest.iter().for_each(|value| output.write_uint((*value).into(), bit_count / 8));
}

fn compress_lz4(bytes: &[u8], output: &mut Vec<u8>) {
    let (dictionary, rest) = bytes.split_at(bytes.len() / (2 * LZ4_BLOCK_COUNT));
    let block_len = rest.len().div_ceil(LZ4_BLOCK_COUNT);
    output.write_vint(dictionary.len() as u64);
    output.write_vint(block_len as u64);
    let mut blocks = vec![lz4_flex::block::compress(dictionary)];
    blocks.extend(rest.chunks(block_len).map(|block| lz4_flex::block::compress_with_dict(block, dictionary)));
    blocks.iter().for_each(|block| output.write_vint(block.len() as u64));
    blocks.iter().for_each(|block| output.extend_from_slice(block));
}

fn compress_deflate(bytes: &[u8], output: &mut Vec<u8>) {
    thread_local! {
        static COMPRESSOR: RefCell<Compressor> = RefCell::new(Compressor::new(CompressionLvl::default()));
    }
    let block_len = bytes.len().div_ceil(bytes.len().div_ceil(DEFLATE_BLOCK_BYTES));
    // The dictionary is empty, and so is its compressed form.
    [0, block_len as u64, 0].into_iter().for_each(|length| output.write_vint(length));
    COMPRESSOR.with_borrow_mut(|compressor| {
        let mut compressed = vec![0; compressor.deflate_compress_bound(block_len)];
        for block in bytes.chunks(block_len) {
            let length = compressor.deflate_compress(block, &mut compressed).expect("the output has the maximum size");
            output.write_bytes(&compressed[..length]);
        }
    });
}

pub struct StoredFieldsWriter<'a> {
    directory: &'a SegmentDirectory,
    mode: StoredFieldsMode,
    data_file: SegmentFile<'a>,
    /// For each chunk and for the end, the first document and the file offset.
    first_documents: Vec<u32>,
    offsets: Vec<u64>,
    /// The number of documents in the last chunk if it is incomplete, else 0.
    incomplete_len: usize,
}

impl<'a> StoredFieldsWriter<'a> {
    pub fn create(directory: &'a SegmentDirectory, mode: StoredFieldsMode) -> io::Result<Self> {
        let codec_name = match mode {
            StoredFieldsMode::BestSpeed => "Lucene90StoredFieldsFastData",
            StoredFieldsMode::BestCompression => "Lucene90StoredFieldsHighData",
        };
        let data_file = directory.create_file(None, "fdt", codec_name, FORMAT_VERSION)?;
        let offsets = vec![data_file.position()];
        Ok(Self { directory, mode, data_file, first_documents: vec![0], offsets, incomplete_len: 0 })
    }

    /// `chunk` is the result of [`encode_chunk`] for the next documents, which have the sizes `lengths`.
    pub fn append_chunk(&mut self, chunk: &[u8], lengths: &[u32]) -> io::Result<()> {
        self.data_file.write_all(chunk)?;
        self.first_documents.push(self.first_documents[self.first_documents.len() - 1] + lengths.len() as u32);
        self.offsets.push(self.data_file.position());
        let is_complete = self.mode.is_chunk_complete(lengths.len(), lengths.iter().sum::<u32>() as usize);
        self.incomplete_len = if is_complete { 0 } else { lengths.len() };
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        let mut index_file = self.directory.create_file(None, "fdx", "Lucene90FieldsIndexIdx", 0)?;
        let mut meta_file = self.directory.create_file(None, "fdm", "Lucene90FieldsIndexMeta", FORMAT_VERSION)?;
        let meta = &mut meta_file.buffer;
        meta.write_vint(self.mode.get_chunk_limits().0 as u64);
        for value in [self.directory.document_count, INDEX_BLOCK_SHIFT, self.offsets.len() as u32] {
            meta.write_u32(value);
        }
        meta.write_u64(index_file.position());
        write_monotonic(meta, &mut index_file, &self.first_documents, INDEX_BLOCK_SHIFT)?;
        meta.write_u64(index_file.position());
        write_monotonic(meta, &mut index_file, &self.offsets, INDEX_BLOCK_SHIFT)?;
        meta.write_u64(index_file.position());
        meta.write_u64(self.data_file.position());
        for count in [self.offsets.len() - 1, self.incomplete_len.min(1), self.incomplete_len] {
            meta.write_vint(count as u64);
        }
        self.data_file.finish().and(index_file.finish()).and(meta_file.finish()).map(drop)
    }
}
