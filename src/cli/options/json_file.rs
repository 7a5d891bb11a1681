//! Reads the JSON file that an option names.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The encoding is UTF-8, unless a byte order mark selects UTF-16.
pub fn read_json(reader: impl Read) -> Result<Value> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "the file exceeds the limit of {} MiB", MAX_FILE_BYTES >> 20);
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "the file is not UTF-8; save it as UTF-8");
    serde_json::from_str(&text).context("the file is not JSON")
}
