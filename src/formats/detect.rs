//! Detects a file's format from its first bytes. The file name decides only where the content is ambiguous.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::file_format::FileFormat;
use super::page::Markup;
use super::source_format::SourceFormat;
use super::{json, json_wrapper, lines, log, table};
use crate::text::is_binary;

const CODE_EXTENSIONS: &str = "bash bat c cc cfg clj cmake conf cpp cs css dart el erl ex go gradle h hpp hs ini java \
    jl js jsx kt lua m mjs ml nix php pl proto ps1 py r rb rs scala scss sh sql svelte svg swift tex tf toml ts tsx vue \
    xml yaml yml zig zsh";
const CODE_NAMES: [&str; 4] = ["dockerfile", "makefile", "justfile", "gemfile"];
const LONG_ROW_REASON: &str = "the first row is longer than the limit of 256 KiB";

pub struct DetectedFormat {
    pub format: FileFormat,
    /// The offset at which the search for entries starts.
    pub start: usize,
    pub notes: Vec<String>,
}

impl From<table::DetectedTable> for DetectedFormat {
    fn from(detected: table::DetectedTable) -> Self {
        Self { format: FileFormat::Table(detected.table), start: detected.start, notes: detected.notes }
    }
}

/// Returns the extension in lower case, without the rotation and compression suffixes of `app.log.2.gz`.
pub fn get_extension(file_name: &str) -> String {
    let is_added_suffix = |part: &&str| {
        ["gz", "zst", "zstd", "xz", "bz2"].iter().any(|suffix| suffix.eq_ignore_ascii_case(part))
            || part.starts_with(|first: char| first.is_ascii_digit())
    };
    let extension = file_name.rsplit('.').find(|part| !is_added_suffix(part)).filter(|_| file_name.contains('.'));
    extension.unwrap_or("").to_lowercase()
}

/// Returns the junk reason if `head` is binary data.
pub fn detect_binary(head: &[u8], file_name: &str) -> Option<String> {
    if !head.starts_with(b"%PDF-") && !is_binary(head) {
        return None;
    }
    match infer::get(head).filter(|kind| kind.matcher_type() != infer::MatcherType::Text) {
        None if is_text_with_nul_runs(head) => None,
        _ if let Some(format) = SourceFormat::from_extension(&get_extension(file_name)) => Some(format!(
            "not a readable {} file; it is damaged, encrypted, or must be decompressed first",
            format.name().to_uppercase()
        )),
        Some(kind) => Some(format!("binary content ({}) is not a supported format", kind.mime_type())),
        None => Some("binary content is not a supported format".to_owned()),
    }
}

fn is_text_with_nul_runs(head: &[u8]) -> bool {
    let without_runs = lines::iter_lines(head).map(|(_, line)| line).collect::<Vec<_>>().concat();
    head.contains(&b'\n') && !is_binary(&without_runs)
}

/// Returns the format, or the junk reason. `is_complete` is set if `head` is the entire text.
pub fn detect_format(
    head: &[u8],
    is_complete: bool,
    file_name: &str,
    header_row: Option<bool>,
) -> Result<DetectedFormat, &'static str> {
    let (name, extension) = (file_name.to_lowercase(), &*get_extension(file_name));
    let without_note = |format, start| Ok(DetectedFormat { format, start, notes: Vec::new() });
    let with_note = |format, start, note: &str| Ok(DetectedFormat { format, start, notes: vec![note.into()] });
    let page = |markup: Markup| {
        without_note(FileFormat::Page { markup, title: markup.derive_default_title(head, file_name) }, 0)
    };

    if !matches!(extension, "jsonl" | "ndjson")
        && let Some(wrapper) = json_wrapper::detect_wrapper(head, is_complete)
    {
        return Ok(DetectedFormat {
            format: FileFormat::JsonElements,
            start: wrapper.start,
            notes: wrapper.note.into_iter().collect(),
        });
    }
    if let Some((format, start)) = json::detect_format(head, is_complete) {
        if format == FileFormat::JsonValues
            && !head[..start].contains(&b'[')
            && json::find_value_extent(&head[start..], is_complete).is_none()
        {
            let note = "this large object is one document; for one per element, unwrap its array: jq -c '.NAME[]'";
            return with_note(format, start, note);
        }
        return without_note(format, start);
    }
    let markup = detect_markup(head);
    if markup == Some(Markup::Html) {
        return page(Markup::Html);
    }
    match extension {
        "md" | "markdown" | "mdx" => return page(Markup::Markdown),
        "html" | "htm" | "xhtml" if head.contains(&b'<') => return page(Markup::Html),
        _ if CODE_EXTENSIONS.split(' ').any(|code| code == extension) || CODE_NAMES.contains(&&*name) => {
            return page(Markup::Code);
        }
        _ => {}
    }
    let complete_lines = if is_complete { head } else { lines::trim_partial_line(head) };
    let has_table_name = matches!(extension, "csv" | "tsv" | "tab" | "psv");
    if has_table_name && !is_complete && complete_lines.is_empty() {
        return Err(LONG_ROW_REASON);
    }
    let style = log::detect_style(complete_lines, false);
    // The comma before a timestamp's milliseconds makes a log resemble a table of two columns.
    let is_certain_table = |candidate: &table::DetectedTable| {
        candidate.table.columns.len() > 1
            && (has_table_name || (candidate.starts_with_names && candidate.table.delimiter != b','))
    };
    let has_log_name = extension.starts_with("log") && !extension[3..].starts_with(char::is_alphabetic);
    let is_accepted = |candidate: &table::DetectedTable| {
        is_certain_table(candidate) || (style.is_none() && (candidate.starts_with_names || !has_log_name))
    };
    if let Some(candidate) =
        table::detect_table(head, is_complete, table::DELIMITERS, has_table_name, header_row).filter(is_accepted)
    {
        return Ok(candidate.into());
    }
    let detect_prefixed =
        || log::detect_prefixed_style(complete_lines, has_log_name).filter(|_| has_log_name || markup.is_none());
    match style.or_else(detect_prefixed).or_else(|| log::detect_style(complete_lines, true).filter(|_| has_log_name)) {
        Some(style @ log::LogStyle::Plain) => with_note(
            FileFormat::Log(log::detect_format(style, complete_lines)),
            0,
            "the lines have no timestamp of a known form, so each entry has only a message",
        ),
        Some(style) => without_note(FileFormat::Log(log::detect_format(style, complete_lines)), 0),
        None => page(markup.unwrap_or(Markup::Text)),
    }
}

/// As [`detect_format`], for text that was extracted from a file of the format `source`.
pub fn detect_extracted_format(
    source: SourceFormat,
    head: &[u8],
    is_complete: bool,
    file_name: &str,
    header_row: Option<bool>,
) -> Result<DetectedFormat, &'static str> {
    let format = match source {
        SourceFormat::Xlsx | SourceFormat::Xls | SourceFormat::Ods => {
            let table = table::detect_table(head, is_complete, b",", true, header_row);
            return table.map(Into::into).ok_or(LONG_ROW_REASON);
        }
        SourceFormat::Sqlite | SourceFormat::Xml | SourceFormat::Yaml => FileFormat::JsonLines,
        SourceFormat::Pdf | SourceFormat::Docx | SourceFormat::Pptx => {
            FileFormat::Page { markup: Markup::Text, title: Markup::Text.derive_default_title(head, file_name) }
        }
    };
    Ok(DetectedFormat { format, start: 0, notes: Vec::new() })
}

fn detect_markup(head: &[u8]) -> Option<Markup> {
    // Each pattern is anchored or starts with a literal. As one `RegexSet`, they would run a DFA over every byte.
    static MARKUP_PATTERNS: LazyLock<[(Markup, Regex); 5]> = LazyLock::new(|| {
        [
            (Markup::Html, r"(?is-u)\A\s*(?:<\?xml.*?\?>\s*|<!--.*?-->\s*)*<(?:!doctype html|html|head|body)[\s>]"),
            (Markup::Code, r"(?-u)\A\s*(?:#!|<\?xml|<\?php|#include\s*[<\x22])"),
            (Markup::Markdown, r"(?-u)\A\s*# \S[^\n]*\n\s*\n[^#\s]"),
            (Markup::Markdown, r"(?-u)\n## \S"),
            (Markup::Markdown, r"(?-u)\[[^\]\n]+\]\([^)\s]+\)"),
        ]
        .map(|(markup, pattern)| (markup, Regex::new(pattern).expect("a valid pattern")))
    });
    let sample = &head[..head.len().min(8 << 10)];
    MARKUP_PATTERNS.iter().find(|(_, pattern)| pattern.is_match(sample)).map(|(markup, _)| *markup)
}
