//! Lucene's standard analyzer without stop words: `StandardTokenizer`, then `LowerCaseFilter`.
//!
//! `scanner` implements the whole `grammar`. `vector_tokenizer` is several times faster and handles ordinary words,
//! numbers and ideographs; it reports the offsets of everything else, such as emoji and tokens near the length limit.
//! `analyzer` runs it on each chunk of the text, and scans the ranges around those offsets again.

mod analyzer;
mod byte_kind;
mod character_class;
mod character_table;
mod classifier;
mod grammar;
mod offset_list;
mod scanner;
mod tokens;
mod unicode_data;
mod vector_tokenizer;

#[cfg(test)]
mod tests;

pub use analyzer::Analyzer;
pub use tokens::{TokenBlock, TokenSpan};
