//! Adapts html5gum's tokenizer to a [`TokenHandler`]. Unlike the crate's own emitters, it copies neither scripts and
//! comments nor the attributes that the parser ignores, which are most of a page's bytes.

use std::convert::Infallible;

use html5gum::{Emitter, Error, State, Tokenizer, naive_next_state};

use super::tag::{Tag, TagKind};

#[derive(Clone, Copy)]
pub enum Attribute {
    Class,
    Id,
    Role,
    Style,
    Hidden,
    ItemProp,
    Href,
    Name,
    Property,
    Content,
}

/// The known attributes of a start tag. Of a repeated attribute, the first is kept.
#[derive(Default)]
pub struct Attributes {
    values: [Vec<u8>; Attribute::Content as usize + 1],
    presence_mask: u16,
}

impl Attributes {
    pub fn get(&self, attribute: Attribute) -> Option<&[u8]> {
        (self.presence_mask & (1 << attribute as u16) != 0).then(|| &self.values[attribute as usize][..])
    }
}

pub trait TokenHandler {
    fn handle_start_tag(&mut self, tag: Tag, attributes: &Attributes, is_self_closing: bool);

    fn handle_end_tag(&mut self, tag: Tag);

    /// `text` is all text between two tags, with its character references decoded.
    fn handle_text(&mut self, text: &[u8]);
}

pub fn tokenize_html(source: &str, handler: &mut impl TokenHandler) {
    let Ok(()) = Tokenizer::new_with_emitter(source, TokenEmitter { handler, token: TokenState::default() }).finish();
}

struct TokenEmitter<'a, H> {
    handler: &'a mut H,
    token: TokenState,
}

#[derive(Default)]
struct TokenState {
    text: Vec<u8>,
    is_in_raw_text: bool,
    tag_name: Vec<u8>,
    /// The name of the last start tag whose content is not markup.
    raw_tag_name: Vec<u8>,
    is_end_tag: bool,
    is_self_closing: bool,
    attributes: Attributes,
    /// Empty once `current_attribute` has been set from it.
    attribute_name: Vec<u8>,
    current_attribute: Option<Attribute>,
}

impl TokenState {
    fn begin_tag(&mut self, is_end_tag: bool) {
        self.tag_name.clear();
        self.attribute_name.clear();
        (self.is_end_tag, self.is_self_closing, self.attributes.presence_mask) = (is_end_tag, false, 0);
    }

    #[inline]
    fn finish_attribute_name(&mut self) {
        if self.attribute_name.is_empty() {
            return;
        }
        let attribute = match &self.attribute_name[..] {
            b"class" => Some(Attribute::Class),
            b"id" => Some(Attribute::Id),
            b"role" => Some(Attribute::Role),
            b"style" => Some(Attribute::Style),
            b"hidden" => Some(Attribute::Hidden),
            b"itemprop" => Some(Attribute::ItemProp),
            b"href" => Some(Attribute::Href),
            b"name" => Some(Attribute::Name),
            b"property" => Some(Attribute::Property),
            b"content" => Some(Attribute::Content),
            _ => None,
        };
        self.attribute_name.clear();
        self.current_attribute = attribute.filter(|attribute| self.attributes.get(*attribute).is_none());
        if let Some(attribute) = self.current_attribute {
            self.attributes.presence_mask |= 1 << attribute as u16;
            self.attributes.values[attribute as usize].clear();
        }
    }
}

impl<H: TokenHandler> TokenEmitter<'_, H> {
    fn flush_text(&mut self) {
        if !self.token.text.is_empty() {
            self.handler.handle_text(&self.token.text);
            self.token.text.clear();
        }
    }
}

impl<H: TokenHandler> Emitter for TokenEmitter<'_, H> {
    type Token = Infallible;

    #[inline]
    fn emit_string(&mut self, text: &[u8]) {
        if !self.token.is_in_raw_text {
            self.token.text.extend_from_slice(text);
        }
    }

    fn init_start_tag(&mut self) {
        self.token.begin_tag(false);
    }

    fn init_end_tag(&mut self) {
        self.token.begin_tag(true);
    }

    #[inline]
    fn push_tag_name(&mut self, part: &[u8]) {
        self.token.tag_name.extend_from_slice(part);
    }

    fn set_self_closing(&mut self) {
        self.token.is_self_closing = true;
    }

    #[inline]
    fn init_attribute(&mut self) {
        self.token.finish_attribute_name();
    }

    #[inline]
    fn push_attribute_name(&mut self, part: &[u8]) {
        self.token.attribute_name.extend_from_slice(part);
    }

    #[inline]
    fn push_attribute_value(&mut self, part: &[u8]) {
        self.token.finish_attribute_name();
        if let Some(attribute) = self.token.current_attribute {
            self.token.attributes.values[attribute as usize].extend_from_slice(part);
        }
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        self.flush_text();
        let token = &mut self.token;
        let tag = Tag::from_name(&token.tag_name);
        token.is_in_raw_text = false;
        if token.is_end_tag {
            self.handler.handle_end_tag(tag);
            return None;
        }
        token.finish_attribute_name();
        self.handler.handle_start_tag(tag, &token.attributes, token.is_self_closing);
        // XHTML and SVG have `<script/>` and `<title/>`, which would otherwise hide the rest of the page.
        let next_state = naive_next_state(&token.tag_name).filter(|_| !token.is_self_closing)?;
        token.is_in_raw_text = tag.kind == TagKind::RawText;
        token.raw_tag_name.clone_from(&token.tag_name);
        Some(next_state)
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.token.is_end_tag && self.token.tag_name == self.token.raw_tag_name
    }

    fn emit_eof(&mut self) {
        self.flush_text();
    }

    #[inline]
    fn should_emit_errors(&mut self) -> bool {
        false
    }

    #[inline]
    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    fn emit_error(&mut self, _: Error) {}
    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn emit_current_comment(&mut self) {}
    fn init_doctype(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_force_quirks(&mut self) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn emit_current_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
    fn emit_current_processing_instruction(&mut self) {}
}
