//! Parses `key=value` pairs, as entire lines (logfmt) and inside messages.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use super::tokens::{skip_spaces, split_quoted, split_word};
use crate::formats::entry::{Members, Value};

const MAX_KEY_BYTES: usize = 64;

fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'@')
}

fn is_key(key: &[u8]) -> bool {
    key.len() <= MAX_KEY_BYTES && key.first().is_some_and(|first| first.is_ascii_alphabetic() || b"_@".contains(first))
}

/// Returns the length of the key at the start of `line`.
fn measure_key(line: &[u8]) -> Option<usize> {
    let length = line.iter().position(|byte| !is_key_byte(*byte))?;
    (line[length] == b'=' && is_key(&line[..length])).then_some(length)
}

pub fn starts_with_key(line: &[u8]) -> bool {
    measure_key(line).is_some()
}

/// Requires two pairs, because one pair on a line indicates a configuration file.
pub fn matches_entire_line(line: &str) -> bool {
    let mut members = Vec::new();
    let rest = parse_leading_pairs(line, &mut members);
    members.len() >= 2 && rest.trim().is_empty()
}

/// Appends the pairs at the start of `entry` to `members`, and returns the remaining text.
pub fn parse_leading_pairs<'a>(entry: &'a str, members: &mut Members<'a>) -> &'a str {
    let mut rest = entry;
    while let Some(length) = measure_key(rest.as_bytes()) {
        let (value, after) = parse_value(&rest[length + 1..]);
        if !value.is_empty() {
            members.push((rest[..length].into(), Value::Cell(value)));
        }
        rest = after;
    }
    if members.is_empty() {
        return entry;
    }
    if starts_with_key(rest.as_bytes()) || memchr(b'=', get_first_line(rest).as_bytes()).is_none() {
        return rest.trim_ascii_start();
    }
    // A word without a key is followed by more pairs.
    extract_pairs(rest, members);
    rest
}

/// Appends the pairs that occur anywhere in the first line of `message`.
pub fn extract_pairs<'a>(message: &'a str, members: &mut Members<'a>) {
    let mut rest = message;
    while let Some(equals_offset) =
        memchr2(b'=', b'\n', rest.as_bytes()).filter(|offset| rest.as_bytes()[*offset] == b'=')
    {
        let before = &rest.as_bytes()[..equals_offset];
        let start = before.iter().rposition(|byte| !is_key_byte(*byte)).map_or(0, |offset| offset + 1);
        // The parameters in a URL's query string are not pairs.
        let is_delimited = start == 0 || b" \t,;([{".contains(&before[start - 1]);
        let (value, after) = parse_value(&rest[equals_offset + 1..]);
        let value = match value {
            Cow::Borrowed(unquoted) if !rest[equals_offset + 1..].starts_with('"') => trim_punctuation(unquoted).into(),
            quoted => quoted,
        };
        if is_delimited && is_key(&before[start..]) && !value.is_empty() {
            members.push((rest[start..equals_offset].into(), Value::Cell(value)));
        }
        rest = after;
    }
}

fn get_first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or(text)
}

fn parse_value(text: &str) -> (Cow<'_, str>, &str) {
    match split_quoted(text) {
        Some((inside, rest)) if inside.contains('\\') => {
            let unescaped = serde_json::from_str::<String>(&text[..inside.len() + 2]);
            (unescaped.map_or(inside.into(), Cow::Owned), skip_spaces(rest))
        }
        Some((inside, rest)) => (inside.into(), rest),
        None => {
            let (unquoted, rest) = split_word(text);
            (unquoted.into(), rest)
        }
    }
}

/// Removes trailing punctuation that belongs to the sentence around `value`.
fn trim_punctuation(value: &str) -> &str {
    match value.as_bytes() {
        [.., b',' | b';'] => trim_punctuation(value.trim_end_matches([',', ';'])),
        [inside @ .., b')' | b']' | b'}'] if !inside.iter().any(|byte| b"([{".contains(byte)) => &value[..inside.len()],
        _ => value,
    }
}
