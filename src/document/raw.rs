//! The `raw` mapping: writes a record as a JSON object with its headers as strings, plus `Version` and `Content`.

use std::borrow::Cow;

use crate::json::{self, ObjectWriter};
use crate::text::decode_utf8_lossy;
use crate::warc::{HeaderField, Record, unfold, unfold_uri};

pub fn write_record(record: &Record, output: &mut Vec<u8>) {
    let mut headers: Vec<_> = record.iter_headers().map(|(name, value)| (normalize_header_name(name), value)).collect();
    // Stable, so that the values of a repeated header keep their order.
    headers.sort_by(|left, right| left.0.cmp(&right.0));
    let mut object = ObjectWriter::open(output);
    json::write_string(object.write_key("Version"), &decode_utf8_lossy(record.version));
    for group in headers.chunk_by(|left, right| left.0 == right.0) {
        let output = object.write_escaped_key(&group[0].0);
        let unfold = if group[0].0.ends_with("-URI") { unfold_uri } else { unfold };
        match group {
            [(_, value)] => json::write_string(output, &unfold(value)),
            _ => json::write_string_array(output, group.iter().map(|(_, value)| unfold(value))),
        }
    }
    json::write_string(object.write_key("Content"), &decode_utf8_lossy(record.block));
    object.close();
}

fn normalize_header_name(name: &[u8]) -> Cow<'_, str> {
    if let Some(field) = HeaderField::from_name(name) {
        return field.name().into();
    }
    match decode_utf8_lossy(name) {
        // The node rejects a duplicate key, and interprets a dot as an object path.
        name if name == "Version" || name == "Content" => format!("{name}_").into(),
        name if name.contains('.') => name.replace('.', "_").into(),
        name => name,
    }
}
