//! The ordered list of an index's input files. Checkpoints refer to files by index, so the list is fetched once,
//! stored, and afterwards only appended to.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::packed_file_list::PackedFileList;
use crate::archive_source::ArchiveSource;
use crate::collection::{FileList, FileSet, ListFingerprint};
use crate::pipeline::Limit;
use crate::progress::ProgressUnit;
use crate::source::ObjectSource;
use crate::state_store::{CompletedFile, PartitionState, StateStore, index_tables};

/// What an index has stored about its file list, outside the state store's own copy.
pub struct FileListState<'a> {
    pub index_name: &'a str,
    pub uuid: &'a str,
    /// One for each partition.
    pub partition_states: &'a [PartitionState],
    /// The copy in `_meta`.
    pub packed_list: Option<&'a PackedFileList>,
}

pub struct StoredFileList {
    uuid: String,
    partition_count: u32,
    /// The files of all partitions.
    files: Arc<FileList>,
    /// The length of the copy in `_meta`.
    packed_file_count: usize,
    /// Whether this run has listed the source without a cache.
    is_current: bool,
    /// Whether the state store has all of `files`.
    is_saved: bool,
}

impl StoredFileList {
    /// Uses the longer of the copies in `store` and `_meta`, or else lists the source. Fails if the list does not match
    /// the checkpoint of every partition.
    pub fn load(
        state: &FileListState,
        store: Option<&StateStore>,
        archives: &ArchiveSource,
        phase: &'static str,
    ) -> Result<Self> {
        let file_set = &archives.document_spec.selection.files;
        let saved_files = store.map(|store| index_tables::load_file_list(store, state.uuid)).transpose()?.flatten();
        let saved_count = saved_files.as_ref().map_or(0, FileList::len);
        let longer_packed_list = state.packed_list.filter(|packed_list| packed_list.file_count > saved_count);
        let create_list = |files: FileList, is_current, is_saved| Self {
            uuid: state.uuid.into(),
            partition_count: state.partition_states.len() as u32,
            files: files.into(),
            packed_file_count: state.packed_list.map_or(0, |packed_list| packed_list.file_count),
            is_current,
            is_saved,
        };
        let mut list = match longer_packed_list.map(PackedFileList::unpack).transpose()?.or(saved_files) {
            Some(files) => {
                let mut list = create_list(files, false, longer_packed_list.is_none());
                match file_set.has_directory() {
                    true => drop(list.append_new_files(archives, phase)?),
                    false => archives.context.progress.begin_phase(phase, ProgressUnit::None, 0, 0),
                }
                list
            }
            None => create_list(archives.list_files(phase, false)?, !archives.source.caches_downloads(), false),
        };
        if let Some((store, local_source)) = store.zip(file_set.get_local_source()) {
            let completed_files = index_tables::list_completed_files(store, state.uuid)?;
            completed_files.iter().try_for_each(|file| ensure_size_unchanged(&local_source, file))?;
        }
        let started_states = state.partition_states.iter().filter(|state| **state != PartitionState::default());
        let mut fingerprints: Vec<_> = started_states.filter_map(|state| state.list_fingerprint.as_ref()).collect();
        fingerprints.dedup();
        if fingerprints.iter().any(|fingerprint| fingerprint.file_count > list.files.len()) {
            list.append_new_files(archives, phase)?;
        }
        for expected in fingerprints {
            ensure!(
                list.files.compute_fingerprint(expected.file_count).as_ref() == Some(expected),
                "the file list of {file_set} has changed: its first {} files do not match the checkpoint of the index {}. \
                 Use the original --records-path (after a restore, with `records rekey`), or create a new index",
                expected.file_count,
                state.index_name
            );
        }
        Ok(list)
    }

    /// Called at the end of the last file. Lists the source again if the list can grow, or if `remaining_limit` cannot
    /// be reached otherwise. Returns whether there are new files.
    pub fn extend_at_end(&mut self, archives: &ArchiveSource, remaining_limit: Limit) -> Result<bool> {
        let should_relist = archives.document_spec.selection.files.may_grow() || remaining_limit != Limit::None;
        Ok(should_relist && self.append_new_files(archives, "walk")?)
    }

    /// Lists the source again, at most once per run. Returns whether there are new files.
    fn append_new_files(&mut self, archives: &ArchiveSource, phase: &'static str) -> Result<bool> {
        let file_set = &archives.document_spec.selection.files;
        if std::mem::replace(&mut self.is_current, true) || file_set.iter_listing_paths().any(|path| !path.exists()) {
            return Ok(false);
        }
        let old_count = self.files.len();
        let removed_count = Arc::make_mut(&mut self.files).append_new_files(&archives.list_files(phase, true)?);
        ensure!(
            removed_count == 0 || file_set.has_directory(),
            "the listing of {file_set} has changed: {removed_count} of the index's {old_count} files are no longer in it. \
             Use a source with the earlier listing, or create a new index"
        );
        let added_count = self.files.len() - old_count;
        if added_count > 0 {
            log::info!(
                "the listing of {file_set} has changed: appending {added_count} new files to the {old_count} known ones"
            );
            self.is_saved = false;
        }
        Ok(added_count > 0)
    }

    /// Returns the list for `_meta`, if `file_set` can grow and `_meta` does not have all files.
    pub fn pack_for_metadata(&self, file_set: &FileSet) -> Option<PackedFileList> {
        let is_needed =
            file_set.may_grow() && !matches!(file_set, FileSet::File(_)) && self.files.len() > self.packed_file_count;
        is_needed.then(|| PackedFileList::pack(&self.files))?
    }

    pub fn save(&mut self, store: &StateStore) -> Result<()> {
        if !std::mem::replace(&mut self.is_saved, true) {
            index_tables::save_file_list(store, &self.uuid, &self.files)?;
        }
        Ok(())
    }

    pub fn compute_fingerprint(&self) -> Option<ListFingerprint> {
        self.files.compute_fingerprint(self.files.len())
    }

    pub fn select_partition(&self, partition: u32) -> Arc<FileList> {
        match self.partition_count {
            1 => self.files.clone(),
            partition_count => FileList::clone(&self.files).select_partition(partition, partition_count).into(),
        }
    }
}

/// Records appended to a completed file would lie before the checkpoint, and never be read. A removed file is accepted.
pub fn ensure_size_unchanged(source: &ObjectSource, CompletedFile { file, size, .. }: &CompletedFile) -> Result<()> {
    let current_size = source.get_local_size(file).unwrap_or(*size);
    ensure!(
        current_size == *size,
        "{file} had {size} bytes when it was indexed, and has {current_size} now. If it has grown, move the added bytes to \
         a new file (`tail -c +{} FILE > NEW && truncate -s {size} FILE`). Otherwise restore it, or create a new index",
        size + 1
    );
    Ok(())
}
