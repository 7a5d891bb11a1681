//! A file set with an optional shuffle seed, which together determine the ordered file list of an index.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::file_list::FileList;
use super::file_set::FileSet;
use super::listing;
use crate::cancellation::CancellationToken;
use crate::progress::{Progress, ProgressUnit};
use crate::source::{AccessDenied, ObjectNotFound, ObjectSource};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    #[serde(flatten)]
    pub files: FileSet,
    /// Set if the files are shuffled.
    pub seed: Option<u64>,
}

/// The parameters of [`Selection::list_files`].
pub struct ListContext<'a> {
    pub source: &'a ObjectSource,
    /// Downloads the listings even if they are cached.
    pub bypass_cache: bool,
    pub progress: &'a Progress,
    /// The name of the progress phase.
    pub phase: &'static str,
    pub cancellation: &'a CancellationToken,
}

impl Selection {
    /// Returns the current files, in indexing order.
    pub fn list_files(&self, context: &ListContext) -> Result<FileList> {
        let ListContext { source, bypass_cache, progress, phase, cancellation } = *context;
        let FileSet::Collection(collection) = &self.files else {
            progress.begin_phase(phase, ProgressUnit::None, 0, 0);
            return self.list_local_files();
        };
        let (keys, mut list, mut not_found_error) = (collection.get_listing_keys(), FileList::default(), None);
        progress.begin_phase(phase, ProgressUnit::Items, keys.len() as u64, 0);
        let mut found_crawls = Vec::new();
        for key in keys {
            progress.set_waiting_on(&key);
            match source.read_object(&key, listing::MAX_OBJECT_BYTES, bypass_cache, cancellation) {
                Ok(bytes) => {
                    listing::parse_listing(&bytes, bytes.len() as u64, &mut list)
                        .with_context(|| format!("cannot read the listing {key}"))?;
                    found_crawls.extend(key.split('/').nth(1).map(String::from));
                }
                Err(error)
                    if collection.needs_crawl_discovery()
                        && (error.is::<ObjectNotFound>() || error.is::<AccessDenied>()) =>
                {
                    not_found_error = Some(error)
                }
                Err(error) => return Err(error.context(format!("cannot list {collection}"))),
            }
            progress.advance(1, 0);
        }
        match not_found_error {
            Some(error) if list.is_empty() => {
                Err(error.context(format!("no crawl of {collection} was found on the source")))
            }
            Some(_) => {
                log::warn!(
                    "the crawls of {collection} are not built in, so it consists of those on this source: {}. A source \
                     with other crawls gives other documents",
                    found_crawls.join(", ")
                );
                Ok(self.apply_order(list))
            }
            None => Ok(self.apply_order(list)),
        }
    }

    /// As [`Self::list_files`], with no source. Panics for a collection.
    pub fn list_local_files(&self) -> Result<FileList> {
        Ok(self.apply_order(self.files.list_local_files()?))
    }

    fn apply_order(&self, mut list: FileList) -> FileList {
        if let Some(seed) = self.seed {
            list.shuffle(seed);
        }
        list
    }
}
