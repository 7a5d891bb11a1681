//! Hashes a file to detect whether it is unchanged, appended to, or replaced since its stored fingerprint.

use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::input_reader::InputReader;
use super::model::{FileFingerprint, FileRecord, PrefixHash};
use crate::cancellation::CancellationToken;

/// A second write within this time may leave a file's timestamps unchanged.
const TIMESTAMP_GRANULARITY: Duration = Duration::from_secs(2);
const READ_BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileChange {
    Unchanged,
    /// The previous content is a prefix of the file.
    Appended,
    /// Any other content, or a file without a previous fingerprint.
    Replaced,
}

pub struct FileHash {
    pub fingerprint: FileFingerprint,
    pub change: FileChange,
    /// The hash of the bytes before the stored resume point.
    pub prefix_hash: Option<Box<PrefixHash>>,
}

/// Hashes the bytes that are read through it.
pub struct HashingReader<R> {
    inner: R,
    hash: PrefixHash,
    /// Kept because a decompressor that wraps this reader reports an I/O error as corrupt data.
    read_error: Option<io::Error>,
}

/// Whether any later write will change `metadata`.
pub fn is_metadata_reliable(metadata: &Metadata) -> bool {
    let ctime = SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    ctime.elapsed().is_ok_and(|age| age > TIMESTAMP_GRANULARITY)
}

/// Whether the file itself still starts with the bytes of `record.fingerprint`. Returns false on cancellation.
pub fn has_planned_content(input_reader: &InputReader, record: &FileRecord, cancellation: &CancellationToken) -> bool {
    input_reader.open_file(&record.name).is_ok_and(|(file, metadata)| {
        record.fingerprint.matches_metadata(&metadata)
            || FileHash::compute(metadata.len(), file, Some(record), cancellation, drop)
                .is_ok_and(|hash| hash.change != FileChange::Replaced)
    })
}

impl FileHash {
    /// Reads the first `length` bytes of `content` once, and calls `report_bytes` with the size of each read.
    pub fn compute(
        length: u64,
        content: impl Read,
        stored: Option<&FileRecord>,
        cancellation: &CancellationToken,
        report_bytes: impl Fn(u64),
    ) -> io::Result<Self> {
        let previous = stored.map(|stored| &stored.fingerprint);
        let resume_offset = stored.and_then(|stored| Some(stored.as_indexed()?.resume_point?.offset));
        let mut reader = HashingReader::new(content, PrefixHash::default());
        let mut buffer = vec![0; READ_BUFFER_BYTES.min(length as usize)];
        let mut hash_until = |end_offset: u64| -> io::Result<PrefixHash> {
            while let remaining_bytes @ 1.. = end_offset.min(length).saturating_sub(reader.hash.length()) {
                cancellation.ensure_not_cancelled().map_err(io::Error::other)?;
                match (&mut reader).take(remaining_bytes).read(&mut buffer)? {
                    0 => break,
                    byte_count => report_bytes(byte_count as u64),
                }
            }
            Ok(reader.hash.clone())
        };
        let prefix_hash = resume_offset.map(&mut hash_until).transpose()?.map(Box::new);
        let prefix_fingerprint = hash_until(previous.map_or(0, |previous| previous.length))?.to_fingerprint();
        let fingerprint = hash_until(length)?.to_fingerprint();
        let change = match previous {
            Some(previous) if previous.has_same_content(&fingerprint) => FileChange::Unchanged,
            Some(previous) if previous.has_same_content(&prefix_fingerprint) => FileChange::Appended,
            _ => FileChange::Replaced,
        };
        Ok(Self { fingerprint, change, prefix_hash })
    }
}

impl<R> HashingReader<R> {
    /// `inner` must be positioned after the bytes of `prefix_hash`.
    pub fn new(inner: R, prefix_hash: PrefixHash) -> Self {
        Self { inner, hash: prefix_hash, read_error: None }
    }

    pub fn hash(&self) -> &PrefixHash {
        &self.hash
    }

    pub fn take_read_error(&mut self) -> Option<io::Error> {
        self.read_error.take()
    }
}

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.inner.read(buffer).inspect_err(|error| self.read_error = Some(error.kind().into()))?;
        self.hash.update(&buffer[..byte_count]);
        Ok(byte_count)
    }
}
