//! Collects the value type counts of every field in a file's sample. A dataset's schema is inferred from the merged
//! profiles of its files.

use std::borrow::Cow;

use indexmap::IndexMap;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::field::{Field, FieldType, MAX_FIELD_DEPTH, MAX_NAME_BYTES, MAX_PROFILED_FIELD_COUNT, join_path};
use super::locale_detector::detect_locale;
use super::type_counts::TypeCounts;
use crate::formats::entry::Value;
use crate::formats::file_format::FileFormat;
use crate::formats::page;
use crate::formats::text_split::TextSplit;
use crate::formats::values::ValueLocale;

/// The serialized form contains no value from the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    fields: IndexMap<String, TypeCounts, rustc_hash::FxBuildHasher>,
    is_partial: bool,
}

impl Profile {
    /// Returns the locale and the profile of a sample. `modified` is the day of the file's last change.
    pub fn from_splits(
        splits: &[TextSplit],
        format: &FileFormat,
        modified: Date,
        is_partial: bool,
        notes: &mut Vec<String>,
    ) -> (ValueLocale, Self) {
        // Most files have the default locale, and are then parsed only once.
        let (default_locale, mut profile) = (ValueLocale::default(), Self { is_partial, ..Self::default() });
        let locale = detect_locale(splits, format, modified, notes, |entry| {
            profile.observe_members("", entry.iter_field_members(), &default_locale);
        });
        if locale != default_locale {
            profile.fields.clear();
            for split in splits {
                split.for_each_entry(format, |entry| profile.observe_members("", entry.iter_field_members(), &locale));
            }
        }
        let is_table = matches!(format, FileFormat::Table(_));
        notes.extend(
            profile
                .fields
                .iter()
                .filter_map(|(path, counts)| Some(format!("{path} {}", counts.describe_type_warning(is_table)?))),
        );
        (locale, profile)
    }

    pub fn for_page() -> Self {
        let mut profile = Self::default();
        profile.observe_members("", page::build_members("", "").iter(), &ValueLocale::default());
        profile
    }

    pub fn merge(&mut self, other: &Self) {
        for (path, other_counts) in &other.fields {
            let Some(counts) = self.get_or_insert_counts(path) else { continue };
            counts.merge(other_counts);
        }
    }

    /// Whether the sample was only a part of the file.
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// Retains the counts of an earlier sample of the same file, because the sample windows move as the file grows.
    pub fn retain_evidence(&mut self, earlier: &Self) {
        for (path, other_counts) in &earlier.fields {
            let Some(counts) = self.get_or_insert_counts(path) else { continue };
            counts.merge_maximum(other_counts);
        }
    }

    pub fn iter_paths(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// Yields the path, the inferred field and the value count of each field.
    pub(super) fn iter_fields(&self) -> impl Iterator<Item = (&str, Field, u64)> {
        let has_children = |path: &str| {
            self.iter_paths().any(|other| other.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')))
        };
        self.fields.iter().map(move |(path, counts)| {
            // A mapping cannot have both `log` and `log.level`. The scalar values of `log` are then stored in
            // `log_as_text`.
            let is_object = !counts.has_objects() && has_children(path);
            let field_type = if is_object { FieldType::Object } else { counts.infer_field_type() };
            (&**path, Field { field_type, examples: counts.examples().to_vec() }, counts.count_values())
        })
    }

    fn get_or_insert_counts(&mut self, path: &str) -> Option<&mut TypeCounts> {
        if let Some(field_index) = self.fields.get_index_of(path) {
            return Some(&mut self.fields[field_index]);
        }
        let is_allowed = path.len() <= MAX_NAME_BYTES && path.split('.').count() <= MAX_FIELD_DEPTH;
        (is_allowed && self.fields.len() < MAX_PROFILED_FIELD_COUNT)
            .then(|| self.fields.entry(path.to_owned()).or_default())
    }

    fn observe_members<'a>(
        &mut self,
        parent: &str,
        members: impl Iterator<Item = &'a (Cow<'a, str>, Value<'a>)>,
        locale: &ValueLocale,
    ) {
        for (name, value) in members {
            self.observe_value(&join_path(parent, name), value, locale);
        }
    }

    fn observe_value(&mut self, path: &str, value: &Value, locale: &ValueLocale) {
        if let Value::List(items) = value {
            return items.iter().for_each(|item| self.observe_value(path, item, locale));
        }
        let Some(counts) = self.get_or_insert_counts(path) else { return };
        counts.record_value(path, value, locale);
        if let Value::Object(members) = value {
            self.observe_members(path, members.iter(), locale);
        }
    }
}
