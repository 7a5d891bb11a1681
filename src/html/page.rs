//! [`Page`], the result of parsing HTML.

use std::ops::Range;

use super::role::{ElementId, Role};
use super::tag::TagKind;

/// Texts are trimmed, and their whitespace is collapsed.
#[derive(Default)]
pub struct Page {
    /// The first `<title>` that is not empty.
    pub title: Option<String>,
    pub open_graph_title: Option<String>,
    pub description: Option<String>,
    pub open_graph_description: Option<String>,
    /// All text outside scripts and styles, with a line for each block.
    pub text: String,
    /// The `href` of the first `<base>`.
    pub base_url: Option<String>,
    /// Empty unless the page was parsed with `ParseMode::WithAnchors`.
    pub anchors: Vec<Anchor>,
    /// The block elements that contain text, in document order, after a root element at index 0.
    pub(super) elements: Vec<Element>,
    pub(super) lines: Vec<Line>,
}

pub struct Anchor {
    pub href: String,
    /// Its text in `Page::text`.
    pub text_range: Range<usize>,
}

pub(super) struct Element {
    pub kind: TagKind,
    /// Without the role of `id`.
    pub role: Role,
    pub id: Option<ElementId>,
    pub parent_index: usize,
}

pub(super) struct Line {
    /// The innermost block element.
    pub element_index: usize,
    /// Its text in `Page::text`.
    pub range: Range<usize>,
    /// The bytes inside links.
    pub link_len: usize,
    /// The bytes inside inline elements with a boilerplate role.
    pub boilerplate_len: usize,
}

impl Line {
    pub fn is_mostly_links(&self) -> bool {
        self.link_len * 10 > self.range.len() * 7
    }

    pub fn is_mostly_boilerplate(&self) -> bool {
        self.boilerplate_len * 2 > self.range.len()
    }
}

impl Page {
    /// Returns the first line of the first heading whose level is at most `max_level`.
    pub fn find_heading(&self, max_level: u8) -> Option<&str> {
        let get_kind = |line: &Line| self.elements[line.element_index].kind;
        let line =
            self.lines.iter().find(|line| matches!(get_kind(line), TagKind::Heading(level) if level <= max_level));
        line.map(|line| self.get_text(line))
    }

    pub(super) fn is_heading(&self, line: &Line) -> bool {
        matches!(self.elements[line.element_index].kind, TagKind::Heading(_))
    }

    pub(super) fn get_text(&self, line: &Line) -> &str {
        &self.text[line.range.clone()]
    }
}
