//! Divides the text of a page into sections of at most `MAX_SECTION_BYTES`, each of which is one entry.

use std::borrow::Cow;

use memchr::{memchr2, memmem, memrchr};

use super::markup::Markup;
use super::{html, markdown};
use crate::formats::entry::{Entry, EntryPosition, Value};
use crate::formats::lines::{self, Extent};

const MAX_SECTION_BYTES: usize = 16 << 10;

/// A section ends before a heading if possible, otherwise after a paragraph, a line or a word.
pub fn find_section_extent(text: &[u8], is_eof: bool) -> Option<Extent> {
    let extent_to = |end| Some(Extent { end, next: end });
    if text.len() <= MAX_SECTION_BYTES {
        return extent_to(text.len()).filter(|_| is_eof);
    }
    let min_length = MAX_SECTION_BYTES / 2;
    let window = &text[min_length..MAX_SECTION_BYTES];
    let break_offset =
        [&b"\n#"[..], b"\n\n", b"\n\r\n", b"\n"].into_iter().find_map(|separator| memmem::rfind(window, separator));
    let find_char_boundary = || window.iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0);
    extent_to(
        min_length
            + break_offset.or_else(|| memrchr(b' ', window)).map_or_else(find_char_boundary, |offset| offset + 1),
    )
}

pub fn is_blank(character: char) -> bool {
    character.is_whitespace() || character == '\0'
}

pub fn build_members<'a>(title: &'a str, section: &'a str) -> [(Cow<'a, str>, Value<'a>); 2] {
    let section = section.trim_end_matches(is_blank).trim_start_matches(['\r', '\n', '\0']);
    let text = match memchr2(b'\r', 0, section.as_bytes()) {
        Some(_) => section.replace("\r\n", "\n").replace('\0', "").into(),
        None => section.into(),
    };
    [("title".into(), Value::Prose(title.into())), ("text".into(), Value::Prose(text))]
}

/// Parses an HTML or Markdown page and visits its sections. For HTML, positions refer to the text without tags.
pub fn for_each_section(markup: Markup, default_title: &str, source: &str, mut visit: impl FnMut(Entry)) {
    let content = if markup == Markup::Html { html::parse_page(source) } else { markdown::parse_page(source) };
    let title = content.title.as_deref().filter(|title| !title.is_empty()).unwrap_or(default_title);
    let (mut start, mut line) = (0, 1);
    while let Some(Extent { end, .. }) = find_section_extent(&content.text.as_bytes()[start..], true) {
        let (section, end) = (&content.text[start..start + end], start + end);
        let is_last_section = end == content.text.len();
        let count_links_before = |offset| content.link_offsets.partition_point(|link_offset| *link_offset < offset);
        let links = &content.links
            [count_links_before(start)..if is_last_section { content.links.len() } else { count_links_before(end) }];
        let position = EntryPosition { offset: start as u64, end: end.max(start + 1) as u64, line };
        visit(Entry {
            position,
            members: Ok(&build_members(title, section)),
            extracted_count: 0,
            links,
            guessed_encoding: None,
        });
        if is_last_section {
            return;
        }
        line += lines::count_line_feeds(section.as_bytes());
        start = end;
    }
}
