//! The typed fields of a dataset, and their conversion to an index mapping.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::field::{AS_TEXT_SUFFIX, Field, FieldType, MAX_FIELD_COUNT, OTHER_FIELD, TYPE_MISMATCH_FIELD};
use super::profile::Profile;

/// Fields by dotted path. As in a mapping, a field's type never changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub fields: IndexMap<String, Field>,
}

impl Schema {
    /// Adds the new fields of `profile`, most frequent first, up to `MAX_FIELD_COUNT`. Returns the number omitted.
    pub fn extend(&mut self, profile: &Profile) -> usize {
        let mut new_fields: Vec<_> =
            profile.iter_fields().filter(|(path, ..)| !self.fields.contains_key(*path)).enumerate().collect();
        new_fields.sort_by_key(|(_, (_, _, value_count))| std::cmp::Reverse(*value_count));
        let omitted_count =
            new_fields.split_off(new_fields.len().min(MAX_FIELD_COUNT.saturating_sub(self.fields.len()))).len();
        new_fields.sort_by_key(|(original_index, _)| *original_index);
        for (_, (path, field, _)) in new_fields {
            let parents = || path.match_indices('.').map(|(offset, _)| &path[..offset]);
            let is_within_limit = self.fields.len()
                + parents().filter(|parent| !self.fields.contains_key(*parent)).count()
                < MAX_FIELD_COUNT;
            let is_under_objects = parents()
                .all(|parent| self.fields.get(parent).is_none_or(|field| field.field_type == FieldType::Object));
            if is_within_limit && is_under_objects && !self.fields.contains_key(path) {
                for parent in parents() {
                    self.fields
                        .entry(parent.to_owned())
                        .or_insert(Field { field_type: FieldType::Object, examples: Vec::new() });
                }
                self.fields.insert(path.to_owned(), field);
            }
        }
        omitted_count
    }

    /// Describes a field to which `profile` gives another type, or which it lacks.
    pub fn find_conflict(&self, profile: &Profile) -> Option<String> {
        let field_types: IndexMap<&str, FieldType> =
            profile.iter_fields().map(|(path, field, _)| (path, field.field_type)).collect();
        self.fields.iter().find_map(|(path, field)| {
            let is_child = |other: &&str| other.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
            match field_types
                .get(&**path)
                .copied()
                .or_else(|| field_types.keys().any(is_child).then_some(FieldType::Object))
            {
                Some(field_type) if field_type == field.field_type => None,
                Some(field_type) => Some(format!(
                    "the field {path:?} changes from {} to {}",
                    field.field_type.name(),
                    field_type.name()
                )),
                None => Some(format!("no file has the field {path:?} any more")),
            }
        })
    }

    /// Builds the `properties` object of the mapping.
    pub fn build_mapping_properties(&self) -> Map<String, Value> {
        let mut properties = Map::new();
        for (path, field) in &self.fields {
            let definition = match field.field_type {
                // Entire messages are not sorted or aggregated, and a keyword subfield would slow indexing.
                FieldType::Text if matches!(&**path, "message" | "text") => json!({"type": "text"}),
                FieldType::Text => {
                    json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}})
                }
                field_type => json!({"type": field_type.name()}),
            };
            insert_nested(&mut properties, path, definition);
            if field.field_type != FieldType::Text {
                insert_nested(&mut properties, &format!("{path}{AS_TEXT_SUFFIX}"), json!({"type": "text"}));
            }
        }
        properties.insert(TYPE_MISMATCH_FIELD.to_owned(), json!({"type": "keyword"}));
        properties.insert(OTHER_FIELD.to_owned(), json!({"type": "text"}));
        properties
    }
}

fn insert_nested(properties: &mut Map<String, Value>, path: &str, definition: Value) {
    let Some((parent, rest)) = path.split_once('.') else {
        properties.insert(path.to_owned(), definition);
        return;
    };
    let parent = &mut properties[parent];
    if parent["properties"].is_null() {
        parent["properties"] = json!({});
    }
    insert_nested(parent["properties"].as_object_mut().expect("properties are an object"), rest, definition);
}
