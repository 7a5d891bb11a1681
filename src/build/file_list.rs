//! Loads the file list of a build from the checkpoints of its partitions.

use std::borrow::Cow;

use anyhow::Result;

use super::context::BuildContext;
use super::state::BuildState;
use super::workspace::read_state;
use crate::index::{FileListState, PackedFileList, StoredFileList};

/// `own_state` is that of this run's partition. Fails if the list does not match the checkpoint of every partition.
pub fn load_file_list(context: BuildContext, own_state: &BuildState) -> Result<StoredFileList> {
    let (options, mut partition_states, mut longest_list) = (context.options, Vec::new(), None);
    let get_file_count = |list: &Option<PackedFileList>| list.as_ref().map(|list| list.file_count);
    for partition in 0..options.partition_count() {
        let state = match partition == options.partition {
            true => Cow::Borrowed(own_state),
            false => Cow::Owned(read_state(&options.output, partition)?),
        };
        let last_ends = state.finished_targets.last().map(|target| &target.last_set.end).into_iter();
        let end = last_ends.chain([&state.open_set.end]).max_by_key(|end| end.counts().submitted_count);
        partition_states.push(end.map(|end| end.input.clone()).unwrap_or_default());
        if get_file_count(&state.file_list) > get_file_count(&longest_list) {
            longest_list = state.file_list.clone();
        }
    }
    let index_name = &format!("in {}", options.output.path.display());
    let state =
        FileListState { index_name, uuid: "", partition_states: &partition_states, packed_list: longest_list.as_ref() };
    StoredFileList::load(&state, None, context.archives, "walk")
}
