//! Lists the web archives in a zip file, such as a WACZ package.

use std::io;
use std::ops::Range;

use anyhow::Result;
use memchr::memmem;
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipLocator};

use super::file_name::has_archive_suffix;
use crate::byte_source::ByteSource;

pub const LOCAL_HEADER_SIGNATURE: &[u8] = b"PK\x03\x04";
const CENTRAL_HEADER_SIGNATURE: &[u8] = b"PK\x01\x02";
const DESCRIPTOR_SIGNATURE: &[u8] = b"PK\x07\x08";
const LOCAL_HEADER_BYTES: usize = 30;
const SEARCH_WINDOW_BYTES: usize = 1 << 20;

pub struct ZipEntry {
    pub name: String,
    pub header_offset: u64,
    pub data_range: Range<u64>,
    pub storage: EntryStorage,
    /// `None` if damage has made it unknown.
    pub checksum: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EntryStorage {
    Stored,
    Deflated,
    /// Encrypted, or compressed with another method.
    Unsupported,
}

pub struct ZipListing {
    /// In the order of their offsets. They do not overlap.
    pub entries: Vec<ZipEntry>,
    /// Set if the central directory is unusable: the offset after the last entry that a scan has found.
    pub damage_offset: Option<u64>,
}

impl ZipListing {
    pub fn read(file: &dyn ByteSource, size: u64) -> Result<Self> {
        let mut listing = match read_central_directory(file, size) {
            Ok(entries) => Self { entries, damage_offset: None },
            // An error of `file` itself occurs again in the scan.
            Err(_) => scan_local_headers(file, size)?,
        };
        let mut end_offset = 0;
        listing.entries.retain(|entry| {
            let is_kept = is_archive_name(&entry.name) && entry.header_offset >= end_offset;
            end_offset = if is_kept { entry.data_range.end } else { end_offset };
            is_kept
        });
        Ok(listing)
    }
}

/// WACZ has its archives in `archive/`. macOS adds a hidden file of attributes for each entry.
fn is_archive_name(name: &str) -> bool {
    let file_name = name.rsplit('/').next().unwrap_or(name);
    !file_name.is_empty() && !file_name.starts_with('.') && (name.starts_with("archive/") || has_archive_suffix(name))
}

fn select_storage(method: CompressionMethod, is_encrypted: bool) -> EntryStorage {
    match method {
        CompressionMethod::STORE if !is_encrypted => EntryStorage::Stored,
        CompressionMethod::DEFLATE if !is_encrypted => EntryStorage::Deflated,
        _ => EntryStorage::Unsupported,
    }
}

struct PositionedReader<'a>(&'a dyn ByteSource, u64);

impl ReaderAt for PositionedReader<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let window = self.0.read_window(offset.min(self.1), buffer.len()).map_err(io::Error::other)?;
        buffer[..window.len()].copy_from_slice(&window);
        Ok(window.len())
    }
}

fn read_central_directory(file: &dyn ByteSource, size: u64) -> Result<Vec<ZipEntry>, rawzip::Error> {
    let (mut buffer, mut local_buffer) = (vec![0; RECOMMENDED_BUFFER_SIZE], vec![0; RECOMMENDED_BUFFER_SIZE]);
    let archive = ZipLocator::new()
        .locate_in_reader(PositionedReader(file, size), &mut buffer, size)
        .map_err(|(_, error)| error)?;
    let (mut headers, mut entries) = (archive.entries(&mut buffer), Vec::new());
    while let Some(header) = headers.next_entry()? {
        let header_offset = header.local_header_offset();
        let entry = archive.get_entry(header.wayfinder()).ok();
        // Without its local header, the data is searched for in all bytes up to the next entry.
        let data_range = entry.as_ref().map(|entry| entry.compressed_data_range());
        let (data_start, data_end) = data_range.unwrap_or((header_offset, u64::MAX));
        // Names have no checksum, so the second copy keeps a damaged name from hiding an archive.
        let local_header = entry.and_then(|entry| entry.local_header(&mut local_buffer).ok());
        let local_name = local_header.map(|header| String::from_utf8_lossy(header.file_path().as_ref()).into_owned());
        let name = local_name.filter(|name| is_archive_name(name));
        entries.push(ZipEntry {
            name: name.unwrap_or_else(|| String::from_utf8_lossy(header.file_path().as_ref()).into()),
            header_offset,
            data_range: data_start..data_end,
            storage: select_storage(header.compression_method(), header.flags().is_encrypted()),
            checksum: data_range.map(|_| header.crc32()),
        });
    }
    let mut end_offset = archive.directory_offset().min(size);
    entries.sort_by_key(|entry| entry.header_offset);
    let is_complete = entries.len() as u64 % 0x1_0000 == archive.entries_hint() % 0x1_0000;
    if !is_complete || entries.last().is_some_and(|entry| entry.header_offset >= end_offset) {
        return Err(io::Error::other("the central directory is inconsistent").into());
    }
    for ZipEntry { header_offset, data_range, .. } in entries.iter_mut().rev() {
        *data_range = data_range.start.min(end_offset)..data_range.end.min(end_offset);
        end_offset = *header_offset;
    }
    Ok(entries)
}

/// For a file whose central directory is damaged or missing, as after an interrupted download.
fn scan_local_headers(file: &dyn ByteSource, size: u64) -> Result<ZipListing> {
    let (mut entries, mut offset) = (Vec::new(), 0);
    loop {
        let header_offset = find_signature(file, offset)?;
        let header = file.read_window(header_offset, LOCAL_HEADER_BYTES)?;
        if header.len() < LOCAL_HEADER_BYTES || !header.starts_with(LOCAL_HEADER_SIGNATURE) {
            return Ok(ZipListing { entries, damage_offset: Some(header_offset) });
        }
        let read_u16 = |index: usize| u16::from_le_bytes([header[index], header[index + 1]]);
        let read_u32 = |index: usize| u32::from(read_u16(index)) | u32::from(read_u16(index + 2)) << 16;
        let (flags, method, checksum, data_len) = (read_u16(6), read_u16(8), read_u32(14), read_u32(18));
        let (name_offset, name_len) = (header_offset + LOCAL_HEADER_BYTES as u64, read_u16(26));
        let data_start = (name_offset + u64::from(name_len) + u64::from(read_u16(28))).min(size);
        // A streaming writer puts the length and the checksum into a descriptor after the data.
        let is_complete = flags & 8 == 0 && data_len != u32::MAX && data_start + u64::from(data_len) <= size;
        offset = if is_complete { data_start + u64::from(data_len) } else { find_data_end(file, data_start)? };
        entries.push(ZipEntry {
            name: String::from_utf8_lossy(&file.read_window(name_offset, name_len.into())?).into(),
            header_offset,
            data_range: data_start..offset,
            storage: select_storage(method.into(), flags & 1 != 0),
            checksum: is_complete.then_some(checksum),
        });
    }
}

fn find_data_end(file: &dyn ByteSource, data_start: u64) -> Result<u64> {
    let next_header_offset = find_signature(file, data_start)?;
    for descriptor_len in [16, 24] {
        if let Some(offset) = next_header_offset.checked_sub(descriptor_len).filter(|offset| *offset >= data_start)
            && file.read_window(offset, DESCRIPTOR_SIGNATURE.len())?.starts_with(DESCRIPTOR_SIGNATURE)
        {
            return Ok(offset);
        }
    }
    Ok(next_header_offset)
}

/// Returns the offset of the first local or central header at or after `offset`, or the end of `file`.
fn find_signature(file: &dyn ByteSource, mut offset: u64) -> Result<u64> {
    // The version that is needed to extract an entry is below 7.0, which excludes most accidental matches.
    let is_header = |bytes: &[u8]| {
        (bytes.starts_with(LOCAL_HEADER_SIGNATURE) && matches!(bytes[4..], [..70, 0, ..]))
            || (bytes.starts_with(CENTRAL_HEADER_SIGNATURE) && matches!(bytes[4..], [_, _, ..70, 0, ..]))
    };
    let mut window_len = 4 * LOCAL_HEADER_BYTES;
    loop {
        let window = file.read_window(offset, window_len)?;
        match memmem::find_iter(&window, b"PK").find(|&index| is_header(&window[index..])) {
            Some(index) => return Ok(offset + index as u64),
            None if window.len() < window_len => return Ok(offset + window.len() as u64),
            None => offset += (window_len - LOCAL_HEADER_BYTES) as u64,
        }
        window_len = SEARCH_WINDOW_BYTES.min(2 * window_len);
    }
}
