//! Hashes the content of a new or changed file: its bytes, or each part of the text that is extracted from it.

use std::fs::Metadata;
use std::io::{self, Read};

use super::walk::ListedFile;
use crate::autoindex::file_hash::{FileChange, FileHash, is_metadata_reliable};
use crate::autoindex::input_reader::{Content, ExtractedContent};
use crate::autoindex::model::{FileName, FileRecord, ScanSettings};
use crate::autoindex::options::AutoindexOptions;
use crate::formats::{self, ExtractionError, Extractor, SourceFormat};

/// A hashed file or part that may have to be scanned.
pub struct ScanCandidate<'a> {
    pub name: FileName,
    pub metadata: Metadata,
    pub settings: ScanSettings,
    pub origin: ContentOrigin,
    pub hash: FileHash,
    /// The record that `hash.change` refers to.
    pub stored: Option<&'a FileRecord>,
}

/// What a candidate's hash describes.
pub enum ContentOrigin {
    File,
    /// The file, from which no text can be extracted, for the given junk reason.
    InvalidFile(String),
    Extracted {
        format: SourceFormat,
        notes: Vec<String>,
    },
}

/// `find_stored` returns the reusable record of a path. Advances the progress by at most the file's length.
pub fn hash_contents<'a>(
    options: &AutoindexOptions,
    listed: &ListedFile,
    settings: ScanSettings,
    find_stored: impl Fn(&str) -> Option<&'a FileRecord>,
) -> io::Result<Vec<ScanCandidate<'a>>> {
    let AutoindexOptions { input_reader, progress, cancellation, .. } = options;
    let (file, file_metadata) = input_reader.open_file(&listed.name)?;
    let mut head = Vec::with_capacity(formats::SIGNATURE_BYTES);
    (&file).take(file_metadata.len().min(formats::SIGNATURE_BYTES as u64)).read_to_end(&mut head)?;
    let extractor = Extractor::detect(&head, listed.name.get_base_name());
    // The listed metadata of a database may be that of its write-ahead log.
    let metadata = if extractor == Some(Extractor::Sqlite) { &listed.metadata } else { &file_metadata };
    let is_reliable = is_metadata_reliable(metadata);
    let build_candidate = |name: FileName, origin, mut hash: FileHash| {
        hash.fingerprint = if is_reliable { hash.fingerprint.with_metadata(metadata) } else { hash.fingerprint };
        ScanCandidate { stored: find_stored(&name.path), name, metadata: metadata.clone(), settings, origin, hash }
    };
    let origin = match extractor.map(|extractor| input_reader.extract_parts(&listed.name, &file, extractor)) {
        None | Some(Err(ExtractionError::NotApplicable)) => ContentOrigin::File,
        Some(Err(ExtractionError::Invalid(reason))) => ContentOrigin::InvalidFile(reason),
        Some(Err(error @ ExtractionError::Transient(_))) => return Err(io::Error::other(error)),
        Some(Ok(parts)) => {
            progress.advance(0, listed.metadata.len());
            let hash_part = |ExtractedContent { name, format, notes, content }| {
                let hash = FileHash::compute(content.length(), content, find_stored(&name.path), cancellation, drop)?;
                Ok(build_candidate(name, ContentOrigin::Extracted { format, notes }, hash))
            };
            return parts.into_iter().map(hash_part).collect();
        }
    };
    let (stored, report_bytes) = (find_stored(&listed.name.path), |byte_count| progress.advance(0, byte_count));
    let hash = match stored.filter(|stored| extractor.is_none() && stored.fingerprint.matches_metadata(metadata)) {
        Some(&FileRecord { fingerprint, .. }) => {
            report_bytes(fingerprint.length);
            FileHash { fingerprint, change: FileChange::Unchanged, prefix_hash: None }
        }
        None => FileHash::compute(file_metadata.len(), Content::from(file), stored, cancellation, report_bytes)?,
    };
    Ok(vec![build_candidate(listed.name.clone(), origin, hash)])
}
