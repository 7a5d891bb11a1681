//! Recognises booleans, IP addresses and placeholders for missing values in text.

use std::net::IpAddr;

use super::{dates, numbers};

/// Common notations for a missing value, which are ignored when a type is inferred.
const PLACEHOLDERS: [&str; 13] =
    ["", "-", "?", "n/a", "na", "nan", "null", "none", "nil", "inf", "-inf", "infinity", "-infinity"];

/// Whether `cell` is a number, a date or an IP address in any locale, which a column name rarely is.
pub fn is_number_date_or_address(cell: &str) -> bool {
    [false, true].into_iter().any(|decimal_comma| numbers::parse_number(cell, decimal_comma).is_some())
        || dates::parse_iso(cell).is_some()
        || dates::parse_candidates(cell, None).next().is_some()
        || is_ip_address(cell)
}

pub fn is_ip_address(text: &str) -> bool {
    // The parser is slow to reject other text.
    let is_separator = |byte: u8| matches!(byte, b'.' | b':');
    text.bytes().all(|byte| byte.is_ascii_hexdigit() || is_separator(byte))
        && text.bytes().any(is_separator)
        && text.parse::<IpAddr>().is_ok()
}

pub fn parse_boolean(text: &str) -> Option<bool> {
    [true, false].into_iter().find(|value| text.eq_ignore_ascii_case(if *value { "true" } else { "false" }))
}

/// Whether `text` denotes a missing value, or is a spreadsheet error such as `#DIV/0!`.
pub fn is_placeholder(text: &str) -> bool {
    (text.starts_with('#') && text.ends_with(['!', '?', 'A']))
        || PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(text))
}
