//! Extracts the text, the metadata and the links of an HTML page, for `cc-page` and `autoindex`.
//!
//! ```text
//! source ─▶ tokenizer ─▶ parser ─▶ Page: lines of text in a tree of block elements ─▶ main_text
//! ```
//!
//! The source is read once, and no DOM is built. Time and memory are linear in its length.
//!
//! A change to the output of this module changes `cc-page` documents, and needs a new `EXTRACTOR_VERSION`.

mod main_text;
mod page;
mod parser;
mod role;
mod section;
mod tag;
mod tokenizer;

#[cfg(test)]
mod tests;

pub use main_text::extract_main_text;
pub use page::{Anchor, Page};
pub use parser::{ParseMode, parse_html};
