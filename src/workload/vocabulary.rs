//! Exact document frequencies in bounded memory.
//!
//! The vocabulary admits the first [`MAX_TERM_COUNT`] distinct terms of the corpus. Each is admitted at its first
//! occurrence, so its count is exact, and a frequent term is almost certainly among them.

use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::analysis::Analyzer;
use crate::segment::TermTable;

/// Fills a hash table of 2^20 entries, which takes 17 MiB.
const MAX_TERM_COUNT: usize = 900_000;
const MAX_TERM_BYTES: usize = 32;

/// Returns the token if queries may use it: a word of letters and digits. Other tokens, such as emoji, depend more on
/// the node's release.
pub fn parse_term(token: &[u8]) -> Option<&str> {
    let is_word = |text: &&str| text.chars().all(char::is_alphanumeric) && !text.chars().all(char::is_numeric);
    (token.len() <= MAX_TERM_BYTES).then(|| str::from_utf8(token).ok().filter(is_word))?
}

#[derive(Clone, Copy, Default)]
struct TermCount {
    document_count: u32,
    /// The one-based number of the last document with the term.
    last_document: u32,
}

/// The document frequencies in consecutive documents. Its table is small enough for the CPU cache, so the vocabulary
/// is accessed once per term instead of once per token.
#[derive(Default)]
pub struct TermCounter {
    pub analyzer: Analyzer,
    table: TermTable,
    /// By term id.
    counts: Vec<TermCount>,
    token_ids: Vec<u32>,
    document_count: u32,
}

impl TermCounter {
    pub fn add_document(&mut self, text: &str) {
        self.document_count += 1;
        let Self { analyzer, table, counts, token_ids, document_count } = self;
        analyzer.analyze(text, |block| {
            token_ids.clear();
            table.intern_tokens(block, token_ids);
            counts.resize(table.id_limit(), TermCount::default());
            for &id in &*token_ids {
                let count = &mut counts[id as usize];
                count.document_count += u32::from(count.last_document != *document_count);
                count.last_document = *document_count;
            }
        });
    }
}

/// The terms of a [`TermCounter`] that the vocabulary lacks, in the order of their first occurrence.
#[derive(Default)]
pub struct NewTerms {
    /// Each is followed by a space.
    terms: String,
    document_counts: Vec<u32>,
}

pub struct Vocabulary {
    max_term_count: usize,
    /// By the hash of the term.
    frequencies: FxHashMap<u64, AtomicU64>,
    /// In the order of admission, each followed by a space.
    terms: String,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self { max_term_count: MAX_TERM_COUNT, frequencies: FxHashMap::default(), terms: String::new() }
    }
}

impl Vocabulary {
    /// Adds the counts of the known terms. Returns the others, for [`Self::admit_terms`].
    pub fn add_counts(&self, counter: &TermCounter) -> NewTerms {
        let (mut new_terms, is_full) = (NewTerms::default(), self.frequencies.len() == self.max_term_count);
        let mut increments = Vec::with_capacity(counter.counts.len());
        for (id, &TermCount { document_count, .. }) in counter.counts.iter().enumerate().skip(1) {
            let token = counter.table.get_term(id as u32);
            if let Some(frequency) = self.frequencies.get(&xxh3_64(token)) {
                increments.push((frequency, document_count));
            } else if !is_full && let Some(term) = parse_term(token) {
                new_terms.terms.extend([term, " "]);
                new_terms.document_counts.push(document_count);
            }
        }
        // In a separate loop, since an atomic addition would keep the cache misses of the lookups from overlapping.
        for (frequency, document_count) in increments {
            frequency.fetch_add(document_count.into(), Ordering::Relaxed);
        }
        new_terms
    }

    /// Must be called in document order. The result then does not depend on the division into batches and tasks.
    pub fn admit_terms(&mut self, new_terms: &NewTerms) {
        for (term, &document_count) in new_terms.terms.split_terminator(' ').zip(&new_terms.document_counts) {
            let hash = xxh3_64(term.as_bytes());
            if let Some(frequency) = self.frequencies.get_mut(&hash) {
                *frequency.get_mut() += u64::from(document_count);
            } else if self.frequencies.len() < self.max_term_count {
                self.frequencies.insert(hash, AtomicU64::new(document_count.into()));
                self.terms.extend([term, " "]);
            }
        }
    }

    /// Returns the number of documents that contain `term`, or 0 if it was not admitted.
    pub fn get_frequency(&self, term: &str) -> u64 {
        self.frequencies.get(&xxh3_64(term.as_bytes())).map_or(0, |frequency| frequency.load(Ordering::Relaxed))
    }

    pub fn iter_frequencies(&self) -> impl Iterator<Item = u64> {
        self.frequencies.values().map(|frequency| frequency.load(Ordering::Relaxed))
    }

    pub fn iter_terms(&self) -> impl Iterator<Item = &str> {
        self.terms.split_terminator(' ')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_vocabulary_has_exact_frequencies_for_any_batch_size() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut generate_text = || (0..30).map(|_| format!("W{} 7 ", random.u32(..200))).collect::<String>();
        let texts: Vec<_> = (0..100).map(|_| generate_text()).collect();
        let term_lists = [1, 7, 100].map(|batch_size| {
            let mut vocabulary = Vocabulary { max_term_count: 50, ..Vocabulary::default() };
            for batch in texts.chunks(batch_size) {
                let count_task = |texts: &[String]| {
                    let mut counter = TermCounter::default();
                    texts.iter().for_each(|text| counter.add_document(text));
                    vocabulary.add_counts(&counter)
                };
                let new_terms: Vec<_> = batch.chunks(3).map(count_task).collect();
                new_terms.iter().for_each(|terms| vocabulary.admit_terms(terms));
            }
            assert_eq!(vocabulary.iter_terms().count(), 50);
            for term in vocabulary.iter_terms() {
                let expected = texts.iter().filter(|text| text.contains(&format!("W{} ", &term[1..]))).count();
                assert_eq!(vocabulary.get_frequency(term), expected as u64, "{term}");
            }
            vocabulary.terms
        });
        assert!(term_lists.iter().all(|terms| *terms == term_lists[0]));
    }
}
