//! The format of a file whose text is extracted before it is parsed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceFormat {
    Xlsx,
    Xls,
    Ods,
    Sqlite,
    Pdf,
    Docx,
    Pptx,
    Xml,
    Yaml,
}

impl SourceFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Xlsx => "xlsx",
            Self::Xls => "xls",
            Self::Ods => "ods",
            Self::Sqlite => "sqlite",
            Self::Pdf => "pdf",
            Self::Docx => "docx",
            Self::Pptx => "pptx",
            Self::Xml => "xml",
            Self::Yaml => "yaml",
        }
    }

    /// `extension` is in lower case.
    pub(super) fn from_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "xlsx" | "xlsm" => Self::Xlsx,
            "xls" => Self::Xls,
            "ods" => Self::Ods,
            "sqlite" | "sqlite3" => Self::Sqlite,
            "pdf" => Self::Pdf,
            "docx" | "docm" => Self::Docx,
            "pptx" | "pptm" => Self::Pptx,
            "xml" | "rss" | "atom" | "gpx" | "kml" => Self::Xml,
            "yaml" | "yml" => Self::Yaml,
            _ => return None,
        })
    }

    /// Whether the file itself is text.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Xml | Self::Yaml)
    }
}
