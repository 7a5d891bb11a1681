//! Turns consecutive JSON documents into a run. It reads the same bytes that a node would receive.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiter::{Jiter, Peek};

use super::field_inverter::FieldInverter;
use super::run::{compute_header_len, encode_header};
use super::run_entry::MAX_RUN_DOCUMENT_COUNT;
use super::schema::{ID_NUMBER, Property, SOURCE_NUMBER, Schema};
use super::term_sort::TermGroups;
use crate::analysis::Analyzer;
use crate::lucene::{DataOutput, write_stored_binary};

/// Its buffers are reused for each run.
pub struct Inverter {
    schema: Arc<Schema>,
    analyzer: Analyzer,
    fields: Vec<FieldInverter>,
    stored_bytes: Vec<u8>,
    stored_lengths: Vec<u32>,
    /// The last document's suffix, and the values in it with their fields.
    suffix: Vec<u8>,
    suffix_values: Vec<(usize, String)>,
    unescaped_text: Vec<u8>,
    groups: TermGroups,
    run: Vec<u8>,
}

impl Inverter {
    pub fn new(schema: Arc<Schema>) -> Self {
        let fields = schema.fields.iter().map(|field| FieldInverter::new(field.field_type)).collect();
        let (analyzer, stored_bytes, stored_lengths, suffix, suffix_values, unescaped_text, groups, run) =
            Default::default();
        Self {
            schema,
            analyzer,
            fields,
            stored_bytes,
            stored_lengths,
            suffix,
            suffix_values,
            unescaped_text,
            groups,
            run,
        }
    }

    pub fn is_full(&self, max_memory_bytes: usize) -> bool {
        let field_bytes: usize = self.fields.iter().map(FieldInverter::estimate_memory_bytes).sum();
        self.stored_lengths.len() == MAX_RUN_DOCUMENT_COUNT || field_bytes + self.stored_bytes.len() >= max_memory_bytes
    }

    /// The document is `body` followed by `suffix`. `body` ends after a member, and `suffix` usually repeats.
    pub fn add_document(&mut self, id: &str, body: &[u8], suffix: &[u8]) -> Result<()> {
        let Self { schema, analyzer, fields, .. } = self;
        let document = self.stored_lengths.len() as u32;
        let mut add_value = |field_index: usize, value: &str| {
            let name = &schema.fields[field_index].info.name;
            let is_indexed = fields[field_index].add_value(document, value, analyzer);
            if !is_indexed.with_context(|| format!("the field {name} has an invalid value"))?
                && let Some(ignored_index) = schema.ignored_field_index
            {
                fields[ignored_index].add_value(document, name, analyzer)?;
            }
            Ok(())
        };
        add_value(0, id)?;
        let mut parser = Jiter::with_tape(body, std::mem::take(&mut self.unescaped_text));
        visit_members(&mut parser, body.len(), &schema.properties, &mut add_value)?;
        self.unescaped_text = parser.into_tape();

        if self.suffix != suffix {
            (self.suffix, self.suffix_values) = (suffix.into(), parse_suffix(schema, suffix)?);
        }
        self.suffix_values.iter().try_for_each(|(field_index, value)| add_value(*field_index, value))?;

        let start = self.stored_bytes.len();
        write_stored_binary(&mut self.stored_bytes, ID_NUMBER, &[fields[0].get_last_term()]);
        if schema.stores_source {
            write_stored_binary(&mut self.stored_bytes, SOURCE_NUMBER, &[body, suffix.trim_ascii_end()]);
        }
        self.stored_lengths.push((self.stored_bytes.len() - start) as u32);
        Ok(())
    }

    /// Passes the run to `write_run`, as two consecutive parts, and begins the next run.
    pub fn finish_run<T>(&mut self, write_run: impl FnOnce([&[u8]; 2]) -> T) -> T {
        let (run, header_len, document_count) =
            (&mut self.run, compute_header_len(&self.schema), self.stored_lengths.len());
        run.clear();
        run.resize(header_len, 0);
        let sections: Vec<_> =
            self.fields.iter_mut().map(|field| field.write_sections(document_count, &mut self.groups, run)).collect();
        let header = encode_header(document_count as u32, run.len() as u32, &sections);
        run[..header_len].copy_from_slice(&header);
        self.stored_lengths.drain(..).for_each(|length| run.write_u32(length));
        let result = write_run([run, &self.stored_bytes]);
        self.stored_bytes.clear();
        result
    }
}

fn parse_suffix(schema: &Schema, suffix: &[u8]) -> Result<Vec<(usize, String)>> {
    let (object, mut values) = ([b"{", suffix.strip_prefix(b",").unwrap_or(suffix)].concat(), Vec::new());
    visit_members(&mut Jiter::new(&object), object.len(), &schema.properties, &mut |field_index, value| {
        values.push((field_index, value.into()));
        Ok(())
    })?;
    Ok(values)
}

/// Passes each value of the next object to `visit`, once for each of its fields. The object may end at `input_len`
/// without its closing brace.
fn visit_members(
    parser: &mut Jiter,
    input_len: usize,
    properties: &[Property],
    visit: &mut impl FnMut(usize, &str) -> Result<()>,
) -> Result<()> {
    let mut key = parser.next_object()?;
    while let Some(name) = key {
        let property = properties.iter().find(|property| property.name == name);
        let property = property.with_context(|| format!("the field {name} is not in the mapping"))?;
        let mut next_value = parser.peek().map(Some)?;
        let is_array = next_value == Some(Peek::Array);
        if is_array {
            next_value = parser.known_array()?;
        }
        while let Some(kind) = next_value {
            let mut visit_value = |value| property.field_indices.iter().try_for_each(|index| visit(*index, value));
            match kind {
                Peek::Object => visit_members(parser, input_len, &property.properties, visit)?,
                Peek::String => visit_value(parser.known_str()?)?,
                _ => visit_value(str::from_utf8(parser.known_number_bytes(kind)?)?)?,
            }
            next_value = if is_array { parser.array_step()? } else { None };
        }
        key = if parser.current_index() < input_len { parser.next_key()? } else { None };
    }
    Ok(())
}
