//! Writes ARC, zstd and zip files, independently of the binary's readers.

use std::io::Write;

use super::warc::Record;

/// Returns the parts of an ARC file: its header record, and one record for each of the HTTP `responses`.
pub fn build_arc_records(responses: &[Record]) -> Vec<Vec<u8>> {
    let build_record = |url: &str, media_type: &str, block: &[u8]| {
        [format!("{url} 192.0.2.1 20090301102030 {media_type} {}\n", block.len()).as_bytes(), block, b"\n"].concat()
    };
    let description = b"1 0 Example\nURL IP-address Archive-date Content-type Archive-length\n";
    let records =
        responses.iter().map(|record| build_record(record.get_header("WARC-Target-URI"), "text/html", &record.block));
    [build_record("filedesc://test.arc", "text/plain", description)].into_iter().chain(records).collect()
}

/// Returns one zstd frame with a checksum. An empty `dictionary` selects none.
pub fn build_zstd_frame(bytes: &[u8], dictionary: &[u8]) -> Vec<u8> {
    let mut compressor = zstd::bulk::Compressor::with_dictionary(1, dictionary).unwrap();
    compressor.include_checksum(true).unwrap();
    compressor.compress(bytes).unwrap()
}

pub fn build_dictionary_frame(content: &[u8]) -> Vec<u8> {
    [&0x184d_2a5d_u32.to_le_bytes(), &(content.len() as u32).to_le_bytes(), content].concat()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ZipMethod {
    Stored,
    Deflated,
}

/// Writes each entry with a data descriptor, as a streaming writer does.
pub fn build_zip(entries: &[(&str, &[u8])], method: ZipMethod) -> Vec<u8> {
    let (mut bytes, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in entries {
        let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(content).unwrap();
        let data = if method == ZipMethod::Deflated { encoder.finish().unwrap() } else { content.to_vec() };
        let mut checksum = flate2::Crc::new();
        checksum.update(content);
        let descriptor = [checksum.sum(), data.len() as u32, content.len() as u32].map(u32::to_le_bytes).concat();
        let start = [20, 8, if method == ZipMethod::Deflated { 8 } else { 0 }, 0, 33].map(u16::to_le_bytes).concat();
        let (lengths, offset) =
            ([name.len() as u16, 0].map(u16::to_le_bytes).concat(), (bytes.len() as u32).to_le_bytes());
        directory.extend(
            [&b"PK\x01\x02\x14\0"[..], &start, &descriptor, &lengths, &[0; 10], &offset, name.as_bytes()].concat(),
        );
        bytes.extend(
            [&b"PK\x03\x04"[..], &start, &[0; 12], &lengths, name.as_bytes(), &data, b"PK\x07\x08", &descriptor]
                .concat(),
        );
    }
    let counts = [0, 0, entries.len() as u16, entries.len() as u16].map(u16::to_le_bytes).concat();
    let extent = [directory.len() as u32, bytes.len() as u32].map(u32::to_le_bytes).concat();
    [&bytes[..], &directory, b"PK\x05\x06", &counts, &extent, &[0; 2]].concat()
}
