//! The JSON types of the catalog, which `autoindex map --json` also prints.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::autoindex::model::{InvalidFileRecord, Relations, SyncRunRecord, Timeline};
use crate::formats::Field;

pub const CATALOG_FORMAT: u64 = 1;

/// The catalog's documents, merged.
#[derive(Serialize, Deserialize)]
pub struct Catalog {
    pub prefix: String,
    /// The input directory.
    #[serde(rename = "folder")]
    pub input_directory: String,
    pub datasets: Vec<DatasetEntry>,
    #[serde(flatten)]
    pub relations: Relations,
    #[serde(rename = "junk_files")]
    pub invalid_files: Vec<InvalidFileEntry>,
    /// Indexed files that have invalid records.
    #[serde(rename = "junk_records")]
    pub invalid_records: Vec<InvalidFileEntry>,
    /// Private keys and credential files, which are not indexed.
    pub secret_files: Vec<InvalidFileEntry>,
    pub runs: Vec<SyncRunRecord>,
}

#[derive(Serialize, Deserialize)]
pub struct DatasetEntry {
    pub name: String,
    pub index: String,
    pub format: String,
    #[serde(rename = "files")]
    pub file_count: u64,
    #[serde(rename = "bytes")]
    pub byte_count: u64,
    #[serde(rename = "documents")]
    pub document_count: u64,
    pub fields: Vec<FieldEntry>,
    /// The number of documents with a member that has no field in the mapping.
    #[serde(rename = "with_other_fields")]
    pub unmapped_document_count: u64,
    #[serde(rename = "time")]
    pub timeline: Option<Timeline>,
    pub notes: Vec<String>,
    /// An example request body for `_search`.
    #[serde(rename = "query")]
    pub example_query: Value,
}

#[derive(Serialize, Deserialize)]
pub struct FieldEntry {
    pub name: String,
    #[serde(flatten)]
    pub field: Field,
    /// The number of documents whose value does not have the field's type.
    #[serde(rename = "misfits")]
    pub type_mismatch_count: u64,
}

/// A file that is not indexed, or of which `records` are not indexed.
#[derive(Serialize, Deserialize)]
pub struct InvalidFileEntry {
    pub path: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<InvalidFileRecord>,
}

impl Catalog {
    /// Retains the dataset or index named `name` and its shared keys, and removes the lists of files.
    pub fn retain_dataset(&mut self, name: &str) -> Result<()> {
        let names: Vec<&str> = self.datasets.iter().map(|dataset| &*dataset.name).collect();
        let position = names.iter().position(|other| *other == name);
        let position = position.or_else(|| self.datasets.iter().position(|dataset| dataset.index == name));
        let position = position.with_context(|| {
            format!("the prefix {} has no dataset named {name}; its datasets are: {}", self.prefix, names.join(", "))
        })?;
        let dataset = self.datasets.swap_remove(position);
        self.relations.correlations.retain(|key| key.a_dataset == dataset.name || key.b_dataset == dataset.name);
        self.relations.most_linked.clear();
        (self.invalid_files, self.invalid_records, self.secret_files) = Default::default();
        self.datasets = vec![dataset];
        Ok(())
    }
}

impl InvalidFileEntry {
    pub fn new(path: &str, reason: &str) -> Self {
        Self { path: path.to_owned(), reason: reason.to_owned(), records: Vec::new() }
    }
}
