//! Field types, field naming rules, and the limits that keep a mapping within the node's defaults.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// Each field uses two of the 1,000 mapping entries that the node allows an index by default.
pub const MAX_FIELD_COUNT: usize = 400;
/// More fields are profiled than mapped, so that the most frequent can be selected.
pub const MAX_PROFILED_FIELD_COUNT: usize = 4 * MAX_FIELD_COUNT;
/// The node's default for `index.mapping.depth.limit` is 20.
pub const MAX_FIELD_DEPTH: usize = 10;
pub const MAX_NAME_BYTES: usize = 255;
/// A quarter of Lucene's maximum term length, 32,766 bytes. A longer value does not match the type `keyword`.
pub const MAX_KEYWORD_BYTES: usize = 8191;
/// The suffix of the text field for values that do not match their field's type.
pub const AS_TEXT_SUFFIX: &str = "_as_text";
/// Lists the fields of a document whose values did not match, so that an aggregation can count them.
pub const TYPE_MISMATCH_FIELD: &str = "ax_misfits";
/// The catch-all text field: it indexes each unmapped member of a document as `name: value`.
pub const OTHER_FIELD: &str = "ax_other";

/// The node rejects a document that has one of these top-level keys.
const RESERVED_NAMES: &str = "_id _index _source _type _routing _version _seq_no _primary_term _field_names _ignored \
    _ignored_source _nested_path _doc_count _data_stream_timestamp _tier _tsid _feature _size _inference_fields \
    _index_mode";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    Boolean,
    Long,
    Double,
    Date,
    Ip,
    Keyword,
    Text,
    Object,
}

impl FieldType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Long => "long",
            Self::Double => "double",
            Self::Date => "date",
            Self::Ip => "ip",
            Self::Keyword => "keyword",
            Self::Text => "text",
            Self::Object => "object",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    #[serde(rename = "type")]
    pub field_type: FieldType,
    pub examples: Vec<String>,
}

/// Returns `name` unchanged, unless the node would reject it or it could collide with a field that this tool adds.
pub fn sanitize_field_name(name: &str, is_top_level: bool) -> Cow<'_, str> {
    // Each rule below requires one of these characters, or a blank name.
    if name.starts_with(|first: char| first.is_ascii_graphic()) && !name.bytes().any(|byte| matches!(byte, b'.' | b'_'))
    {
        return name.into();
    }
    if name.split('.').any(|part| part.trim().is_empty()) {
        return if name.trim().is_empty() {
            "_".into()
        } else {
            sanitize_field_name(&name.replace('.', "_"), is_top_level).into_owned().into()
        };
    }
    let first = name.split('.').next().unwrap_or(name);
    let is_reserved = is_top_level
        && (first.starts_with("ax_")
            || (first.starts_with('_') && RESERVED_NAMES.split(' ').any(|reserved| reserved == first)));
    if is_reserved || name.contains(AS_TEXT_SUFFIX) {
        format!("{}_", name.replace('.', "_")).into()
    } else {
        name.into()
    }
}

/// Returns the field path of the member `name` of the object at `parent`, which is empty at the top level.
pub fn join_path<'a>(parent: &str, name: &'a str) -> Cow<'a, str> {
    match sanitize_field_name(name, parent.is_empty()) {
        name if parent.is_empty() => name,
        name => format!("{parent}.{name}").into(),
    }
}
