//! [`Mapping`], the choice of document schema: its index mapping, its document ids, and the conversion of a record.

use std::borrow::Cow;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::field::{FieldVisitor, Origin};
use super::json_writer::JsonFieldWriter;
use super::{raw, typed};
use crate::warc::{ArchiveKind, HeaderField, Payload, Record};

/// The node rejects a longer `_id`.
const MAX_ID_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mapping {
    Raw,
    CcWet,
    CcWarc,
    CcPage,
}

/// How [`Mapping::write_document`] handled a record's body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BodyStatus {
    /// Written as text, or omitted because it is in a binary format.
    Decoded,
    /// Omitted, although it is declared as text.
    Undecodable,
    /// The block or the decoded body exceeds `max_body_bytes`. The document is incomplete and must be discarded.
    TooLarge,
}

impl FromStr for Mapping {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        [Self::Raw, Self::CcWet, Self::CcWarc, Self::CcPage]
            .into_iter()
            .find(|mapping| mapping.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| format!("unknown mapping {name:?}; expected raw, cc-wet, cc-warc or cc-page"))
    }
}

impl From<ArchiveKind> for Mapping {
    fn from(kind: ArchiveKind) -> Self {
        match kind {
            ArchiveKind::Wet => Self::CcWet,
            ArchiveKind::Warc => Self::CcWarc,
            ArchiveKind::Wat => Self::Raw,
        }
    }
}

impl Mapping {
    pub fn name(self) -> &'static str {
        match self {
            Self::Raw => "raw",
            Self::CcWet => "cc-wet",
            Self::CcWarc => "cc-warc",
            Self::CcPage => "cc-page",
        }
    }

    /// The default of `_source`. Snippets and titles in search results need it.
    pub fn stores_source_by_default(self) -> bool {
        self == Self::CcPage
    }

    /// Returns the `mappings` part of the request that creates an index.
    pub fn load_definition(self) -> Value {
        let text = match self {
            Self::Raw => include_str!("../../mappings/raw.json"),
            Self::CcWet => include_str!("../../mappings/cc-wet.json"),
            Self::CcWarc => include_str!("../../mappings/cc-warc.json"),
            Self::CcPage => include_str!("../../mappings/cc-page.json"),
        };
        serde_json::from_str(text).expect("the embedded mappings are JSON")
    }

    /// Returns the document's `_id`. It depends only on the record, which makes resending a document idempotent.
    pub fn compute_id<'a>(self, record: &Record<'a>) -> Cow<'a, str> {
        let header_value = record.get(HeaderField::RecordId);
        let id = if self == Self::Raw { header_value } else { header_value.map(typed::strip_id_delimiters) };
        match id.filter(|id| !id.is_empty()) {
            Some(id) if id.len() <= MAX_ID_BYTES => id,
            Some(id) => format!("{:032x}", xxh3_128(id.as_bytes())).into(),
            None => {
                let mut hasher = Xxh3::new();
                hasher.update(record.header);
                hasher.update(record.block);
                format!("{:032x}", hasher.digest128()).into()
            }
        }
    }

    /// Appends the document as a JSON object, without its `warc_info`. A `cc-page` document is written by `WebPage`.
    pub(super) fn write_document(
        self,
        record: &Record,
        origin: Option<Origin>,
        max_body_bytes: usize,
        output: &mut Vec<u8>,
    ) -> BodyStatus {
        JsonFieldWriter::write_object(output, |writer| {
            let status = match self {
                Self::Raw if is_within_limit(record.block, max_body_bytes) => {
                    raw::write_record(record, writer.write_dynamic_key("entry"));
                    BodyStatus::Decoded
                }
                Self::Raw => BodyStatus::TooLarge,
                _ => self.visit_fields(record, max_body_bytes, writer),
            };
            if let Some(origin) = origin {
                origin.visit_fields(writer);
            }
            status
        })
    }

    /// Passes the statically mapped fields of a `cc-wet` or `cc-warc` document to `visitor`.
    pub(super) fn visit_fields(
        self,
        record: &Record,
        max_body_bytes: usize,
        visitor: &mut impl FieldVisitor,
    ) -> BodyStatus {
        match self {
            Self::Raw | Self::CcPage => {}
            Self::CcWet if is_within_limit(record.block, max_body_bytes) => typed::visit_wet_fields(record, visitor),
            Self::CcWarc
                if record.block.len() <= max_body_bytes
                    && let Some(payload) = Payload::decode_within(record, max_body_bytes)
                    && is_within_limit(payload.head, max_body_bytes)
                    && let body = payload.decode_text().unwrap_or_default()
                    && is_within_limit(body.as_bytes(), max_body_bytes) =>
            {
                typed::visit_warc_fields(record, &payload, &body, visitor);
                if payload.is_undecodable() {
                    return BodyStatus::Undecodable;
                }
            }
            Self::CcWet | Self::CcWarc => return BodyStatus::TooLarge,
        }
        BodyStatus::Decoded
    }

    /// Returns the `"warc_info":{…}` member for the documents that follow the `warcinfo` record `record`, if the
    /// mapping has one.
    pub fn encode_warc_info(self, record: &Record) -> Option<String> {
        let mut output = b"\"warc_info\":".to_vec();
        match self {
            Self::CcPage => return None,
            Self::Raw => raw::write_record(record, &mut output),
            Self::CcWet | Self::CcWarc => {
                JsonFieldWriter::write_object(&mut output, |writer| typed::visit_warcinfo_fields(record, writer));
            }
        }
        Some(String::from_utf8(output).expect("the JSON writer writes UTF-8"))
    }
}

/// Returns whether `text` has at most `max_bytes`, and at most about twice that after JSON escaping. Only a text of
/// more than a third of `max_bytes` is scanned.
pub(super) fn is_within_limit(text: &[u8], max_bytes: usize) -> bool {
    // Counted in blocks and without branches, so that it is vectorised.
    let count_control_bytes =
        |block: &[u8]| block.iter().map(|&byte| u8::from((byte < b' ') & (byte != b'\n'))).sum::<u8>();
    let estimate_escaped_bytes =
        || text.len() + 5 * text.chunks(128).map(count_control_bytes).map(usize::from).sum::<usize>();
    text.len() <= max_bytes / 3 || (text.len() <= max_bytes && estimate_escaped_bytes() / 2 <= max_bytes)
}
