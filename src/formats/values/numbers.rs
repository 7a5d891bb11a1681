//! Parses numbers with a decimal point or comma and optional thousands separators.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Long(i64),
    Double(f64),
}

impl Number {
    /// Also converts `12.0` and `1.2e1`, within the range in which a double represents every integer.
    pub fn to_integer(self) -> Option<i64> {
        match self {
            Self::Long(integer) => Some(integer),
            Self::Double(value) => (value.fract() == 0.0 && value.abs() < 9e15).then_some(value as i64),
        }
    }
}

/// Whether `text` is digits that a `long` would not preserve: `007`, `+46701234567`, or a value out of range.
pub fn is_identifier(text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_lossy =
        text.starts_with('+') && digits.len() > 6 || has_leading_zero(digits) || text.parse::<i64>().is_err();
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) && is_lossy
}

fn has_leading_zero(digits: &str) -> bool {
    matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..])
}

pub fn parse_number(text: &str, decimal_comma: bool) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') || has_leading_zero(unsigned) {
        return None;
    }
    if unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.parse().ok().filter(|_| !text.starts_with('+') || !is_identifier(text)).map(Number::Long);
    }
    // Rejects timestamps and words before the slower checks.
    let is_foreign =
        |byte: u8| byte.is_ascii() && !matches!(byte, b'0'..=b'9' | b'+'..=b'.' | b' ' | b'\'' | b'e' | b'E');
    if unsigned.bytes().any(is_foreign) {
        return None;
    }
    let (decimal_mark, group_separator) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let (integer, fraction) =
        unsigned.split_once(decimal_mark).map_or((unsigned, None), |(integer, fraction)| (integer, Some(fraction)));
    let is_group_separator =
        |character: char| character == group_separator || matches!(character, '\u{a0}' | '\u{202f}' | '\'' | ' ');
    if fraction == Some("") {
        return None;
    }
    if !integer.contains(is_group_separator) {
        return if decimal_comma { parse_double(&text.replace(',', ".")) } else { parse_double(text) };
    }
    let mut groups = integer.split(is_group_separator);
    let is_grouped = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && first != "0")
        && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    // `555 123 456` may be a telephone number.
    let is_ambiguous = integer.contains(' ') && fraction.is_none();
    if !is_grouped || is_ambiguous || fraction.is_some_and(|fraction| fraction.contains(is_group_separator)) {
        return None;
    }
    parse_number(&text.replace(is_group_separator, ""), decimal_comma)
}

fn parse_double(text: &str) -> Option<Number> {
    // With no point and no sign, `123e45` is more often a hash than a number.
    let is_hash = text.bytes().all(|byte| byte.is_ascii_alphanumeric()) && text.len() > 4;
    text.parse::<f64>().ok().filter(|value| value.is_finite() && !is_hash).map(Number::Double)
}

/// Converts a syntactically valid JSON number. Returns `None` if it is out of range.
pub fn parse_json_number(text: &str) -> Option<Number> {
    match text.parse() {
        Ok(integer) => Some(Number::Long(integer)),
        Err(_) if is_identifier(text) => None,
        Err(_) => text.parse::<f64>().ok().filter(|value| value.is_finite()).map(Number::Double),
    }
}
