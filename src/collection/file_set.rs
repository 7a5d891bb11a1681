//! The input that `--collection` or `--paths` names: a Common Crawl collection, listings, directories or archives.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::definition::Collection;
use super::file_list::FileList;
use super::unsupported::{ensure_readable, ensure_supported_key};
use super::{directory, listing};
use crate::source::{LocalFile, ObjectCache, ObjectSource, StdinSpool};
use crate::warc::ArchiveKind;

/// The number of files from which the archive kinds are detected.
const MAX_SAMPLED_FILE_COUNT: usize = 20;
const STDIN_KEY: &str = "stdin";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileSet {
    Collection(Collection),
    /// A local file that lists keys of the bucket.
    Listing(PathBuf),
    #[serde(rename = "folder")]
    Directory(PathBuf),
    File(PathBuf),
    /// A repeated `--paths`: either only listings, or only directories and files.
    Several(Vec<FileSet>),
    /// Cannot be read again, so it is never stored.
    #[serde(skip)]
    Stdin(Arc<StdinSpool>),
}

impl FileSet {
    /// Classifies the values of `--paths`. An input with no files, or with an unreadable archive, is an error.
    pub fn from_paths(paths: &[PathBuf]) -> Result<Self> {
        let mut parts = paths.iter().map(|path| Self::from_path(path)).collect::<Result<Vec<_>>>()?;
        ensure!(
            parts.iter().all(|part| part.is_in_bucket() == parts[0].is_in_bucket()),
            "--paths names both a listing and local archives, which come from different sources; give only one kind"
        );
        Ok(if parts.len() == 1 { parts.remove(0) } else { Self::Several(parts) })
    }

    fn from_path(path: &Path) -> Result<Self> {
        ensure!(path != "-", "--paths - (stdin) can be read only once, so only `export` accepts it, as its only input");
        let path = path.canonicalize().with_context(|| format!("cannot open --paths {}", path.display()))?;
        ensure!(path.to_str().is_some(), "the name {} is not UTF-8; rename it", path.display());
        ensure!(path.is_dir() || path.is_file(), "{} is a pipe or a device; save it to a file first", path.display());
        if path.is_dir() {
            let files = Self::Directory(path);
            // Checked only here, because the directory of an existing index may be empty after its indexed files have
            // been removed.
            ensure!(
                !files.list_local_files()?.is_empty(),
                "{files} contains no WARC, WET or WAT files, nor ARC or WACZ files; check --paths, or use \
                 `autoindex` for other formats"
            );
            return Ok(files);
        } else if listing::is_listing(&path)? {
            return Ok(Self::Listing(path));
        }
        ensure_readable(&LocalFile::open(&path)?, &path.to_string_lossy())?;
        Ok(Self::File(path))
    }

    /// Whether a later run may find additional files.
    pub fn may_grow(&self) -> bool {
        !matches!(self, Self::Collection(collection) if !collection.may_grow())
    }

    /// The sets of a repeated `--paths`, or else this set alone.
    pub fn parts(&self) -> &[Self] {
        if let Self::Several(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    /// Whether the files are objects of the bucket, and not local archives.
    pub fn is_in_bucket(&self) -> bool {
        matches!(self.parts().first(), Some(Self::Collection(_) | Self::Listing(_)))
    }

    /// Whether files may be added and removed between runs.
    pub fn has_directory(&self) -> bool {
        self.parts().iter().any(|part| matches!(part, Self::Directory(_)))
    }

    pub fn iter_listing_paths(&self) -> impl Iterator<Item = &Path> {
        self.parts().iter().filter_map(|part| if let Self::Listing(path) = part { Some(&**path) } else { None })
    }

    /// Returns the directory that the keys of local archives are relative to.
    fn find_root(&self) -> Option<&Path> {
        match self {
            Self::Collection(_) | Self::Listing(_) => None,
            Self::Directory(path) => Some(path),
            Self::File(path) => path.parent(),
            Self::Several(parts) => parts.first()?.find_root()?.ancestors().find(|ancestor| {
                parts.iter().all(|part| part.find_root().is_some_and(|root| root.starts_with(ancestor)))
            }),
            Self::Stdin(_) => Some(Path::new("/dev")),
        }
    }

    /// Returns the source for local archives. `None` means that the files are read from `--object-source`.
    pub fn get_local_source(&self) -> Option<ObjectSource> {
        self.find_root().map(|root| ObjectSource::from_directory(ObjectCache::new(root.into())))
    }

    /// Detects the archive kinds of a sample of the files, without downloading any.
    pub fn detect_kinds(&self) -> Result<Vec<ArchiveKind>> {
        if let Self::Collection(collection) = self {
            return Ok(vec![collection.kind]);
        } else if let Self::Stdin(stdin) = self {
            return Ok(directory::detect_kind_by_content(&**stdin, STDIN_KEY)?.into_iter().collect());
        }
        let list = self.list_local_files()?;
        let sampled_keys = (0..list.len())
            .step_by(list.len().div_ceil(MAX_SAMPLED_FILE_COUNT).max(1))
            .map(|index| list.get_key(index));
        let Some(source) = self.get_local_source() else {
            for key in (0..list.len()).map(|index| list.get_key(index)) {
                ensure_supported_key(&key)?;
            }
            return Ok(sampled_keys.filter_map(|key| directory::detect_kind_by_name(&key)).collect());
        };
        let detect_kind = |key: String| {
            source.open_local_file(&key)?.map_or(Ok(None), |file| directory::detect_kind_by_content(&file, &key))
        };
        sampled_keys.filter_map(|key| detect_kind(key).transpose()).collect()
    }

    /// Lists the files in their unshuffled order. Panics for a collection, whose listings must be downloaded.
    pub(super) fn list_local_files(&self) -> Result<FileList> {
        let mut list = FileList::default();
        match self {
            Self::Collection(_) => unreachable!("a collection is listed by its source"),
            Self::Directory(path) => directory::list_archives(path, &mut list)?,
            Self::File(path) => list.push(&path.file_name().unwrap_or_default().to_string_lossy()),
            Self::Stdin(_) => list.push(STDIN_KEY),
            Self::Several(parts) => {
                // A file that several parts contain is read once.
                let mut seen_keys = FxHashSet::default();
                for part in parts {
                    let part_list = part.list_local_files()?;
                    let prefix =
                        part.find_root().zip(self.find_root()).map(|(directory, root)| directory.strip_prefix(root));
                    let prefix = prefix.transpose()?.unwrap_or(Path::new(""));
                    for key in (0..part_list.len()).map(|index| prefix.join(part_list.get_key(index))) {
                        if seen_keys.insert(xxh3_128(key.as_os_str().as_encoded_bytes())) {
                            list.push(&key.to_string_lossy());
                        }
                    }
                }
            }
            Self::Listing(path) => {
                let result = LocalFile::open(path)
                    .map_err(Into::into)
                    .and_then(|file| listing::parse_listing(&file, file.size(), &mut list));
                result.with_context(|| format!("cannot read the listing {}", path.display()))?;
            }
        }
        Ok(list)
    }
}

impl fmt::Display for FileSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Collection(collection) => collection.fmt(formatter),
            Self::Listing(path) | Self::Directory(path) | Self::File(path) => path.display().fmt(formatter),
            Self::Several(parts) => parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", ").fmt(formatter),
            Self::Stdin(_) => STDIN_KEY.fmt(formatter),
        }
    }
}
