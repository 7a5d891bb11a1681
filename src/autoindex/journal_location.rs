//! Selects the state directory for a prefix by cluster uuid, so that every URL of a cluster finds the same journal.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::journal::Journal;
use super::model::{CATALOG, JournalState, build_index_name};
use crate::node::{Index, Node, NotAnIndex};

pub enum JournalLocation {
    /// The value of `--state-dir`.
    Given(PathBuf),
    /// A parent directory, which has one subdirectory for each cluster and prefix.
    Below(PathBuf),
}

impl JournalLocation {
    /// For read-only commands, which work without a node: makes one attempt, and only if there are journals to select
    /// from.
    pub fn fetch_cluster_uuid(&self, node: &Node) -> Option<String> {
        matches!(self, Self::Below(parent_directory) if parent_directory.exists())
            .then(|| request_cluster_uuid(node))?
    }

    /// Returns the directory that contains the journal, or in which it is to be created.
    pub fn find_state_dir(&self, prefix: &str, node: &Node, cluster_uuid: Option<&str>) -> PathBuf {
        match self {
            Self::Given(state_dir) => state_dir.clone(),
            Self::Below(parent_directory) => select_journal(parent_directory, prefix, node, cluster_uuid),
        }
    }
}

/// Retries while the node is down. Returns `None` if the user lacks the privilege to read the uuid.
pub fn wait_for_cluster_uuid(node: &Node, prefix: &str) -> Result<Option<String>> {
    if let Some(cluster_uuid) = request_cluster_uuid(node) {
        return Ok(Some(cluster_uuid));
    }
    match Index::new(node, &build_index_name(prefix, CATALOG)).get_info() {
        Err(error) if !error.is::<NotAnIndex>() => Err(error),
        _ => Ok(request_cluster_uuid(node)),
    }
}

fn request_cluster_uuid(node: &Node) -> Option<String> {
    let response = node.try_get_json("?filter_path=cluster_uuid")?;
    response["cluster_uuid"].as_str().filter(|uuid| *uuid != "_na_").map(str::to_owned)
}

fn select_journal(parent_directory: &Path, prefix: &str, node: &Node, cluster_uuid: Option<&str>) -> PathBuf {
    let url = node.url().to_string();
    let build_path = |identity: &str| parent_directory.join(format!("{prefix}-{:016x}", xxh3_64(identity.as_bytes())));
    let mut journals = list_journals(parent_directory, prefix);
    // The last match is selected: a journal with the same URL, then the one with the latest run.
    journals.sort_by_key(|(_, state)| (state.url == url, state.runs.last().map(|run| run.started)));
    let find_path = |is_match: &dyn Fn(&JournalState) -> bool| {
        journals.iter().rev().find(|(_, state)| is_match(state)).map(|(path, _)| path.clone())
    };
    let find_by_cluster =
        || find_path(&|state| cluster_uuid.is_some() && state.cluster_uuid.as_deref() == cluster_uuid);
    // A journal has no cluster uuid if it has format 1, or if its user lacks the privilege.
    let find_by_catalog = || {
        let index = Index::new(node, &build_index_name(prefix, CATALOG));
        let catalog_uuid = journals.first().and_then(|_| index.try_get_info())?.uuid;
        find_path(&|state| state.catalog_uuid.as_ref() == Some(&catalog_uuid))
    };
    let find_by_url =
        || find_path(&|state| state.url == url && (cluster_uuid.is_none() || state.cluster_uuid.is_none()));
    // An unreadable journal is selected too, so that opening it reports the error.
    let find_unreadable = || {
        Some(build_path(&url))
            .filter(|path| path.exists() && journals.iter().all(|(readable_path, _)| readable_path != path))
    };
    (find_by_cluster().or_else(find_by_catalog).or_else(find_by_url).or_else(find_unreadable))
        .unwrap_or_else(|| build_path(cluster_uuid.unwrap_or(&url)))
}

fn list_journals(parent_directory: &Path, prefix: &str) -> Vec<(PathBuf, JournalState)> {
    let entries = fs::read_dir(parent_directory).into_iter().flatten().flatten();
    let has_prefix = |entry: &fs::DirEntry| {
        entry.file_name().to_str().and_then(|name| name.rsplit_once('-')).is_some_and(|(name, _)| name == prefix)
    };
    let load_state = |path: PathBuf| Some((path.clone(), Journal::open_existing(&path).ok()??.load_state().ok()??));
    entries.filter(has_prefix).filter_map(|entry| load_state(entry.path())).collect()
}
