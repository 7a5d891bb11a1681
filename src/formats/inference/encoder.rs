//! Encodes an entry as JSON members that match the dataset's mapping, without losing a value.
//!
//! A value that does not match its field's type is written to `<field>_as_text`. A member without a field is written
//! unchanged, which the node stores but does not index, and its text is also added to `ax_other`, which is indexed.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::field::{
    AS_TEXT_SUFFIX, FieldType, MAX_FIELD_COUNT, MAX_KEYWORD_BYTES, OTHER_FIELD, TYPE_MISMATCH_FIELD,
    sanitize_field_name,
};
use super::schema::Schema;
use crate::formats::entry::Value;
use crate::formats::values::numbers::{self, Number};
use crate::formats::values::{ValueLocale, is_ip_address, parse_boolean};
use crate::json;
use crate::text::decode_utf8_lossy;

type Member<'a> = (Cow<'a, str>, Value<'a>);

/// A [`Schema`] that is indexed by member name.
pub struct EntryEncoder {
    /// One map for each nesting level: first the document's top level, then each object field.
    levels: Vec<FxHashMap<String, FieldSlot>>,
}

struct FieldSlot {
    /// The field's index in the schema.
    field_index: usize,
    path: String,
    field_type: FieldType,
    /// The encoded key, `,"name":`.
    key: Vec<u8>,
    /// For an object field, the index of its members' map in `levels`.
    level: usize,
}

/// The values of `ax_misfits` and `ax_other`, which are written at the end of the document.
#[derive(Default)]
struct UnmappedValues<'e> {
    mismatched_paths: Vec<&'e str>,
    other: Vec<String>,
}

impl EntryEncoder {
    pub fn new(schema: &Schema) -> Self {
        let objects = schema.fields.iter().filter(|(_, field)| field.field_type == FieldType::Object);
        let prefixes: Vec<String> =
            [String::new()].into_iter().chain(objects.map(|(path, _)| format!("{path}."))).collect();
        // The node maps `{"a.b": 1}` and `{"a": {"b": 1}}` to one field, so a level includes all its descendants.
        let level = |prefix: &String| {
            let descendants = schema.fields.iter().enumerate().filter_map(|(field_index, (path, field))| {
                let (name, mut key) = (path.strip_prefix(prefix)?, Vec::new());
                write_key(&mut key, name);
                let level = prefixes.iter().position(|prefix| prefix.strip_suffix('.') == Some(path)).unwrap_or(0);
                Some((
                    name.to_owned(),
                    FieldSlot { field_index, path: path.clone(), field_type: field.field_type, key, level },
                ))
            });
            descendants.collect()
        };
        Self { levels: prefixes.iter().map(level).collect() }
    }

    /// Writes each member with a leading comma. The last `extracted_count` members are omitted if they have no field.
    pub fn write_members(&self, members: &[Member], extracted_count: usize, locale: &ValueLocale, out: &mut Vec<u8>) {
        let mut writer = DocumentWriter { encoder: self, locale, out, unmapped: UnmappedValues::default() };
        writer.write_members(0, members, members.len() - extracted_count);
        let UnmappedValues { mismatched_paths, other } = writer.unmapped;
        if !mismatched_paths.is_empty() {
            write_key(out, TYPE_MISMATCH_FIELD);
            json::write_string_array(out, mismatched_paths);
        }
        if !other.is_empty() {
            write_key(out, OTHER_FIELD);
            json::write_string_array(out, other);
        }
    }
}

struct DocumentWriter<'e, 'o> {
    encoder: &'e EntryEncoder,
    locale: &'e ValueLocale,
    out: &'o mut Vec<u8>,
    unmapped: UnmappedValues<'e>,
}

impl<'e> DocumentWriter<'e, '_> {
    fn write_members(&mut self, level: usize, members: &[Member], required_count: usize) {
        let slots = &self.encoder.levels[level];
        // A bit set of the written fields, because the node rejects a document with a duplicate key.
        let mut written = [0u64; MAX_FIELD_COUNT.div_ceil(64)];
        let mut unmapped_names = rustc_hash::FxHashSet::default();
        for (index, (name, value)) in members.iter().enumerate() {
            let slot = slots.get(&**name).or_else(|| slots.get(&*sanitize_field_name(name, level == 0)));
            match slot.map(|slot| (slot, slot.field_index / 64, 1 << (slot.field_index % 64))) {
                Some((slot, word_index, bit)) if written[word_index] & bit == 0 => {
                    written[word_index] |= bit;
                    self.write_field(slot, value);
                }
                _ if index >= required_count => {}
                _ => {
                    // The node would reject a dotted name whose prefix is a field that is not an object.
                    let stored = sanitize_field_name(name, level == 0);
                    let is_name_free = slot.is_none()
                        && !stored.match_indices('.').any(|(offset, _)| slots.contains_key(&stored[..offset]));
                    if is_name_free && unmapped_names.insert(stored.clone()) {
                        write_key(self.out, &stored);
                        write_as_json(self.out, value);
                    }
                    if *value != Value::Null {
                        self.unmapped.other.push(format!("{name}: {}", format_as_text(value)));
                    }
                }
            }
        }
    }

    fn write_field(&mut self, slot: &'e FieldSlot, value: &Value) {
        let (start, other_count) = (self.out.len(), self.unmapped.other.len());
        self.out.extend_from_slice(&slot.key);
        if self.write_value(slot, value).is_some() {
            return;
        }
        self.unmapped.other.truncate(other_count);
        self.out.truncate(start + slot.key.len() - "\":".len());
        self.out.extend_from_slice(AS_TEXT_SUFFIX.as_bytes());
        self.out.extend_from_slice(b"\":");
        json::write_string(self.out, &format_as_text(value));
        self.unmapped.mismatched_paths.push(&slot.path);
    }

    /// Returns `None` if `value` does not match the field's type.
    fn write_value(&mut self, slot: &'e FieldSlot, value: &Value) -> Option<()> {
        match (slot.field_type, value) {
            (_, Value::Null) | (FieldType::Boolean, Value::Bool(_)) => write_as_json(self.out, value),
            (_, Value::List(items)) => {
                let start = self.out.len();
                for item in items {
                    self.out.push(b',');
                    self.write_value(slot, item)?;
                }
                enclose_items(self.out, start, *b"[]");
            }
            (FieldType::Object, Value::Object(members)) => {
                let start = self.out.len();
                self.write_members(slot.level, members, members.len());
                enclose_items(self.out, start, *b"{}");
            }
            (FieldType::Text, _) => json::write_string(self.out, &format_as_text(value)),
            (FieldType::Object, _) | (_, Value::Object(_)) => return None,
            (FieldType::Keyword, _) => json::write_string(
                self.out,
                &Some(format_as_text(value)).filter(|text| text.len() <= MAX_KEYWORD_BYTES)?,
            ),
            (FieldType::Long | FieldType::Double, Value::Number(text)) => match numbers::parse_json_number(text)? {
                number @ Number::Double(_) if slot.field_type == FieldType::Long => {
                    self.write_number(slot.field_type, number)?
                }
                _ => self.out.extend_from_slice(text.as_bytes()),
            },
            (_, Value::Bool(_) | Value::Number(_)) => return None,
            (_, Value::Cell(text) | Value::String(text) | Value::Prose(text)) => {
                self.write_parsed_text(slot, text.trim_ascii())?
            }
        }
        Some(())
    }

    fn write_parsed_text(&mut self, slot: &FieldSlot, text: &str) -> Option<()> {
        match slot.field_type {
            _ if text.is_empty() => write_as_json(self.out, &Value::Null),
            FieldType::Boolean => write_as_json(self.out, &Value::Bool(parse_boolean(text)?)),
            FieldType::Date => self.locale.parse_date(&slot.path, text).ok()?.write_json(self.out),
            FieldType::Ip => json::write_string(self.out, Some(text).filter(|text| is_ip_address(text))?),
            field_type => self.write_number(field_type, self.locale.parse_number(&slot.path, text).ok()?)?,
        }
        Some(())
    }

    fn write_number(&mut self, field_type: FieldType, number: Number) -> Option<()> {
        match number {
            Number::Double(value) if field_type == FieldType::Double => {
                serde_json::to_writer(&mut *self.out, &value).ok()?
            }
            _ => self.out.extend_from_slice(itoa::Buffer::new().format(number.to_integer()?).as_bytes()),
        }
        Some(())
    }
}

fn write_key(out: &mut Vec<u8>, name: &str) {
    out.push(b',');
    json::write_string(out, name);
    out.push(b':');
}

/// Encloses the items in `out[start..]`, each of which has a leading comma, in `open` and `close`.
fn enclose_items(out: &mut Vec<u8>, start: usize, [open, close]: [u8; 2]) {
    match out.get_mut(start) {
        Some(comma) => *comma = open,
        None => out.push(open),
    }
    out.push(close);
}

#[inline]
fn format_as_text<'v>(value: &'v Value) -> Cow<'v, str> {
    match value {
        Value::Cell(text) | Value::String(text) | Value::Prose(text) => Cow::Borrowed(text),
        Value::Number(text) => Cow::Borrowed(text),
        _ => {
            let mut out = Vec::new();
            write_as_json(&mut out, value);
            decode_utf8_lossy(&out).into_owned().into()
        }
    }
}

fn write_as_json(out: &mut Vec<u8>, value: &Value) {
    let start = out.len();
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        Value::Number(text) => out.extend_from_slice(text.as_bytes()),
        Value::Cell(text) | Value::String(text) | Value::Prose(text) => json::write_string(out, text),
        Value::List(items) => {
            for item in items {
                out.push(b',');
                write_as_json(out, item);
            }
            enclose_items(out, start, *b"[]");
        }
        Value::Object(members) => {
            for (name, member) in members {
                write_key(out, name);
                write_as_json(out, member);
            }
            enclose_items(out, start, *b"{}");
        }
    }
}
