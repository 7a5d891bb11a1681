//! Scans, parses and encodes an in-memory file as `autoindex` does, and re-exports the names that most tests use.

pub use std::io::Cursor;
use std::io::Write;

pub use jiff::civil::date;
pub use serde_json::{Value, json};

pub use crate::formats::entry::{Entry, MAX_ENTRY_BYTES};
pub use crate::formats::*;

pub struct ParsedFile {
    pub parse_options: ParseOptions,
    pub schema: Schema,
    pub notes: Vec<String>,
    pub documents: Vec<Value>,
    pub positions: Vec<EntryPosition>,
    pub invalid_entries: Vec<(u64, String)>,
    pub links: Vec<Link>,
}

impl ParsedFile {
    pub fn format_field_types(&self) -> String {
        let kinds: Vec<_> =
            self.schema.fields.iter().map(|(path, field)| format!("{path}:{}", field.field_type.name())).collect();
        kinds.join(" ")
    }

    pub fn has_note(&self, text: &str) -> bool {
        self.notes.iter().any(|note| note.contains(text))
    }

    pub fn get_column(&self, name: &str) -> Value {
        self.documents.iter().map(|document| document[name].clone()).collect()
    }
}

pub fn scan_bytes(name: &str, bytes: &[u8]) -> ScanOutcome {
    let options = ScanOptions::new(name, date(2025, 3, 10));
    scan_file(&mut Cursor::new(bytes), bytes.len() as u64, &options).unwrap()
}

pub fn parse_file_from(name: &str, bytes: &[u8], min_offset: u64) -> Option<ParsedFile> {
    parse_scanned_file(scan_bytes(name, bytes), bytes, min_offset)
}

pub fn parse_scanned_file(scan: ScanOutcome, bytes: &[u8], min_offset: u64) -> Option<ParsedFile> {
    let ScanOutcome::Readable { parse_options, profile, notes } = scan else { return None };
    let mut schema = Schema::default();
    schema.extend(&profile);
    let encoder = EntryEncoder::new(&schema);
    let (mut documents, mut positions, mut invalid_entries, mut links) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for split in TextSplitter::new(&parse_options, bytes, min_offset).unwrap() {
        split.for_each_entry(&parse_options.format, |entry| match entry.members {
            Ok(members) => {
                let mut out = br#"{"ax_line":0"#.to_vec();
                encoder.write_members(members, entry.extracted_count, &parse_options.locale, &mut out);
                out.push(b'}');
                let mut document: Value = serde_json::from_slice(&out).unwrap();
                document.as_object_mut().unwrap().shift_remove("ax_line");
                documents.push(document);
                positions.push(entry.position);
                links.extend_from_slice(entry.links);
            }
            Err(reason) => invalid_entries.push((entry.position.line, reason.to_string())),
        });
    }
    Some(ParsedFile { parse_options, schema, notes, documents, positions, invalid_entries, links })
}

pub fn parse_file(name: &str, bytes: impl AsRef<[u8]>) -> ParsedFile {
    parse_file_from(name, bytes.as_ref(), 0).expect("a readable file")
}

pub fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub const SAMPLE_TABLE: &str = "id,city,amount,joined,zip,active\n\
    1,Malmö,1234.5,2024-01-15,01234,true\n\
    2,\"Paris, Île\",7.25,2024-02-03,75001,false\n\
    3,Köln,19.75,2024-03-28,50667,true\n";
