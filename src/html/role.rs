//! Infers the purpose of an element from its name, its ARIA role, and the words in its `class` and `id`.
//!
//! The words are conventions of web development in general. None is specific to a site.

use memchr::memmem;

use super::tag::TagKind;
use super::tokenizer::{Attribute, Attributes};

/// Longer values are lists of utility classes, which say nothing about the purpose.
const MAX_NAME_LIST_BYTES: usize = 512;
const MAX_WORD_BYTES: usize = 16;

/// In ascending order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Role {
    Neutral,
    /// Named like the container of the main text.
    Content,
    /// A part of an article that is not its text, such as a byline or a caption.
    Metadata,
    /// Named like a menu, a sidebar or an advertisement. The wrappers of a page's content can have such names too.
    Boilerplate,
    /// Navigation or a footer by its markup, or a legal notice.
    Peripheral,
    Comments,
    /// Declared as the main text with microdata.
    ArticleBody,
    Hidden,
}

impl Role {
    /// Ignores the `id`, which is an [`ElementId`].
    pub fn infer(kind: TagKind, attributes: &Attributes) -> Self {
        let get = |attribute| attributes.get(attribute).unwrap_or_default();
        if kind == TagKind::Widget || attributes.get(Attribute::Hidden).is_some() || is_hiding(get(Attribute::Style)) {
            return Self::Hidden;
        } else if get(Attribute::ItemProp) == b"articleBody" {
            return Self::ArticleBody;
        }
        let semantic_role = match (kind, get(Attribute::Role)) {
            (TagKind::Peripheral, _)
            | (_, b"navigation" | b"banner" | b"contentinfo" | b"complementary" | b"search" | b"menu" | b"menubar")
            | (_, b"dialog" | b"alertdialog" | b"toolbar") => Self::Peripheral,
            (TagKind::Header | TagKind::Caption, _) => Self::Metadata,
            (TagKind::Article | TagKind::Main, _) | (_, b"main" | b"article") => Self::Content,
            _ => Self::Neutral,
        };
        semantic_role.max(classify_names(get(Attribute::Class)))
    }

    pub fn is_excluded(self) -> bool {
        matches!(self, Self::Metadata | Self::Boilerplate | Self::Peripheral | Self::Comments | Self::Hidden)
    }
}

/// An `id` names either the purpose of an element or, in a section of a text, its topic.
#[derive(Clone, Copy)]
pub struct ElementId {
    /// The role if the id names a purpose.
    pub role: Role,
    letter_hash: u32,
}

impl ElementId {
    pub fn parse(kind: TagKind, attributes: &Attributes) -> Option<Self> {
        // The id of a heading is derived from its text.
        let id = attributes.get(Attribute::Id).filter(|_| !matches!(kind, TagKind::Heading(_)))?;
        Some(Self { role: classify_names(id), letter_hash: hash_letters(id) })
    }

    /// Whether the id has the letters of `heading`, as `date-formats` has those of "2. Date formats".
    pub fn is_derived_from(self, heading: &str) -> bool {
        self.letter_hash != 0 && self.letter_hash == hash_letters(heading.as_bytes())
    }
}

fn hash_letters(text: &[u8]) -> u32 {
    let letters = text.iter().filter(|byte| byte.is_ascii_alphabetic());
    letters.fold(0, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.to_ascii_lowercase().into()))
}

fn is_hiding(style: &[u8]) -> bool {
    style.len() >= "display:none".len()
        && memmem::find(style, b"display:")
            .is_some_and(|offset| style[offset + "display:".len()..].trim_ascii_start().starts_with(b"none"))
}

fn classify_names(names: &[u8]) -> Role {
    let names = &names[..names.len().min(MAX_NAME_LIST_BYTES)];
    let iter_names = || names.split(u8::is_ascii_whitespace);
    let is_overridden = |name: &[u8]| name == b"hidden" && iter_names().any(is_responsive_display);
    iter_names().filter(|name| !is_overridden(name)).map(classify_name).max().unwrap_or(Role::Neutral)
}

/// Whether `name` is a utility class that shows an element on wide screens, such as `md:block`.
fn is_responsive_display(name: &[u8]) -> bool {
    matches!(name.get(..3), Some(b"sm:" | b"md:" | b"lg:" | b"xl:"))
        && matches!(&name[3..], b"block" | b"flex" | b"grid" | b"inline" | b"inline-block" | b"table")
}

/// Splits `name` into words at punctuation, digits and camel case.
fn classify_name(name: &[u8]) -> Role {
    if matches!(name, b"hidden" | b"hide" | b"sr-only" | b"visually-hidden" | b"visuallyhidden" | b"screen-reader-text")
    {
        return Role::Hidden;
    }
    let (mut role, mut offset) = (Role::Neutral, 0);
    while offset < name.len() {
        let (start, mut word) = (offset, [0; MAX_WORD_BYTES]);
        while let Some(&byte) = name.get(offset)
            && (byte.is_ascii_lowercase()
                || (byte.is_ascii_uppercase() && (offset == start || name[offset - 1].is_ascii_uppercase())))
        {
            word[(offset - start).min(MAX_WORD_BYTES - 1)] = byte | 0x20;
            offset += 1;
        }
        match &word[..(offset - start).min(MAX_WORD_BYTES)] {
            [] => offset += 1,
            // The rest of the name is a state or a taxonomy term, as in `has-sidebar` and `tag-social`.
            b"has" | b"no" | b"with" | b"without" | b"is" | b"not" => break,
            b"tag" | b"category" if start == 0 => break,
            // A post that the text quotes, as in `social-embed`.
            b"embed" => return Role::Neutral,
            word => role = role.max(classify_word(word)),
        }
    }
    role
}

fn classify_word(word: &[u8]) -> Role {
    match word {
        b"article" | b"content" | b"entry" | b"post" | b"story" | b"body" | b"text" | b"main" => Role::Content,
        b"author" | b"authors" | b"bio" | b"byline" | b"caption" | b"credit" | b"credits" | b"date" | b"timestamp"
        | b"meta" | b"metadata" | b"tags" | b"header" | b"gallery" | b"slideshow" | b"carousel" | b"disclaimer"
        | b"excerpt" | b"teaser" | b"print" | b"rating" | b"tooltip" => Role::Metadata,
        b"nav" | b"navbar" | b"navigation" | b"menu" | b"submenu" | b"breadcrumb" | b"breadcrumbs" | b"pagination"
        | b"pager" | b"toolbar" | b"masthead" | b"sidebar" | b"aside" | b"rail" | b"share" | b"sharing" | b"social"
        | b"follow" | b"related" | b"recommended" | b"recommendations" | b"popular" | b"trending" | b"promo"
        | b"promotion" | b"ad" | b"ads" | b"advert" | b"advertisement" | b"advertising" | b"sponsor" | b"sponsored"
        | b"banner" | b"newsletter" | b"subscribe" | b"subscription" | b"signup" | b"login" | b"cta" | b"modal"
        | b"popup" | b"dropdown" | b"skip" | b"btn" | b"button" | b"buttons" => Role::Boilerplate,
        b"footer" | b"copyright" | b"cookie" | b"cookies" | b"consent" | b"gdpr" => Role::Peripheral,
        b"comment" | b"comments" | b"commentlist" | b"respond" | b"replies" => Role::Comments,
        _ => Role::Neutral,
    }
}
