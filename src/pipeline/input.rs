//! The traits through which the pipeline reads its input files. A new source or input format implements [`InputSet`].

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::chunk::EncodeTask;
use super::encoder::RecordEncoder;
use super::read_ahead::ReadAhead;
use crate::byte_source::ByteSource;
use crate::gzip::SpillOptions;
use crate::source::LocalFile;
use crate::warc::ArchiveFormat;

/// The ordered input files of a run.
pub trait InputSet: Sync {
    fn file_count(&self) -> usize;

    /// Returns the name for messages and progress reports.
    fn get_name(&self, file_index: usize) -> String;

    /// Returns the size in input bytes, if it is known without blocking.
    fn get_size(&self, file_index: usize) -> Option<u64>;

    /// Returns the total size of the files from `first_file_index` on. With `None`, the pipeline estimates it.
    fn sum_sizes_from(&self, first_file_index: usize) -> Option<u64> {
        (first_file_index..self.file_count()).map(|file_index| self.get_size(file_index)).sum()
    }

    /// False if ids are derived from positions, which lets the batcher skip its duplicate check.
    fn may_have_duplicate_ids(&self) -> bool {
        true
    }

    /// True with `--dedupe`, where an id is the hash of a key: a duplicate id then counts as filtered, not as invalid.
    fn filters_duplicate_ids(&self) -> bool {
        false
    }

    /// Whether progress reports name the file instead of the sink while the run waits for the sink.
    fn reports_progress_by_file(&self) -> bool {
        false
    }

    /// Returns where a large gzip member may wait for its checksum. With `None`, it is inflated twice.
    fn get_spill_options(&self) -> Option<SpillOptions<'_>> {
        None
    }

    /// Called once for each file, in order. `offset` is 0, or the `RecordLocation::offset` at which a run resumes.
    fn open(&self, file_index: usize, offset: u64, read_ahead: &Arc<ReadAhead>) -> Result<Input<'_>>;
}

/// An open input file.
pub enum Input<'a> {
    /// Plain or gzipped WARC records, which the pipeline splits.
    Archive(Arc<dyn Archive>, Arc<RecordEncoder>),
    /// ARC, zstd or WACZ, which the splitter thread decompresses sequentially.
    Container(Container),
    /// Any other format. The iterator runs on the splitter thread, so it should only read and find entry boundaries.
    Tasks(Box<dyn Iterator<Item = Result<EncodeTask>> + 'a>),
}

pub struct Container {
    pub archive: Arc<dyn Archive>,
    pub format: ArchiveFormat,
    pub encoder: Arc<RecordEncoder>,
    pub spool_directory: PathBuf,
}

/// The bytes of a WARC file.
pub trait Archive: ByteSource {
    /// Signals that the bytes before `offset` will not be read again.
    fn release_before(&self, _offset: u64) {}

    /// Fails if the file was truncated, in which case bytes read up to `offset` may have been replaced by zeros.
    fn check_length(&self, offset: u64) -> Result<()> {
        self.read_window(offset, 0).map(drop)
    }

    /// Downloads a second copy from `offset` on, if the first one may have been corrupted in transit.
    fn fetch_again(&self, _offset: u64) -> Result<Option<Box<dyn ByteSource>>> {
        Ok(None)
    }
}

impl Archive for LocalFile {}
