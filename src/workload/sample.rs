//! A seeded sample of the corpus, with the values of each document that queries are drawn from.

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fields::QueriedFields;
use super::vocabulary::parse_term;
use crate::analysis::Analyzer;

const MAX_SAMPLE_COUNT: u64 = 2048;
const MAX_EXCERPT_TOKEN_COUNT: usize = 64;
/// The default `ignore_above` of a dynamically mapped keyword.
const MAX_KEYWORD_LENGTH: usize = 256;

/// Divides the corpus into equal intervals, and selects one document in each.
pub struct Sampler {
    seed: u64,
    interval_length: u64,
}

impl Sampler {
    pub fn new(seed: u64, document_count: u64) -> Self {
        Self { seed, interval_length: document_count.div_ceil(MAX_SAMPLE_COUNT) }
    }

    /// Returns the document's own random number generator if it is in the sample.
    pub fn select_document(&self, document_number: u64) -> Option<Rng> {
        let hash = xxh3_64_with_seed(&(document_number / self.interval_length).to_le_bytes(), self.seed);
        (document_number % self.interval_length == hash % self.interval_length).then(|| Rng::with_seed(hash))
    }
}

pub struct SampledDocument {
    /// Consecutive tokens of the text. `None` is a token that queries do not use.
    pub excerpt: Vec<Option<Box<str>>>,
    /// Rounded down to a second.
    pub date: Option<Timestamp>,
    pub length: Option<u64>,
    /// The keyword fields that have a value.
    pub keyword_fields: Vec<&'static str>,
}

impl SampledDocument {
    pub fn parse(source: &[u8], fields: &QueriedFields, analyzer: &mut Analyzer, random: &mut Rng) -> Result<Self> {
        let document: Value = serde_json::from_slice(source)?;
        let get_value =
            |name: &str| name.trim_end_matches(".keyword").split('.').fold(&document, |value, key| &value[key]);
        let has_keyword = |name: &&str| {
            let value = get_value(name);
            value.get(0).unwrap_or(value).as_str().is_some_and(|text| text.len() <= MAX_KEYWORD_LENGTH)
        };
        Ok(Self {
            excerpt: select_excerpt(get_value(fields.text).as_str().unwrap_or_default(), analyzer, random),
            date: get_value(fields.date).as_str().and_then(parse_date),
            length: fields.length.and_then(|name| get_value(name).as_u64()),
            keyword_fields: fields.keywords.iter().copied().filter(has_keyword).collect(),
        })
    }
}

fn select_excerpt(text: &str, analyzer: &mut Analyzer, random: &mut Rng) -> Vec<Option<Box<str>>> {
    let mut token_count = 0;
    analyzer.analyze(text, |block| token_count += block.spans.len());
    let mut skip_count = random.usize(..=token_count.saturating_sub(MAX_EXCERPT_TOKEN_COUNT));
    let mut excerpt = Vec::new();
    analyzer.analyze(text, |block| {
        let tokens = block.iter_tokens().skip(skip_count).take(MAX_EXCERPT_TOKEN_COUNT - excerpt.len());
        excerpt.extend(tokens.map(|token| parse_term(token).map(Box::from)));
        skip_count = skip_count.saturating_sub(block.spans.len());
    });
    excerpt
}

/// Accepts only the WARC standard's spelling. The `raw` mapping has any header text, which the node may ignore.
fn parse_date(text: &str) -> Option<Timestamp> {
    let (seconds_text, fraction) = text.strip_suffix('Z')?.split_at_checked("2024-01-31T00:00:00".len())?;
    let date = format!("{seconds_text}Z").parse::<Timestamp>().ok()?;
    let is_valid = text.parse::<Timestamp>().is_ok() && (fraction.is_empty() || fraction.starts_with('.'));
    (is_valid && date.to_string().starts_with(seconds_text)).then_some(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_standard_dates_are_accepted() {
        assert_eq!(parse_date("2024-01-31T10:20:30.999Z").unwrap().to_string(), "2024-01-31T10:20:30Z");
        for text in ["2024", "2024-01-31 10:20:30Z", "2024-01-31T10:20:60Z", "2024-01-31T10:20:30,5Z", "ééééééééééZ"]
        {
            assert_eq!(parse_date(text), None, "{text}");
        }
    }

    #[test]
    fn sample_is_bounded_and_covers_a_small_corpus() {
        let count_selected = |document_count| {
            let sampler = Sampler::new(3, document_count);
            (0..document_count).filter_map(|number| sampler.select_document(number)).count()
        };
        assert_eq!(count_selected(100), 100);
        assert!((2000..=2048).contains(&count_selected(100_001)));
    }
}
