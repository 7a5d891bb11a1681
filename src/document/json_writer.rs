//! The [`FieldVisitor`] that appends a document to a byte buffer as one line of JSON.

use std::borrow::Cow;

use super::field::{DocumentField, FieldVisitor};
use crate::json::{self, ObjectWriter};

pub struct JsonFieldWriter<'a>(ObjectWriter<'a>);

impl<'a> JsonFieldWriter<'a> {
    /// Appends an object with the fields that `visit` writes, and returns the result of `visit`.
    #[inline]
    pub fn write_object<T>(output: &'a mut Vec<u8>, visit: impl FnOnce(&mut Self) -> T) -> T {
        let mut writer = Self(ObjectWriter::open(output));
        let result = visit(&mut writer);
        writer.0.close();
        result
    }

    /// Begins a dynamically mapped member, which has no descriptor. The caller appends its JSON value to the result.
    pub fn write_dynamic_key(&mut self, name: &'static str) -> &mut Vec<u8> {
        self.0.write_key(name)
    }
}

impl FieldVisitor for JsonFieldWriter<'_> {
    #[inline]
    fn visit_keyword(&mut self, field: DocumentField, value: &str) {
        json::write_string(self.0.write_key(field.name()), value);
    }

    #[inline]
    fn visit_keywords<'a>(&mut self, field: DocumentField, values: impl Iterator<Item = Cow<'a, str>>) {
        json::write_string_array(self.0.write_key(field.name()), values);
    }

    #[inline]
    fn visit_text(&mut self, field: DocumentField, parts: &[&str]) {
        let output = self.0.write_key(field.name());
        json::write_string(output, parts.first().unwrap_or(&""));
        for part in parts.iter().skip(1) {
            json::extend_string(output, part);
        }
    }

    #[inline]
    fn visit_long(&mut self, field: DocumentField, value: u64) {
        self.0.write_key(field.name()).extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    }

    #[inline]
    fn visit_date(&mut self, field: DocumentField, value: &str) {
        self.visit_keyword(field, value);
    }

    #[inline]
    fn visit_ip(&mut self, field: DocumentField, value: &str) {
        self.visit_keyword(field, value);
    }
}
