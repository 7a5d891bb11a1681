//! Lists the archives in a `--paths` directory, and detects the kind of an archive.

use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::file_list::FileList;
use super::unsupported::{UnsupportedFormat, contains_archive, ensure_readable};
use crate::byte_source::ByteSource;
use crate::source::LocalFile;
use crate::warc::{self, ArchiveFormat, ArchiveKind, has_archive_suffix};

/// Crawlers, browsers and `mirror` give a file one of these suffixes until it is complete.
const INCOMPLETE_FILE_SUFFIXES: [&str; 5] = ["open", "part", "version", "tmp", "crdownload"];
const KIND_DETECTION_BYTES: u64 = 64 << 10;
const VERSION_LINE_SEARCH_BYTES: u64 = 64;

/// Appends the archives below `root` to `list`, sorted by name. Skips hidden and incomplete files.
pub fn list_archives(root: &Path, list: &mut FileList) -> Result<()> {
    let entries = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let entry = entry.with_context(|| format!("cannot list {}", root.display()))?;
        let path = entry.path();
        if !entry.file_type().is_file()
            || path
                .extension()
                .is_some_and(|extension| INCOMPLETE_FILE_SUFFIXES.iter().any(|suffix| extension == *suffix))
        {
            continue;
        }
        if is_archive(path)? {
            let key = path.strip_prefix(root)?.to_str();
            list.push(key.with_context(|| format!("the name {} is not UTF-8; rename it", path.display()))?);
        } else {
            log::debug!("{} is not an archive, and is skipped", path.display());
        }
    }
    Ok(())
}

/// Fails for an unreadable archive, so that it is never added to the file list of an index.
fn is_archive(path: &Path) -> Result<bool> {
    let name = path.to_string_lossy();
    let describe_open_error = || format!("cannot open {name}");
    let has_supported_name = detect_kind_by_name(&name).is_some();
    // The name is sufficient, so that a corrupt archive is reported instead of skipped. The content is checked when it
    // is read.
    if has_supported_name && path.metadata().with_context(describe_open_error)?.len() > 0 {
        return Ok(true);
    }
    let file = LocalFile::open(path).with_context(describe_open_error)?;
    if has_supported_name {
        return ensure_readable(&file, &name).map(|()| true);
    } else if warc::detect_archive(&warc::read_head(&file, VERSION_LINE_SEARCH_BYTES)?).is_some() {
        return Ok(true);
    }
    match UnsupportedFormat::detect(&file, &name)? {
        Some(format) if has_archive_suffix(&name) || contains_archive(&file, file.size())? => {
            Err(format.build_error(&name))
        }
        Some(_) => Ok(false),
        None if ArchiveFormat::detect(&file, &name)? == ArchiveFormat::Warc => Ok(false),
        None if has_archive_suffix(&name) => ensure_readable(&file, &name).map(|()| true),
        None => contains_archive(&file, file.size()),
    }
}

pub fn detect_kind_by_name(name: &str) -> Option<ArchiveKind> {
    let name = name.to_ascii_lowercase();
    match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
        "wet" => Some(ArchiveKind::Wet),
        "wat" => Some(ArchiveKind::Wat),
        "warc" | "arc" => Some(ArchiveKind::Warc),
        _ => None,
    }
}

pub fn detect_kind_by_content(file: &dyn ByteSource, name: &str) -> Result<Option<ArchiveKind>> {
    let head = warc::read_content_head(file, ArchiveFormat::detect(file, name)?, KIND_DETECTION_BYTES)?;
    Ok(head.and_then(|head| ArchiveKind::detect(&head)))
}
