//! Reads XML as a stream of elements and text, with references resolved. External entities are never loaded.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use regex::Regex;

use super::output::ExtractionError;
use super::tree::{MAX_DEPTH, build_depth_error};
use crate::formats::entry::MAX_ENTRY_BYTES;

/// The total length of the text that replaces the references to declared entities.
const MAX_ENTITY_BYTES: usize = 16 << 20;
/// Office documents nest tables and shapes more deeply than data does.
const MAX_ELEMENT_DEPTH: usize = 16 * MAX_DEPTH;

pub enum XmlEvent<'a> {
    /// An empty element yields both `Start` and `End`.
    Start(&'a BytesStart<'a>, &'a mut Entities),
    End(&'a str),
    Text(&'a str),
}

/// The entities that the document's internal subset declares.
#[derive(Default)]
pub struct Entities {
    values: HashMap<String, String>,
    expanded_bytes: usize,
}

impl Entities {
    /// Replaces the references in `text`. One that is not declared stays as written.
    pub fn expand<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>> {
        let Some((plain, references)) = text.split_once('&') else { return Ok(text.into()) };
        let mut expanded = plain.to_owned();
        for piece in references.split('&') {
            match piece.split_once(';') {
                Some((name, rest)) => expanded.extend([&*self.resolve(name)?, rest]),
                None => expanded.extend(["&", piece]),
            }
        }
        Ok(expanded.into())
    }

    fn resolve(&mut self, name: &str) -> Result<Cow<'_, str>> {
        if let Some(text) = resolve_predefined_entity(name) {
            return Ok(text.into());
        }
        let Some(value) = self.values.get(name) else {
            let reference = format!("&{name};");
            return Ok(quick_xml::escape::unescape(&reference).map(Cow::into_owned).unwrap_or(reference).into());
        };
        self.expanded_bytes += value.len();
        ensure!(
            self.expanded_bytes <= MAX_ENTITY_BYTES,
            ExtractionError::Invalid(format!(
                "the XML entities expand to more than the limit of {} MiB",
                MAX_ENTITY_BYTES >> 20
            ))
        );
        Ok(value.into())
    }

    fn declare_all(&mut self, document_type: &str) -> Result<()> {
        static DECLARATION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"<!ENTITY\s+([^\s%]+)\s+(?:"([^"]*)"|'([^']*)')"#).expect("a valid pattern"));
        for (_, [name, value]) in DECLARATION.captures_iter(document_type).map(|captures| captures.extract()) {
            let value = self.expand(value)?.into_owned();
            self.values.entry(name.to_owned()).or_insert(value);
        }
        Ok(())
    }
}

/// Calls `visit` with each event of `text`, which is UTF-8, and the offset after that event.
pub fn visit_events(text: impl Read, mut visit: impl FnMut(XmlEvent, u64) -> Result<()>) -> Result<()> {
    let mut reader = quick_xml::Reader::from_reader(BufReader::with_capacity(32 << 10, text.take(0)));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let (mut buffer, mut entities, mut depth) = (Vec::new(), Entities::default(), 0);
    loop {
        buffer.clear();
        // The parser buffers a whole tag or text node.
        reader.get_mut().get_mut().set_limit(MAX_ENTRY_BYTES as u64);
        let event = reader.read_event_into(&mut buffer);
        ensure!(
            reader.get_ref().get_ref().limit() > 0,
            ExtractionError::Invalid(format!("an XML node is longer than the limit of {} MiB", MAX_ENTRY_BYTES >> 20))
        );
        let offset = reader.buffer_position();
        match event.map_err(|error| anyhow!("{error}, at byte {}", reader.error_position()))? {
            Event::Start(element) => {
                depth += 1;
                ensure!(depth <= MAX_ELEMENT_DEPTH, build_depth_error(MAX_ELEMENT_DEPTH));
                visit(XmlEvent::Start(&element, &mut entities), offset)?
            }
            Event::End(element) => {
                depth = usize::checked_sub(depth, 1).context("an end tag has no start tag")?;
                visit(XmlEvent::End(element.local_name().into_inner()), offset)?
            }
            Event::Text(text) => visit(XmlEvent::Text(&text.xml10_content()), offset)?,
            Event::CData(text) => visit(XmlEvent::Text(&text.xml10_content()), offset)?,
            Event::GeneralRef(name) => visit(XmlEvent::Text(&entities.resolve(&name)?), offset)?,
            Event::DocType(text) => entities.declare_all(&text)?,
            Event::Eof if depth > 0 => bail!("it ends inside an element, at byte {offset}"),
            Event::Eof => return Ok(()),
            Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
        }
    }
}
