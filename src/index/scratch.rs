//! Names the scratch indices of a managed index, and deletes the orphans: those that a killed run has left.

use crate::estimate::ScratchIndex;
use crate::node::{Index, Node};

pub fn get_scratch_index(node: &Node, uuid: &str, partition: u32) -> ScratchIndex {
    ScratchIndex::new(Index::new(node, &format!("{}{partition}", build_prefix(uuid))))
}

/// Returns the existing scratch indices of `partition`, or with `None` of all, each with its partition.
pub fn list_scratch_indices(node: &Node, uuid: &str, partition: Option<u32>) -> Vec<(u32, Index)> {
    let prefix = build_prefix(uuid);
    let response = node.try_get_json(&format!("{prefix}*?filter_path=*.settings.index.uuid")).unwrap_or_default();
    let names = response.as_object().into_iter().flat_map(|indices| indices.keys());
    let indices = names.filter_map(|name| Some((name.strip_prefix(&prefix)?.parse().ok()?, Index::new(node, name))));
    indices.filter(|(owner, _)| partition.is_none_or(|partition| partition == *owner)).collect()
}

/// The caller must hold the lock of `partition`.
pub fn delete_orphans(node: &Node, uuid: &str, partition: Option<u32>) {
    list_scratch_indices(node, uuid, partition).iter().for_each(|(_, index)| delete_orphan(index));
}

/// A failure is only logged.
pub fn delete_orphan(index: &Index) {
    match index.delete() {
        Ok(()) => log::info!("deleted {}, the scratch index of a killed run", index.name()),
        Err(error) => log::warn!("cannot delete {}, the scratch index of a killed run: {error:#}", index.name()),
    }
}

fn build_prefix(uuid: &str) -> String {
    ScratchIndex::build_name_prefix(uuid) + "-"
}
