//! Draws queries from the vocabulary and the sampled documents. Each matches the document or term that it came from.

use std::ops::{Range, RangeInclusive};

use fastrand::Rng;
use jiff::SignedDuration;
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::corpus_sink::CorpusStatistics;
use super::fields::QueriedFields;
use super::sample::SampledDocument;
use crate::analysis::Analyzer;

/// After this many consecutive attempts without a new query, a type counts as exhausted.
const MAX_ATTEMPT_COUNT: usize = 500;
/// The rare, medium and common terms, as ranges on a logarithmic scale from the lowest document frequency to the
/// highest. Fixed percentages would leave a class empty in a small or repetitive corpus.
const FREQUENCY_CLASSES: [Range<f64>; 3] = [0.0..0.25, 0.45..0.7, 0.8..1.0];
const RARE: usize = 0;
const MEDIUM: usize = 1;
const COMMON: usize = 2;

/// Returns `None` if this attempt found no suitable document or term.
type QueryGenerator = fn(&mut QuerySource) -> Option<Query>;

/// The names are those of the operations and tasks.
const QUERY_TYPES: [(&str, QueryGenerator); 10] = [
    ("term-rare", |source| source.draw_term_query(RARE)),
    ("term-medium", |source| source.draw_term_query(MEDIUM)),
    ("term-common", |source| source.draw_term_query(COMMON)),
    ("and", |source| source.draw_boolean_query("and", 2..=3)),
    ("or", |source| source.draw_boolean_query("or", 2..=4)),
    ("phrase", |source| source.draw_phrase_query()),
    ("prefix", |source| source.draw_prefix_query()),
    ("range", |source| source.draw_range_query()),
    ("sort", |source| source.draw_sort_query()),
    ("aggregation", |source| source.draw_aggregation_query()),
];

#[derive(Serialize)]
struct Query {
    /// The number of matching documents in the corpus, where it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    hits: Option<u64>,
    body: Value,
}

impl From<Value> for Query {
    fn from(body: Value) -> Self {
        Self { hits: None, body }
    }
}

#[derive(Serialize)]
struct QueryLine<'a> {
    #[serde(rename = "type")]
    type_name: &'a str,
    #[serde(flatten)]
    query: Query,
}

/// The queries of one type, each as a line of JSON.
pub struct QueryList {
    pub type_name: &'static str,
    pub lines: Vec<String>,
}

/// Returns a list for each type, with at most `query_count` distinct queries in all. The types take turns, so the lists
/// are of equal length unless the corpus has too few queries of a type.
pub fn draw_queries(
    statistics: &CorpusStatistics,
    fields: &QueriedFields,
    query_count: usize,
    seed: u64,
) -> Vec<QueryList> {
    let mut source = QuerySource::new(statistics, fields, seed);
    let mut lists = QUERY_TYPES.map(|(type_name, _)| QueryList { type_name, lines: Vec::new() });
    let (mut line_hashes, mut active_indices) = (FxHashSet::default(), Vec::from_iter(0..lists.len()));
    while !active_indices.is_empty() {
        active_indices.retain(|&index| {
            let (type_name, generate_query) = QUERY_TYPES[index];
            let attempt_count = if line_hashes.len() < query_count { MAX_ATTEMPT_COUNT } else { 0 };
            let queries = (0..attempt_count).filter_map(|_| generate_query(&mut source));
            let mut lines = queries.map(|query| json!(QueryLine { type_name, query }).to_string() + "\n");
            let line = lines.find(|line| line_hashes.insert(xxh3_64(line.as_bytes())));
            line.map(|line| lists[index].lines.push(line)).is_some()
        });
    }
    lists.into()
}

struct QuerySource<'a> {
    statistics: &'a CorpusStatistics,
    fields: &'a QueriedFields,
    /// The terms of each frequency class that have not been drawn.
    class_terms: [Vec<&'a str>; 3],
    min_medium_frequency: u64,
    analyzer: Analyzer,
    random: Rng,
}

impl<'a> QuerySource<'a> {
    fn new(statistics: &'a CorpusStatistics, fields: &'a QueriedFields, seed: u64) -> Self {
        let vocabulary = &statistics.vocabulary;
        let [min_frequency, max_frequency] = [vocabulary.iter_frequencies().min(), vocabulary.iter_frequencies().max()]
            .map(|frequency| frequency.unwrap_or(1) as f64);
        let compute_frequency = |position| (min_frequency * (max_frequency / min_frequency).powf(position)).round();
        let ranges =
            FREQUENCY_CLASSES.map(|class| compute_frequency(class.start) as u64..=compute_frequency(class.end) as u64);
        let [rare, medium, common] = ranges.each_ref().map(|range| format!("{} to {}", range.start(), range.end()));
        log::info!("rare terms are in {rare} documents, medium terms in {medium}, and common terms in {common}");
        let mut class_terms = [const { Vec::new() }; 3];
        for term in vocabulary.iter_terms() {
            let frequency = vocabulary.get_frequency(term);
            let classes = ranges.iter().zip(&mut class_terms).filter(|(range, _)| range.contains(&frequency));
            classes.for_each(|(_, terms)| terms.push(term));
        }
        let (min_medium_frequency, analyzer) = (*ranges[MEDIUM].start(), Analyzer::default());
        Self { statistics, fields, class_terms, min_medium_frequency, analyzer, random: Rng::with_seed(seed) }
    }

    fn draw_document(&mut self) -> Option<&'a SampledDocument> {
        self.random.choice(&self.statistics.samples)
    }

    /// Returns distinct terms of `document`. Rare ones are omitted, since they would make the query trivial.
    fn draw_terms(&mut self, document: &'a SampledDocument, term_count: usize) -> Option<Vec<&'a str>> {
        let mut terms: Vec<_> = document.excerpt.iter().flatten().map(|term| &**term).collect();
        terms.sort_unstable();
        terms.dedup();
        terms.retain(|term| self.statistics.vocabulary.get_frequency(term) >= self.min_medium_frequency);
        self.random.shuffle(&mut terms);
        terms.get(..term_count).map(Vec::from)
    }

    /// Returns a text that the node analyzes to `terms`, if joining them gives one.
    fn join_terms(&mut self, terms: &[&str]) -> Option<String> {
        let (text, mut tokens) = (terms.join(" "), Vec::new());
        self.analyzer.analyze(&text, |block| tokens.extend(block.iter_tokens().map(Vec::from)));
        tokens.iter().eq(terms.iter().map(|term| term.as_bytes())).then_some(text)
    }

    fn draw_term_query(&mut self, class: usize) -> Option<Query> {
        let terms = &mut self.class_terms[class];
        let term = terms.swap_remove(self.random.choice(0..terms.len())?);
        let body = json!({"query": {"term": {self.fields.text: term}}});
        Some(Query { hits: Some(self.statistics.vocabulary.get_frequency(term)), body })
    }

    fn draw_boolean_query(&mut self, operator: &str, term_counts: RangeInclusive<usize>) -> Option<Query> {
        let (document, term_count) = (self.draw_document()?, self.random.usize(term_counts));
        let terms = self.draw_terms(document, term_count)?;
        let text = self.join_terms(&terms)?;
        Some(json!({"query": {"match": {self.fields.text: {"query": text, "operator": operator}}}}).into())
    }

    fn draw_phrase_query(&mut self) -> Option<Query> {
        let (document, term_count) = (self.draw_document()?, self.random.usize(2..=3));
        let tokens = self.random.choice(document.excerpt.windows(term_count))?;
        let text = self.join_terms(&tokens.iter().map(Option::as_deref).collect::<Option<Vec<_>>>()?)?;
        Some(json!({"query": {"match_phrase": {self.fields.text: text}}}).into())
    }

    fn draw_prefix_query(&mut self) -> Option<Query> {
        let (document, character_count) = (self.draw_document()?, self.random.usize(3..=5));
        let term = self.random.choice(&document.excerpt)?.as_deref()?;
        let prefix = &term[..term.char_indices().nth(character_count)?.0];
        Some(json!({"query": {"prefix": {self.fields.text: prefix}}}).into())
    }

    fn draw_range_query(&mut self) -> Option<Query> {
        let (first, second) = (self.draw_document()?, self.draw_document()?);
        let range = match self.fields.length.filter(|_| self.random.bool()) {
            Some(name) => {
                let (first, second) = first.length.zip(second.length)?;
                json!({name: {"gte": first.min(second), "lte": first.max(second)}})
            }
            None => {
                let (first, second) = first.date.zip(second.date)?;
                let end = first.max(second).checked_add(SignedDuration::from_secs(1)).ok()?;
                json!({self.fields.date: {"gte": first.min(second), "lt": end}})
            }
        };
        Some(json!({"query": {"range": range}}).into())
    }

    /// Returns a document, and a term query that matches it.
    fn draw_matching_query(&mut self) -> Option<(&'a SampledDocument, Value)> {
        let document = self.draw_document()?;
        let term = self.draw_terms(document, 1)?[0];
        Some((document, json!({"term": {self.fields.text: term}})))
    }

    fn draw_sort_query(&mut self) -> Option<Query> {
        let (document, query) = self.draw_matching_query()?;
        let name = self.random.choice([document.date.map(|_| self.fields.date), self.fields.length])??;
        let order = self.random.choice(["asc", "desc"])?;
        Some(json!({"query": query, "sort": [{name: order}]}).into())
    }

    fn draw_aggregation_query(&mut self) -> Option<Query> {
        let (document, query) = self.draw_matching_query()?;
        let aggregation = match self.random.usize(..3) {
            0 => json!({"terms": {"field": self.random.choice(&document.keyword_fields)?}}),
            1 => json!({"stats": {"field": self.fields.length?}}),
            _ => {
                // Without `min_doc_count`, one outlying date would exceed the node's limit of buckets.
                let name = document.date.map(|_| self.fields.date)?;
                json!({"date_histogram": {"field": name, "calendar_interval": "day", "min_doc_count": 1}})
            }
        };
        Some(json!({"size": 0, "query": query, "aggs": {"result": aggregation}}).into())
    }
}
