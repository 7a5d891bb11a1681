//! Decides whether a record becomes a document, and with which id. The cheap filters run before any decoding.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_128;

use super::field::Origin;
use super::filter::{DedupeKey, FilterRejection, RecordFilter};
use super::json_writer::JsonFieldWriter;
use super::mapping::{BodyStatus, Mapping, is_within_limit};
use super::web_page::{ExtractionError, WebPage};
use crate::warc::{Payload, Record};

/// A record that has passed all filters.
pub struct SelectedRecord<'r, 'a> {
    pub id: Cow<'a, str>,
    record: &'r Record<'a>,
    mapping: Mapping,
    /// Set for `cc-page`.
    page: Option<WebPage<'a>>,
    max_body_bytes: usize,
}

pub enum SelectionError {
    Filtered(FilterRejection),
    /// The block or the decoded body exceeds `max_body_bytes`.
    TooLarge,
}

impl<'r, 'a> SelectedRecord<'r, 'a> {
    #[inline]
    pub fn select(
        record: &'r Record<'a>,
        mapping: Mapping,
        filter: &RecordFilter,
        max_body_bytes: usize,
    ) -> Result<Self, SelectionError> {
        filter.check_record(record, mapping).map_err(SelectionError::Filtered)?;
        let page = (mapping == Mapping::CcPage).then(|| select_page(record, filter, max_body_bytes)).transpose()?;
        let key_hash = match (filter.dedupe_key(), &page) {
            (None, _) => None,
            (Some(DedupeKey::Url), _) => record.get_target_uri().map(|uri| xxh3_128(uri.as_bytes())),
            (Some(DedupeKey::Content), Some(page)) => hash_content(page.content().as_bytes()),
            (Some(DedupeKey::Content), None) => hash_body(record, max_body_bytes)?,
        };
        let id = key_hash.map_or_else(|| mapping.compute_id(record), |hash| format!("{hash:032x}").into());
        Ok(Self { id, record, mapping, page, max_body_bytes })
    }

    /// Appends the document as a JSON object, without its `warc_info`.
    #[inline]
    pub fn write_document(&self, origin: Option<Origin>, output: &mut Vec<u8>) -> BodyStatus {
        let Some(page) = &self.page else {
            return self.mapping.write_document(self.record, origin, self.max_body_bytes, output);
        };
        JsonFieldWriter::write_object(output, |writer| page.visit_fields(self.record, writer));
        BodyStatus::Decoded
    }
}

fn select_page<'a>(
    record: &Record<'a>,
    filter: &RecordFilter,
    max_body_bytes: usize,
) -> Result<WebPage<'a>, SelectionError> {
    if !is_within_limit(record.block, max_body_bytes) {
        return Err(SelectionError::TooLarge);
    }
    match WebPage::extract(record, filter.has_status_filter(), max_body_bytes) {
        Ok(page) if !is_within_limit(page.content().as_bytes(), max_body_bytes) => Err(SelectionError::TooLarge),
        Ok(page) => filter.check_page(&page).map(|()| page).map_err(SelectionError::Filtered),
        Err(ExtractionError::NotAPage) => Err(SelectionError::Filtered(FilterRejection::NotAPage)),
        Err(ExtractionError::TooLarge) => Err(SelectionError::TooLarge),
    }
}

/// Excludes the HTTP head of a response, which has the time of the capture. A request is all head.
fn hash_body(record: &Record, max_body_bytes: usize) -> Result<Option<u128>, SelectionError> {
    if record.is_type("conversion") || record.is_type("request") {
        return Ok(hash_content(record.block));
    }
    let payload = Payload::decode_within(record, max_body_bytes).ok_or(SelectionError::TooLarge)?;
    Ok(payload.decode_text().map_or_else(|| hash_content(payload.body()), |text| hash_content(text.as_bytes())))
}

/// Returns `None` for empty `content`, which is no evidence that two records are duplicates.
fn hash_content(content: &[u8]) -> Option<u128> {
    (!content.is_empty()).then(|| xxh3_128(content))
}
