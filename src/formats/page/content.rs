//! The result of parsing an HTML or Markdown page.

use std::borrow::Cow;

use crate::formats::entry::Link;

pub const MAX_LABEL_BYTES: usize = 200;

/// The title, visible text and links of an entire page.
#[derive(Default)]
pub struct PageContent<'a> {
    pub title: Option<String>,
    pub text: Cow<'a, str>,
    pub links: Vec<Link>,
    /// The offset of each link in `text`.
    pub link_offsets: Vec<usize>,
}

/// Collapses the whitespace of a title or an anchor text, and truncates it to `MAX_LABEL_BYTES`.
pub fn normalize_label(text: &str) -> String {
    let mut label = text.split_whitespace().take(MAX_LABEL_BYTES).collect::<Vec<_>>().join(" ");
    label.truncate(label.floor_char_boundary(MAX_LABEL_BYTES));
    label
}
