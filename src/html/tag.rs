//! The element names that the parser distinguishes, and how each affects the layout of text.

use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TagKind {
    /// `html`, `head` and `body`. They are ignored, because pages omit, repeat and misplace them.
    Structural,
    Inline,
    Anchor,
    /// An inline element without content that separates words, such as `img`.
    Replaced,
    /// An element without content or effect on the text.
    Void,
    LineBreak,
    Meta,
    Base,
    Title,
    /// Its content is not markup and is not displayed, such as `script`.
    RawText,
    Paragraph,
    /// The level, from 1.
    Heading(u8),
    List,
    ListItem,
    Table,
    TableRow,
    TableCell,
    /// A block within running text, such as `blockquote`.
    TextBlock,
    Article,
    Main,
    Section,
    Header,
    Figure,
    Caption,
    Form,
    /// `nav`, `aside`, `footer` and the like.
    Peripheral,
    /// A form control, a graphic or a template.
    Widget,
    /// `div` and unknown elements.
    Container,
}

#[derive(Clone, Copy)]
pub struct Tag {
    pub kind: TagKind,
    /// Identifies the name, to match an end tag with its start tag.
    pub name_hash: u32,
}

impl Tag {
    /// `name` is in lower case.
    pub fn from_name(name: &[u8]) -> Self {
        use TagKind::*;
        let kind = match name {
            b"a" => Anchor,
            b"span" | b"b" | b"i" | b"em" | b"strong" | b"abbr" | b"acronym" | b"bdi" | b"bdo" | b"big" | b"cite"
            | b"code" | b"data" | b"del" | b"dfn" | b"font" | b"ins" | b"kbd" | b"label" | b"mark" | b"nobr"
            | b"picture" | b"q" | b"rb" | b"rp" | b"rt" | b"ruby" | b"s" | b"samp" | b"small" | b"strike" | b"sub"
            | b"sup" | b"time" | b"tt" | b"u" | b"var" | b"o:p" => Inline,
            b"html" | b"head" | b"body" => Structural,
            b"img" | b"input" | b"embed" => Replaced,
            b"link" | b"area" | b"col" | b"frame" | b"param" | b"source" | b"track" | b"wbr" => Void,
            b"br" | b"hr" => LineBreak,
            b"meta" => Meta,
            b"base" => Base,
            b"title" => Title,
            b"script" | b"style" | b"noscript" | b"iframe" | b"noembed" => RawText,
            b"p" => Paragraph,
            [b'h', level @ b'1'..=b'6'] => Heading(level - b'0'),
            b"ul" | b"ol" | b"dl" => List,
            b"li" | b"dt" | b"dd" => ListItem,
            b"table" => Table,
            b"tr" => TableRow,
            b"td" | b"th" => TableCell,
            b"blockquote" | b"pre" | b"tbody" | b"thead" | b"tfoot" | b"caption" | b"center" => TextBlock,
            b"article" => Article,
            b"main" => Main,
            b"section" => Section,
            b"header" => Header,
            b"figure" => Figure,
            b"figcaption" => Caption,
            b"form" => Form,
            b"nav" | b"aside" | b"footer" | b"menu" | b"dialog" => Peripheral,
            b"button" | b"select" | b"datalist" | b"textarea" | b"svg" | b"template" | b"video" | b"audio"
            | b"canvas" | b"object" => Widget,
            _ => Container,
        };
        // Browsers let any heading's end tag close an open heading.
        Self { kind, name_hash: if matches!(kind, Heading(_)) { 0 } else { xxh3_64(name) as u32 } }
    }
}

impl TagKind {
    pub fn is_inline(self) -> bool {
        matches!(self, Self::Inline | Self::Anchor)
    }

    /// Whether the element is a part of running text, and not a container that could hold a whole article.
    pub fn is_text_part(self) -> bool {
        use TagKind::*;
        matches!(self, Paragraph | Heading(_) | List | ListItem | TextBlock | TableRow)
    }
}
