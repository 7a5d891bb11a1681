//! Lists the regular files of the input directory, and counts the ignored entries by reason.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::gitignore::Gitignore;
use rustix::io::Errno;
use serde::Serialize;
use walkdir::{DirEntry, WalkDir};

use crate::autoindex::model::FileName;
use crate::autoindex::options::AutoindexOptions;
use crate::formats;
use crate::progress::Progress;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IgnoreReason {
    Hidden,
    Gitignore,
    Excluded,
    SymbolicLink,
    SpecialFile,
    SqliteSidecar,
}

/// The contents of an ignored directory are not counted.
#[derive(Clone, Copy, Default, Serialize)]
pub struct IgnoredCount {
    #[serde(rename = "files")]
    pub file_count: u64,
    #[serde(rename = "directories")]
    pub directory_count: u64,
}

pub type IgnoredCounts = BTreeMap<IgnoreReason, IgnoredCount>;

pub struct ListedFile {
    pub name: FileName,
    /// For a database, the metadata of its write-ahead log if that changed last.
    pub metadata: Metadata,
    /// For a symbolic link, the base name of its final target.
    pub link_target_name: Option<String>,
    /// An `--include` pattern matches the file itself, so it is indexed even if it contains secrets.
    pub is_included: bool,
}

#[derive(Default)]
pub struct Listing {
    pub files: Vec<ListedFile>,
    /// Directories and files that exist but cannot be listed, with the reason.
    pub errors: Vec<(FileName, String)>,
    pub ignored_counts: IgnoredCounts,
}

/// A directory above the current entry.
struct Ancestor {
    gitignore: Option<Gitignore>,
    /// The directory is ignored, and is only searched for matches of `--include`.
    is_ignored: bool,
}

impl IgnoreReason {
    pub fn get_description(self) -> &'static str {
        match self {
            Self::Hidden => "hidden",
            Self::Gitignore => "matched by .gitignore",
            Self::Excluded => "matched by --exclude",
            Self::SymbolicLink => "symbolic link",
            Self::SpecialFile => "pipe, socket or device",
            Self::SqliteSidecar => "SQLite log or journal",
        }
    }
}

impl Ancestor {
    /// Only `.gitignore` files inside the tree apply: those of its parents and the user's git configuration differ
    /// between machines.
    fn load(options: &AutoindexOptions, directory: &Path, is_ignored: bool) -> Self {
        let path = directory.join(".gitignore");
        Self { gitignore: (options.uses_gitignore && path.is_file()).then(|| Gitignore::new(path).0), is_ignored }
    }
}

/// Returns why the entry is ignored unless `--include` matches it.
fn find_default_exclusion(entry: &DirEntry, ancestors: &[Ancestor]) -> Option<IgnoreReason> {
    // Checked first, so that a `!` line of a `.gitignore` cannot include `.env`.
    // `~$` begins the lock file of an open document, which Microsoft Office marks as hidden.
    if [&b"."[..], b"~$"].iter().any(|prefix| entry.file_name().as_encoded_bytes().starts_with(prefix)) {
        return Some(IgnoreReason::Hidden);
    }
    let gitignores = ancestors.iter().rev().filter_map(|ancestor| ancestor.gitignore.as_ref());
    let mut matches = gitignores.map(|gitignore| gitignore.matched(entry.path(), entry.file_type().is_dir()));
    matches.find(|matched| !matched.is_none())?.is_ignore().then_some(IgnoreReason::Gitignore)
}

/// Returns the files in path order, and advances `progress` for each. The state directory is always skipped.
pub fn list_files(options: &AutoindexOptions, progress: &Progress) -> Result<Listing> {
    let AutoindexOptions { input_directory: root, path_filter, cancellation, .. } = options;
    let state_dir = options.state_dir.canonicalize().ok();
    let (mut listing, mut ancestors) = (Listing::default(), vec![Ancestor::load(options, root, false)]);
    let follows_symlinks = options.input_reader.follows_symlinks();
    let mut database_paths = HashSet::new();
    let mut entries = WalkDir::new(root).min_depth(1).follow_links(follows_symlinks).into_iter();
    while let Some(entry) = entries.next() {
        cancellation.ensure_not_cancelled()?;
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let path = error.path().filter(|path| *path != root);
                let path = path.with_context(|| format!("cannot list {}: {error}", root.display()))?;
                // A broken link, or a link to one of its own ancestors.
                if path.is_symlink()
                    && (error.loop_ancestor().is_some()
                        || path.try_exists().is_ok_and(|exists| !exists)
                        || error.io_error().and_then(Errno::from_io_error) == Some(Errno::LOOP))
                {
                    listing.ignored_counts.entry(IgnoreReason::SymbolicLink).or_default().file_count += 1;
                } else if !ancestors.get(error.depth()).is_some_and(|directory| directory.is_ignored) {
                    listing.add_error(
                        path.strip_prefix(root)?,
                        error.io_error().map_or(ErrorKind::Other, |error| error.kind()),
                    );
                }
                continue;
            }
        };
        ancestors.truncate(entry.depth());
        let (relative_path, file_type) = (entry.path().strip_prefix(root)?, entry.file_type());
        let is_directory = file_type.is_dir();
        let is_state_dir = |state_dir: &PathBuf| {
            entry.path() == state_dir
                || (follows_symlinks && entry.path().canonicalize().is_ok_and(|path| path == *state_dir))
        };
        if is_directory && state_dir.as_ref().is_some_and(is_state_dir) {
            entries.skip_current_dir();
            continue;
        }
        let is_included = path_filter.is_included(relative_path, is_directory);
        let is_parent_ignored = ancestors.last().is_some_and(|parent| parent.is_ignored);
        let database_path = formats::find_database_of_sidecar(entry.path());
        let reason = match () {
            _ if path_filter.is_excluded(relative_path, is_directory) => Some(IgnoreReason::Excluded),
            _ if file_type.is_symlink() => Some(IgnoreReason::SymbolicLink),
            _ if !is_directory && !file_type.is_file() => Some(IgnoreReason::SpecialFile),
            _ if !is_directory && database_path.is_some() => Some(IgnoreReason::SqliteSidecar),
            _ if is_included => None,
            _ => find_default_exclusion(&entry, &ancestors),
        };
        database_paths.extend(database_path);
        if let Some(reason) = reason.filter(|_| !is_parent_ignored) {
            let count = listing.ignored_counts.entry(reason).or_default();
            *(if is_directory { &mut count.directory_count } else { &mut count.file_count }) += 1;
        }
        let is_ignored = reason.is_some() || (is_parent_ignored && !is_included);
        if is_directory && is_ignored && (reason == Some(IgnoreReason::Excluded) || !path_filter.has_includes()) {
            entries.skip_current_dir();
        } else if is_directory {
            ancestors.push(Ancestor::load(options, entry.path(), is_ignored));
        } else if !is_ignored {
            match if follows_symlinks { entry.path().metadata() } else { entry.path().symlink_metadata() } {
                Ok(metadata) => {
                    let target = entry.path_is_symlink().then(|| entry.path().canonicalize().ok()).flatten();
                    let link_target_name =
                        target.and_then(|target| Some(target.file_name()?.to_string_lossy().into_owned()));
                    listing.files.push(ListedFile {
                        name: FileName::new(relative_path),
                        metadata,
                        link_target_name,
                        is_included,
                    })
                }
                Err(error) => listing.add_error(relative_path, error.kind()),
            }
            progress.advance(1, 0);
        }
    }
    for file in &mut listing.files {
        if file.link_target_name.is_some()
            || (!database_paths.is_empty() && database_paths.contains(&file.name.resolve_in(root)))
        {
            file.apply_write_ahead_log(root);
        }
    }
    listing.files.sort_by(|left, right| left.name.path.cmp(&right.name.path));
    Ok(listing)
}

impl ListedFile {
    /// A transaction in WAL mode changes only the log.
    fn apply_write_ahead_log(&mut self, root: &Path) {
        let is_newer = |log: &Metadata| log.len() > 0 && log.modified().ok() >= self.metadata.modified().ok();
        if let Some(log_metadata) = formats::find_write_ahead_log(&self.name.resolve_in(root)).filter(is_newer) {
            self.metadata = log_metadata;
        }
    }
}

impl Listing {
    fn add_error(&mut self, relative_path: &Path, kind: ErrorKind) {
        // `NotFound` means that the entry was removed after its directory was listed.
        if kind != ErrorKind::NotFound {
            self.errors.push((FileName::new(relative_path), format!("cannot be listed: {kind}")));
        }
    }
}
