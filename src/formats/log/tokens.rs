//! Tokenizer functions that the parsers of all log styles share.

use std::borrow::Cow;

use memchr::memchr2;

use crate::formats::entry::{Members, Value};

pub fn is_unindented(line: &[u8]) -> bool {
    line.first().is_some_and(|byte| !byte.is_ascii_whitespace())
}

/// Returns the first word of `text`, and the text after the spaces that follow it.
pub fn split_word(text: &str) -> (&str, &str) {
    let length = text.bytes().position(|byte| byte <= b' ').unwrap_or(text.len());
    (&text[..length], skip_spaces(&text[length..]))
}

pub fn skip_spaces(text: &str) -> &str {
    &text[text.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count()..]
}

/// Returns the text between the quotes at the start of `text`, still escaped, and the text after them.
pub fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let mut offset = 0;
    loop {
        offset += memchr2(b'"', b'\\', inside.as_bytes().get(offset..)?)?;
        if inside.as_bytes()[offset] == b'"' {
            return Some((&inside[..offset], skip_spaces(&inside[offset + 1..])));
        }
        offset += 2;
    }
}

/// Appends a member unless `text` is empty or `-`, which logs write for a missing value.
pub fn push_member<'a>(
    members: &mut Members<'a>,
    name: &'static str,
    text: &'a str,
    create_value: fn(Cow<'a, str>) -> Value<'a>,
) {
    if !matches!(text, "" | "-") {
        members.push((name.into(), create_value(text.into())));
    }
}
