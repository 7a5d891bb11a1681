//! Builds a [`Page`] from tokens. It tracks the open elements with a subset of the HTML standard's rules for omitted
//! and misnested end tags.

use super::page::{Anchor, Element, Line, Page};
use super::role::{ElementId, Role};
use super::tag::{Tag, TagKind};
use super::tokenizer::{Attribute, Attributes, TokenHandler, tokenize_html};
use crate::text::decode_utf8_lossy;

/// A deeper element only starts a new line of its ancestor. This bounds the search for an end tag's element.
const MAX_DEPTH: usize = 256;
/// Deeper inline elements are ignored, so that unclosed ones leave room for blocks.
const MAX_INLINE_DEPTH: usize = 192;
/// Bounds both `Page::elements` and `Page::lines`. Any further text belongs to the last line.
const MAX_NODE_COUNT: usize = 200_000;

#[derive(Clone, Copy, PartialEq)]
pub enum ParseMode {
    TextOnly,
    WithAnchors,
}

pub fn parse_html(source: &str, mode: ParseMode) -> Page {
    let root = Element { kind: TagKind::Container, role: Role::Neutral, id: None, parent_index: 0 };
    let mut parser = PageParser {
        page: Page { elements: vec![root], ..Page::default() },
        mode,
        open_elements: Vec::new(),
        separator: Separator::Line,
        is_in_title: false,
        is_in_link: false,
    };
    tokenize_html(source, &mut parser);
    parser.page
}

/// What precedes the next word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Separator {
    None,
    Space,
    Line,
}

#[derive(Clone, Copy)]
struct OpenElement {
    tag: Tag,
    is_block: bool,
    /// The index in `Page::elements` of this element if it is a block, and otherwise of the enclosing block.
    element_index: usize,
    /// Whether this or an enclosing inline element of the same block has an excluded role.
    is_inline_boilerplate: bool,
    is_in_widget: bool,
}

struct PageParser {
    page: Page,
    mode: ParseMode,
    open_elements: Vec<OpenElement>,
    separator: Separator,
    is_in_title: bool,
    is_in_link: bool,
}

impl TokenHandler for PageParser {
    fn handle_start_tag(&mut self, tag: Tag, attributes: &Attributes, is_self_closing: bool) {
        match tag.kind {
            TagKind::Structural | TagKind::Void | TagKind::RawText => {}
            TagKind::Replaced => self.separator = self.separator.max(Separator::Space),
            TagKind::LineBreak => self.separator = Separator::Line,
            TagKind::Title => self.is_in_title = !is_self_closing,
            TagKind::Meta => self.read_meta(attributes),
            TagKind::Base if self.page.base_url.is_none() => {
                self.page.base_url = attributes.get(Attribute::Href).map(|href| decode_utf8_lossy(href).into());
            }
            TagKind::Base => {}
            _ => {
                self.close_implied_elements(tag);
                if tag.kind == TagKind::Anchor {
                    self.begin_link(attributes.get(Attribute::Href));
                }
                if !is_self_closing {
                    self.open_element(tag, Role::infer(tag.kind, attributes), ElementId::parse(tag.kind, attributes));
                } else if !tag.kind.is_inline() {
                    self.separator = Separator::Line;
                }
            }
        }
    }

    fn handle_end_tag(&mut self, tag: Tag) {
        self.is_in_title = false;
        self.is_in_link &= tag.kind != TagKind::Anchor;
        match tag.kind {
            TagKind::Structural | TagKind::Void | TagKind::Replaced | TagKind::RawText | TagKind::Title => {}
            kind if kind.is_inline() => {
                self.close_element(|open| open.name_hash == tag.name_hash, |open| !open.is_inline())
            }
            kind => {
                self.separator = Separator::Line;
                let is_table_part = matches!(kind, TagKind::Table | TagKind::TableRow | TagKind::TableCell);
                let is_boundary = |open| open == TagKind::Table || (open == TagKind::TableCell && !is_table_part);
                self.close_element(|open| open.name_hash == tag.name_hash, is_boundary);
            }
        }
    }

    fn handle_text(&mut self, text: &[u8]) {
        if self.is_in_title {
            // An SVG graphic has its own `<title>`.
            if self.page.title.is_none() && !self.open_elements.last().is_some_and(|open| open.is_in_widget) {
                self.page.title = collapse_whitespace(text);
            }
            return;
        }
        let trimmed = text.trim_ascii();
        if text[0].is_ascii_whitespace() {
            self.separator = self.separator.max(Separator::Space);
        }
        if trimmed.is_empty() {
            return;
        }
        let text = decode_utf8_lossy(&text[text.len() - text.trim_ascii_start().len()..]);
        if is_collapsed(trimmed) {
            self.append_words(text.trim_ascii_end());
            if text.len() > trimmed.len() {
                self.separator = Separator::Space;
            }
            return;
        }
        for (index, word) in text.split(is_blank).enumerate() {
            if index > 0 {
                self.separator = self.separator.max(Separator::Space);
            }
            if !word.is_empty() {
                self.append_words(word);
            }
        }
    }
}

impl PageParser {
    fn read_meta(&mut self, attributes: &Attributes) {
        for name in [Attribute::Name, Attribute::Property].into_iter().filter_map(|name| attributes.get(name)) {
            let value = match name {
                _ if name.eq_ignore_ascii_case(b"description") => &mut self.page.description,
                _ if name.eq_ignore_ascii_case(b"og:description") => &mut self.page.open_graph_description,
                _ if name.eq_ignore_ascii_case(b"og:title") => &mut self.page.open_graph_title,
                _ => continue,
            };
            if value.is_none() {
                *value = attributes.get(Attribute::Content).and_then(collapse_whitespace);
            }
        }
    }

    fn begin_link(&mut self, href: Option<&[u8]>) {
        self.is_in_link = href.is_some();
        if let Some(href) = href.filter(|_| self.mode == ParseMode::WithAnchors) {
            let offset = self.page.text.len();
            self.page.anchors.push(Anchor { href: decode_utf8_lossy(href).into(), text_range: offset..offset });
        }
    }

    /// Closes the elements whose end tag may be omitted before the start tag `tag`.
    fn close_implied_elements(&mut self, tag: Tag) {
        use TagKind::*;
        match tag.kind {
            Inline | Widget => {}
            Anchor => self.close_element(|open| open.kind == Anchor, |open| !open.is_inline()),
            ListItem => self.close_element(|open| open.kind == ListItem, |open| matches!(open, List | Table)),
            TableCell | TableRow => self.close_element(|open| open.kind == tag.kind, |open| open == Table),
            Heading(_) => {
                self.close_element(|open| matches!(open.kind, Paragraph | Heading(_)), |open| !open.is_inline())
            }
            _ => self.close_element(|open| open.kind == Paragraph, |open| !open.is_inline()),
        }
    }

    fn open_element(&mut self, tag: Tag, role_without_id: Role, id: Option<ElementId>) {
        let role = id.map_or(role_without_id, |id| id.role.max(role_without_id));
        let is_block = !tag.kind.is_inline() || matches!(role, Role::Hidden | Role::ArticleBody);
        if is_block {
            self.separator = Separator::Line;
        }
        let max_depth = if is_block { MAX_DEPTH } else { MAX_INLINE_DEPTH };
        if self.open_elements.len() >= max_depth || self.page.elements.len() >= MAX_NODE_COUNT {
            return;
        }
        let parent = self.open_elements.last();
        let parent_index = parent.map_or(0, |parent| parent.element_index);
        self.open_elements.push(OpenElement {
            tag,
            is_block,
            element_index: if is_block { self.page.elements.len() } else { parent_index },
            is_inline_boilerplate: !is_block
                && (role.is_excluded() || parent.is_some_and(|parent| parent.is_inline_boilerplate)),
            is_in_widget: tag.kind == TagKind::Widget || parent.is_some_and(|parent| parent.is_in_widget),
        });
        if is_block {
            self.page.elements.push(Element { kind: tag.kind, role: role_without_id, id, parent_index });
        }
    }

    /// Closes the innermost open element that `is_target`, with its descendants, unless a boundary lies before it.
    fn close_element(&mut self, is_target: impl Fn(Tag) -> bool, is_boundary: impl Fn(TagKind) -> bool) {
        let depth = self.open_elements.iter().rposition(|open| is_target(open.tag) || is_boundary(open.tag.kind));
        let Some(depth) = depth.filter(|depth| is_target(self.open_elements[*depth].tag)) else { return };
        let last_used_index = self.page.lines.last().map_or(0, |line| line.element_index);
        for open in self.open_elements.drain(depth..).rev() {
            self.is_in_link &= open.tag.kind != TagKind::Anchor;
            if open.is_block {
                self.separator = Separator::Line;
                // An element without text is not stored.
                if open.element_index + 1 == self.page.elements.len() && open.element_index > last_used_index {
                    self.page.elements.pop();
                }
            }
        }
    }

    fn append_words(&mut self, words: &str) {
        let (Page { text, lines, anchors, .. }, open) = (&mut self.page, self.open_elements.last());
        match std::mem::replace(&mut self.separator, Separator::None) {
            Separator::None => {}
            Separator::Space => text.push(' '),
            Separator::Line => {
                if !text.is_empty() {
                    text.push('\n');
                }
                if lines.len() < MAX_NODE_COUNT {
                    let element_index = open.map_or(0, |open| open.element_index);
                    lines.push(Line { element_index, range: text.len()..text.len(), link_len: 0, boilerplate_len: 0 });
                }
            }
        }
        text.push_str(words);
        let line = lines.last_mut().expect("the first separator starts a line");
        let added_len = text.len() - std::mem::replace(&mut line.range.end, text.len());
        if open.is_some_and(|open| open.is_inline_boilerplate) {
            line.boilerplate_len += added_len;
        }
        if self.is_in_link {
            line.link_len += added_len;
            if let Some(anchor) = anchors.last_mut() {
                anchor.text_range.end = text.len();
            }
        }
    }
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || character.is_control() || character == '\u{feff}'
}

/// Whether single spaces are certainly the only blank characters in the UTF-8 `text`. Without branches, so that it is
/// vectorised.
fn is_collapsed(text: &[u8]) -> bool {
    let may_start_blank = |byte: u8, next: u8| {
        (byte < b' ')
            | (byte == 0x7f)
            | ((byte == b' ') & (next == b' '))
            | ((byte == 0xc2) & (next <= 0xa0))
            | ((byte == 0xe1) & (next == 0x9a))
            | ((byte.wrapping_sub(0xe2) < 2) & (next <= 0x81))
            | ((byte == 0xef) & (next == 0xbb))
    };
    let has_blank =
        text.iter().zip(&text[1..]).fold(false, |found, (&byte, &next)| found | may_start_blank(byte, next));
    !has_blank && !may_start_blank(text[text.len() - 1], 0xff)
}

/// Returns `None` for a blank `text`.
fn collapse_whitespace(text: &[u8]) -> Option<String> {
    let mut collapsed = String::new();
    for word in decode_utf8_lossy(text).split(is_blank).filter(|word| !word.is_empty()) {
        collapsed.extend([if collapsed.is_empty() { "" } else { " " }, word]);
    }
    (!collapsed.is_empty()).then_some(collapsed)
}
