//! The values of an XML or YAML record, and their JSON form.

use anyhow::Result;
use indexmap::IndexMap;
use jiter::{Jiter, Peek};

use super::output::{ExtractionError, PartWriter};
use crate::json;

pub const MAX_DEPTH: usize = 64;
/// The approximate memory of a node, without its text.
pub const NODE_BYTES: usize = 128;

pub type NodeMembers = IndexMap<String, Node, rustc_hash::FxBuildHasher>;

#[derive(Clone)]
pub enum Node {
    /// A JSON number, boolean or null. A number keeps its digits, such as those of the version `1.10`.
    Literal(String),
    Text(String),
    List(Vec<Node>),
    Object(NodeMembers),
    /// The JSON of an object, which needs a fraction of the memory.
    EncodedObject(Box<[u8]>),
}

pub fn build_depth_error(max_depth: usize) -> ExtractionError {
    ExtractionError::Invalid(format!("values are nested deeper than the limit of {max_depth} levels"))
}

impl Node {
    pub fn create_null() -> Self {
        Self::Literal("null".into())
    }

    /// Converts text that has no type of its own.
    pub fn from_untyped(text: &str) -> Self {
        let is_number = || {
            let mut parser = Jiter::new(text.as_bytes());
            parser.known_number_bytes(Peek::new(text.as_bytes()[0])).is_ok_and(|number| number.len() == text.len())
        };
        // `123e45` is more often a hash than a number.
        let may_be_number = text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            && (text.contains('.') || !text.contains(['e', 'E']));
        match text {
            "" => Self::create_null(),
            "true" | "false" => Self::Literal(text.to_owned()),
            _ if may_be_number && is_number() => Self::Literal(text.to_owned()),
            _ => Self::Text(text.to_owned()),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Literal(literal) if literal == "null")
    }

    /// Converts an `Object` to an `EncodedObject`. `buffer` is reusable.
    pub fn encode_object(&mut self, buffer: &mut Vec<u8>) {
        if matches!(self, Self::Object(_)) {
            buffer.clear();
            self.write_json(buffer);
            *self = Self::EncodedObject(buffer[..].into());
        }
    }

    /// Writes the node as one line, unless it is null. `line` is a reusable buffer.
    pub fn write_record(&self, line: &mut Vec<u8>, writer: &mut PartWriter) -> Result<()> {
        if self.is_null() {
            return Ok(());
        }
        writer.ensure_not_cancelled()?;
        line.clear();
        self.write_json(line);
        line.push(b'\n');
        writer.write_text(line)
    }

    fn write_json(&self, output: &mut Vec<u8>) {
        match self {
            Self::Literal(literal) => output.extend_from_slice(literal.as_bytes()),
            Self::EncodedObject(bytes) => output.extend_from_slice(bytes),
            Self::Text(text) => json::write_string(output, text),
            Self::List(items) => {
                output.push(b'[');
                for (item_index, item) in items.iter().enumerate() {
                    output.extend((item_index > 0).then_some(b','));
                    item.write_json(output);
                }
                output.push(b']');
            }
            Self::Object(members) => {
                output.push(b'{');
                for (member_index, (name, value)) in members.iter().enumerate() {
                    output.extend((member_index > 0).then_some(b','));
                    json::write_string(output, name);
                    output.push(b':');
                    value.write_json(output);
                }
                output.push(b'}');
            }
        }
    }
}
