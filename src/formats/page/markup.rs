//! The markup language of a page.

use serde::{Deserialize, Serialize};

use super::content::{MAX_LABEL_BYTES, normalize_label};
use crate::formats::lines;
use crate::text::decode_utf8_lossy;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Markup {
    Text,
    Code,
    Markdown,
    Html,
}

impl Markup {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Code => "code",
            Self::Markdown => "markdown",
            Self::Html => "html",
        }
    }

    /// Returns the title for a page that declares none: the first line of plain text if it is short, or `file_name`.
    pub fn derive_default_title(self, head: &[u8], file_name: &str) -> String {
        let first_line = lines::iter_lines(head).map(|(_, line)| line.trim_ascii()).find(|line| !line.is_empty());
        match first_line {
            Some(line) if self == Self::Text && line.len() <= MAX_LABEL_BYTES => {
                normalize_label(&decode_utf8_lossy(line))
            }
            _ => file_name.to_owned(),
        }
    }
}
