//! The filter options, as stored in an index spec.

use std::fmt;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::domain_list::DomainList;
use super::rejection::FilterRejection;
use super::values::{DedupeKey, Sample, parse_language_code, parse_media_type_pattern, parse_status_pattern};

/// The lists are in lower case. An unknown field is an error, because ignoring a filter would select other documents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilterSpec {
    pub languages: Vec<String>,
    pub min_length: Option<u64>,
    pub max_length: Option<u64>,
    pub url_match: Option<String>,
    pub record_types: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domains: Option<DomainList>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excluded_domains: Option<DomainList>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url_exclude: Option<String>,
    /// Such as `200` and `3xx`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub statuses: Vec<String>,
    /// Such as `text/html` and `text/*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media_types: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_from: Option<Timestamp>,
    /// Inclusive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date_to: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dedupe: Option<DedupeKey>,
}

impl FilterSpec {
    /// Whether only the filters of stored format 1 are set. Releases of that format ignore the others.
    pub fn fits_format_1(&self) -> bool {
        let Self { languages, min_length, max_length, url_match, record_types, .. } = self.clone();
        *self == Self { languages, min_length, max_length, url_match, record_types, ..Self::default() }
    }

    /// Converts each value to the form that its option would have stored, as is needed after an edit of the JSON.
    pub fn normalize(&mut self) -> Result<()> {
        let normalize_list = |values: &mut [String], parse: fn(&str) -> Result<String>| {
            values.iter_mut().try_for_each(|value| parse(&value.trim().to_lowercase()).map(|parsed| *value = parsed))
        };
        normalize_list(&mut self.languages, parse_language_code)?;
        normalize_list(&mut self.record_types, |name| Ok(name.into()))?;
        normalize_list(&mut self.statuses, parse_status_pattern)?;
        normalize_list(&mut self.media_types, parse_media_type_pattern)?;
        ensure!(self.sample.is_none_or(|sample| sample.rate.is_valid()), "the rate of --sample is 0, or above 100%");
        self.domains.iter_mut().chain(&mut self.excluded_domains).try_for_each(DomainList::normalize)
    }

    /// Returns the option of the filter that causes `rejection`, with its value as a shell argument.
    pub fn format_option(&self, rejection: FilterRejection) -> String {
        let name = rejection.get_option_name();
        let options = self.list_options().filter(|option| option.split(' ').next() == Some(name));
        options.reduce(|left, right| left + " " + &right).unwrap_or(name.into())
    }

    fn list_options(&self) -> impl Iterator<Item = String> {
        let join = |values: &[String]| Vec::from_iter((!values.is_empty()).then(|| values.join(",")));
        let list_domains =
            |list: &Option<DomainList>| list.as_ref().map(DomainList::list_arguments).unwrap_or_default();
        let options = [
            (FilterRejection::Language, join(&self.languages)),
            (FilterRejection::MinLength, format_value(self.min_length)),
            (FilterRejection::MaxLength, format_value(self.max_length)),
            (FilterRejection::RecordType, join(&self.record_types)),
            (FilterRejection::Domain, list_domains(&self.domains)),
            (FilterRejection::ExcludedDomain, list_domains(&self.excluded_domains)),
            (FilterRejection::UrlMatch, format_value(self.url_match.as_ref())),
            (FilterRejection::UrlExclude, format_value(self.url_exclude.as_ref())),
            (FilterRejection::Status, join(&self.statuses)),
            (FilterRejection::MediaType, join(&self.media_types)),
            (FilterRejection::DateFrom, format_value(self.date_from.map(|date| format_bound(date, "T00:00:00Z")))),
            (FilterRejection::DateTo, format_value(self.date_to.map(|date| format_bound(date, "T23:59:59Z")))),
            (FilterRejection::Sample, format_value(self.sample.map(|sample| sample.rate))),
            (FilterRejection::Duplicate, format_value(self.dedupe)),
        ];
        options.into_iter().flat_map(|(rejection, values)| {
            values.into_iter().map(move |value| format!("{} {}", rejection.get_option_name(), quote_argument(&value)))
        })
    }
}

/// Formats the filters as command-line options.
impl fmt::Display for FilterSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let seed = self.sample.filter(|sample| sample.seed != 0).map(|sample| format!("--seed {}", sample.seed));
        self.list_options().chain(seed).collect::<Vec<_>>().join(" ").fmt(formatter)
    }
}

fn format_value(value: Option<impl ToString>) -> Vec<String> {
    value.iter().map(ToString::to_string).collect()
}

/// Omits what the option adds to its value: `default_time`, and the fraction at the end of a second.
fn format_bound(bound: Timestamp, default_time: &str) -> String {
    bound.to_string().replace(".999999999Z", "Z").trim_end_matches(default_time).into()
}

/// shlex would also quote a comma and a percent sign, which need no quotes in an option's value.
fn quote_argument(value: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || ",%.-_/:@".contains(character);
    match shlex::try_quote(value) {
        Ok(quoted) if value.is_empty() || !value.chars().all(is_plain) => quoted.into(),
        _ => value.into(),
    }
}
