//! Summarizes a dataset from the journal's records, for the catalog, `autoindex status` and `--dry-run`.

use super::entries::{DatasetEntry, FieldEntry};
use super::example_query::build_example_query;
use crate::autoindex::model::{Dataset, FileRecords, JournalState, summarize_notes};

const MAX_NOTE_COUNT: usize = 10;

pub fn describe_dataset(state: &JournalState, name: &str, dataset: &Dataset, files: &FileRecords) -> DatasetEntry {
    let dataset_files: Vec<_> = files.values().filter(|file| file.is_in_dataset(name)).collect();
    let stats = dataset.stats.clone().unwrap_or_default();
    let fields = dataset.list_leaf_fields().into_iter().map(|(name, field)| FieldEntry {
        type_mismatch_count: stats.type_mismatch_counts.get(&name).copied().unwrap_or(0),
        name,
        field,
    });
    let fields: Vec<_> = fields.collect();
    DatasetEntry {
        name: name.to_owned(),
        index: state.get_index_name(name),
        format: dataset.format.clone(),
        file_count: dataset_files.len() as u64,
        byte_count: dataset_files.iter().map(|file| file.fingerprint.length).sum(),
        document_count: dataset_files
            .iter()
            .filter_map(|file| file.as_indexed())
            .map(|indexed| indexed.document_count)
            .sum(),
        notes: summarize_notes(dataset_files.into_iter()).take(MAX_NOTE_COUNT).collect(),
        example_query: build_example_query(&fields),
        fields,
        unmapped_document_count: stats.unmapped_document_count,
        timeline: stats.timeline,
    }
}
