//! The [`InputSet`] for a list of archives in an object source. Remote files are read through the prefetcher.

use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::encoder::RecordEncoder;
use super::input::{Archive, Container, Input, InputSet};
use super::prefetch::{Prefetcher, SpoolOptions};
use super::read_ahead::ReadAhead;
use super::remote_archive::RemoteArchive;
use super::stdin_archive::StdinArchive;
use crate::collection::{FileList, FileSet, ensure_readable, ensure_supported_key};
use crate::gzip::SpillOptions;
use crate::source::{ObjectSource, Remote, ensure_contains_archive};
use crate::warc::ArchiveFormat;

/// Querying the file system for more sizes than this would delay the start of the run.
const MAX_SUMMED_FILE_COUNT: usize = 100_000;

/// Valid for one pipeline run.
pub struct ArchiveInputs {
    files: Arc<FileList>,
    source: ObjectSource,
    file_set: FileSet,
    spool_options: SpoolOptions,
    encoder: Arc<RecordEncoder>,
    prefetcher: OnceLock<Arc<Prefetcher>>,
}

impl ArchiveInputs {
    pub fn new(
        files: Arc<FileList>,
        source: ObjectSource,
        file_set: FileSet,
        spool_options: SpoolOptions,
        encoder: Arc<RecordEncoder>,
    ) -> Self {
        Self { files, source, file_set, spool_options, encoder, prefetcher: OnceLock::new() }
    }

    /// The first call starts the downloads at `start_position`, a file index and an offset.
    fn get_or_start_prefetcher(
        &self,
        remote: &Arc<Remote>,
        start_position: (usize, u64),
        read_ahead: &Arc<ReadAhead>,
    ) -> Result<Arc<Prefetcher>> {
        if let Some(prefetcher) = self.prefetcher.get() {
            return Ok(prefetcher.clone());
        }
        let prefetcher =
            Prefetcher::start(&self.files, &self.source, remote, &self.spool_options, read_ahead, start_position)?;
        Ok(self.prefetcher.get_or_init(|| prefetcher).clone())
    }
}

impl InputSet for ArchiveInputs {
    fn file_count(&self) -> usize {
        self.files.len()
    }

    fn get_name(&self, file_index: usize) -> String {
        self.files.get_key(file_index)
    }

    fn get_size(&self, file_index: usize) -> Option<u64> {
        match self.source.remote {
            _ if matches!(self.file_set, FileSet::Stdin(_)) => None,
            Some(_) => self.prefetcher.get()?.read_ahead().get_spool(file_index)?.get_size(),
            None => self.source.get_local_size(&self.get_name(file_index)),
        }
    }

    fn sum_sizes_from(&self, first_file_index: usize) -> Option<u64> {
        (first_file_index..self.file_count())
            .map(|file_index| self.get_size(file_index).filter(|_| self.file_count() <= MAX_SUMMED_FILE_COUNT))
            .sum()
    }

    fn filters_duplicate_ids(&self) -> bool {
        self.encoder.filter.dedupe_key().is_some()
    }

    fn get_spill_options(&self) -> Option<SpillOptions<'_>> {
        Some(SpillOptions { directory: &self.spool_options.directory, max_bytes: self.spool_options.max_bytes })
    }

    fn open(&self, file_index: usize, offset: u64, read_ahead: &Arc<ReadAhead>) -> Result<Input<'_>> {
        let key = self.get_name(file_index);
        let archive: Arc<dyn Archive> = match (&self.file_set, &self.source.remote) {
            (FileSet::Stdin(stdin), _) => {
                Arc::new(StdinArchive { stdin: stdin.clone(), cancellation: read_ahead.close_token().clone() })
            }
            (_, None) => {
                Arc::new(self.source.open_local_file(&key)?.expect("without a remote, a missing file is an error"))
            }
            (_, Some(remote)) => {
                let spool = read_ahead.get_or_create_spool(file_index)?;
                let prefetcher = self.get_or_start_prefetcher(remote, (file_index, offset), read_ahead)?;
                Arc::new(RemoteArchive { prefetcher, file_index, key: key.clone(), spool })
            }
        };
        // A resumed download lacks the start of the file, so the format of a bucket's object is that of its name.
        let is_bucket = self.file_set.is_in_bucket();
        let format = if is_bucket { ArchiveFormat::from_name(&key) } else { ArchiveFormat::detect(&*archive, &key)? };
        if offset == 0 {
            ensure_readable(&*archive, &key)?;
            if is_bucket {
                ensure_supported_key(&key)?;
            }
            // The user's own files may have any content.
            if is_bucket && format == ArchiveFormat::Warc {
                ensure_contains_archive(&*archive, &key)?;
            }
        }
        let (encoder, spool_directory) = (self.encoder.clone(), self.spool_options.directory.clone());
        Ok(match format {
            ArchiveFormat::Warc => Input::Archive(archive, encoder),
            _ => Input::Container(Container { archive, format, encoder, spool_directory }),
        })
    }
}
