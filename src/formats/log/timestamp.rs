//! Finds the end of a log line's timestamp, and parses Unix times. The encoder converts all other timestamps.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use regex::bytes::Regex;

use crate::formats::values::dates::{TimeSyntax, measure_timestamp};

/// Returns the length of the timestamp at the start of `line`.
pub fn measure_log_timestamp(line: &[u8], syntax: TimeSyntax) -> Option<usize> {
    let length = measure_timestamp(line, syntax)?;
    Some(length + measure_postgres_zone(&line[length..]).unwrap_or(0))
}

/// PostgreSQL writes the zone, whatever its name, before the process id: ` XYZ [77] user@db LOG:  message`.
fn measure_postgres_zone(text: &[u8]) -> Option<usize> {
    static PROCESS_AND_SEVERITY: LazyLock<Regex> = LazyLock::new(|| {
        let severity = "LOG|ERROR|FATAL|PANIC|WARNING|NOTICE|DETAIL|HINT|STATEMENT|CONTEXT";
        Regex::new(&format!(r"(?-u)^ \[\d+\] (?:\S+ )?(?:{severity}):  ")).expect("a valid pattern")
    });
    let length = 1 + text.strip_prefix(b" ")?.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    let rest = &text[length..];
    ((4..=6).contains(&length) && rest.starts_with(b" [") && PROCESS_AND_SEVERITY.is_match(rest)).then_some(length)
}

/// Parses a Unix time of the years 2001 to 2033, in seconds or milliseconds, and returns it with its length.
pub fn parse_unix_time(text: &[u8]) -> Option<(Timestamp, usize)> {
    match text.iter().take_while(|byte| byte.is_ascii_digit()).count() {
        10 if text[0] == b'1' => {
            let (fields, length) = BrokenDownTime::parse_prefix("%s%.f", text).ok()?;
            Some((fields.to_timestamp().ok()?, length))
        }
        13 if text[0] == b'1' => {
            Some((Timestamp::from_millisecond(str::from_utf8(&text[..13]).ok()?.parse().ok()?).ok()?, 13))
        }
        _ => None,
    }
}

/// Inside a line, a number is a Unix time only if its date follows it: `1117838570 2005.06.03`.
pub fn parse_dated_unix_time(text: &[u8]) -> Option<(Timestamp, usize)> {
    let (time, length) = parse_unix_time(text)?;
    let rest = text[length..].strip_prefix(b" ")?;
    let mut dates = ["%Y.%m.%d", "%Y-%m-%d", "%Y/%m/%d"].into_iter();
    let date = dates.find_map(|pattern| BrokenDownTime::parse_prefix(pattern, rest).ok()?.0.to_date().ok())?;
    // The date may be in any zone.
    (Offset::UTC.to_datetime(time).date().duration_since(date).abs().as_hours() <= 24).then_some((time, length))
}
