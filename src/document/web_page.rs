//! The `cc-page` mapping: which records are web pages, and the fields of each.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::field::{DocumentField, FieldVisitor};
use super::host::{extract_host, is_ip_address};
use super::language::detect_language;
use super::typed::{visit_date, visit_record_id, visit_valid_keyword};
use crate::html::{self, ParseMode};
use crate::text::decode_utf8_lossy;
use crate::warc::{HeaderField, Payload, PayloadLabels, Record};

/// Stored in the recipe. Raise it with any change to the documents of `cc-page`: in this file, in `html`, or from a new
/// version of html5gum, psl or whatlang.
pub const EXTRACTOR_VERSION: u32 = 1;

/// The rest of a longer page is ignored. Common Crawl truncates pages at 5 MiB.
const MAX_HTML_BYTES: usize = 16 << 20;
/// Bounds `title` and `description`. A `<title>` without an end tag contains the rest of the page.
const MAX_LABEL_BYTES: usize = 2 << 10;
const SNIFFED_BYTES: usize = 512;
const HTML_TYPE: &str = "text/html";
const PLAIN_TEXT_TYPE: &str = "text/plain";
pub const PAGE_MEDIA_TYPES: [&str; 3] = [HTML_TYPE, "application/xhtml+xml", PLAIN_TEXT_TYPE];

#[derive(Default)]
pub struct WebPage<'a> {
    title: Option<Cow<'a, str>>,
    description: Option<String>,
    content: Cow<'a, str>,
    status: Option<u16>,
    media_type: Option<String>,
    /// Detected only when it is needed, which is after the cheaper filters.
    language: OnceCell<Option<Cow<'a, str>>>,
}

pub enum ExtractionError {
    NotAPage,
    /// The decoded body exceeds `max_body_bytes`.
    TooLarge,
}

impl<'a> WebPage<'a> {
    /// Unless `accepts_any_status`, an HTTP response must have the status 200.
    pub fn extract(
        record: &Record<'a>,
        accepts_any_status: bool,
        max_body_bytes: usize,
    ) -> Result<Self, ExtractionError> {
        if record.is_type("conversion") {
            return Ok(Self::from_conversion(record));
        } else if !record.is_type("response") && !record.is_type("resource") {
            return Err(ExtractionError::NotAPage);
        }
        let PayloadLabels { status, media_type } = PayloadLabels::parse(record);
        let is_text_type = |name| PAGE_MEDIA_TYPES.contains(&name);
        if !(accepts_any_status || status.is_none_or(|status| status == 200))
            || !media_type.as_deref().is_none_or(is_text_type)
            // wget stores its log and its arguments as resources with this scheme.
            || record.get_target_uri().is_some_and(|uri| uri.starts_with("metadata:"))
        {
            return Err(ExtractionError::NotAPage);
        }
        let payload = Payload::decode_within(record, max_body_bytes).ok_or(ExtractionError::TooLarge)?;
        let text = payload.decode_text().ok_or(ExtractionError::NotAPage)?;
        let (page, media_type) = match media_type {
            Some(name) if name != PLAIN_TEXT_TYPE || starts_like_html(&text) => (Self::from_html(&text), name),
            Some(name) => (Self { content: text.trim().to_owned().into(), ..Self::default() }, name),
            None if starts_like_html(&text) => (Self::from_html(&text), HTML_TYPE.into()),
            None => return Err(ExtractionError::NotAPage),
        };
        Ok(Self { status, media_type: Some(media_type), ..page })
    }

    fn from_conversion(record: &Record<'a>) -> Self {
        let (first_line, rest) = match memchr::memchr(b'\n', record.block) {
            Some(offset) => (&record.block[..offset], &record.block[offset + 1..]),
            None => (record.block, &b""[..]),
        };
        let title = Some(first_line.trim_ascii()).filter(|line| !line.is_empty()).map(decode_utf8_lossy);
        let page = Self { title, content: decode_utf8_lossy(rest), ..Self::default() };
        if let Some(codes) = record.get(HeaderField::IdentifiedContentLanguage)
            && let Some(code) = codes.split(',').map(str::trim).find(|code| !code.is_empty())
        {
            page.language.get_or_init(|| Some(code.to_ascii_lowercase().into()));
        }
        page
    }

    fn from_html(source: &str) -> Self {
        let page = html::parse_html(&source[..source.floor_char_boundary(MAX_HTML_BYTES)], ParseMode::TextOnly);
        let truncate = |label: &str| label[..label.floor_char_boundary(MAX_LABEL_BYTES)].to_owned();
        let title = page.title.as_deref().or(page.open_graph_title.as_deref()).or_else(|| page.find_heading(6));
        Self {
            title: title.map(|title| truncate(title).into()),
            description: page.description.as_deref().or(page.open_graph_description.as_deref()).map(truncate),
            content: html::extract_main_text(&page).into(),
            ..Self::default()
        }
    }

    pub fn content(&self) -> &str {
        &self.content
    }

    pub fn get_language(&self) -> Option<&str> {
        let text = if self.content.is_empty() { self.title.as_deref().unwrap_or_default() } else { &self.content };
        self.language.get_or_init(|| detect_language(text).map(Cow::Borrowed)).as_deref()
    }

    /// `record` is the one that the page was extracted from.
    pub fn visit_fields(&self, record: &Record, visitor: &mut impl FieldVisitor) {
        visit_record_id(record, visitor);
        visit_date(record, visitor);
        if let Some(uri) = record.get_target_uri() {
            visitor.visit_text(DocumentField::TargetUri, &[&uri]);
            extract_host(&uri).inspect(|host| visit_host_fields(host, visitor));
        }
        if let Some(status) = self.status {
            visitor.visit_long(DocumentField::Status, status.into());
        }
        visit_valid_keyword(visitor, DocumentField::Mime, self.media_type.as_deref().map(Cow::Borrowed));
        visit_valid_keyword(visitor, DocumentField::Language, self.get_language().map(Cow::Borrowed));
        self.title.as_deref().inspect(|title| visitor.visit_text(DocumentField::Title, &[title]));
        self.description.as_deref().inspect(|text| visitor.visit_text(DocumentField::Description, &[text]));
        visitor.visit_long(DocumentField::ContentLength, self.content.len() as u64);
        visitor.visit_text(DocumentField::Content, &[&self.content]);
    }
}

fn visit_host_fields(host: &str, visitor: &mut impl FieldVisitor) {
    visitor.visit_keyword(DocumentField::Host, host);
    if !is_ip_address(host) {
        visit_valid_keyword(visitor, DocumentField::Domain, psl::domain_str(host).map(Cow::Borrowed));
        visit_valid_keyword(visitor, DocumentField::PublicSuffix, psl::suffix_str(host).map(Cow::Borrowed));
    }
}

fn starts_like_html(text: &str) -> bool {
    let text = text.trim_start();
    let head = text[..text.floor_char_boundary(SNIFFED_BYTES)].to_ascii_lowercase();
    head.starts_with('<') && ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| head.contains(tag))
}
