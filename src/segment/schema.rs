//! Derives the Lucene fields of an index from its mapping, as the node does, and refuses what it cannot reproduce.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::lucene::{DocValuesType, FieldInfo, IndexOptions};

/// The numbers of the fields that have no terms in a run.
pub(super) const SOURCE_NUMBER: u32 = 0;
pub(super) const SEQUENCE_NUMBER: u32 = 1;
pub(super) const PRIMARY_TERM_NUMBER: u32 = 2;
pub(super) const VERSION_NUMBER: u32 = 3;
/// The number of `_id`, the first of [`Schema::fields`].
pub(super) const ID_NUMBER: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FieldType {
    Id,
    Text,
    /// A value of more than `max_length` UTF-16 units is not indexed.
    Keyword {
        max_length: usize,
    },
    Long,
    Date,
    Ip,
}

pub(super) struct Field {
    pub field_type: FieldType,
    pub info: FieldInfo,
}

/// A member of a JSON object.
pub(super) struct Property {
    pub name: String,
    /// The fields that index its value: its own, and those under `fields`.
    pub field_indices: Vec<usize>,
    /// The members, if it is an object.
    pub properties: Vec<Property>,
}

pub struct Schema {
    pub(super) fields: Vec<Field>,
    pub(super) properties: Vec<Property>,
    pub(super) stores_source: bool,
    /// The index of `_ignored` in `fields`.
    pub(super) ignored_field_index: Option<usize>,
}

impl Schema {
    /// `mappings` is that part of the request that creates an index. An error names the unsupported option.
    pub fn from_mappings(mappings: &Value) -> Result<Self> {
        ensure_only_options(mappings, "the mapping", &["properties", "_source", "_meta"])?;
        ensure_only_options(&mappings["_source"], "_source", &["enabled"])?;
        let stores_source = ![Value::from(false), "false".into()].contains(&mappings["_source"]["enabled"]);
        let mut schema = Self { fields: Vec::new(), properties: Vec::new(), stores_source, ignored_field_index: None };
        schema.push_field("_id", FieldType::Id);
        schema.properties = schema.add_properties("", &mappings["properties"])?;
        Ok(schema)
    }

    /// Adds `_ignored`, which lists the fields whose `ignore_above` a value of the document exceeds.
    pub fn add_ignored_field(&mut self) {
        self.ignored_field_index = Some(self.push_field("_ignored", FieldType::Keyword { max_length: usize::MAX }));
    }

    pub fn stores_source(&self) -> bool {
        self.stores_source
    }

    /// Returns the fields that the node adds to every document, other than `_id`.
    pub(super) fn list_metadata_fields(&self) -> Vec<FieldInfo> {
        let build_info = |name: &str, number, doc_values_type, point_len| FieldInfo {
            name: name.into(),
            number,
            index_options: IndexOptions::None,
            doc_values_type,
            point_len,
        };
        let source = self.stores_source.then(|| build_info("_source", SOURCE_NUMBER, DocValuesType::None, None));
        let numeric_fields = [
            build_info("_seq_no", SEQUENCE_NUMBER, DocValuesType::Numeric, Some(8)),
            build_info("_primary_term", PRIMARY_TERM_NUMBER, DocValuesType::Numeric, None),
            build_info("_version", VERSION_NUMBER, DocValuesType::Numeric, None),
        ];
        source.into_iter().chain(numeric_fields).collect()
    }

    fn add_properties(&mut self, prefix: &str, definitions: &Value) -> Result<Vec<Property>> {
        let mut properties = Vec::new();
        for (name, definition) in definitions.as_object().into_iter().flatten() {
            let path = format!("{prefix}{name}");
            ensure!(!name.contains('.') && !name.starts_with('_'), "the mapping has a field with the name {name:?}");
            let mut property = Property { name: name.clone(), field_indices: Vec::new(), properties: Vec::new() };
            if definition.get("type").is_none() {
                ensure_only_options(definition, &format!("the object {path}"), &["properties"])?;
                property.properties = self.add_properties(&format!("{path}."), &definition["properties"])?;
            } else {
                self.add_field(&path, definition, &mut property.field_indices)?;
            }
            properties.push(property);
        }
        Ok(properties)
    }

    fn add_field(&mut self, path: &str, definition: &Value, field_indices: &mut Vec<usize>) -> Result<()> {
        let mut options = vec!["type", "fields"];
        let field_type = match definition["type"].as_str() {
            Some("text") => FieldType::Text,
            Some("keyword") => {
                options.push("ignore_above");
                let max_length = definition.get("ignore_above").map_or(Some(u64::MAX), Value::as_u64);
                let max_length = max_length.with_context(|| format!("ignore_above of {path} is not an integer"))?;
                FieldType::Keyword { max_length: max_length as usize }
            }
            Some("long") => FieldType::Long,
            Some("date") => FieldType::Date,
            Some("ip") => FieldType::Ip,
            _ => bail!("the field {path} has the type {}", definition["type"]),
        };
        ensure_only_options(definition, &format!("the field {path}"), &options)?;
        field_indices.push(self.push_field(path, field_type));
        for (name, definition) in definition["fields"].as_object().into_iter().flatten() {
            // Only these accept every value, so that no document is rejected.
            let has_limit = definition["ignore_above"].as_u64().is_some_and(|length| length <= 8191);
            ensure!(
                definition["type"] == "text" || has_limit,
                "the field {path}.{name} is neither text nor a keyword with an ignore_above of at most 8191"
            );
            self.add_field(&format!("{path}.{name}"), definition, field_indices)?;
        }
        Ok(())
    }

    fn push_field(&mut self, name: &str, field_type: FieldType) -> usize {
        let (index_options, doc_values_type, point_len) = match field_type {
            FieldType::Id => (IndexOptions::Documents, DocValuesType::None, None),
            FieldType::Text => (IndexOptions::Positions, DocValuesType::None, None),
            FieldType::Keyword { .. } => (IndexOptions::Documents, DocValuesType::SortedSet, None),
            FieldType::Long | FieldType::Date => (IndexOptions::None, DocValuesType::SortedNumeric, Some(8)),
            FieldType::Ip => (IndexOptions::None, DocValuesType::SortedSet, Some(16)),
        };
        let number = ID_NUMBER + self.fields.len() as u32;
        let info = FieldInfo { name: name.into(), number, index_options, doc_values_type, point_len };
        self.fields.push(Field { field_type, info });
        self.fields.len() - 1
    }
}

fn ensure_only_options(definition: &Value, subject: &str, supported_options: &[&str]) -> Result<()> {
    let mut options = definition.as_object().into_iter().flat_map(|members| members.keys());
    match options.find(|option| !supported_options.contains(&option.as_str())) {
        Some(option) => bail!("{subject} has the option {option:?}"),
        None => Ok(()),
    }
}
