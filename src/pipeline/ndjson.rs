//! The NDJSON layout of an encoded document. The other stages use only its lengths and the hash of its header.
//!
//! ```text
//! header   {"create":{"_id":"a"}}\n
//! body     {"content":"text"
//! suffix   ,"warc_info":{…}}\n      or only }\n
//! ```
//!
//! The body has no closing brace, because the suffix depends on the preceding `warcinfo` record, which another thread
//! may still be encoding. Checkpoints store the suffix and a hash of the header, so their bytes must not change.

use serde::Deserialize;

use crate::json::{self, ObjectWriter};

const ACTION_START: &[u8] = b"{\"create\":";
const ACTION_END: &[u8] = b"}\n";

/// The suffix of a document that no `warcinfo` record precedes.
pub(super) const DEFAULT_SUFFIX: &str = "}\n";

/// Appends the header, which is the action line of the `_bulk` API.
#[inline]
pub(super) fn write_header(output: &mut Vec<u8>, index_name: Option<&str>, id: &str) {
    output.extend_from_slice(ACTION_START);
    let mut address = ObjectWriter::open(output);
    if let Some(index_name) = index_name {
        json::write_string(address.write_key("_index"), index_name);
    }
    json::write_string(address.write_key("_id"), id);
    address.close();
    output.extend_from_slice(ACTION_END);
}

/// Returns the hash of the header of a document that has no index name.
pub fn compute_id_hash(id: &str) -> u128 {
    let mut header = Vec::new();
    write_header(&mut header, None, id);
    xxhash_rust::xxh3::xxh3_128(&header)
}

/// Appends the body: the JSON object that `write_object` appends, without its closing brace.
#[inline]
pub(super) fn write_body(output: &mut Vec<u8>, write_object: impl FnOnce(&mut Vec<u8>)) {
    write_object(output);
    assert_eq!(output.pop(), Some(b'}'), "write_object must append a JSON object");
}

/// Returns the suffix that adds `member`, a JSON `"key":value` pair, to a document.
pub(super) fn build_suffix(member: &str) -> String {
    format!(",{member}{DEFAULT_SUFFIX}")
}

/// An encoded document, borrowed from its chunk.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    /// The header followed by the body, as one slice so that a vectored write needs fewer buffers.
    pub(super) entry_bytes: &'a [u8],
    pub(super) header_len: usize,
    pub(super) suffix: &'a [u8],
    pub file_index: usize,
    /// The `RecordLocation::offset` of its record.
    pub offset: u64,
}

impl<'a> Document<'a> {
    /// The slices that form its action line and source line in a `_bulk` body.
    pub fn bulk_parts(&self) -> [&'a [u8]; 2] {
        [self.entry_bytes, self.suffix]
    }

    /// The slices that form its source line.
    pub fn source_parts(&self) -> [&'a [u8]; 2] {
        [&self.entry_bytes[self.header_len..], self.suffix]
    }

    /// The total length of [`Self::bulk_parts`] in bytes.
    pub fn byte_len(&self) -> usize {
        self.entry_bytes.len() + self.suffix.len()
    }

    /// The JSON object in its action line, such as `{"_id":"a"}`.
    pub fn action_metadata(&self) -> &'a [u8] {
        &self.entry_bytes[ACTION_START.len()..self.header_len - ACTION_END.len()]
    }

    pub fn parse_id(&self) -> String {
        #[derive(Deserialize)]
        struct Address {
            _id: String,
        }
        serde_json::from_slice::<Address>(self.action_metadata()).expect("write_header writes valid JSON")._id
    }
}
