//! Converts YAML to JSON Lines: a line for each document, or for each item of a document that is a list.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle};

use super::output::{ExtractionError, PartWriter};
use super::tree::{MAX_DEPTH, NODE_BYTES, Node, NodeMembers, build_depth_error};
use crate::formats::entry::MAX_ENTRY_BYTES;
use crate::text::decode_utf8_lossy;

/// The approximate memory of all copies that anchors and aliases cause.
const MAX_COPIED_BYTES: usize = 256 << 20;
/// Deeper mappings are encoded with their ancestor, so that no byte is copied once for each level.
const MAX_ENCODED_DEPTH: usize = 3;
const MERGE_KEY: &str = "<<";

/// A node with its approximate memory, and the number of levels below it.
#[derive(Clone)]
struct MeasuredNode {
    node: Node,
    byte_count: usize,
    height: usize,
}

struct OpenCollection {
    value: MeasuredNode,
    anchor_id: usize,
    /// For a mapping, the key whose value is next.
    key: Option<String>,
    /// Whether a key may override a merged one.
    has_merge_key: bool,
}

#[derive(Default)]
struct DocumentBuilder {
    open_collections: Vec<OpenCollection>,
    anchors: FxHashMap<usize, MeasuredNode>,
    copied_bytes: usize,
    first_repeated_key: Option<String>,
    json_buffer: Vec<u8>,
}

pub fn write_records(text: impl Read, writer: &mut PartWriter) -> Result<()> {
    let mut bytes = Vec::new();
    text.take(MAX_ENTRY_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_ENTRY_BYTES,
        ExtractionError::Invalid(format!("the YAML is longer than the limit of {} MiB", MAX_ENTRY_BYTES >> 20))
    );
    let text = decode_utf8_lossy(&bytes);
    write_documents(text.trim_start_matches('\u{feff}'), writer).map_err(|error| {
        // A Helm or Jinja template is source code.
        let is_template = !error.is::<ExtractionError>() && (text.contains("{{") || text.contains("{%"));
        if is_template { ExtractionError::NotApplicable.into() } else { error }
    })
}

fn write_documents(text: &str, writer: &mut PartWriter) -> Result<()> {
    let (mut builder, mut line) = (DocumentBuilder::default(), Vec::new());
    for event in Parser::new_from_str(text) {
        let Some(node) = builder.handle_event(event?.0)? else { continue };
        let is_object = |item: &Node| matches!(item, Node::Object(_) | Node::EncodedObject(_));
        let records = match &node {
            // A wrapper, such as `users:` above a list.
            Node::Object(members) if members.len() == 1 => match &members[0] {
                Node::List(items) if !items.is_empty() && items.iter().all(is_object) => items,
                _ => std::slice::from_ref(&node),
            },
            _ => std::slice::from_ref(&node),
        };
        let is_item = !builder.open_collections.is_empty();
        let records = if is_item { std::slice::from_ref(&node) } else { records };
        records.iter().try_for_each(|record| record.write_record(&mut line, writer))?;
    }
    if let Some(key) = builder.first_repeated_key {
        writer.add_note(format!("a mapping repeats the key {key:.80}; only the last value of a key is indexed"));
    }
    Ok(())
}

impl DocumentBuilder {
    /// Returns a completed document, or a completed item of a document that is a list.
    fn handle_event(&mut self, event: Event) -> Result<Option<Node>> {
        let (mut value, anchor_id) = match event {
            Event::SequenceStart(anchor_id, _) => return self.open_collection(Node::List(Vec::new()), anchor_id),
            Event::MappingStart(anchor_id, _) => {
                return self.open_collection(Node::Object(NodeMembers::default()), anchor_id);
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let OpenCollection { value, anchor_id, .. } =
                    self.open_collections.pop().context("unbalanced events")?;
                if self.open_collections.is_empty() && matches!(value.node, Node::List(_)) {
                    return Ok(None);
                }
                (value, anchor_id)
            }
            Event::Scalar(text, style, anchor_id, tag) => {
                let is_string = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                let byte_count = NODE_BYTES + text.len();
                let node = match &*text {
                    _ if is_string => Node::Text(text.into_owned()),
                    "~" | "null" | "Null" | "NULL" => Node::create_null(),
                    text => Node::from_untyped(text),
                };
                (MeasuredNode { node, byte_count, height: 0 }, anchor_id)
            }
            Event::Alias(anchor_id) => {
                let value = self.anchors.get(&anchor_id).context("an alias is inside its own anchor")?;
                ensure!(self.open_collections.len() + value.height <= MAX_DEPTH, build_depth_error(MAX_DEPTH));
                (copy_node(value, &mut self.copied_bytes)?, 0)
            }
            _ => return Ok(None),
        };
        if anchor_id > 0 {
            self.anchors.insert(anchor_id, copy_node(&value, &mut self.copied_bytes)?);
        }
        if self.can_encode_child() {
            value.node.encode_object(&mut self.json_buffer);
        }
        self.add_to_parent(value)
    }

    /// Whether a completed child stays buffered until the end of its document, and no merge key can need its members.
    fn can_encode_child(&self) -> bool {
        let may_be_merged = |open: &OpenCollection| open.anchor_id > 0 || open.key.as_deref() == Some(MERGE_KEY);
        self.open_collections.len() <= MAX_ENCODED_DEPTH
            && self.open_collections.first().is_some_and(|root| matches!(root.value.node, Node::Object(_)))
            && !self.open_collections.iter().any(may_be_merged)
    }

    fn open_collection(&mut self, node: Node, anchor_id: usize) -> Result<Option<Node>> {
        ensure!(self.open_collections.len() < MAX_DEPTH, build_depth_error(MAX_DEPTH));
        let value = MeasuredNode { node, byte_count: NODE_BYTES, height: 1 };
        self.open_collections.push(OpenCollection { value, anchor_id, key: None, has_merge_key: false });
        Ok(None)
    }

    fn add_to_parent(&mut self, child: MeasuredNode) -> Result<Option<Node>> {
        let is_top_level = self.open_collections.len() == 1;
        let Some(OpenCollection { value: parent, key, has_merge_key, .. }) = self.open_collections.last_mut() else {
            return Ok(Some(child.node));
        };
        parent.byte_count += child.byte_count;
        parent.height = parent.height.max(child.height + 1);
        match (&mut parent.node, key.take(), child.node) {
            (Node::List(_), _, item) if is_top_level => return Ok(Some(item)),
            (Node::List(items), _, item) => items.push(item),
            (Node::Object(members), Some(name), value) if name == MERGE_KEY => {
                *has_merge_key = true;
                merge_members(members, value)
            }
            (Node::Object(members), Some(name), value) => {
                if let (index, Some(_)) = members.insert_full(name, value)
                    && !*has_merge_key
                    && self.first_repeated_key.is_none()
                {
                    self.first_repeated_key = members.get_index(index).map(|(name, _)| name.clone());
                }
            }
            (_, _, Node::Literal(name) | Node::Text(name)) => *key = Some(name),
            _ => bail!("a key is a list or a mapping"),
        }
        Ok(None)
    }
}

fn copy_node(value: &MeasuredNode, copied_bytes: &mut usize) -> Result<MeasuredNode> {
    *copied_bytes += value.byte_count;
    ensure!(
        *copied_bytes <= MAX_COPIED_BYTES,
        ExtractionError::Invalid(format!(
            "the YAML aliases expand to more than the limit of {} MiB of memory",
            MAX_COPIED_BYTES >> 20
        ))
    );
    Ok(value.clone())
}

/// Adds the members of `source`, a mapping or a list of them, that `members` lacks.
fn merge_members(members: &mut NodeMembers, source: Node) {
    match source {
        Node::Object(defaults) => {
            defaults.into_iter().for_each(|(name, value)| _ = members.entry(name).or_insert(value))
        }
        Node::List(sources) => sources.into_iter().for_each(|source| merge_members(members, source)),
        scalar => _ = members.insert(MERGE_KEY.to_owned(), scalar),
    }
}
