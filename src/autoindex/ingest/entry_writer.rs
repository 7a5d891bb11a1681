//! Encodes the entries of one text file (log lines, rows, JSON values or sections) as documents in pipeline chunks.

use std::sync::{Arc, Once};

use crate::autoindex::model::{IndexedFile, LINE_FIELD, OFFSET_FIELD, PATH_FIELD, build_id_prefix};
use crate::autoindex::relations::build_section_page;
use crate::formats::{EntryEncoder, EntryPosition, TextSplit};
use crate::json;
use crate::pipeline::{Chunk, EncodeTask};
use crate::warc::RecordLocation;

/// The index and the encoder that the files of one dataset share.
pub struct DatasetTarget {
    pub index_name: String,
    pub encoder: EntryEncoder,
}

pub struct EntryWriter {
    path: String,
    indexed: IndexedFile,
    target: Arc<DatasetTarget>,
    encoding_warning: Once,
}

impl EntryWriter {
    pub fn new(path: String, indexed: IndexedFile, target: Arc<DatasetTarget>) -> Self {
        Self { path, indexed, target, encoding_warning: Once::new() }
    }

    /// Returns a task that encodes `split`, which represents `input_bytes` of the file. If the chunk becomes full, the
    /// task returns another task for the remainder.
    pub fn create_task(self: Arc<Self>, mut split: TextSplit, input_bytes: u64) -> EncodeTask {
        let split_length = split.length();
        let encode = Box::new(move |chunk: &mut Chunk| {
            if self.write_entries(&mut split, chunk) {
                return None;
            }
            let remaining_bytes = input_bytes * split.length() / split_length;
            Some(self.create_task(split, remaining_bytes))
        });
        EncodeTask { input_bytes, buffered_bytes: split_length as usize, encode }
    }

    /// Moves entries from `split` to `chunk`. Returns false if `chunk` is full before `split` is empty.
    fn write_entries(&self, split: &mut TextSplit, chunk: &mut Chunk) -> bool {
        let IndexedFile { parse_options, position: acknowledged, collects_links, .. } = &self.indexed;
        let DatasetTarget { index_name, encoder } = &*self.target;
        let mut path_member = format!("\"{PATH_FIELD}\":").into_bytes();
        json::write_string(&mut path_member, &self.path);
        let mut id = build_id_prefix(&self.path);
        let id_prefix_length = id.len();
        split.take_entries(&parse_options.format, |entry| {
            let EntryPosition { offset, line, .. } = entry.position;
            let location = RecordLocation { offset, ordinal: 0 };
            if let Some(encoding) = entry.guessed_encoding {
                self.encoding_warning.call_once(|| self.log_encoding_warning(line, encoding.name()));
            }
            match entry.members {
                _ if acknowledged.as_ref().is_some_and(|position| offset <= position.offset) => {}
                Err(reason) => chunk.push_invalid(location, offset, None, format!("line {line}: {reason}")),
                Ok(members) => {
                    id.truncate(id_prefix_length);
                    id.push_str(itoa::Buffer::new().format(offset));
                    chunk.push_document(location, &id, Some(index_name), |output| {
                        output.push(b'{');
                        output.extend_from_slice(&path_member);
                        write_number_member(output, LINE_FIELD, line);
                        write_number_member(output, OFFSET_FIELD, offset);
                        encoder.write_members(members, entry.extracted_count, &parse_options.locale, output);
                        output.push(b'}');
                    });
                    if *collects_links && !entry.links.is_empty() {
                        chunk.attach(Arc::new(build_section_page(&id, offset, &self.path, entry.links)));
                    }
                }
            }
            !chunk.is_full()
        })
    }

    fn log_encoding_warning(&self, line: u64, encoding_name: &str) {
        log::warn!(
            "{}: line {line} is not UTF-8 and was decoded as {encoding_name}; convert the file to UTF-8 if characters \
             are wrong",
            self.path
        );
    }
}

/// Appends `,"name":number`.
#[inline]
fn write_number_member(output: &mut Vec<u8>, name: &str, number: u64) {
    for part in [b",\"", name.as_bytes(), b"\":", itoa::Buffer::new().format(number).as_bytes()] {
        output.extend_from_slice(part);
    }
}
