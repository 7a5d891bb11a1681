//! The format of a file, which selects the functions that split and parse its text.

use serde::{Deserialize, Serialize};

use super::log::LogFormat;
use super::page::Markup;
use super::table::Table;
use crate::warc::ArchiveKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileFormat {
    Archive(#[serde(with = "StoredArchiveKind")] ArchiveKind),
    JsonLines,
    /// The elements of a top-level array, or consecutive values that span any number of lines.
    JsonValues,
    /// The array elements of a wrapper object, such as `{"data": […]}`.
    JsonElements,
    Table(Table),
    Log(LogFormat),
    Page {
        markup: Markup,
        title: String,
    },
}

/// The journal stores an archive's kind as the name of the mapping that it is indexed with.
#[derive(Serialize, Deserialize)]
#[serde(remote = "ArchiveKind")]
enum StoredArchiveKind {
    #[serde(rename = "cc-warc")]
    Warc,
    #[serde(rename = "cc-wet")]
    Wet,
    #[serde(rename = "raw")]
    Wat,
}

impl FileFormat {
    /// The format's name, which also names a dataset that has no directory of its own.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Archive(ArchiveKind::Warc) => "warc",
            Self::Archive(ArchiveKind::Wet) => "wet",
            Self::Archive(ArchiveKind::Wat) => "wat",
            Self::JsonLines => "jsonl",
            Self::JsonValues | Self::JsonElements => "json",
            Self::Table(table) if table.delimiter == b'\t' && table.columns.len() > 1 => "tsv",
            Self::Table(_) => "csv",
            Self::Log(_) => "logs",
            Self::Page { markup, .. } => markup.name(),
        }
    }

    /// Set if the format itself defines the fields. Files of one style share a dataset, whatever other fields they
    /// have.
    pub fn style(&self) -> Option<&'static str> {
        match self {
            Self::Log(log) => log.style.name(),
            Self::Archive(_) | Self::Page { .. } => Some(self.name()),
            Self::JsonLines | Self::JsonValues | Self::JsonElements | Self::Table(_) => None,
        }
    }

    /// Whether the file is parsed as one split. Markup requires it: a link definition or a comment may be anywhere.
    pub(super) fn is_single_split(&self) -> bool {
        matches!(self, Self::Page { markup: Markup::Markdown | Markup::Html, .. })
    }

    /// Whether the documents can be the source or the target of a link.
    pub fn has_pages(&self) -> bool {
        matches!(self, Self::Page { .. } | Self::Archive(ArchiveKind::Warc | ArchiveKind::Wet))
    }
}
