//! Converts XML to JSON Lines in two passes. The first finds the *record* elements, and the second writes each as one
//! line. The rest of the document is the last line.

use std::io::{self, Read};

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::output::{ExtractionError, PartWriter};
use super::tree::{MAX_DEPTH, NODE_BYTES, Node, NodeMembers, build_depth_error};
use super::xml_events::{XmlEvent, visit_events};

/// The member for the text of an element that also has attributes.
const TEXT_MEMBER: &str = "value";
/// Bounds the first pass. An element with a further path is never a record.
const MAX_PATH_COUNT: usize = 10_000;
/// The approximate memory of the elements that are not written yet.
const MAX_BUFFERED_BYTES: usize = 128 << 20;
const CHECK_INTERVAL_BYTES: u64 = 1 << 20;
/// The formatting elements of XHTML, DocBook, JATS and TEI, which may occur inside a word.
const INLINE_ELEMENTS: [&str; 16] = [
    "a",
    "b",
    "bold",
    "em",
    "emphasis",
    "hi",
    "i",
    "italic",
    "sc",
    "span",
    "strong",
    "sub",
    "subscript",
    "sup",
    "superscript",
    "u",
];

/// The elements that have the same sequence of ancestor names.
#[derive(Default)]
struct ElementPath {
    /// Indices of paths, by element name.
    children: FxHashMap<String, usize>,
    element_count: u64,
    byte_count: u64,
    /// An element has attributes or children.
    is_structured: bool,
    is_record: bool,
}

/// An element whose end tag has not been read.
#[derive(Default)]
struct OpenElement {
    path_index: Option<usize>,
    attributes: NodeMembers,
    children: NodeMembers,
    /// The offset of the element's text in `RecordBuilder::text`.
    text_start: usize,
    has_own_text: bool,
    /// The value of `RecordBuilder::node_bytes` before the element.
    previous_node_bytes: usize,
    contains_records: bool,
}

struct RecordBuilder<'a, 'b> {
    paths: Vec<ElementPath>,
    /// The first element is the document.
    open_elements: Vec<OpenElement>,
    /// The text of the open elements and their descendants.
    text: String,
    node_bytes: usize,
    line: Vec<u8>,
    writer: &'a mut PartWriter<'b>,
}

pub fn write_records<R: Read>(open_text: impl Fn() -> io::Result<R>, writer: &mut PartWriter) -> Result<()> {
    let mut paths = count_paths(open_text()?, writer)?;
    mark_records(&mut paths);
    let open_elements = vec![OpenElement { path_index: Some(0), ..OpenElement::default() }];
    let mut builder =
        RecordBuilder { paths, open_elements, text: String::new(), node_bytes: 0, line: Vec::new(), writer };
    visit_events(open_text()?, |event, _| builder.handle_event(event))
}

/// Returns the paths of `text`. The first is the document's.
fn count_paths(text: impl Read, writer: &PartWriter) -> Result<Vec<ElementPath>> {
    let (mut paths, mut open_paths) = (vec![ElementPath::default()], vec![(Some(0), 0)]);
    let mut previous_offset = 0;
    visit_events(text, |event, offset| {
        let start_offset = std::mem::replace(&mut previous_offset, offset);
        if start_offset / CHECK_INTERVAL_BYTES != offset / CHECK_INTERVAL_BYTES {
            writer.check_expanded_size(offset)?;
            writer.ensure_not_cancelled()?;
        }
        match event {
            XmlEvent::Start(element, _) => {
                ensure!(open_paths.len() <= MAX_DEPTH, build_depth_error(MAX_DEPTH));
                let name = element.local_name().into_inner();
                let path_index =
                    open_paths.last().and_then(|(parent_index, _)| *parent_index).and_then(|parent_index| {
                        let next_index = paths.len();
                        let parent: &mut ElementPath = &mut paths[parent_index];
                        parent.is_structured = true;
                        parent.children.get(name).copied().or_else(|| {
                            (next_index < MAX_PATH_COUNT)
                                .then(|| paths[parent_index].children.insert(name.into(), next_index))?;
                            paths.push(ElementPath::default());
                            Some(next_index)
                        })
                    });
                if let Some(path) = path_index.map(|path_index| &mut paths[path_index]) {
                    path.element_count += 1;
                    path.is_structured |= !element.attributes_raw().trim_ascii().is_empty();
                }
                open_paths.push((path_index, start_offset));
            }
            XmlEvent::End(_) => {
                if let Some((Some(path_index), start_offset)) = open_paths.pop() {
                    paths[path_index].byte_count += offset - start_offset;
                }
            }
            // Otherwise the file would have no documents and no error.
            XmlEvent::Text(text) if open_paths.len() == 1 && !text.trim_start_matches('\u{feff}').trim().is_empty() => {
                ensure!(paths.len() > 1, ExtractionError::NotApplicable);
                anyhow::bail!("it has text outside the root element, at byte {start_offset}");
            }
            XmlEvent::Text(_) => {}
        }
        Ok(())
    })?;
    Ok(paths)
}

/// The records are the outermost structured elements that repeat, if they make up most of the document.
fn mark_records(paths: &mut [ElementPath]) {
    let (mut unvisited_indices, mut record_indices) = (vec![0], Vec::new());
    while let Some(path_index) = unvisited_indices.pop() {
        match &paths[path_index] {
            ElementPath { element_count: 2.., is_structured: true, .. } => record_indices.push(path_index),
            path => unvisited_indices.extend(path.children.values()),
        }
    }
    let list_children = |path_index: usize| paths[path_index].children.values().copied().collect::<Vec<_>>();
    let sum_bytes = |indices: &[usize]| indices.iter().map(|path_index| paths[*path_index].byte_count).sum::<u64>();
    let root_indices = list_children(0);
    // A list of one record has the same fields as a longer list.
    let only_child =
        <[usize; 1]>::try_from(root_indices.iter().flat_map(|root| list_children(*root)).collect::<Vec<_>>());
    if sum_bytes(&record_indices) * 2 <= sum_bytes(&root_indices) {
        record_indices = only_child.into_iter().flatten().filter(|child| paths[*child].is_structured).collect();
    }
    record_indices.into_iter().for_each(|path_index| paths[path_index].is_record = true);
}

impl RecordBuilder<'_, '_> {
    fn handle_event(&mut self, event: XmlEvent) -> Result<()> {
        let current = self.open_elements.last_mut().expect("the document is open");
        match event {
            XmlEvent::Start(start, entities) => {
                let name = start.local_name().into_inner();
                let path_index = current.path_index.and_then(|parent| self.paths[parent].children.get(name).copied());
                if !INLINE_ELEMENTS.contains(&name) {
                    self.end_word();
                }
                let mut element = OpenElement {
                    path_index,
                    text_start: self.text.len(),
                    previous_node_bytes: self.node_bytes,
                    ..OpenElement::default()
                };
                // The check for duplicate attributes takes quadratic time.
                for attribute in start.attributes().with_checks(false) {
                    let attribute = attribute?;
                    let is_schema_hint = attribute.key.into_inner().starts_with("xsi:");
                    if attribute.key.as_namespace_binding().is_none() && !is_schema_hint {
                        let (name, value) =
                            (attribute.key.local_name().into_inner(), entities.expand(&attribute.value)?);
                        self.node_bytes += NODE_BYTES + name.len() + value.len();
                        add_member(&mut element.attributes, name, Node::from_untyped(value.trim()));
                    }
                }
                self.node_bytes += NODE_BYTES + name.len();
                self.open_elements.push(element);
            }
            XmlEvent::Text(text) if current.has_own_text || !text.trim_ascii().is_empty() => {
                current.has_own_text = true;
                self.text.push_str(text);
            }
            XmlEvent::Text(_) => self.end_word(),
            XmlEvent::End(name) => self.close_element(name)?,
        }
        ensure!(
            self.node_bytes + self.text.len() <= MAX_BUFFERED_BYTES,
            ExtractionError::Invalid(format!(
                "an XML record needs more than the limit of {} MiB of memory",
                MAX_BUFFERED_BYTES >> 20
            ))
        );
        Ok(())
    }

    fn end_word(&mut self) {
        if !self.text.ends_with(' ') {
            self.text.push(' ');
        }
    }

    fn close_element(&mut self, name: &str) -> Result<()> {
        let element = self.open_elements.pop().expect("each end tag has a start tag");
        let OpenElement { path_index, text_start, previous_node_bytes, contains_records, .. } = element;
        let is_root = self.open_elements.len() == 1;
        let is_record = path_index.is_some_and(|path_index| self.paths[path_index].is_record);
        let parent = self.open_elements.last_mut().expect("the document is open");
        parent.contains_records |= is_record || contains_records;
        if is_root && contains_records && element.children.is_empty() && !element.has_own_text {
            if !element.attributes.is_empty() {
                self.writer.add_note(format!("the attributes of the root element {name} are not indexed"));
            }
            return Ok(());
        }
        let node = element.into_node(&self.text[text_start..]);
        if is_record || is_root {
            node.write_record(&mut self.line, self.writer)?;
            self.text.truncate(text_start);
            self.node_bytes = previous_node_bytes;
        } else if !(contains_records && node.is_null()) {
            add_member(&mut parent.children, name, node);
            if !INLINE_ELEMENTS.contains(&name) {
                self.end_word();
            }
        }
        Ok(())
    }
}

impl OpenElement {
    /// `text` includes the descendants' text. It replaces the children of an element that mixes them with text.
    fn into_node(self, text: &str) -> Node {
        let mut members = self.attributes;
        if self.has_own_text {
            let value = match self.children.is_empty() {
                true => Node::from_untyped(text.trim()),
                false => Node::Text(text.split_whitespace().collect::<Vec<_>>().join(" ")),
            };
            if members.is_empty() {
                return value;
            }
            add_member(&mut members, TEXT_MEMBER, value);
        } else if members.is_empty() {
            members = self.children;
        } else {
            self.children.into_iter().for_each(|(name, child)| add_member(&mut members, &name, child));
        }
        if members.is_empty() { Node::create_null() } else { Node::Object(members) }
    }
}

/// Members with the same name become a list.
fn add_member(members: &mut NodeMembers, name: &str, value: Node) {
    match members.get_mut(name) {
        Some(Node::List(items)) => items.push(value),
        Some(first) => *first = Node::List(vec![std::mem::replace(first, Node::List(Vec::new())), value]),
        None => _ = members.insert(name.to_owned(), value),
    }
}
