//! Which filter has rejected a record, and the counts by filter that explain a shortage of documents.

use std::cmp::Reverse;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FilterRejection {
    Language,
    /// Separate from `Language` because older crawls lack the header entirely.
    MissingLanguageHeader,
    MinLength,
    MaxLength,
    RecordType,
    Sample,
    Domain,
    ExcludedDomain,
    UrlMatch,
    UrlExclude,
    DateFrom,
    DateTo,
    Status,
    MediaType,
    NotAPage,
    Duplicate,
}

impl FilterRejection {
    pub fn get_option_name(self) -> &'static str {
        match self {
            Self::Language | Self::MissingLanguageHeader => "--language",
            Self::MinLength => "--min-length",
            Self::MaxLength => "--max-length",
            Self::RecordType => "--record-type",
            Self::Sample => "--sample",
            Self::Domain => "--domain",
            Self::ExcludedDomain => "--exclude-domain",
            Self::UrlMatch => "--url-match",
            Self::UrlExclude => "--url-exclude",
            Self::DateFrom => "--date-from",
            Self::DateTo => "--date-to",
            Self::Status => "--status",
            Self::MediaType => "--mime",
            Self::NotAPage => "--mapping cc-page",
            Self::Duplicate => "--dedupe",
        }
    }
}

/// A record counts for the first filter that it fails.
#[derive(Clone, Debug, Default)]
pub struct RejectionCounts(Vec<(FilterRejection, u64)>);

impl RejectionCounts {
    pub fn increment(&mut self, rejection: FilterRejection) {
        match self.0.iter_mut().find(|(counted, _)| *counted == rejection) {
            Some((_, count)) => *count += 1,
            None => self.0.push((rejection, 1)),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn sum_counts(&self) -> u64 {
        self.0.iter().map(|(_, count)| count).sum()
    }

    /// Returns a text such as `--language rejected 900, --min-length rejected 5`, with the largest count first.
    /// `format_option` returns the text that names a filter.
    pub fn describe(&self, format_option: impl Fn(FilterRejection) -> String) -> String {
        let mut counts = self.0.clone();
        counts.sort_by_key(|(_, count)| Reverse(*count));
        let describe_count = |&(rejection, count): &(FilterRejection, u64)| {
            let cause = match rejection {
                FilterRejection::MissingLanguageHeader => {
                    " without a WARC-Identified-Content-Language header (only WET files from mid-2020 on have one; \
                     --mapping cc-page detects the language instead)"
                }
                _ => "",
            };
            format!("{} rejected {count}{cause}", format_option(rejection))
        };
        counts.iter().map(describe_count).collect::<Vec<_>>().join(", ")
    }
}
