//! The journal: the LMDB tables in which `autoindex` stores its state, a record for each file, and each page's links.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::model::{
    FileKey, FileRecord, FileRecords, IndexedFile, InvalidFileRecord, JournalState, Page, ProfileId, compute_file_key,
};
use crate::formats::Profile;
use crate::state_store::{self, RunLock, StateStore, WriteTransaction};

/// Replaces the index uuid in keys, so that `index` and `autoindex` can share a state store.
const OWNER: &str = "autoindex";
const STATE_TABLE: &str = "folder";
/// Key: file key.
const FILE_TABLE: &str = "folder-file";
/// Key: file key, sequence number.
const INVALID_RECORD_TABLE: &str = "folder-junk";
/// Key: file key, hash of the document id.
const PAGE_TABLE: &str = "folder-page";
/// Key: URL hash, file key, offset, hash of the document id. Value: the document id of an archived page.
const URL_TABLE: &str = "folder-url";
/// Key: profile id.
const PROFILE_TABLE: &str = "folder-profile";

/// Format 2 added profiles and `FileStatus::Secret`. Format 3 added the records of extracted text.
const JOURNAL_FORMAT: u32 = 3;
const CORRUPTION_MESSAGE: &str = "the journal is corrupt; delete the state directory";

/// The limit for each file. Further invalid records are only counted.
pub const MAX_STORED_INVALID_RECORDS: u64 = 20;

pub struct Journal {
    store: StateStore,
    _lock: Option<RunLock>,
}

pub struct JournalTransaction<'a, 'b>(&'a mut WriteTransaction<'b>);

/// A page's file and document id.
pub type PageId = (FileKey, String);

fn build_key(table: &str, parts: &[&[u8]]) -> Vec<u8> {
    state_store::build_key(table, OWNER, &parts.concat())
}

fn hash_text(text: &str) -> [u8; 16] {
    xxh3_128(text.as_bytes()).to_be_bytes()
}

fn build_profile_key(id: ProfileId) -> Vec<u8> {
    build_key(PROFILE_TABLE, &[&id.to_be_bytes()])
}

fn build_invalid_record_key(path: &str, sequence_number: u64) -> Vec<u8> {
    build_key(INVALID_RECORD_TABLE, &[&compute_file_key(path), &sequence_number.to_be_bytes()])
}

fn build_page_key(file_key: &FileKey, id: &str) -> Vec<u8> {
    build_key(PAGE_TABLE, &[file_key, &hash_text(id)])
}

fn build_url_key(file_key: &FileKey, page: &Page) -> Option<Vec<u8>> {
    let (url_hash, id_hash) = (hash_text(page.url.as_ref()?), hash_text(&page.id));
    Some(build_key(URL_TABLE, &[&url_hash, file_key, &page.offset.to_be_bytes(), &id_hash[..4]]))
}

/// Returns the file key that follows `prefix` in `key`.
fn parse_file_key(key: &[u8], prefix: &[u8]) -> Result<FileKey> {
    key[prefix.len()..].first_chunk().copied().context(CORRUPTION_MESSAGE)
}

impl Journal {
    /// Opens or creates the journal, and locks it. Fails if another run holds the lock.
    pub fn open(state_dir: &Path) -> Result<Self> {
        let store = StateStore::open(state_dir)?;
        let lock = store.lock_partition(OWNER, 0, &state_dir.display().to_string())?;
        Ok(Self { store, _lock: Some(lock) })
    }

    /// Opens the journal for reading, without the lock.
    pub fn open_existing(state_dir: &Path) -> Result<Option<Self>> {
        Ok(StateStore::open_if_present(state_dir)?.map(|store| Self { store, _lock: None }))
    }

    pub fn get_lock_holder(&self) -> Option<String> {
        self.store.find_lock_holder(OWNER)
    }

    /// Erases deleted values from the database file. If another process has it open, `needs_compaction` stays set.
    pub fn compact(self, state_dir: &Path, mut state: JournalState) -> Result<()> {
        let Self { store, _lock } = self;
        if store.compact()? {
            state.needs_compaction = false;
            Self { store: StateStore::open(state_dir)?, _lock }.save(&state)?;
        }
        Ok(())
    }

    /// Deletes and erases all entries. The store itself remains, because it may also hold the records of `index`.
    pub fn delete(self) -> Result<()> {
        let tables = [STATE_TABLE, FILE_TABLE, INVALID_RECORD_TABLE, PAGE_TABLE, URL_TABLE, PROFILE_TABLE];
        self.store
            .write(|transaction| tables.iter().try_for_each(|table| transaction.delete_all(&build_key(table, &[]))))?;
        self.store.compact().map(drop)
    }

    pub fn load(&self) -> Result<Option<(JournalState, FileRecords)>> {
        let transaction = self.store.begin_read()?;
        let mut values = Vec::new();
        transaction.visit(&build_key(FILE_TABLE, &[]), |_, value| {
            values.push(value.to_vec());
            Ok(())
        })?;
        // Parallel, because parsing dominates a run in which no file has changed.
        let files: Result<Vec<FileRecord>, _> =
            values.into_par_iter().map(|value| serde_json::from_slice(&value)).collect();
        let files = files.context(CORRUPTION_MESSAGE)?.into_iter().map(|file| (file.name.path.clone(), file));
        Ok(transaction.get(&build_key(STATE_TABLE, &[]))?.map(|state| (state, files.collect())))
    }

    pub fn load_state(&self) -> Result<Option<JournalState>> {
        self.store.begin_read()?.get(&build_key(STATE_TABLE, &[]))
    }

    pub fn load_profile(&self, id: ProfileId) -> Result<Profile> {
        self.store.begin_read()?.get(&build_profile_key(id))?.context(CORRUPTION_MESSAGE)
    }

    pub fn save(&self, state: &JournalState) -> Result<()> {
        self.write(|transaction| transaction.put_state(state))
    }

    /// Runs `update` in one transaction.
    pub fn write(&self, update: impl FnOnce(&mut JournalTransaction) -> Result<()>) -> Result<()> {
        self.store.write(|transaction| {
            transaction.raise_format(JOURNAL_FORMAT)?;
            update(&mut JournalTransaction(transaction))
        })
    }

    pub fn list_invalid_records(&self, path: &str) -> Result<Vec<InvalidFileRecord>> {
        let transaction = self.store.begin_read()?;
        let load_record =
            |sequence_number| transaction.get(&build_invalid_record_key(path, sequence_number)).transpose();
        (0..MAX_STORED_INVALID_RECORDS).map_while(load_record).collect()
    }

    pub fn count_pages(&self) -> Result<u64> {
        let mut page_count = 0;
        self.store.begin_read()?.visit(&build_key(PAGE_TABLE, &[]), |_, _| {
            page_count += 1;
            Ok(())
        })?;
        Ok(page_count)
    }

    /// Loads the pages after `cursor` until they have `max_link_count` links, and advances `cursor`, which starts
    /// empty.
    pub fn load_page_batch(&self, cursor: &mut Vec<u8>, max_link_count: usize) -> Result<Vec<(FileKey, Page)>> {
        let (prefix, mut pages, mut link_count) = (build_key(PAGE_TABLE, &[]), Vec::new(), 0);
        self.store.begin_read()?.visit_while(&prefix, &[&prefix[..], cursor].concat(), |key, value| {
            let page: Page = serde_json::from_slice(value)?;
            // The page itself counts as one, so that a batch of pages without links is bounded too.
            link_count += page.links.len() + 1;
            pages.push((parse_file_key(key, &prefix)?, page));
            *cursor = [&key[prefix.len()..], &[0]].concat();
            Ok(link_count < max_link_count)
        })?;
        Ok(pages)
    }

    /// Returns a function that finds an archived page by URL in one read transaction. Of several pages with the same
    /// URL, it returns the first in key order.
    pub fn create_url_lookup(&self) -> Result<impl Fn(&str) -> Result<Option<PageId>>> {
        let transaction = self.store.begin_read()?;
        Ok(move |url: &str| {
            let (prefix, mut page_id) = (build_key(URL_TABLE, &[&hash_text(url)]), None);
            transaction.visit_while(&prefix, &prefix, |key, id| {
                page_id = Some((parse_file_key(key, &prefix)?, String::from_utf8(id.to_vec())?));
                Ok(false)
            })?;
            Ok(page_id)
        })
    }
}

impl JournalTransaction<'_, '_> {
    pub fn put_state(&mut self, state: &JournalState) -> Result<()> {
        self.0.put(&build_key(STATE_TABLE, &[]), state)
    }

    pub fn put_file(&mut self, file: &FileRecord) -> Result<()> {
        self.0.put(&build_key(FILE_TABLE, &[&compute_file_key(&file.name.path)]), file)
    }

    pub fn put_profile(&mut self, id: ProfileId, json: &[u8]) -> Result<()> {
        self.0.put_bytes(&build_profile_key(id), json)
    }

    /// Deletes the profiles that none of `files` references.
    pub fn delete_unused_profiles(&mut self, files: &FileRecords) -> Result<()> {
        let used_ids = files.values().filter_map(|file| file.as_indexed()?.profile_id);
        let (used_keys, mut unused_keys) = (used_ids.map(build_profile_key).collect::<BTreeSet<_>>(), Vec::new());
        self.0.visit(&build_key(PROFILE_TABLE, &[]), |key, _| {
            unused_keys.extend((!used_keys.contains(key)).then(|| key.to_vec()));
            Ok(())
        })?;
        unused_keys.iter().try_for_each(|key| self.0.delete_all(key))
    }

    pub fn put_invalid_record(&mut self, path: &str, sequence_number: u64, record: &InvalidFileRecord) -> Result<()> {
        self.0.put(&build_invalid_record_key(path, sequence_number), record)
    }

    /// Subtracts the file's last entry, which is at `offset`, from the counts of `indexed`. Returns the number of
    /// subtracted documents: 0 if the entry was an invalid record, otherwise 1.
    pub fn revert_last_entry(&mut self, path: &str, offset: u64, indexed: &mut IndexedFile) -> Result<u64> {
        let last_key = build_invalid_record_key(path, indexed.invalid_record_count.saturating_sub(1));
        if self.0.get::<InvalidFileRecord>(&last_key)?.is_some_and(|record| record.offset == offset) {
            indexed.invalid_record_count -= 1;
            self.0.delete_all(&last_key).map(|()| 0)
        } else {
            indexed.document_count = indexed.document_count.saturating_sub(1);
            Ok(1)
        }
    }

    /// Of two pages of one file with the same id, the one with the lower offset is kept, as in the index.
    pub fn insert_page(&mut self, path: &str, page: &Page) -> Result<()> {
        let file_key = compute_file_key(path);
        if self.0.get::<Page>(&build_page_key(&file_key, &page.id))?.is_some_and(|stored| stored.offset <= page.offset)
        {
            return Ok(());
        }
        if let Some(url_key) = build_url_key(&file_key, page) {
            self.0.put_bytes(&url_key, page.id.as_bytes())?;
        }
        self.update_page(&file_key, page)
    }

    pub fn update_page(&mut self, file_key: &FileKey, page: &Page) -> Result<()> {
        self.0.put(&build_page_key(file_key, &page.id), page)
    }

    /// Deletes the page of a document that was not indexed, if the stored page with that `id` is at `offset`.
    pub fn delete_page(&mut self, path: &str, id: &str, offset: u64) -> Result<()> {
        let file_key = compute_file_key(path);
        let page_key = build_page_key(&file_key, id);
        let Some(page) = self.0.get::<Page>(&page_key)?.filter(|page| page.offset == offset) else { return Ok(()) };
        build_url_key(&file_key, &page).into_iter().chain([page_key]).try_for_each(|key| self.0.delete_all(&key))
    }

    /// Deletes a file's record, invalid records, pages and URLs.
    pub fn delete_file_entries(&mut self, path: &str) -> Result<()> {
        let (file_key, mut keys) = (compute_file_key(path), Vec::new());
        self.0.visit(&build_key(PAGE_TABLE, &[&file_key]), |_, value| {
            keys.extend(build_url_key(&file_key, &serde_json::from_slice(value)?));
            Ok(())
        })?;
        keys.extend([FILE_TABLE, INVALID_RECORD_TABLE, PAGE_TABLE].map(|table| build_key(table, &[&file_key])));
        keys.iter().try_for_each(|key| self.0.delete_all(key))
    }
}
