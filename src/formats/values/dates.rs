//! Parses dates and times with the formats of [`DATE_FORMATS`]. The result never depends on the machine's time zone.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use serde::{Deserialize, Serialize};

use self::DateOrder::{Dmy, Mdy, Ymd};
use super::zones::{MAX_ZONE_WORD_COUNT, Zone, count_digits, is_word_end, parse_zone};

/// The order of day, month and year.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

pub struct DateFormat {
    pub pattern: &'static str,
    /// Set if another format reads the same text in another order.
    pub order: Option<DateOrder>,
    /// Set if the date alone could be a number or a version, such as `1.2.24`.
    requires_seconds: bool,
}

const fn define_date(pattern: &'static str, order: Option<DateOrder>) -> DateFormat {
    DateFormat { pattern, order, requires_seconds: false }
}

const fn define_timestamp(pattern: &'static str, order: Option<DateOrder>) -> DateFormat {
    DateFormat { pattern, order, requires_seconds: true }
}

/// A weekday may precede each format, and a time and a zone may follow it.
static DATE_FORMATS: &[DateFormat] = &[
    define_date("%d/%b/%Y", None),
    define_timestamp("%b %d", None),
    define_date("%Y-%m-%d", None),
    define_date("%Y/%m/%d", None),
    define_date("%Y.%m.%d", None),
    define_date("%Y-%b-%d", None),
    define_date("%d %b %Y", None),
    define_date("%d %B %Y", None),
    define_date("%d-%b-%Y", None),
    define_date("%d-%b-%y", None),
    define_date("%b %d, %Y", None),
    define_date("%B %d, %Y", None),
    define_date("%b %d %Y", None),
    define_date("%B %d %Y", None),
    define_date("%d/%m/%Y", Some(Dmy)),
    define_date("%m/%d/%Y", Some(Mdy)),
    define_date("%d.%m.%Y", Some(Dmy)),
    define_date("%m.%d.%Y", Some(Mdy)),
    define_date("%d-%m-%Y", Some(Dmy)),
    define_date("%m-%d-%Y", Some(Mdy)),
    define_date("%d/%m/%y", Some(Dmy)),
    define_date("%m/%d/%y", Some(Mdy)),
    define_date("%y/%m/%d", Some(Ymd)),
    define_timestamp("%d.%m.%y", Some(Dmy)),
    define_timestamp("%m.%d.%y", Some(Mdy)),
    define_timestamp("%y.%m.%d", Some(Ymd)),
    define_timestamp("%d-%m-%y", Some(Dmy)),
    define_timestamp("%m-%d-%y", Some(Mdy)),
    define_timestamp("%y-%m-%d", Some(Ymd)),
    define_timestamp("%d/%m", Some(Dmy)),
    define_timestamp("%m/%d", Some(Mdy)),
    define_timestamp("%d.%m", Some(Dmy)),
    define_timestamp("%m.%d", Some(Mdy)),
    define_timestamp("%d-%m", Some(Dmy)),
    define_timestamp("%m-%d", Some(Mdy)),
    define_timestamp("%d%m%y", Some(Dmy)),
    define_timestamp("%m%d%y", Some(Mdy)),
    define_timestamp("%y%m%d", Some(Ymd)),
    // The basic format of ISO 8601, which fixes the order.
    define_timestamp("%Y%m%d", None),
    // glog, whose timestamps begin with the level's initial.
    define_timestamp("I%m%d", None),
    define_timestamp("W%m%d", None),
    define_timestamp("E%m%d", None),
    define_timestamp("F%m%d", None),
];

const MONTHS: [&[u8; 3]; 12] =
    [b"jan", b"feb", b"mar", b"apr", b"may", b"jun", b"jul", b"aug", b"sep", b"oct", b"nov", b"dec"];
const WEEKDAYS: [&[u8; 3]; 7] = [b"mon", b"tue", b"wed", b"thu", b"fri", b"sat", b"sun"];

/// The context-dependent rules for the time after a date.
#[derive(Clone, Copy)]
pub struct TimeSyntax {
    /// See [`parse_zone`].
    pub zone_word_count: u8,
    pub requires_seconds: bool,
}

/// A field value ends with its timestamp, so every word after the time belongs to the zone.
const VALUE_SYNTAX: TimeSyntax = TimeSyntax { zone_word_count: MAX_ZONE_WORD_COUNT, requires_seconds: false };

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Year {
    Full(i16),
    /// A two-digit year, stored as the corresponding year of the 21st century.
    TwoDigit(i16),
    Missing,
}

/// A date as written, before a missing year or century is filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DateParts {
    pub year: Year,
    month: i8,
    day: i8,
    time: Option<Time>,
    zone: Zone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateValue {
    Day(Date),
    /// A time without a zone, which the node interprets as UTC.
    Local(DateTime),
    Instant(Timestamp),
}

impl DateValue {
    pub fn write_json(self, out: &mut Vec<u8>) {
        const PRINTER: DateTimePrinter = DateTimePrinter::new();
        out.push(b'"');
        let result = match self {
            Self::Day(date) => PRINTER.print_date(&date, &mut *out),
            Self::Local(datetime) => PRINTER.print_datetime(&datetime, &mut *out),
            Self::Instant(timestamp) => PRINTER.print_timestamp(&timestamp, &mut *out),
        };
        result.expect("writing to a Vec cannot fail");
        out.push(b'"');
    }
}

impl DateParts {
    /// A date without a year resolves to its last occurrence up to `latest_day`.
    pub fn resolve_day(&self, latest_day: Option<Date>) -> Option<Date> {
        let with_year = |year| Date::new(year, self.month, self.day).ok();
        match self.year {
            Year::Full(year) | Year::TwoDigit(year) => with_year(year),
            Year::Missing => {
                let latest_day = latest_day?;
                (0..8)
                    .filter_map(|year_count| with_year(latest_day.year() - year_count))
                    .find(|date| *date <= latest_day)
            }
        }
    }

    /// Returns `None` if the year or the zone's offset is unknown.
    pub fn resolve(&self, latest_day: Option<Date>) -> Option<DateValue> {
        let date = self.resolve_day(latest_day)?;
        let Some(time) = self.time else { return Some(DateValue::Day(date)) };
        match self.zone {
            Zone::Absent => Some(DateValue::Local(date.to_datetime(time))),
            Zone::Known { offset, first_year } if date.year() >= first_year => {
                offset.to_timestamp(date.to_datetime(time)).ok().map(DateValue::Instant)
            }
            _ => None,
        }
    }
}

/// The fast path for ISO 8601, which needs no evidence from the column.
#[inline]
pub fn parse_iso(text: &str) -> Option<DateValue> {
    if !matches!(text.as_bytes(), [b'0'..=b'9', _, _, b'0'..=b'9', b'-', ..]) {
        return None;
    }
    let pieces = Pieces::parse(text).ok().filter(|pieces| pieces.date().year() >= 1)?;
    match (pieces.time().map(|time| pieces.date().to_datetime(time)), pieces.to_numeric_offset()) {
        (Some(datetime), Some(offset)) => offset.to_timestamp(datetime).ok().map(DateValue::Instant),
        // A zone name without an offset needs a time zone database, whose version differs between machines.
        _ if pieces.time_zone_annotation().is_some() => None,
        (Some(datetime), None) => Some(DateValue::Local(datetime)),
        (None, _) => Some(DateValue::Day(pieces.date())),
    }
}

/// Yields each valid interpretation of `text`, with its format. `order` excludes the formats of other orders.
pub fn parse_candidates(
    text: &str,
    order: Option<DateOrder>,
) -> impl Iterator<Item = (&'static DateFormat, DateParts)> {
    let (text, has_weekday) = strip_weekday(if (6..=64).contains(&text.len()) { text.as_bytes() } else { b"" });
    let formats =
        select_formats(text).filter(move |format| format.order.is_none() || order.is_none() || format.order == order);
    formats.filter_map(move |format| {
        let (mut parts, rest) = parse_prefix(format, text, has_weekday, VALUE_SYNTAX)?;
        // In a field value, an upper-case word after the time can only be a zone.
        if let [b' ', name @ ..] = rest
            && (2..=5).contains(&name.len())
            && name.iter().all(u8::is_ascii_uppercase)
            && parts.time.is_some()
        {
            parts.zone = Zone::Unknown;
        } else if !rest.is_empty() {
            return None;
        }
        parts.resolve_day(Some(Date::MAX)).map(|_| (format, parts))
    })
}

/// Returns the zone that is written in `timestamp`.
pub fn parse_timestamp_zone(timestamp: &str) -> Zone {
    parse_candidates(timestamp, None).next().map_or(Zone::Absent, |(_, parts)| parts.zone)
}

/// Returns the length of the date and time that `line` begins with.
pub fn measure_timestamp(line: &[u8], syntax: TimeSyntax) -> Option<usize> {
    // Most logs use this format, and comparing bytes is several times faster than parsing it.
    const ISO_SHAPE: &[u8; 19] = b"0000-00-00T00:00:00";
    let matches_shape = |(byte, shape): (&u8, &u8)| {
        byte == shape || (*shape == b'0' && byte.is_ascii_digit()) || (*shape, *byte) == (b'T', b' ')
    };
    if let Some((start, rest)) = line.split_first_chunk::<19>()
        && start.iter().zip(ISO_SHAPE).fold(true, |all, pair| all & matches_shape(pair))
    {
        let rest = parse_meridiem(parse_fraction(rest).1).1;
        return Some(line.len() - parse_zone(rest, syntax.zone_word_count).1.len());
    }
    let (text, has_weekday) = strip_weekday(line);
    let mut matches = select_formats(text).filter_map(|format| parse_prefix(format, text, has_weekday, syntax));
    matches.find(|(parts, _)| parts.time.is_some()).map(|(_, rest)| line.len() - rest.len())
}

/// Selects formats by the first field and the separator after it, because a failed parse allocates an error.
fn select_formats(text: &[u8]) -> impl Iterator<Item = &'static DateFormat> {
    let digit_count = count_digits(text);
    let separator = text.get(digit_count).copied().unwrap_or(0);
    let has_month_name = match digit_count {
        0 => separator.is_ascii_uppercase() && starts_with_any(text, &MONTHS),
        _ => text.get(digit_count + 1).is_some_and(u8::is_ascii_alphabetic),
    };
    let has_initial = separator.is_ascii_uppercase() && digit_count == 0 && count_digits(&text[1..]) == 4;
    let formats = if separator != 0 && (digit_count > 0 || has_month_name || has_initial) { DATE_FORMATS } else { &[] };
    formats.iter().filter(move |format| match (format.pattern.as_bytes(), digit_count) {
        ([_, b'b' | b'B', ..], 0) => has_month_name,
        ([initial, b'%', ..], 0) => has_initial && *initial == separator,
        (b"%Y%m%d", 8) | (b"%d%m%y" | b"%m%d%y" | b"%y%m%d", 6) => true,
        ([_, b'Y', expected, _, second, ..], 4)
        | ([_, b'y', expected, _, second, ..], 2)
        | ([_, b'd' | b'm', expected, _, second, ..], 1 | 2) => {
            *expected == separator && matches!(second, b'b' | b'B') == has_month_name
        }
        _ => false,
    })
}

fn parse_prefix<'a>(
    format: &DateFormat,
    text: &'a [u8],
    has_weekday: bool,
    syntax: TimeSyntax,
) -> Option<(DateParts, &'a [u8])> {
    let (fields, length) = BrokenDownTime::parse_prefix(format.pattern, text).ok()?;
    let year = match fields.year() {
        // With no year and no month name, only `03-07` is a date: `3-7` and `1.5` are not.
        None if length != 5 && text[0].is_ascii_digit() => return None,
        None => Year::Missing,
        Some(year) if format.pattern.as_bytes().contains(&b'y') => Year::TwoDigit(2000 + year % 100),
        Some(year) if year >= 1000 => Year::Full(year),
        Some(_) => return None,
    };
    let mut parts = DateParts { year, month: fields.month()?, day: fields.day()?, time: None, zone: Zone::Absent };
    let is_basic = length >= 4 && count_digits(text) >= length;
    let time_text = match &text[length..] {
        [b' ' | b'T' | b':' | b',' | b'_', rest @ ..] => rest.trim_ascii_start(),
        [b'-', rest @ ..] if year != Year::Missing => rest,
        _ => b"",
    };
    let Some((time, after_time)) = parse_time(time_text, is_basic, format.requires_seconds || syntax.requires_seconds)
    else {
        return (!format.requires_seconds).then_some((parts, &text[length..]));
    };
    let (zone, mut rest) = parse_zone(after_time, syntax.zone_word_count);
    (parts.time, parts.zone) = (Some(time), zone);
    // `date` and `ctime` write the year last: `Sat Mar  1 10:00:00 UTC 2025`.
    if year == Year::Missing && format.pattern.starts_with("%b") {
        let (zone, after_zone) = parse_zone(after_time, MAX_ZONE_WORD_COUNT);
        let word = after_zone.strip_prefix(b" ").filter(|_| has_weekday).unwrap_or_default();
        let zone_length = word.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        if let Some((year, after)) = parse_trailing_year(after_zone) {
            (parts.year, parts.zone, rest) = (year, zone, after);
        } else if let Some((year, after)) = parse_trailing_year(&word[zone_length..]) {
            (parts.year, parts.zone, rest) = (year, Zone::Unknown, after);
        }
    }
    Some((parts, rest))
}

fn parse_trailing_year(text: &[u8]) -> Option<(Year, &[u8])> {
    let (digits, rest) = text.strip_prefix(b" ")?.split_at_checked(4)?;
    let year = str::from_utf8(digits).ok()?.parse().ok().filter(|year| (1900..2100).contains(year))?;
    is_word_end(rest).then_some((Year::Full(year), rest))
}

fn parse_time(text: &[u8], allows_basic: bool, requires_seconds: bool) -> Option<(Time, &[u8])> {
    let patterns: &[&str] = match count_digits(text) {
        6 if allows_basic => &["%H%M%S"],
        1 | 2 if requires_seconds => &["%H:%M:%S"],
        1 | 2 => &["%H:%M:%S", "%H:%M"],
        _ => return None,
    };
    let (fields, length) = patterns.iter().find_map(|pattern| BrokenDownTime::parse_prefix(pattern, text).ok())?;
    let rest = &text[length..];
    let (nanoseconds, rest) = if fields.second().is_some() { parse_fraction(rest) } else { (0, rest) };
    let (added_hours, rest) = parse_meridiem(rest);
    let hour = match (fields.hour()?, added_hours) {
        (hour @ ..=12, Some(added_hours)) => hour % 12 + added_hours,
        (_, Some(0)) => return None,
        (hour, _) => hour,
    };
    Some((Time::new(hour, fields.minute()?, fields.second().unwrap_or(0), nanoseconds).ok()?, rest))
}

/// Returns nanoseconds. jiff's `%.f` accepts neither a comma nor the count of milliseconds in `10:00:00:7`.
#[inline]
fn parse_fraction(text: &[u8]) -> (i32, &[u8]) {
    let [separator @ (b'.' | b',' | b':'), rest @ ..] = text else { return (0, text) };
    let (digits, rest) = rest.split_at(count_digits(rest));
    let scale = if *separator == b':' { digits.len().max(3) } else { digits.len() };
    let value = digits.iter().take(9).fold(0, |value, digit| value * 10 + i32::from(digit - b'0'));
    if digits.is_empty() { (0, text) } else { (value * 10i32.pow(9 - scale.min(9) as u32), rest) }
}

/// Returns the hours that AM or PM adds.
#[inline]
fn parse_meridiem(text: &[u8]) -> (Option<i8>, &[u8]) {
    // Java and browsers write a narrow no-break space here.
    let word = text.strip_prefix(b" ").or_else(|| text.strip_prefix("\u{202f}".as_bytes())).unwrap_or(text);
    match word {
        [b'A', b'M', rest @ ..] | [b'a', b'm', rest @ ..] if is_word_end(rest) => (Some(0), rest),
        [b'P', b'M', rest @ ..] | [b'p', b'm', rest @ ..] if is_word_end(rest) => (Some(12), rest),
        [b'A' | b'a', b'.', b'M' | b'm', b'.', rest @ ..] => (Some(0), rest),
        [b'P' | b'p', b'.', b'M' | b'm', b'.', rest @ ..] => (Some(12), rest),
        _ => (None, text),
    }
}

fn strip_weekday(text: &[u8]) -> (&[u8], bool) {
    if !text.first().is_some_and(u8::is_ascii_uppercase) || !starts_with_any(text, &WEEKDAYS) {
        return (text, false);
    }
    let (name, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    match rest.strip_prefix(b",").unwrap_or(rest).strip_prefix(b" ") {
        Some(rest) if name.len() == 3 || name.ends_with(b"day") => (rest.trim_ascii_start(), true),
        _ => (text, false),
    }
}

fn starts_with_any(text: &[u8], names: &[&[u8; 3]]) -> bool {
    text.first_chunk::<3>().is_some_and(|start| names.contains(&&start.map(|byte| byte.to_ascii_lowercase())))
}
