//! `autoindex remove`: deletes the indices and the journal of one prefix. The input directory is not touched.

use std::path::Path;

use anyhow::{Result, ensure};

use super::indices::list_prefix_indices;
use super::journal::Journal;
use crate::node::{Index, Node};

pub struct Removal {
    pub index_names: Vec<String>,
    pub had_journal: bool,
}

/// The journal is deleted last, so that the same command completes an interrupted removal.
pub fn remove_prefix(node: &Node, cluster_uuid: Option<&str>, prefix: &str, state_dir: &Path) -> Result<Removal> {
    let has_store = Journal::open_existing(state_dir)?.is_some();
    let journal = has_store.then(|| Journal::open(state_dir)).transpose()?;
    let state = journal.as_ref().map(Journal::load_state).transpose()?.flatten();
    if let Some(state) = &state {
        ensure!(
            state.prefix == prefix,
            "the journal in {} belongs to the prefix {}, not {prefix}; use that --prefix, or another --state-dir",
            state_dir.display(),
            state.prefix
        );
        ensure!(
            state.cluster_uuid.as_deref().zip(cluster_uuid).is_none_or(|(stored, actual)| stored == actual),
            "the journal in {} belongs to the cluster at {}, not {}; use that --url",
            state_dir.display(),
            state.url,
            node.url()
        );
    }
    let index_names = list_prefix_indices(node, prefix)?;
    index_names.iter().try_for_each(|name| Index::new(node, name).delete())?;
    journal.filter(|_| state.is_some()).map(Journal::delete).transpose()?;
    Ok(Removal { index_names, had_journal: state.is_some() })
}
