//! Byte sources for the WARC archives of a plan, limited to the planned length.
//!
//! The bytes are copied and never memory-mapped, because the file may be truncated while it is read.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use crate::byte_source::{ByteSource, ByteWindow};
use crate::formats::{ByteStream, FileCompression};
use crate::pipeline::Archive;

/// Replaces data that cannot be decompressed, so that the WARC reader reports corruption and not the end of the file.
const CORRUPTION_MARKER: &[u8] = b"damaged";
/// The decompressed bytes that are retained before the offset of the latest read, unless they are released.
const MIN_HISTORY_BYTES: u64 = 16 << 20;

/// An uncompressed or gzip archive. The pipeline inflates gzip itself.
pub struct FileArchive {
    file: Mutex<File>,
    length: u64,
}

impl FileArchive {
    pub fn new(file: File, length: u64) -> Self {
        Self { file: file.into(), length }
    }
}

impl ByteSource for FileArchive {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        let byte_count = self.length.saturating_sub(offset).min(len as u64);
        let (mut file, mut bytes) = (self.file.lock(), Vec::with_capacity(byte_count as usize));
        file.seek(SeekFrom::Start(offset))?;
        (&mut *file).take(byte_count).read_to_end(&mut bytes)?;
        Ok(ByteWindow::Copied(bytes))
    }
}

impl Archive for FileArchive {}

/// A zstd, xz or bzip2 archive, decompressed into sliding windows of bounded size.
///
/// The pipeline reads at two offsets: the splitter's and the stitcher's. They usually share one window. In a long range
/// without records they diverge, and each gets a window with its own decoder.
pub struct DecompressedArchive {
    compression: FileCompression,
    file: Arc<File>,
    length: u64,
    windows: Mutex<Vec<SlidingWindow>>,
}

struct SlidingWindow {
    /// `None` after a decompression error.
    stream: Option<ByteStream<'static>>,
    start_offset: u64,
    bytes: Vec<u8>,
}

/// Reads with `pread`, because the decoders of two windows share the file.
struct PositionedReader {
    file: Arc<File>,
    offset: u64,
}

impl Read for PositionedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&byte_count| self.offset += byte_count as u64)
    }
}

impl DecompressedArchive {
    pub fn new(compression: FileCompression, file: File, length: u64) -> Self {
        Self { compression, file: file.into(), length, windows: Mutex::default() }
    }
}

impl SlidingWindow {
    fn discard_before(&mut self, offset: u64) {
        let byte_count = (offset.saturating_sub(self.start_offset) as usize).min(self.bytes.len());
        self.bytes.drain(..byte_count);
        self.start_offset += byte_count as u64;
    }

    /// Decompresses `offset..end`, and keeps at most twice `MIN_HISTORY_BYTES` before `offset`.
    fn extend_to(&mut self, offset: u64, end: u64) {
        loop {
            if offset - self.start_offset > 2 * MIN_HISTORY_BYTES {
                self.discard_before(offset - MIN_HISTORY_BYTES);
            }
            let missing_bytes = end.saturating_sub(self.start_offset + self.bytes.len() as u64).min(MIN_HISTORY_BYTES);
            match self.stream.as_mut().map(|stream| stream.take(missing_bytes).read_to_end(&mut self.bytes)) {
                None | Some(Ok(0)) => return,
                Some(Ok(_)) => {}
                Some(Err(_)) => {
                    self.bytes.extend_from_slice(CORRUPTION_MARKER);
                    self.stream = None;
                }
            }
        }
    }
}

impl ByteSource for DecompressedArchive {
    fn read_window(&self, offset: u64, len: usize) -> Result<ByteWindow> {
        let windows = &mut *self.windows.lock();
        windows.sort_by_key(|window| Reverse(window.start_offset));
        if windows.iter().all(|window| window.start_offset > offset) {
            let compressed = PositionedReader { file: self.file.clone(), offset: 0 }.take(self.length);
            windows.truncate(1);
            windows.push(SlidingWindow {
                stream: Some(self.compression.open_decompressor(compressed)?),
                start_offset: 0,
                bytes: Vec::new(),
            });
        }
        let window = windows
            .iter_mut()
            .find(|window| window.start_offset <= offset)
            .expect("a window starts at or before the offset");
        window.extend_to(offset, offset + len as u64);
        window.bytes.read_window(offset - window.start_offset, len)
    }
}

impl Archive for DecompressedArchive {
    /// The file is not mapped, and a read at `offset` could start another decoder.
    fn check_length(&self, _offset: u64) -> Result<()> {
        Ok(())
    }

    fn release_before(&self, offset: u64) {
        self.windows.lock().iter_mut().for_each(|window| window.discard_before(offset));
    }
}
