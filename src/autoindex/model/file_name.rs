//! A path relative to the input directory, with a unique UTF-8 form for documents and journal keys.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct FileName {
    /// The value of `ax_path`. Bytes that are not UTF-8 are escaped as `\xNN`.
    pub path: String,
    /// The original path, if it differs from `path`.
    #[serde(rename = "bytes", default, skip_serializing_if = "Option::is_none")]
    raw_path: Option<Vec<u8>>,
    /// The name of a sheet or table in the file. It is also the last component of `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
}

impl FileName {
    pub fn new(relative_path: &Path) -> Self {
        let bytes = relative_path.as_os_str().as_bytes();
        let mut path = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            for (part_index, part) in chunk.valid().split('\\').enumerate() {
                // A literal backslash is escaped if it could be parsed as the start of an escape.
                let is_ambiguous = matches!(
                    part.as_bytes(),
                    [b'x', b'8' | b'9' | b'a'..=b'f', b'0'..=b'9' | b'a'..=b'f', ..] | [b'x', b'5', b'c', ..]
                );
                if part_index > 0 {
                    path.push_str(if is_ambiguous { "\\x5c" } else { "\\" });
                }
                path.push_str(part);
            }
            path.extend(chunk.invalid().escape_ascii().map(char::from));
        }
        Self { raw_path: (path.as_bytes() != bytes).then(|| bytes.to_vec()), path, part: None }
    }

    /// Returns the name of a sheet or table in this file. No file can have the same path.
    pub fn with_part(&self, part: String) -> Self {
        let path = format!("{}/{}", self.path, part.replace('\\', "\\x5c").replace('/', "\\x2f"));
        Self { path, raw_path: Some(self.get_raw_path().as_bytes().to_vec()), part: Some(part) }
    }

    pub fn without_part(&self) -> Self {
        Self::new(self.get_raw_path().as_ref())
    }

    /// Returns `path` without the name of a sheet or table.
    pub fn get_file_path(&self) -> &str {
        self.path.rsplit_once('/').filter(|_| self.part.is_some()).map_or(&self.path, |(file_path, _)| file_path)
    }

    fn get_raw_path(&self) -> &OsStr {
        OsStr::from_bytes(self.raw_path.as_deref().unwrap_or(self.path.as_bytes()))
    }

    pub fn resolve_in(&self, input_directory: &Path) -> PathBuf {
        input_directory.join(self.get_raw_path())
    }

    pub fn get_base_name(&self) -> &str {
        self.get_file_path().rsplit('/').next().unwrap_or(&self.path)
    }
}
