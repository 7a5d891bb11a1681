//! Parses syslog lines in the file format (`Mar  1 10:00:00 host program[12]: message`), RFC 3164 and RFC 5424.

use super::timestamp;
use super::tokens::{push_member, skip_spaces, split_word};
use crate::formats::entry::{Members, Value};
use crate::formats::values::dates::TimeSyntax;
use crate::formats::values::zones::MAX_ZONE_WORD_COUNT;

const LEVELS: [&str; 8] = ["EMERG", "ALERT", "CRIT", "ERROR", "WARN", "NOTICE", "INFO", "DEBUG"];
const RFC_5424_VERSION: &[u8] = b"1 ";

/// Returns the priority in a prefix such as `<34>`, and the length of the prefix.
fn parse_priority(line: &[u8]) -> Option<(usize, usize)> {
    let inside = line.strip_prefix(b"<")?;
    let length = inside.iter().take(4).position(|byte| *byte == b'>')?;
    Some((str::from_utf8(&inside[..length]).ok()?.parse().ok()?, length + 2))
}

/// Returns the range of the timestamp, and whether the line has the version field of RFC 5424.
fn find_timestamp(line: &[u8], zone_word_count: u8) -> Option<(std::ops::Range<usize>, bool)> {
    let offset = parse_priority(line).map_or(0, |(_, length)| length);
    let has_version = offset > 0 && line[offset..].starts_with(RFC_5424_VERSION);
    let offset = if has_version { offset + RFC_5424_VERSION.len() } else { offset };
    Some((
        offset
            ..offset
                + timestamp::measure_log_timestamp(
                    &line[offset..],
                    TimeSyntax { zone_word_count, requires_seconds: false },
                )?,
        has_version,
    ))
}

pub fn starts_with_timestamp(line: &[u8]) -> bool {
    find_timestamp(line, 0).is_some()
}

/// Appends the header fields of `entry` to `members`, and returns the message.
pub fn parse_fields<'a>(entry: &'a str, zone_word_count: u8, members: &mut Members<'a>) -> Option<&'a str> {
    let (timestamp_range, has_version) = find_timestamp(entry.as_bytes(), zone_word_count)?;
    let (host, rest) = split_word(skip_spaces(entry[timestamp_range.end..].strip_prefix(' ')?));
    push_member(members, "timestamp", &entry[timestamp_range], Value::Cell);
    if let Some((priority, _)) = parse_priority(entry.as_bytes()) {
        push_member(members, "level", LEVELS[priority % LEVELS.len()], Value::String);
        members.push(("facility".into(), Value::Cell((priority / LEVELS.len()).to_string().into())));
    }
    push_member(members, "host", host, Value::String);
    let (tag, message) = split_word(rest);
    if has_version {
        let (process_id, message) = split_word(message);
        let (message_id, message) = split_word(message);
        push_member(members, "program", tag, Value::String);
        push_member(members, "pid", process_id, Value::Cell);
        push_member(members, "message_id", message_id, Value::String);
        // Structured data stays in the message, from which its pairs are extracted.
        return Some(message.strip_prefix("- ").unwrap_or(message).trim_start_matches('\u{feff}'));
    }
    let Some(tag) = tag.strip_suffix(':') else { return Some(rest) };
    let (program, process_id) = tag.strip_suffix(']').and_then(|tag| tag.split_once('[')).unwrap_or((tag, ""));
    push_member(members, "program", program, Value::String);
    push_member(members, "pid", process_id, Value::Cell);
    Some(message)
}

/// Stricter than [`parse_fields`], which also accepts a line without a program.
pub fn matches_entire_line(line: &str) -> bool {
    let is_host = |host: &str| host.starts_with(|first: char| first.is_ascii_alphanumeric()) && !host.contains('=');
    (0..=MAX_ZONE_WORD_COUNT).any(|zone_word_count| {
        let mut members = Vec::new();
        parse_fields(line, zone_word_count, &mut members).is_some()
            && members.iter().any(|(name, _)| name == "program")
            && members
                .iter()
                .any(|(name, value)| matches!(value, Value::String(host) if name == "host" && is_host(host)))
    })
}
