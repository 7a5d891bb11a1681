//! Detects, splits and parses JSON Lines, top-level arrays and concatenated JSON values.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiter::{Jiter, JiterError, Peek};
use memchr::memchr3;
use regex::{Captures, Regex};

use super::entry::{EntryError, Members, Value};
use super::file_format::FileFormat;
use super::lines::{self, Extent};
use crate::text::decode_utf8_lossy;

const MAX_DEPTH: usize = 64;
/// Bounds memory: a parsed value takes up to 40 times the size of its text.
const MAX_VALUE_COUNT: usize = 1_000_000;
/// The field name for an entry that is not an object.
const VALUE_FIELD: &str = "value";

enum ParseError {
    Syntax(JiterError),
    TooDeep,
    TooManyValues,
}

impl From<JiterError> for ParseError {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

/// Returns the JSON format of `head`, and the offset at which the search for entries starts.
pub fn detect_format(head: &[u8], is_complete: bool) -> Option<(FileFormat, usize)> {
    let mut content =
        lines::iter_lines(head).filter(|(_, line)| !line.trim_ascii().is_empty() && !is_comment_or_fence(line));
    let (offset, first) = content.next()?;
    let start = offset + (first.len() - first.trim_ascii_start().len());
    let is_valid = |text: &[u8]| parse_entry(&decode_utf8_lossy(text), &mut Vec::new()).is_ok();
    let is_object = |line: &[u8]| line.starts_with(b"{") && is_valid(strip_trailing_comma(line.trim_ascii()));
    // Of a value that extends past the head, only the first characters can be checked.
    let starts_object = |text: &[u8]| text.starts_with(b"{") && text[1..].trim_ascii_start().starts_with(b"\"");
    let starts_value = |text: &[u8]| {
        find_value_extent(text, is_complete).map_or(starts_object(text), |value| is_valid(&text[..value.end]))
    };

    let sample_lines: Vec<&[u8]> = [first].into_iter().chain(content.map(|(_, line)| line)).take(20).collect();
    let are_objects = sample_lines.iter().filter(|line| is_object(line)).count() * 2 >= sample_lines.len()
        && !matches!(first.trim_ascii(), b"{" | [b'[', ..]);
    if are_objects
        || (sample_lines.len() > 1 && sample_lines.iter().all(|line| line.starts_with(b"[") && is_valid(line)))
    {
        return Some((FileFormat::JsonLines, offset));
    }
    let text = &head[start..];
    if text[0] == b'{' {
        return (starts_value(text) || starts_object(text)).then_some((FileFormat::JsonValues, start));
    }
    let inside = text.strip_prefix(b"[")?.trim_ascii_start();
    // Many log lines begin with a bracket, so no text may follow the array unless it contains objects.
    let is_alone = |array: Extent| is_valid(&text[..array.end]) && text[array.next..].trim_ascii().is_empty();
    let is_array =
        starts_object(inside) || find_value_extent(text, is_complete).map_or_else(|| starts_value(inside), is_alone);
    is_array.then_some((FileFormat::JsonValues, start + 1))
}

fn is_comment_or_fence(line: &[u8]) -> bool {
    line.starts_with(b"//") || lines::is_fence(line)
}

fn strip_trailing_comma(line: &[u8]) -> &[u8] {
    line.strip_suffix(b",").unwrap_or(line)
}

/// Returns the length of the whitespace, commas, closing brackets and NUL bytes at the start of `text`.
pub fn measure_separators(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_whitespace() || matches!(byte, b',' | b']' | 0)).count()
}

/// Matches brackets and quotes without validating, so that parsing can continue after an invalid value.
pub fn find_value_extent(text: &[u8], is_eof: bool) -> Option<Extent> {
    if is_comment_or_fence(text) {
        return lines::find_line_extent(text, is_eof);
    }
    let extent_to = |end| Some(Extent { end, next: end });
    let (mut offset, mut depth) = (0, 0usize);
    while let Some(&byte) = text.get(offset) {
        match byte {
            b',' | b']' | b'\n' if depth == 0 && offset > 0 => return extent_to(offset),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return extent_to(offset + 1),
            b'}' | b']' => depth -= 1,
            b'"' => loop {
                let match_offset = text.get(offset + 1..).and_then(|rest| memchr3(b'"', b'\\', b'\n', rest));
                offset = match_offset.map_or(text.len(), |match_offset| offset + 1 + match_offset);
                if text.get(offset) != Some(&b'\\') {
                    break;
                }
                offset += 1;
            },
            _ => {}
        }
        offset += 1;
    }
    extent_to(text.len()).filter(|_| is_eof)
}

/// Leaves `members` empty for a comment or a code fence.
pub fn parse_entry<'a>(text: &'a str, members: &mut Members<'a>) -> Result<(), EntryError> {
    // Concatenated files have a byte-order mark in the middle.
    let text = text.trim_ascii().trim_start_matches('\u{feff}');
    if is_comment_or_fence(text.as_bytes()) {
        return Ok(());
    }
    let text = text.strip_suffix(',').unwrap_or(text);
    let mut parser = Parser { text, jiter: Jiter::new(text.as_bytes()).with_allow_inf_nan(), value_count: 0 };
    parser.parse_root(members).map_err(|error| {
        EntryError::InvalidJson(match error {
            ParseError::Syntax(error) => {
                format!("not valid JSON: {} at byte {} of the entry", error.error_type, error.index)
            }
            ParseError::TooDeep => format!("JSON nested deeper than the limit of {MAX_DEPTH} levels"),
            ParseError::TooManyValues => {
                format!("JSON with more than the limit of {MAX_VALUE_COUNT} values in one entry")
            }
        })
    })
}

/// Replaces unpaired surrogate escapes, which JavaScript writes when it truncates a string, by U+FFFD. Returns `None`
/// if `text` has none.
pub fn replace_lone_surrogates(text: &str) -> Option<String> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("a valid pattern"));
    let replaced =
        ESCAPE.replace_all(text, |groups: &Captures| groups.get(1).map_or(&groups[0], |_| "\\ufffd").to_owned());
    (replaced != text).then(|| replaced.into_owned())
}

struct Parser<'a> {
    text: &'a str,
    jiter: Jiter<'a>,
    value_count: usize,
}

impl<'a> Parser<'a> {
    fn parse_root(&mut self, members: &mut Members<'a>) -> Result<(), ParseError> {
        match self.jiter.peek()? {
            Peek::Object => self.parse_object(members, 1)?,
            other => members.push((VALUE_FIELD.into(), self.parse_value(other, 0)?)),
        }
        if members.is_empty() {
            // `{}` is an entry too.
            members.push((VALUE_FIELD.into(), Value::List(Vec::new())));
        }
        Ok(self.jiter.finish()?)
    }

    fn parse_object(&mut self, members: &mut Members<'a>, depth: usize) -> Result<(), ParseError> {
        let text = self.text;
        let mut key = self.jiter.known_object()?.map(|key| reborrow_from_text(text, key));
        while let Some(name) = key {
            let peek = self.jiter.peek()?;
            members.push((name, self.parse_value(peek, depth)?));
            key = self.jiter.next_key()?.map(|key| reborrow_from_text(text, key));
        }
        Ok(())
    }

    fn parse_value(&mut self, peek: Peek, depth: usize) -> Result<Value<'a>, ParseError> {
        self.value_count += 1;
        Ok(match peek {
            _ if self.value_count > MAX_VALUE_COUNT => return Err(ParseError::TooManyValues),
            Peek::String => Value::String(reborrow_from_text(self.text, self.jiter.known_str()?)),
            Peek::Null => self.jiter.known_null().map(|()| Value::Null)?,
            Peek::True | Peek::False => Value::Bool(self.jiter.known_bool(peek)?),
            Peek::Object | Peek::Array if depth == MAX_DEPTH => return Err(ParseError::TooDeep),
            Peek::Object => {
                let mut members = Vec::new();
                self.parse_object(&mut members, depth + 1)?;
                Value::Object(members)
            }
            Peek::Array => {
                let (mut items, mut next) = (Vec::new(), self.jiter.known_array()?);
                while let Some(peek) = next {
                    items.push(self.parse_value(peek, depth + 1)?);
                    next = self.jiter.array_step()?;
                }
                Value::List(items)
            }
            _ => {
                let start = self.jiter.current_index();
                self.jiter.known_number_bytes(peek)?;
                match &self.text[start..self.jiter.current_index()] {
                    // Python writes these literals, which are not valid JSON numbers.
                    literal @ ("NaN" | "Infinity" | "-Infinity") => Value::Cell(literal.into()),
                    number => Value::Number(number),
                }
            }
        })
    }
}

/// Extends the lifetime of `parsed`, which jiter lends until its next call. A string without escapes is a slice of
/// `text`, and any other is copied.
#[inline]
fn reborrow_from_text<'a>(text: &'a str, parsed: &str) -> Cow<'a, str> {
    let start = parsed.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    text.get(start..start.wrapping_add(parsed.len())).map_or_else(|| parsed.to_owned().into(), Cow::Borrowed)
}
