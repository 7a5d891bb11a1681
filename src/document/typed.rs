//! The field rules of the `cc-wet` and `cc-warc` mappings: which header or content of a record becomes which field.
//!
//! A value that is invalid for its field's type is omitted, so that the node does not reject the whole document.

use std::borrow::Cow;
use std::net::IpAddr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

use super::field::{DocumentField, FieldVisitor};
use crate::text::decode_utf8_lossy;
use crate::warc::{HeaderField, Payload, Record};

/// Lucene's maximum term length.
const MAX_KEYWORD_BYTES: usize = 32_766;

pub fn visit_wet_fields(record: &Record, visitor: &mut impl FieldVisitor) {
    visit_page_fields(record, visitor);
    visit_valid_keyword(visitor, DocumentField::RefersTo, record.get(HeaderField::RefersTo).map(strip_id_delimiters));
    if let Some(list) =
        record.get(HeaderField::IdentifiedContentLanguage).filter(|list| list.len() <= MAX_KEYWORD_BYTES)
    {
        let codes = list.split(',').map(str::trim).filter(|code| !code.is_empty());
        visitor.visit_keywords(DocumentField::IdentifiedContentLanguage, codes.map(Cow::Borrowed));
    }
    visitor.visit_text(DocumentField::Content, &[&decode_utf8_lossy(record.block)]);
}

/// `body` is the decoded text of `payload`.
pub fn visit_warc_fields(record: &Record, payload: &Payload, body: &str, visitor: &mut impl FieldVisitor) {
    visit_page_fields(record, visitor);
    if let Some(address) = record.get(HeaderField::IpAddress).filter(|text| text.parse::<IpAddr>().is_ok()) {
        visitor.visit_ip(DocumentField::IpAddress, &address);
    }
    for (field, header) in [
        (DocumentField::PayloadDigest, HeaderField::PayloadDigest),
        (DocumentField::IdentifiedPayloadType, HeaderField::IdentifiedPayloadType),
        (DocumentField::Truncated, HeaderField::Truncated),
        (DocumentField::ConcurrentTo, HeaderField::ConcurrentTo),
        (DocumentField::WarcinfoId, HeaderField::WarcinfoId),
        (DocumentField::Protocol, HeaderField::Protocol),
        (DocumentField::CipherSuite, HeaderField::CipherSuite),
    ] {
        let is_id = matches!(header, HeaderField::ConcurrentTo | HeaderField::WarcinfoId);
        let normalize = |value| if is_id { strip_id_delimiters(value) } else { value };
        if record.is_repeated(header) {
            let values = record.get_all(header).map(normalize);
            visitor.visit_keywords(field, values.filter(|value| value.len() <= MAX_KEYWORD_BYTES));
        } else {
            let inferred = payload.truncation_reason.filter(|_| header == HeaderField::Truncated).map(Cow::Borrowed);
            visit_valid_keyword(visitor, field, record.get(header).map(normalize).or(inferred));
        }
    }
    visitor.visit_text(DocumentField::Content, &[&decode_utf8_lossy(payload.head), body]);
}

/// Visits the fields of the `warc_info` object.
pub fn visit_warcinfo_fields(record: &Record, visitor: &mut impl FieldVisitor) {
    visit_record_fields(record, visitor);
    if let Some(filename) = record.get(HeaderField::Filename) {
        visitor.visit_text(DocumentField::Filename, &[&filename]);
    }
    visitor.visit_text(DocumentField::Content, &[&decode_utf8_lossy(record.block)]);
}

fn visit_page_fields(record: &Record, visitor: &mut impl FieldVisitor) {
    visit_record_fields(record, visitor);
    if let Some(uri) = record.get_target_uri() {
        visitor.visit_text(DocumentField::TargetUri, &[&uri]);
    }
    visit_valid_keyword(visitor, DocumentField::BlockDigest, record.get(HeaderField::BlockDigest));
}

fn visit_record_fields(record: &Record, visitor: &mut impl FieldVisitor) {
    visit_record_id(record, visitor);
    visit_valid_keyword(visitor, DocumentField::WarcType, record.get(HeaderField::Type));
    visit_valid_keyword(visitor, DocumentField::Version, Some(decode_utf8_lossy(record.version)));
    visit_date(record, visitor);
    visit_valid_keyword(visitor, DocumentField::ContentType, record.get(HeaderField::ContentType));
    visitor.visit_long(DocumentField::ContentLength, record.block.len() as u64);
}

pub fn visit_record_id(record: &Record, visitor: &mut impl FieldVisitor) {
    visit_valid_keyword(visitor, DocumentField::RecordId, record.get(HeaderField::RecordId).map(strip_id_delimiters));
}

pub fn visit_date(record: &Record, visitor: &mut impl FieldVisitor) {
    if let Some(date) = record.get(HeaderField::Date).and_then(normalize_date) {
        visitor.visit_date(DocumentField::Date, &date);
    }
}

#[inline]
pub fn visit_valid_keyword(visitor: &mut impl FieldVisitor, field: DocumentField, value: Option<Cow<str>>) {
    if let Some(value) = value.filter(|value| value.len() <= MAX_KEYWORD_BYTES) {
        visitor.visit_keyword(field, &value);
    }
}

/// Removes the angle brackets from an id, and also the `urn:uuid:` prefix if the rest is a UUID.
pub fn strip_id_delimiters(id: Cow<'_, str>) -> Cow<'_, str> {
    fn strip_delimiters(id: &str) -> &str {
        let id = id.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).unwrap_or(id);
        match id.split_at_checked("urn:uuid:".len()) {
            Some((scheme, uuid)) if scheme.eq_ignore_ascii_case("urn:uuid:") && is_uuid(uuid) => uuid,
            _ => id,
        }
    }
    match id {
        Cow::Borrowed(id) => strip_delimiters(id).into(),
        Cow::Owned(id) => strip_delimiters(&id).to_owned().into(),
    }
}

fn is_uuid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

/// Returns the date in the `strict_date_optional_time` format, or `None` if it is invalid. A date in the format of the
/// WARC standard is returned unchanged.
fn normalize_date(text: Cow<'_, str>) -> Option<Cow<'_, str>> {
    let bytes = text.as_bytes();
    if bytes.len() <= "2024-01-31".len() {
        // WARC 1.1 allows a bare year, month or day.
        let padded_date = format!("{text}{}", "0000-01-01".get(bytes.len()..)?);
        return (matches!(bytes.len(), 4 | 7 | 10) && padded_date.parse::<Date>().is_ok()).then_some(text);
    }
    let instant = text.parse::<Timestamp>().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?)).ok()?;
    let is_standard = matches!(
        bytes,
        [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', b'0'..=b'5', _, fraction @ .., b'Z']
            if matches!(fraction, [] | [b'.', ..])
    );
    if is_standard {
        return Some(text);
    }
    Some(instant.to_string()).filter(|text| !text.starts_with('-')).map(Cow::Owned)
}
