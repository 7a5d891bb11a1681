//! The sink of `workload`: writes the corpus as `export --format docs` does, and collects its statistics.

use anyhow::{Context, Result};
use jiter::Jiter;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::fields::QueriedFields;
use super::sample::{SampledDocument, Sampler};
use super::vocabulary::{NewTerms, TermCounter, Vocabulary};
use crate::pipeline::{Document, Sink, SinkConfig, WriteRequest, WriteStatus};
use crate::sinks::FileSink;

/// The number of documents that `--test-mode` expects.
pub const TEST_DOCUMENT_COUNT: u64 = 1000;

#[derive(Default)]
pub struct CorpusStatistics {
    pub document_count: u64,
    pub vocabulary: Vocabulary,
    pub samples: Vec<SampledDocument>,
}

pub struct CorpusSink<'a> {
    pub corpus_sink: FileSink,
    /// Receives the first [`TEST_DOCUMENT_COUNT`] documents.
    pub test_sink: FileSink,
    pub fields: &'a QueriedFields,
    pub sampler: Sampler,
    pub statistics: Mutex<CorpusStatistics>,
}

impl CorpusSink<'_> {
    /// Counts the terms of consecutive documents. Returns those that `vocabulary` lacks, and the sampled documents.
    fn analyze_documents(
        &self,
        documents: &[Document],
        first_number: u64,
        vocabulary: &Vocabulary,
    ) -> Result<(NewTerms, Vec<SampledDocument>)> {
        let (mut counter, mut unescaped_text, mut samples) = (TermCounter::default(), Vec::new(), Vec::new());
        for (document_number, document) in (first_number..).zip(documents) {
            let parts = document.source_parts();
            let mut parser = Jiter::with_tape(parts[0], unescaped_text);
            counter.add_document(find_text(&mut parser, self.fields.text)?);
            unescaped_text = parser.into_tape();
            if let Some(mut random) = self.sampler.select_document(document_number) {
                samples.push(SampledDocument::parse(&parts.concat(), self.fields, &mut counter.analyzer, &mut random)?);
            }
        }
        Ok((vocabulary.add_counts(&counter), samples))
    }
}

/// Returns the string at the dotted `path`, which every document has.
fn find_text<'a>(parser: &'a mut Jiter, path: &str) -> Result<&'a str> {
    for name in path.split('.') {
        let mut key = parser.next_object()?;
        while key.with_context(|| format!("a document has no field {path}"))? != name {
            parser.next_skip()?;
            key = parser.next_key()?;
        }
    }
    Ok(parser.next_str()?)
}

impl Sink for CorpusSink<'_> {
    fn config(&self) -> SinkConfig<'_> {
        self.corpus_sink.config()
    }

    fn write_batch(&self, request: &WriteRequest) -> Result<Vec<WriteStatus>> {
        let (documents, statistics) = (request.documents, &mut *self.statistics.lock());
        let (first_number, vocabulary) = (statistics.document_count, &statistics.vocabulary);
        let task_length = documents.len().div_ceil(rayon::current_num_threads()).max(1);
        let results = documents.par_chunks(task_length).enumerate().map(|(task_index, documents)| {
            self.analyze_documents(documents, first_number + (task_index * task_length) as u64, vocabulary)
        });
        for (new_terms, samples) in results.collect::<Result<Vec<_>>>()? {
            statistics.vocabulary.admit_terms(&new_terms);
            statistics.samples.extend(samples);
        }
        statistics.document_count += documents.len() as u64;
        let test_count = documents.len().min(TEST_DOCUMENT_COUNT.saturating_sub(first_number) as usize);
        self.test_sink.write_batch(&WriteRequest { documents: &documents[..test_count], ..*request })?;
        self.corpus_sink.write_batch(request)
    }
}
