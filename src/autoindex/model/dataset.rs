//! A dataset: files of one format with similar fields, which share an index.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::Mapping;
use crate::formats::{Field, FieldType, Schema};

/// Datasets by name.
pub type Datasets = BTreeMap<String, Dataset>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Dataset {
    pub format: String,
    /// The variant of `format`, such as `syslog`, if it determines the fields.
    pub style: Option<String>,
    /// The lower-case name of the sheets or tables that the dataset consists of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// The fixed mapping of an archive dataset, whose `schema` is empty.
    pub mapping: Option<Mapping>,
    pub schema: Schema,
    /// `None` until the index is created.
    pub uuid: Option<String>,
    /// `None` from a change of the documents until the end of the run.
    #[serde(rename = "findings")]
    pub stats: Option<DatasetStats>,
    /// The dataset had an unreadable file and could not be rebuilt, so its types and files may be outdated.
    #[serde(default)]
    pub is_frozen: bool,
}

/// The results of aggregations on a dataset's index.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DatasetStats {
    /// By field, the number of documents whose value does not have the field's type.
    #[serde(rename = "misfits")]
    pub type_mismatch_counts: BTreeMap<String, u64>,
    /// The number of documents with a member that has no field in the mapping.
    #[serde(rename = "with_other_fields")]
    pub unmapped_document_count: u64,
    #[serde(rename = "time")]
    pub timeline: Option<Timeline>,
}

/// The range and the histogram of a date field.
#[derive(Clone, Serialize, Deserialize)]
pub struct Timeline {
    pub field: String,
    pub first: Timestamp,
    pub last: Timestamp,
    /// The document count of each interval, starting at `first`.
    pub histogram: Vec<u64>,
    pub interval_ms: u64,
}

impl Dataset {
    /// Returns the fields that are not objects, from `mapping` if it is set and otherwise from `schema`.
    pub fn list_leaf_fields(&self) -> Vec<(String, Field)> {
        let Some(definition) = self.mapping.map(Mapping::load_definition) else {
            let fields = self.schema.fields.clone().into_iter();
            return fields.filter(|(_, field)| field.field_type != FieldType::Object).collect();
        };
        let parse_field = |(name, property): (&String, &Value)| {
            let field_type = FieldType::deserialize(&property["type"]).ok()?;
            Some((name.clone(), Field { field_type, examples: Vec::new() }))
        };
        definition["properties"].as_object().into_iter().flatten().filter_map(parse_field).collect()
    }
}
