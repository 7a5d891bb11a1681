//! Opens the files of the input directory, and the text that is extracted from workbooks, databases and documents.
//!
//! A file's text is extracted once per run, and appended to a *spool*: a temporary file without a name.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::fs::OFlags;

use super::extraction_process::{ExtractionProcess, extract_in_child};
use super::model::{FileName, FileRecord};
use crate::cancellation::CancellationToken;
use crate::formats::{self, ExtractionError, Extractor, SourceFormat};

pub struct InputReader {
    input_directory: PathBuf,
    follows_symlinks: bool,
    cancellation: CancellationToken,
    /// The spools that no extraction is writing to, each with the child process that appends to it, if one is running.
    idle_spools: Mutex<Vec<(Arc<File>, Option<ExtractionProcess>)>>,
    /// By `FileName::path`.
    extracted_parts: Mutex<FxHashMap<String, Content>>,
}

/// A reader of a whole file, or of a range of a spool.
#[derive(Clone)]
pub struct Content {
    file: Arc<File>,
    start: u64,
    length: u64,
    position: u64,
}

pub struct ExtractedContent {
    pub name: FileName,
    pub format: SourceFormat,
    pub notes: Vec<String>,
    pub content: Content,
}

impl InputReader {
    pub fn new(input_directory: PathBuf, follows_symlinks: bool, cancellation: CancellationToken) -> Self {
        let (idle_spools, extracted_parts) = Default::default();
        Self { input_directory, follows_symlinks, cancellation, idle_spools, extracted_parts }
    }

    pub(super) fn follows_symlinks(&self) -> bool {
        self.follows_symlinks
    }

    /// Returns the file and its metadata. Fails for a pipe or an unexpected symbolic link, which may have replaced the
    /// file since the directory was listed.
    pub(super) fn open_file(&self, name: &FileName) -> io::Result<(File, std::fs::Metadata)> {
        let flags = OFlags::NONBLOCK | if self.follows_symlinks { OFlags::empty() } else { OFlags::NOFOLLOW };
        let path = name.resolve_in(&self.input_directory);
        let file = File::options().read(true).custom_flags(flags.bits() as i32).open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() { Ok((file, metadata)) } else { Err(io::Error::other("no longer a regular file")) }
    }

    /// Returns the bytes that the fingerprint of `record` describes, unless the file has changed.
    pub(super) fn open_record(&self, record: &FileRecord) -> io::Result<Content> {
        self.open_content(
            &record.name,
            record.as_indexed().is_some_and(|indexed| indexed.parse_options.source.is_some()),
        )
    }

    pub(super) fn open_content(&self, name: &FileName, is_extracted: bool) -> io::Result<Content> {
        let find_part = || self.extracted_parts.lock().get(&name.path).cloned();
        if let Some(content) = is_extracted.then(find_part).flatten() {
            return Ok(content);
        }
        let (file, _) = self.open_file(name)?;
        if !is_extracted {
            return Ok(Content::from(file));
        }
        let mut head = Vec::new();
        (&file).take(formats::SIGNATURE_BYTES as u64).read_to_end(&mut head)?;
        if let Some(extractor) = Extractor::detect(&head, name.get_base_name()) {
            self.extract_parts(&name.without_part(), &file, extractor).map_err(io::Error::other)?;
        }
        find_part().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    /// Extracts the text of `file`, and retains it for [`Self::open_content`].
    pub(super) fn extract_parts(
        &self,
        name: &FileName,
        file: &File,
        extractor: Extractor,
    ) -> Result<Vec<ExtractedContent>, ExtractionError> {
        let idle_spool = self.idle_spools.lock().pop();
        let spool = idle_spool.map_or_else(|| tempfile::tempfile().map(|file| (Arc::new(file), None)), Ok);
        let (spool, mut process) = spool.map_err(ExtractionError::for_failed_write)?;
        let mut start = (&*spool).seek(SeekFrom::End(0)).map_err(ExtractionError::for_failed_write)?;
        let path = name.resolve_in(&self.input_directory);
        let result = match extractor.is_bounded() {
            true => formats::extract_text(extractor, file, &path, &mut &*spool, &self.cancellation),
            false => extract_in_child(&mut process, extractor, file, &path, &spool, &self.cancellation),
        };
        if result.is_ok() || spool.set_len(start).is_ok() {
            self.idle_spools.lock().push((spool.clone(), process));
        }
        let (extraction, mut parts) = (result?, BTreeMap::new());
        for part in extraction.parts {
            let name = part.name.map_or_else(|| name.clone(), |part_name| name.with_part(part_name));
            let content = Content { file: spool.clone(), start, length: part.length, position: 0 };
            start += part.length;
            self.extracted_parts.lock().insert(name.path.clone(), content.clone());
            parts.insert(
                name.path.clone(),
                ExtractedContent { name, format: extraction.format, notes: part.notes, content },
            );
        }
        Ok(parts.into_values().collect())
    }

    /// Frees the spools and ends the child processes. The next run must not see the text of this one.
    pub(super) fn discard_extracted_text(&self) {
        self.extracted_parts.lock().clear();
        self.idle_spools.lock().clear();
    }
}

impl Content {
    /// Returns `u64::MAX` for a whole file, which may grow.
    pub fn length(&self) -> u64 {
        self.length
    }
}

impl From<File> for Content {
    fn from(file: File) -> Self {
        Self { file: Arc::new(file), start: 0, length: u64::MAX, position: 0 }
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let max_length = self.length.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let byte_count = self.file.read_at(&mut buffer[..max_length], self.start + self.position)?;
        self.position += byte_count as u64;
        Ok(byte_count)
    }
}

impl Seek for Content {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(_) => None,
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
