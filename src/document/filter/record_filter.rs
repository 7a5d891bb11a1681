//! Applies a [`FilterSpec`] to records, with the cheapest tests first. It never decodes a body.

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::domain_list::DomainSet;
use super::rejection::FilterRejection;
use super::spec::FilterSpec;
use super::values::{DedupeKey, TimePeriod, matches_media_type_pattern};
use crate::document::host::extract_host;
use crate::document::mapping::Mapping;
use crate::document::web_page::WebPage;
use crate::warc::{HeaderField, PayloadLabels, Record};

const RECORD_TYPES: [&str; 7] =
    ["response", "request", "metadata", "resource", "revisit", "conversion", "continuation"];

type FilterResult = Result<(), FilterRejection>;

#[derive(Default)]
pub struct RecordFilter {
    spec: FilterSpec,
    url_pattern: Option<Regex>,
    excluded_url_pattern: Option<Regex>,
    domains: Option<DomainSet>,
    excluded_domains: Option<DomainSet>,
}

impl RecordFilter {
    /// Fails if `spec` is invalid or cannot match any record.
    pub fn new(spec: &FilterSpec) -> Result<Self> {
        for name in &spec.record_types {
            ensure!(
                RECORD_TYPES.contains(&name.as_str()),
                "unknown --record-type {name:?}; the types are {}",
                RECORD_TYPES.join(", ")
            );
        }
        let (min_length, max_length) = (spec.min_length.unwrap_or(0), spec.max_length.unwrap_or(u64::MAX));
        ensure!(min_length <= max_length, "--min-length {min_length} is greater than --max-length {max_length}");
        if let Some((first, last)) = spec.date_from.zip(spec.date_to) {
            ensure!(first <= last, "--date-from {first} is later than --date-to {last:.0}");
        }
        let compile = |option: &str, pattern: &Option<String>| {
            let result = pattern.as_deref().map(Regex::new).transpose();
            result.with_context(|| format!("{option} is not a regular expression"))
        };
        Ok(Self {
            spec: spec.clone(),
            url_pattern: compile("--url-match", &spec.url_match)?,
            excluded_url_pattern: compile("--url-exclude", &spec.url_exclude)?,
            domains: spec.domains.as_ref().map(|list| list.load_set("--domain")).transpose()?,
            excluded_domains: spec
                .excluded_domains
                .as_ref()
                .map(|list| list.load_set("--exclude-domain"))
                .transpose()?,
        })
    }

    pub fn dedupe_key(&self) -> Option<DedupeKey> {
        self.spec.dedupe
    }

    pub fn has_status_filter(&self) -> bool {
        !self.spec.statuses.is_empty()
    }

    /// Fails with the first filter that rejects `record`. For `cc-page`, the language and the length are left to
    /// [`Self::check_page`].
    pub fn check_record(&self, record: &Record, mapping: Mapping) -> FilterResult {
        let FilterSpec { languages, record_types, sample, .. } = &self.spec;
        if mapping != Mapping::CcPage {
            if !languages.is_empty() {
                let codes =
                    record.get(HeaderField::IdentifiedContentLanguage).ok_or(FilterRejection::MissingLanguageHeader)?;
                require_match(
                    codes.split(',').any(|code| self.matches_language(code.trim())),
                    FilterRejection::Language,
                )?;
            }
            self.check_length(record.block.len())?;
        }
        let has_type = record_types.is_empty() || record_types.iter().any(|name| record.is_type(name));
        require_match(has_type, FilterRejection::RecordType)?;
        // The id without delimiters, so that all mappings select the same records.
        let is_sampled = sample.is_none_or(|sample| sample.contains(&Mapping::CcWarc.compute_id(record)));
        require_match(is_sampled, FilterRejection::Sample)?;
        self.check_url(record)?;
        self.check_date(record)?;
        self.check_labels(record)
    }

    pub(in crate::document) fn check_page(&self, page: &WebPage) -> FilterResult {
        self.check_length(page.content().len())?;
        let has_language =
            self.spec.languages.is_empty() || page.get_language().is_some_and(|code| self.matches_language(code));
        require_match(has_language, FilterRejection::Language)
    }

    fn matches_language(&self, code: &str) -> bool {
        self.spec.languages.iter().any(|language| language.eq_ignore_ascii_case(code))
    }

    fn check_length(&self, length: usize) -> FilterResult {
        require_match(length as u64 >= self.spec.min_length.unwrap_or(0), FilterRejection::MinLength)?;
        require_match(length as u64 <= self.spec.max_length.unwrap_or(u64::MAX), FilterRejection::MaxLength)
    }

    /// A record without a URL or a host fails the including filters, and passes the excluding ones.
    fn check_url(&self, record: &Record) -> FilterResult {
        let needs_host = self.domains.is_some() || self.excluded_domains.is_some();
        if !needs_host && self.url_pattern.is_none() && self.excluded_url_pattern.is_none() {
            return Ok(());
        }
        let url = record.get_target_uri();
        let host = url.as_deref().filter(|_| needs_host).and_then(extract_host);
        let contains_host = |domains: &DomainSet| host.as_deref().is_some_and(|host| domains.contains_host(host));
        let is_match = |pattern: &Regex| url.as_deref().is_some_and(|url| pattern.is_match(url));
        require_match(self.domains.as_ref().is_none_or(contains_host), FilterRejection::Domain)?;
        require_match(!self.excluded_domains.as_ref().is_some_and(contains_host), FilterRejection::ExcludedDomain)?;
        require_match(self.url_pattern.as_ref().is_none_or(is_match), FilterRejection::UrlMatch)?;
        require_match(!self.excluded_url_pattern.as_ref().is_some_and(is_match), FilterRejection::UrlExclude)
    }

    /// A record without a valid date fails both bounds.
    fn check_date(&self, record: &Record) -> FilterResult {
        let FilterSpec { date_from, date_to, .. } = self.spec;
        if date_from.is_none() && date_to.is_none() {
            return Ok(());
        }
        let date = record.get(HeaderField::Date).and_then(|text| Some(text.parse::<TimePeriod>().ok()?.first));
        require_match(date_from.is_none_or(|first| date.is_some_and(|date| first <= date)), FilterRejection::DateFrom)?;
        require_match(date_to.is_none_or(|last| date.is_some_and(|date| date <= last)), FilterRejection::DateTo)
    }

    fn check_labels(&self, record: &Record) -> FilterResult {
        let FilterSpec { statuses, media_types, .. } = &self.spec;
        if statuses.is_empty() && media_types.is_empty() {
            return Ok(());
        }
        let PayloadLabels { status, media_type } = PayloadLabels::parse(record);
        let matches_status = |pattern: &String| {
            let prefix = pattern.trim_end_matches('x');
            status.is_some_and(|status| itoa::Buffer::new().format(status).starts_with(prefix))
        };
        let matches_media_type =
            |pattern: &String| media_type.as_ref().is_some_and(|name| matches_media_type_pattern(name, pattern));
        require_match(statuses.is_empty() || statuses.iter().any(matches_status), FilterRejection::Status)?;
        require_match(media_types.is_empty() || media_types.iter().any(matches_media_type), FilterRejection::MediaType)
    }
}

fn require_match(is_match: bool, rejection: FilterRejection) -> FilterResult {
    if is_match { Ok(()) } else { Err(rejection) }
}
