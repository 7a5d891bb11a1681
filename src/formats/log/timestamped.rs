//! Parses lines such as `2025-03-01 10:00:00,123 INFO message`. The timestamp may be in brackets or follow a prefix,
//! and the level may precede it or be one of the first words after it.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memchr;
use regex::Regex;

use super::format::{LogFormat, LogStyle};
use super::timestamp;
use super::tokens::{is_unindented, push_member, skip_spaces, split_word};
use crate::formats::entry::{Members, Value};
use crate::formats::values::dates::TimeSyntax;
use crate::formats::values::zones::MAX_ZONE_WORD_COUNT;

/// Thread and logger names may occur between the timestamp and the level.
const MAX_LEVEL_SEARCH_WORDS: usize = 5;
const LEVELS: [&str; 15] = [
    "INFO", "DEBUG", "WARN", "ERROR", "WARNING", "TRACE", "FATAL", "CRITICAL", "NOTICE", "SEVERE", "CRIT", "ALERT",
    "EMERG", "PANIC", "ERR",
];

/// A host, a program or a file name may precede the timestamp.
const MAX_PREFIX_WORDS: usize = 3;

struct LinePrefix {
    level: Option<&'static str>,
    /// The length of the words before the timestamp, unless they are its level.
    prefix_length: usize,
    timestamp_range: std::ops::Range<usize>,
    /// Set if the timestamp is a Unix time.
    unix_time: Option<Timestamp>,
    /// The offset after the timestamp and its terminator, such as a closing bracket.
    end: usize,
}

impl LinePrefix {
    #[inline]
    fn get_timestamp<'a>(&self, entry: &'a str) -> Cow<'a, str> {
        let timestamp_text = &entry[self.timestamp_range.clone()];
        match self.unix_time {
            Some(time) => time.to_string().into(),
            None if is_hdfs_line(entry) => format!("20{timestamp_text}").into(),
            None => timestamp_text.into(),
        }
    }
}

fn parse_line_prefix(LogFormat { style, zone_word_count }: LogFormat, line: &[u8]) -> Option<LinePrefix> {
    let parse_at = |offset: usize, level| {
        let start = offset + usize::from(line.get(offset) == Some(&b'['));
        let unix_time = match style {
            LogStyle::Epoch => Some(timestamp::parse_unix_time(&line[start..])?),
            LogStyle::Prefixed => timestamp::parse_dated_unix_time(&line[start..]),
            _ => None,
        };
        // A time without seconds after other words is usually part of a sentence.
        let syntax = TimeSyntax { zone_word_count, requires_seconds: style == LogStyle::Prefixed && offset > 0 };
        let measure_written_timestamp = || timestamp::measure_log_timestamp(&line[start..], syntax);
        let timestamp_end = start + unix_time.map(|(_, length)| length).or_else(measure_written_timestamp)?;
        // `Timestamped` is detected before tables, in which a comma or a semicolon would be the delimiter.
        let terminators: &[u8] = if style == LogStyle::Timestamped { b"]:" } else { b"]:,;" };
        let end = timestamp_end + usize::from(line.get(timestamp_end).is_some_and(|byte| terminators.contains(byte)));
        let is_delimited = line.get(end).is_none_or(|byte| b" \t\r\n[|".contains(byte))
            || (end > timestamp_end && style != LogStyle::Timestamped && line[timestamp_end] != b':');
        let (prefix_length, unix_time) =
            (if Option::is_none(&level) { offset } else { 0 }, unix_time.map(|(time, _)| time));
        is_delimited.then_some(LinePrefix {
            level,
            prefix_length,
            timestamp_range: start..timestamp_end,
            unix_time,
            end,
        })
    };
    if style == LogStyle::Prefixed {
        let first_line = &line[..memchr(b'\n', line).unwrap_or(line.len())];
        let is_separator = |offset: usize| matches!(first_line[offset], b' ' | b'\t' | b'|');
        let later_words = (1..first_line.len()).filter(|offset| is_separator(offset - 1) && !is_separator(*offset));
        let mut word_starts = [0].into_iter().chain(later_words.take(MAX_PREFIX_WORDS));
        return is_unindented(line).then(|| word_starts.find_map(|offset| parse_at(offset, None)))?;
    }
    parse_at(0, None).or_else(|| {
        let length = line.iter().take(12).position(|byte| *byte == b' ')?;
        let space_count = line[length..].iter().take_while(|byte| **byte == b' ').count();
        parse_at(length + space_count, Some(parse_level(&line[..length])?))
    })
}

pub fn starts_with_timestamp(format: LogFormat, line: &[u8]) -> bool {
    parse_line_prefix(format, line).is_some()
}

/// Returns the `timestamp` member of [`parse_fields`], without parsing the rest of `entry`.
pub fn extract_timestamp(format: LogFormat, entry: &str) -> Option<Cow<'_, str>> {
    Some(parse_line_prefix(format, entry.as_bytes())?.get_timestamp(entry))
}

pub fn has_leading_level(line: &str) -> bool {
    parse_line_prefix(LogFormat { style: LogStyle::Timestamped, zone_word_count: MAX_ZONE_WORD_COUNT }, line.as_bytes())
        .is_some_and(|line_prefix| {
            parse_level(split_word(skip_separator(&line[line_prefix.end..])).0.as_bytes()).is_some()
        })
}

/// Appends the timestamp, the prefix and the level of `entry` to `members`, and returns the message.
pub fn parse_fields<'a>(format: LogFormat, entry: &'a str, members: &mut Members<'a>) -> Option<&'a str> {
    let line_prefix = parse_line_prefix(format, entry.as_bytes())?;
    members.push(("timestamp".into(), Value::Cell(line_prefix.get_timestamp(entry))));
    let timestamp_text = &entry[line_prefix.timestamp_range];
    let prefix = entry[..line_prefix.prefix_length].trim_end_matches([' ', '\t', '|']);
    push_member(members, "prefix", prefix, Value::String);
    let mut message = skip_separator(&entry[line_prefix.end..]);
    let level = line_prefix.level.or_else(|| find_leading_level(prefix, timestamp_text)).or_else(|| {
        let (first_word, rest) = split_word(message);
        // `Error opening a file` is a message, not a level and a message.
        let is_padded = || message[first_word.len()..].starts_with("  ");
        let next = parse_level(first_word.as_bytes()).filter(|_| {
            has_level_notation(first_word) || is_padded() || first_word.bytes().all(|byte| byte.is_ascii_lowercase())
        });
        next.inspect(|_| message = skip_separator(rest.strip_prefix(']').unwrap_or(rest)))
            .or_else(|| find_level_in_words(message))
    });
    members.extend(level.map(|level| ("level".into(), Value::String(level.into()))));
    Some(message)
}

/// Whether `line` has the layout of HDFS, `081109 203615 148 INFO`, in which the six-digit date is year first.
fn is_hdfs_line(line: &str) -> bool {
    static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^\d{6} \d{6} \d+ (?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL) ").expect("a valid pattern")
    });
    line.as_bytes().get(6) == Some(&b' ') && LAYOUT.is_match(line)
}

fn find_leading_level(prefix: &str, timestamp: &str) -> Option<&'static str> {
    match timestamp.as_bytes() {
        // glog writes the level's initial: `I0301 10:00:00.123456`.
        [initial @ b'A'..=b'Z', b'0'..=b'9', ..] => LEVELS.into_iter().find(|level| level.as_bytes()[0] == *initial),
        _ if prefix.is_empty() => None,
        _ => find_level_in_words(prefix),
    }
}

fn find_level_in_words(message: &str) -> Option<&'static str> {
    let words = message.lines().next()?.split([' ', '\t', '[', '|']).filter(|word| !matches!(*word, "" | "-"));
    // Apache writes `[module:level]`.
    let mut candidates = words.take(MAX_LEVEL_SEARCH_WORDS).filter(|word| has_level_notation(word));
    candidates.find_map(|word| parse_level(word.trim_end_matches(':').rsplit([':', '.']).next()?.as_bytes()))
}

fn has_level_notation(word: &str) -> bool {
    word.ends_with([']', ':', '>']) || !word.bytes().any(|byte| byte.is_ascii_lowercase())
}

/// Returns the level in upper case, so that one term query matches it in every log.
fn parse_level(word: &[u8]) -> Option<&'static str> {
    let word = if let [b'[' | b'<', rest @ ..] = word { rest } else { word };
    let word = if let [rest @ .., b']' | b'>' | b':'] = word { rest } else { word };
    LEVELS.into_iter().find(|level| level.as_bytes().eq_ignore_ascii_case(word))
}

fn skip_separator(text: &str) -> &str {
    let text = skip_spaces(text);
    if let [b'-' | b'|' | b':', b' ', ..] = text.as_bytes() { skip_spaces(&text[1..]) } else { text }
}
