//! The output of every parser: an entry's position and its named values, which are borrowed from the text.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use encoding_rs::Encoding;

/// The maximum size of a line, row, JSON value, HTML page or Markdown file.
pub const MAX_ENTRY_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// A JSON number, as written.
    Number(&'a str),
    /// Text from an untyped format, such as CSV. It may be parsed as any type.
    Cell(Cow<'a, str>),
    /// Text that its format marks as a string. It may still be parsed as a date or an IP address.
    String(Cow<'a, str>),
    /// Natural-language text, which is always mapped as `text`.
    Prose(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Object(Members<'a>),
}

pub type Members<'a> = Vec<(Cow<'a, str>, Value<'a>)>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EntryPosition {
    pub offset: u64,
    /// The offset after the entry's last byte, excluding its line end.
    pub end: u64,
    /// The line number, starting at 1.
    pub line: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// A URL, or a path relative to the page, as written.
    pub target: String,
    pub anchor: String,
    /// The URL in the page's `<base>` element, against which `target` is resolved.
    pub base: Option<Arc<str>>,
}

pub struct Entry<'a> {
    pub position: EntryPosition,
    pub members: Result<&'a [(Cow<'a, str>, Value<'a>)], EntryError>,
    /// The number of trailing members that were extracted from another member, and so may be omitted without loss.
    pub extracted_count: usize,
    pub links: &'a [Link],
    /// Set if the entry is not UTF-8 although the file's sample was, and so was decoded separately.
    pub guessed_encoding: Option<&'static Encoding>,
}

/// Why an entry yields no document. Its `Display` text is the junk reason that `map` prints.
#[derive(Clone, Debug, PartialEq)]
pub enum EntryError {
    /// Text that is appended to the file later may still complete this table row.
    UnclosedQuote,
    TooManyCells {
        cell_count: usize,
        column_count: usize,
        delimiter: u8,
    },
    InvalidJson(String),
    /// The entry exceeds `MAX_ENTRY_BYTES`, or reading the file failed.
    Unreadable(String),
}

impl fmt::Display for EntryError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::UnclosedQuote => formatter.write_str("a quote is opened and never closed"),
            Self::TooManyCells { cell_count, column_count, delimiter } => write!(
                formatter,
                "the row has {cell_count} cells and the header {column_count}; a cell that contains {:?} needs quotes",
                char::from(*delimiter)
            ),
            Self::InvalidJson(reason) | Self::Unreadable(reason) => formatter.write_str(reason),
        }
    }
}

impl<'a> Entry<'a> {
    /// Yields the members, except extracted ones whose name another member has.
    pub(super) fn iter_field_members(&self) -> impl Iterator<Item = &'a (Cow<'a, str>, Value<'a>)> {
        let members = self.members.as_ref().copied().unwrap_or_default();
        let (primary, extracted) = members.split_at(members.len() - self.extracted_count);
        primary.iter().chain(extracted.iter().filter(move |(name, _)| primary.iter().all(|(other, _)| other != name)))
    }
}

/// Clears `members` and changes its lifetime. The standard library reuses the allocation.
pub fn recycle_members<'b>(mut members: Members<'_>) -> Members<'b> {
    members.clear();
    members.into_iter().map(|_| unreachable!("the list is empty")).collect()
}
