//! Scans one new or changed file: detects its format, profiles its fields, checks it for secrets, and decides which of
//! its previous documents remain valid.

use std::fs::Metadata;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::candidates::{ContentOrigin, ScanCandidate};
use super::profiles::SerializedProfile;
use super::progress_reader::ProgressReader;
use super::sync_plan::StaleDocuments;
use crate::autoindex::file_hash::{FileChange, FileHash};
use crate::autoindex::journal::Journal;
use crate::autoindex::model::{FileName, FileStatus, IndexedFile, ResumePoint};
use crate::autoindex::options::{AutoindexOptions, RelationMode};
use crate::autoindex::secrets;
use crate::formats::{
    self, FileCompression, FileFormat, ParseOptions, Profile, ScanOptions, ScanOutcome, SourceFormat, TextSplitter,
};

pub struct ScanResult {
    pub status: FileStatus,
    pub profile: Option<(Profile, SerializedProfile)>,
    pub stale_documents: StaleDocuments,
}

struct FileScanner<'a> {
    options: &'a AutoindexOptions,
    candidate: &'a ScanCandidate<'a>,
    /// The part of the file's length that the `scan` phase has not reported yet.
    unreported_bytes: AtomicU64,
}

/// An [`io::Error`] affects only this file. Any other error ends the run.
pub fn scan_candidate(
    options: &AutoindexOptions,
    journal: Option<&Journal>,
    candidate: &ScanCandidate,
    generation: u64,
) -> Result<ScanResult> {
    options.cancellation.ensure_not_cancelled()?;
    let length = candidate.hash.fingerprint.length;
    options.progress.set_waiting_on_file(&candidate.name.path, Some(length));
    let scanner = FileScanner { options, candidate, unreported_bytes: length.into() };
    let result = scanner.scan_file(journal, generation);
    options.progress.advance(1, scanner.unreported_bytes.load(Ordering::Relaxed));
    result
}

pub fn build_scan_options<'a>(
    name: &'a FileName,
    metadata: &Metadata,
    header_row: Option<bool>,
    source: Option<SourceFormat>,
) -> io::Result<ScanOptions<'a>> {
    let modified = TimeZone::UTC.to_datetime(Timestamp::try_from(metadata.modified()?).unwrap_or_default()).date();
    Ok(ScanOptions { header_row, source, ..ScanOptions::new(name.get_base_name(), modified) })
}

impl FileScanner<'_> {
    fn open_file(&self) -> io::Result<ProgressReader<'_>> {
        let AutoindexOptions { input_reader, progress, cancellation, .. } = self.options;
        let file = input_reader
            .open_content(&self.candidate.name, matches!(self.candidate.origin, ContentOrigin::Extracted { .. }))?;
        Ok(ProgressReader { file, progress, cancellation, unreported_bytes: &self.unreported_bytes })
    }

    fn scan_file(&self, journal: Option<&Journal>, generation: u64) -> Result<ScanResult> {
        let ScanCandidate { name, metadata, origin, hash, .. } = self.candidate;
        let skip_file = |status| Ok(ScanResult { status, profile: None, stale_documents: StaleDocuments::All });
        let (source, extraction_notes) = match origin {
            ContentOrigin::File => (None, &[][..]),
            ContentOrigin::InvalidFile(reason) => return skip_file(FileStatus::Invalid(reason.clone())),
            ContentOrigin::Extracted { format, notes } => (Some(*format), &notes[..]),
        };
        let (mut file, scan_options) =
            (self.open_file()?, build_scan_options(name, metadata, self.options.header_row, source)?);
        let (parse_options, mut profile, mut notes) =
            match formats::scan_file(&mut file, hash.fingerprint.length, &scan_options)? {
                ScanOutcome::Empty => return skip_file(FileStatus::Empty),
                ScanOutcome::Invalid(reason) => return skip_file(FileStatus::Invalid(reason)),
                ScanOutcome::Readable { parse_options, profile, notes } => (parse_options, profile, notes),
            };
        if let Some(reason) = self.check_secrets(&parse_options, file)? {
            return skip_file(FileStatus::Secret(reason.into()));
        }
        notes.extend_from_slice(extraction_notes);
        // A note starts with the name of its field, and may quote a value.
        notes.retain(|note| !note.split_once('"').is_some_and(|(subject, _)| secrets::is_secret_field(subject)));
        let (mut indexed, stale_documents) = match self.reuse_progress(&parse_options)? {
            Some((indexed, stale_documents)) => (IndexedFile { notes, ..indexed }, stale_documents),
            None => {
                let archive_length = self.measure_archive(&parse_options)?;
                let collects_links = self.options.relation_mode == RelationMode::Graph;
                (
                    IndexedFile::new(parse_options, notes, generation, collects_links, archive_length),
                    StaleDocuments::All,
                )
            }
        };
        // The sample windows of a large file move as it grows. Without the previous evidence, each append could
        // change a type and rebuild the dataset.
        if let Some((profile_id, journal)) = indexed.profile_id.zip(journal).filter(|_| profile.is_partial()) {
            profile.retain_evidence(&journal.load_profile(profile_id)?);
        }
        let serialized = SerializedProfile::new(&profile);
        indexed.profile_id = Some(serialized.id);
        Ok(ScanResult {
            status: FileStatus::Indexed(indexed.into()),
            profile: Some((profile, serialized)),
            stale_documents,
        })
    }

    /// Returns the reason to ignore the file, if its content is secret. After an append, only the new bytes are read.
    fn check_secrets(
        &self,
        parse_options: &ParseOptions,
        mut file: ProgressReader,
    ) -> io::Result<Option<&'static str>> {
        let ScanCandidate { name, settings, hash, stored, .. } = self.candidate;
        if settings.is_included || matches!(parse_options.format, FileFormat::Archive(_)) {
            return Ok(None);
        }
        // Comments and attributes of the root element are not in the extracted text, but mark a credential file too.
        if let Some(source) = parse_options.source.filter(|source| source.is_text()) {
            let (source_file, _) = self.options.input_reader.open_file(name)?;
            let text = formats::open_source_text(&source_file)?;
            if let Some(reason) = secrets::check_content(name.get_base_name(), source.name(), text, 0) {
                return Ok(Some(reason));
            }
        }
        let can_resume = hash.change == FileChange::Appended && parse_options.is_seekable();
        let checked = stored.filter(|stored| can_resume && stored.settings == *settings && stored.is_indexed());
        let offset = secrets::get_resume_offset(checked.map_or(0, |stored| stored.fingerprint.length));
        file.seek(SeekFrom::Start(offset))?;
        let text = formats::open_text_stream(parse_options, file.take(hash.fingerprint.length - offset))?;
        Ok(secrets::check_content(name.get_base_name(), parse_options.get_format_name(), text, offset))
    }

    /// Returns the value of `IndexedFile::archive_length`.
    fn measure_archive(&self, parse_options: &ParseOptions) -> io::Result<Option<u64>> {
        let length = self.candidate.hash.fingerprint.length;
        Ok(match (&parse_options.format, parse_options.compression) {
            (FileFormat::Archive(_), FileCompression::None | FileCompression::Gzip) => Some(length),
            (FileFormat::Archive(_), compression) => {
                let mut decompressed = compression.open_decompressor(self.open_file()?.take(length))?.take(u64::MAX);
                // Corrupt data ends the measurement. The `index` phase reports it.
                let _ = io::copy(&mut decompressed, &mut io::sink());
                Some(u64::MAX - decompressed.limit())
            }
            _ => None,
        })
    }

    /// Returns the stored progress if `parse_options` produces the same documents for the bytes that were indexed.
    fn reuse_progress(&self, parse_options: &ParseOptions) -> io::Result<Option<(IndexedFile, StaleDocuments)>> {
        let change = self.candidate.hash.change;
        let Some(stored) = self.candidate.stored.filter(|_| change != FileChange::Replaced) else { return Ok(None) };
        let Some(mut indexed) = stored.as_indexed().cloned() else { return Ok(None) };
        if stored.settings.version == 0 {
            let indexed_bytes = self.open_file()?.take(stored.fingerprint.length);
            if !formats::matches_format_1(parse_options, &indexed.parse_options, indexed_bytes)? {
                return Ok(None);
            }
            indexed.parse_options = parse_options.clone();
        }
        if change == FileChange::Unchanged && indexed.parse_options == *parse_options {
            return Ok(Some((indexed, StaleDocuments::None)));
        }
        let Some(extended_options) = indexed.parse_options.extend_for_append(parse_options) else { return Ok(None) };
        indexed.parse_options = extended_options;
        match change {
            FileChange::Unchanged => Ok(Some((indexed, StaleDocuments::None))),
            _ => self.plan_append(indexed, stored.fingerprint.length),
        }
    }

    /// Updates `indexed` so that the entries after the first `previous_length` bytes are sent.
    fn plan_append(
        &self,
        mut indexed: IndexedFile,
        previous_length: u64,
    ) -> io::Result<Option<(IndexedFile, StaleDocuments)>> {
        let FileHash { fingerprint, prefix_hash, .. } = &self.candidate.hash;
        let (parse_options, is_seekable) = (&indexed.parse_options, indexed.parse_options.is_seekable());
        let open_splitter = |length: u64, resume_point: Option<ResumePoint>, start_offset: u64| {
            let ResumePoint { offset, line } = resume_point.filter(|_| is_seekable).unwrap_or(ResumePoint::START);
            let mut file = self.open_file()?;
            file.seek(SeekFrom::Start(offset))?;
            TextSplitter::resume(parse_options, file.take(length - offset), offset, line, start_offset.max(offset))
        };
        let previous_point = indexed.resume_point.filter(|_| is_seekable);
        let Some(last_entry) = open_splitter(previous_length, previous_point, 0)?.find_last_entry() else {
            return Ok(None);
        };
        let offset = last_entry.offset;
        let last_point = ResumePoint { offset, line: last_entry.line };
        // A partially written line or a continued stack trace now has another end offset.
        let is_complete =
            open_splitter(fingerprint.length, Some(last_point), offset)?.find_first_entry() == Some(last_entry);
        // An interrupted run may not have reached the last entry. The next run then resumes at `position`.
        let is_counted = indexed.is_done
            || indexed.position.as_ref().map_or(indexed.start_offset > offset, |position| position.offset >= offset);
        if is_counted {
            indexed.start_offset = if is_complete { last_entry.end } else { offset };
            (indexed.position, indexed.completed_bytes, indexed.is_done) = (None, previous_length, false);
        }
        indexed.hashed_prefix = previous_point.zip(prefix_hash.as_deref().cloned()).map(Arc::new);
        indexed.resume_point = is_seekable.then_some(last_point);
        let stale_documents =
            if is_complete { StaleDocuments::None } else { StaleDocuments::LastEntry { offset, is_counted } };
        Ok(Some((indexed, stale_documents)))
    }
}
