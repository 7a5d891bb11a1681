//! The journal's record of one file: its fingerprint, the result of its scan, and its indexing progress.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::file_name::FileName;
use super::fingerprint::{FileFingerprint, PrefixHash};
use crate::checkpoint::RecordPosition;
use crate::formats::ParseOptions;

/// Files that a lower version scanned are scanned again. A journal of format 1 has version 0.
pub const SCANNER_VERSION: u32 = 2;

/// File records by relative path. A workbook or database has a record for each sheet or table, and none of its own.
pub type FileRecords = BTreeMap<String, FileRecord>;

/// The hash of a serialized profile.
pub type ProfileId = u64;

#[derive(Clone, Serialize, Deserialize)]
pub struct FileRecord {
    pub name: FileName,
    pub fingerprint: FileFingerprint,
    #[serde(default)]
    pub settings: ScanSettings,
    #[serde(rename = "content")]
    pub status: FileStatus,
}

/// The inputs of a scan other than the file's content.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScanSettings {
    pub version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_row: Option<bool>,
    /// An `--include` pattern matches the file, which disables secret detection.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_included: bool,
}

/// Each string is a reason for the user. `Invalid`, `Unread` and `Rejected` files are reported as junk.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileStatus {
    Empty,
    /// The format is not supported. The file is scanned again only if it changes.
    #[serde(rename = "junk")]
    Invalid(String),
    /// Reading failed, or the file changed while it was read. The next run retries it.
    Unread(String),
    /// The node rejected the index of the file's dataset. The next run retries it.
    #[serde(rename = "refused")]
    Rejected(String),
    /// A private key or a credential file, which is ignored.
    Secret(String),
    Indexed(Box<IndexedFile>),
}

/// A file whose entries are indexed, or planned to be.
#[derive(Clone, Serialize, Deserialize)]
pub struct IndexedFile {
    pub dataset: String,
    #[serde(rename = "reading")]
    pub parse_options: ParseOptions,
    /// The scan's warnings for the user.
    pub notes: Vec<String>,
    /// The generation of the last plan that sent the file from its start.
    pub generation: u64,
    #[serde(rename = "is_linked")]
    pub collects_links: bool,
    /// For an archive, the length of the bytes that the pipeline reads.
    pub archive_length: Option<u64>,
    /// The offset of the first entry to send. It is greater than 0 after an append.
    #[serde(rename = "start")]
    pub start_offset: u64,
    /// The position of the last acknowledged entry, while `is_done` is false.
    #[serde(rename = "mark")]
    pub position: Option<RecordPosition>,
    /// The approximate number of the file's bytes that were sent.
    #[serde(rename = "bytes_done")]
    pub completed_bytes: u64,
    pub is_done: bool,
    #[serde(rename = "documents")]
    pub document_count: u64,
    #[serde(rename = "junk_records")]
    pub invalid_record_count: u64,
    /// `None` in a journal of format 1.
    pub profile_id: Option<ProfileId>,
    /// An entry boundary near the end, from which the last entry is searched after an append.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume_point: Option<ResumePoint>,
    /// Set by the run that detected an append, so that it does not read the bytes before this point again.
    #[serde(skip)]
    pub hashed_prefix: Option<Arc<(ResumePoint, PrefixHash)>>,
}

/// An entry boundary at which parsing can start.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ResumePoint {
    pub offset: u64,
    pub line: u64,
}

/// An entry that could not be parsed, or that the node rejected.
#[derive(Clone, Serialize, Deserialize)]
pub struct InvalidFileRecord {
    pub offset: u64,
    pub reason: String,
}

/// The deletion of a file's documents at and after `start_offset`.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingDelete {
    /// Empty if the dataset's index no longer exists. Only the file's edges are then deleted.
    pub dataset: String,
    pub path: String,
    #[serde(rename = "from")]
    pub start_offset: u64,
    #[serde(default)]
    pub document_count: u64,
}

impl ResumePoint {
    pub const START: Self = Self { offset: 0, line: 1 };
}

impl IndexedFile {
    /// Returns a file without progress, dataset or profile.
    pub fn new(
        parse_options: ParseOptions,
        notes: Vec<String>,
        generation: u64,
        collects_links: bool,
        archive_length: Option<u64>,
    ) -> Self {
        Self {
            dataset: String::new(),
            parse_options,
            notes,
            generation,
            collects_links,
            archive_length,
            start_offset: 0,
            position: None,
            completed_bytes: 0,
            is_done: false,
            document_count: 0,
            invalid_record_count: 0,
            profile_id: None,
            resume_point: None,
            hashed_prefix: None,
        }
    }

    /// Causes the file to be sent again from its start.
    pub fn reset_progress(&mut self, generation: u64) {
        let (parse_options, notes) = (self.parse_options.clone(), self.notes.clone());
        let initial = Self::new(parse_options, notes, generation, self.collects_links, self.archive_length);
        *self = Self { dataset: self.dataset.clone(), profile_id: self.profile_id, ..initial };
    }
}

impl FileRecord {
    /// Returns the record of a file that was not read.
    pub fn without_fingerprint(name: FileName, status: FileStatus) -> Self {
        Self { name, fingerprint: FileFingerprint::default(), settings: ScanSettings::default(), status }
    }

    pub fn as_indexed(&self) -> Option<&IndexedFile> {
        if let FileStatus::Indexed(indexed) = &self.status { Some(indexed) } else { None }
    }

    pub fn as_indexed_mut(&mut self) -> Option<&mut IndexedFile> {
        if let FileStatus::Indexed(indexed) = &mut self.status { Some(indexed) } else { None }
    }

    pub fn is_indexed(&self) -> bool {
        self.as_indexed().is_some()
    }

    pub fn is_in_dataset(&self, dataset_name: &str) -> bool {
        self.as_indexed().is_some_and(|indexed| indexed.dataset == dataset_name)
    }

    pub fn is_archive(&self) -> bool {
        self.as_indexed().is_some_and(|indexed| indexed.archive_length.is_some())
    }

    pub fn get_invalid_reason(&self) -> Option<&str> {
        match &self.status {
            FileStatus::Invalid(reason) | FileStatus::Unread(reason) | FileStatus::Rejected(reason) => Some(reason),
            FileStatus::Empty | FileStatus::Secret(_) | FileStatus::Indexed(_) => None,
        }
    }

    pub fn get_secret_reason(&self) -> Option<&str> {
        if let FileStatus::Secret(reason) = &self.status { Some(reason) } else { None }
    }

    /// Returns the number of unsent bytes, or `None` if the file is not pending.
    pub fn get_remaining_bytes(&self) -> Option<u64> {
        let indexed = self.as_indexed().filter(|indexed| !indexed.is_done)?;
        Some(self.fingerprint.length.saturating_sub(indexed.completed_bytes))
    }

    /// Returns the deletion of all of the file's documents.
    pub fn build_pending_delete(&self) -> Option<PendingDelete> {
        let IndexedFile { dataset, document_count, .. } = self.as_indexed()?;
        let (dataset, path) = (dataset.clone(), self.name.path.clone());
        Some(PendingDelete { dataset, path, start_offset: 0, document_count: *document_count })
    }
}

/// Iterates over the record of the file at `path`, or over those of its sheets or tables.
pub fn iter_file_records<'a>(files: &'a FileRecords, path: &str) -> impl Iterator<Item = &'a FileRecord> + Clone {
    let record = files.get(path);
    let descendants = record.is_none().then(|| files.range(format!("{path}/")..format!("{path}0")));
    let parts = descendants.into_iter().flatten().map(|(_, part)| part);
    record.into_iter().chain(parts.filter(move |part| part.name.get_file_path() == path))
}

/// Iterates over the indexed files with their paths.
pub fn iter_indexed_files(files: &FileRecords) -> impl Iterator<Item = (&str, &IndexedFile)> {
    files.iter().filter_map(|(path, file)| Some((&**path, file.as_indexed()?)))
}

/// Returns each distinct note of `files` once, prefixed with the first path that has it and the number of others.
pub fn summarize_notes<'a>(files: impl Iterator<Item = &'a FileRecord>) -> impl Iterator<Item = String> {
    let mut occurrences: IndexMap<&str, (&str, usize)> = IndexMap::new();
    for (path, indexed) in files.filter_map(|file| Some((&file.name.path, file.as_indexed()?))) {
        indexed.notes.iter().for_each(|note| occurrences.entry(note).or_insert((path, 0)).1 += 1);
    }
    occurrences.into_iter().map(|(note, (first_path, file_count))| match file_count {
        1 => format!("{first_path}: {note}"),
        _ => format!("{first_path} and {} more: {note}", file_count - 1),
    })
}
