//! The document type of `<prefix>-edges`: one link from an indexed page (`src`) to another (`dst`).

use serde::Serialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

/// `src` and `dst` are document ids. A `*_path` is the URL of an archived page, and otherwise equals `*_file`.
#[derive(Serialize)]
pub struct Edge {
    pub r#type: &'static str,
    pub src: String,
    pub dst: String,
    pub src_path: String,
    pub dst_path: String,
    pub src_file: String,
    pub dst_file: String,
    pub src_index: String,
    pub dst_index: String,
    pub anchor: String,
}

impl Edge {
    pub fn compute_id(&self) -> String {
        format!("{:032x}", xxh3_128([&*self.src_file, &self.src, &self.dst].join("\n").as_bytes()))
    }
}

pub fn build_edge_mappings() -> Value {
    let keyword_fields =
        ["type", "src", "dst", "src_path", "dst_path", "src_file", "dst_file", "src_index", "dst_index"];
    let mut properties: Value =
        keyword_fields.into_iter().map(|name| (name, json!({"type": "keyword", "ignore_above": 8191}))).collect();
    properties["anchor"] = json!({"type": "text"});
    json!({"dynamic": false, "properties": properties})
}
