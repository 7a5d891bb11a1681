//! Finds the boundaries of log entries, and parses an entry with the parser of the file's style.

use memchr::{memchr, memrchr};

use super::format::{LogFormat, LogStyle};
use super::terminal_codes::{has_terminal_codes, strip_terminal_codes};
use super::tokens::is_unindented;
use super::{access, pairs, syslog, timestamped};
use crate::formats::entry::{Members, Value};
use crate::formats::lines::{self, Extent};
use crate::text::decode_utf8_lossy;

/// A continuation line after this many bytes begins a new entry.
const MAX_JOINED_BYTES: usize = 1 << 20;

pub fn is_entry_start(format: LogFormat, line: &[u8]) -> bool {
    // This runs on every line, so it checks only the start. Style detection checks entire lines.
    let cleaned;
    let line = if has_terminal_codes(line) {
        cleaned = strip_terminal_codes(decode_utf8_lossy(line));
        cleaned.as_bytes()
    } else {
        line
    };
    match format.style {
        LogStyle::Access | LogStyle::Plain => is_unindented(line),
        LogStyle::Syslog => syslog::starts_with_timestamp(line),
        LogStyle::Timestamped | LogStyle::Prefixed | LogStyle::Epoch => {
            timestamped::starts_with_timestamp(format, line)
        }
        LogStyle::Pairs => pairs::starts_with_key(line),
    }
}

pub fn find_entry_extent(format: LogFormat, text: &[u8], is_eof: bool) -> Option<Extent> {
    let mut entry = lines::find_line_extent(text, is_eof)?;
    if text[..entry.end].trim_ascii_start().is_empty() {
        return Some(entry);
    }
    while !(is_eof && entry.next == text.len()) && entry.next < MAX_JOINED_BYTES {
        let rest = &text[entry.next..];
        // No entry continues after a run of NUL.
        if text[entry.next - 1] == 0 || rest.first() == Some(&0) {
            break;
        }
        let line = lines::find_line_extent(rest, is_eof)?;
        if is_entry_start(format, &rest[..line.end]) {
            break;
        }
        if !rest[..line.end].trim_ascii().is_empty() {
            entry.end = entry.next + line.end;
        }
        entry.next += line.next;
    }
    Some(entry)
}

/// Returns the offset of the last complete line that starts an entry, unless that is the first line.
pub fn find_last_entry_start(format: LogFormat, text: &[u8]) -> Option<usize> {
    let mut end = memrchr(b'\n', text)?;
    loop {
        let line_feed_offset = memrchr(b'\n', &text[..end])?;
        let line = &text[line_feed_offset + 1..end];
        if is_entry_start(format, line.strip_suffix(b"\r").unwrap_or(line)) {
            return Some(line_feed_offset + 1);
        }
        end = line_feed_offset;
    }
}

/// Appends the members of `entry`. Returns the number of them that were extracted from the message.
pub fn parse_entry<'a>(format: LogFormat, entry: &'a str, members: &mut Members<'a>) -> usize {
    let entry = entry.trim_ascii_end();
    let message = match format.style {
        LogStyle::Access => access::parse_fields(entry, members),
        LogStyle::Syslog => syslog::parse_fields(entry, format.zone_word_count, members),
        LogStyle::Timestamped | LogStyle::Prefixed | LogStyle::Epoch => {
            timestamped::parse_fields(format, entry, members)
        }
        LogStyle::Pairs => Some(pairs::parse_leading_pairs(entry, members)),
        LogStyle::Plain => None,
    };
    let message = message.unwrap_or_else(|| {
        members.clear();
        entry
    });
    if message.is_empty() {
        return 0;
    }
    let has_carriage_returns = memchr(b'\r', message.as_bytes()).is_some();
    members.push((
        "message".into(),
        Value::Prose(if has_carriage_returns { message.replace("\r\n", "\n").into() } else { message.into() }),
    ));
    let primary_count = members.len();
    if format.style != LogStyle::Pairs {
        pairs::extract_pairs(message, members);
    }
    members.len() - primary_count
}
