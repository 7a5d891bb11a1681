//! Decides whether the documents that a journal of format 1 recorded for a file are still correct.

use std::io::{self, Read};
use std::sync::LazyLock;

use regex::Regex;

use super::decode::FileCompression;
use super::entry::Value;
use super::file_format::FileFormat;
use super::line_ends::replace_lone_carriage_returns;
use super::log::LogFormat;
use super::parse_options::{ParseOptions, open_text_stream};
use super::splitter::TextSplitter;

/// Matches the log timestamps that format 1 parsed as they are parsed now. It ignored AM, PM and most zones.
static UNCHANGED_TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let date_and_time = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]?\d )[\d:]{8}(?:[.,]\d+)?";
    let zone = r"Z|[+-]\d{4}| [+-]0\d{3}| ?[+-]\d\d:\d\d";
    Regex::new(&format!("(?-u)^{date_and_time}(?:{zone})?$")).expect("a valid pattern")
});

/// Whether format 1 with the options `stored` produced the same entries from `bytes` as `options` does.
pub fn matches_format_1(options: &ParseOptions, stored: &ParseOptions, bytes: impl Read + Send) -> io::Result<bool> {
    let require_zone_word = |format: &FileFormat| match *format {
        // Format 1 decided for each line whether the word after the time is a zone.
        FileFormat::Log(log) => FileFormat::Log(LogFormat { zone_word_count: log.zone_word_count.max(1), ..log }),
        _ => format.clone(),
    };
    let format = require_zone_word(&options.format);
    let is_same = (options.compression, &options.encoding, options.start, &format)
        == (stored.compression, &stored.encoding, stored.start, &require_zone_word(&stored.format))
        && options.locale.is_locale_independent(&stored.locale);
    if !is_same || matches!(options.format, FileFormat::Archive(_)) {
        return Ok(is_same);
    }
    let mut reader =
        ControlByteDetector { inner: open_text_stream(options, bytes)?, is_after_cr: false, is_found: false };
    let decoded =
        ParseOptions { compression: FileCompression::None, encoding: "UTF-8".into(), format, ..options.clone() };
    let mut has_changed_timestamp = false;
    for split in TextSplitter::new(&decoded, &mut reader, 0)?.filter(|_| matches!(options.format, FileFormat::Log(_))) {
        split.for_each_entry(&decoded.format, |entry| {
            if let Ok([(name, Value::Cell(timestamp)), ..]) = entry.members
                && name == "timestamp"
                && options.format.style() != Some("access")
            {
                has_changed_timestamp |= !UNCHANGED_TIMESTAMP.is_match(timestamp);
            }
        });
    }
    Ok(!has_changed_timestamp && !reader.is_found)
}

/// Detects NUL and lone CR bytes, which did not end a line in format 1.
struct ControlByteDetector<R> {
    inner: R,
    is_after_cr: bool,
    is_found: bool,
}

impl<R: Read> Read for ControlByteDetector<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let text = &mut buffer[..length];
        self.is_found |= text.contains(&0) || (self.is_after_cr && text.first().is_some_and(|byte| *byte != b'\n'));
        self.is_after_cr = text.ends_with(b"\r");
        self.is_found |= replace_lone_carriage_returns(&mut text[..length - usize::from(self.is_after_cr)]);
        Ok(length)
    }
}
