//! A generated crawl in a temporary directory with the layout of the Common Crawl bucket.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::command::Command;
use super::sandbox::{Sandbox, write_file};
use super::warc::{Compression, Record, gzip};

pub const COLLECTION: &str = "cc-wet2025-33";
pub const LISTING_KEY: &str = "crawl-data/CC-MAIN-2025-33/wet.paths.gz";

pub struct Corpus {
    directory: TempDir,
    /// The records of each file, excluding its leading `warcinfo` record.
    pub files: Vec<Vec<Record>>,
}

impl Corpus {
    /// Generates pages of about 300 bytes, with one gzip member per record as in Common Crawl.
    pub fn new(file_count: usize, pages_per_file: usize) -> Self {
        Self::generate(file_count, pages_per_file, 300, Compression::PerRecord)
    }

    pub fn generate(file_count: usize, pages_per_file: usize, page_bytes: usize, compression: Compression) -> Self {
        let generate_pages = |file_index| {
            (0..pages_per_file)
                .map(move |page_index| Record::page(file_index * pages_per_file + page_index, page_bytes))
        };
        Self::from_records(
            (0..file_count).map(|file_index| generate_pages(file_index).collect()).collect(),
            compression,
        )
    }

    pub fn from_records(files: Vec<Vec<Record>>, compression: Compression) -> Self {
        let corpus = Self { directory: TempDir::new().unwrap(), files };
        for (file_index, pages) in corpus.files.iter().enumerate() {
            write_file(
                &corpus.get_path(file_index),
                compression.compress_records([&Record::warcinfo(file_index)].into_iter().chain(pages)),
            );
        }
        write_listing(corpus.directory(), LISTING_KEY, (0..corpus.files.len()).map(Self::format_key));
        corpus
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn format_key(file_index: usize) -> String {
        format!("crawl-data/CC-MAIN-2025-33/segments/1754000000000.10/wet/{}", Self::format_file_name(file_index))
    }

    pub fn format_file_name(file_index: usize) -> String {
        format!("CC-MAIN-20250803-{file_index:05}.warc.wet.gz")
    }

    pub fn get_path(&self, file_index: usize) -> PathBuf {
        self.directory().join(Self::format_key(file_index))
    }

    pub fn read_file(&self, file_index: usize) -> Vec<u8> {
        fs::read(self.get_path(file_index)).unwrap()
    }

    /// Returns the byte offset of a page's gzip member. Valid only for `Compression::PerRecord`.
    pub fn compute_record_offset(&self, file_index: usize, page_index: usize) -> usize {
        Compression::PerRecord
            .compress_records([&Record::warcinfo(file_index)].into_iter().chain(&self.files[file_index][..page_index]))
            .len()
    }

    /// Corrupts the CRC-32 of a page's gzip member, and returns the member's byte offset.
    pub fn corrupt_record(&self, file_index: usize, page_index: usize) -> usize {
        let mut bytes = self.read_file(file_index);
        bytes[self.compute_record_offset(file_index, page_index + 1) - 8] ^= 0xff;
        write_file(&self.get_path(file_index), bytes);
        self.compute_record_offset(file_index, page_index)
    }

    pub fn export_documents(&self, sandbox: &Sandbox, options: &str) -> Command {
        sandbox.build_command(&format!("export --collection {COLLECTION} {} {options}", self.format_source_options()))
    }

    pub fn iter_pages(&self) -> impl Iterator<Item = &Record> {
        self.files.iter().flatten()
    }

    pub fn list_ids(&self) -> Vec<String> {
        self.list_ids_where(|_| true)
    }

    pub fn list_ids_where(&self, predicate: impl Fn(&Record) -> bool) -> Vec<String> {
        self.iter_pages().filter(|page| predicate(page)).map(Record::get_id).collect()
    }

    pub fn list_first_ids(&self, count: usize) -> Vec<String> {
        self.list_first_ids_without(count, &[])
    }

    /// Returns the first `count` ids that are not in `excluded_ids`.
    pub fn list_first_ids_without(&self, count: usize, excluded_ids: &[String]) -> Vec<String> {
        self.list_ids_where(|page| !excluded_ids.contains(&page.get_id()))[..count].to_vec()
    }

    /// Returns the options that select this corpus's directory as a `local` source.
    pub fn format_source_options(&self) -> String {
        format!("--object-source local --data-dir {}", self.directory().display())
    }
}

pub fn write_listing(bucket_directory: &Path, listing_key: &str, keys: impl IntoIterator<Item = String>) {
    let lines: String = keys.into_iter().map(|key| key + "\n").collect();
    write_file(&bucket_directory.join(listing_key), gzip(lines.as_bytes()));
}
