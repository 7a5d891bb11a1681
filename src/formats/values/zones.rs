//! Parses the time zone that follows a time.

use std::sync::LazyLock;

use jiff::tz::Offset;
use regex::bytes::Regex;
use rustc_hash::FxHashMap;

/// Abbreviations with one meaning, and their offsets in minutes.
#[rustfmt::skip]
const KNOWN_ZONES: [(&str, i32); 35] = [
    ("UTC", 0), ("GMT", 0), ("WET", 0), ("WEST", 60), ("CET", 60), ("CEST", 120), ("MEZ", 60), ("MESZ", 120),
    ("EET", 120), ("EEST", 180), ("SAST", 120), ("MSK", 180), ("SGT", 480), ("HKT", 480), ("AWST", 480), ("JST", 540),
    ("KST", 540), ("ACST", 570), ("ACDT", 630), ("AEST", 600), ("AEDT", 660), ("NZST", 720), ("NZDT", 780),
    ("EST", -300), ("EDT", -240), ("CDT", -300), ("MST", -420), ("MDT", -360), ("PST", -480), ("PDT", -420),
    ("AKST", -540), ("AKDT", -480), ("HST", -600), ("UT", 0), ("Z", 0),
];
/// Abbreviations that have several meanings, whose offset has changed, or that are also words.
const UNKNOWN_ZONES: &str = "ADT AET AFT ALMT AMST AMT ANAT AQTT ART AST AZOST AZOT AZST AZT BDT BNT BOT BRST BRT BST BTT \
    CAT CCT CHADT CHAST ChST CKT CLST CLT COT CST CT CVT CXT EASST EAT ECT EGST EGT ET FET FJST FJT FKST FKT FNT GALT \
    GFT GILT GST GYT HADT HAST HDT HOVT ICT IDT IOT IRDT IRKT IRST IST KGT KRAT LHDT LHST MAGT MEST MET MHT MMT MSD MT MUT MVT \
    MYT NCT NDT NFT NOVT NPT NRT NST NUT NZT OMST PET PETT PGT PHST PHT PKT PMDT PMST PT PWT PYST PYT RET SAKT SAMT SBT SCT \
    SLST SRT SST TAHT TJT TKT TLT TMT TOT TRT TVT ULAT UYST UYT UZT VET VLAT VOLT VUT WAKT WAST WAT WFT WGST WGT WIB \
    WIT WITA WST YAKT YEKT";
/// The first part of an IANA name, such as `Europe/Berlin`.
const IANA_AREAS: &str = "Africa America Antarctica Asia Atlantic Australia Etc Europe Indian Pacific US";
/// As in `+0100 CET` and `UTC +3`.
pub const MAX_ZONE_WORD_COUNT: u8 = 2;
/// MSK was UTC+4 until October 2014.
const MSK_FIRST_YEAR: i16 = 2015;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone {
    Absent,
    Known {
        offset: Offset,
        first_year: i16,
    },
    /// A zone is written, and its offset is unknown.
    Unknown,
}

fn create_zone(minutes: i32, first_year: i16) -> Zone {
    Offset::from_seconds(minutes * 60).map_or(Zone::Unknown, |offset| Zone::Known { offset, first_year })
}

/// An offset or a zone name.
struct ZoneWord<'a> {
    zone: Zone,
    is_offset: bool,
    /// Whether a log message could begin with the same word, as with `-10 credits` or `WEST gate`.
    is_ambiguous: bool,
    rest: &'a [u8],
}

/// Returns the zone that `text` begins with, and the text after it. An ambiguous word is part of the zone only if it
/// is among the first `zone_word_count` words.
#[inline]
pub fn parse_zone(text: &[u8], zone_word_count: u8) -> (Zone, &[u8]) {
    if let [b'Z', rest @ ..] = text
        && is_word_end(rest)
    {
        return (Zone::Known { offset: Offset::UTC, first_year: 1 }, rest);
    }
    let Some(first) = parse_zone_word(text, if text.starts_with(b"+") { 1 } else { 2 }) else {
        let long_name_length = if zone_word_count > 0 { measure_long_name(text) } else { None };
        return long_name_length.map_or((Zone::Absent, text), |length| (Zone::Unknown, &text[length..]));
    };
    let is_utc = matches!(text[..text.len() - first.rest.len()].trim_ascii_start(), b"GMT" | b"UTC");
    let has_second_word = is_utc || (first.is_offset && zone_word_count == MAX_ZONE_WORD_COUNT);
    match has_second_word.then(|| parse_zone_word(first.rest, if is_utc { 1 } else { 2 })).flatten() {
        // In a log whose zone is `UTC` alone, the number in `UTC -10 credits` belongs to the message.
        Some(second) if is_utc && second.is_offset && !(second.is_ambiguous && zone_word_count == 1) => {
            (second.zone, second.rest)
        }
        // Go writes the offset and then the name: `+0100 CET`.
        Some(second) if first.is_offset && (!second.is_offset || second.zone == first.zone) => {
            (first.zone, second.rest)
        }
        _ if first.is_ambiguous && zone_word_count == 0 => (Zone::Absent, text),
        _ => (first.zone, first.rest),
    }
}

/// Parses an offset or a name, which may follow spaces and may be in brackets or parentheses.
#[inline]
fn parse_zone_word(text: &[u8], min_hour_digits: usize) -> Option<ZoneWord<'_>> {
    let space_count = text.iter().take_while(|byte| **byte == b' ').count();
    let (word, closing_bracket): (_, &[u8]) = match &text[space_count..] {
        [b'[', word @ ..] => (word, b"]"),
        [b'(', word @ ..] => (word, b")"),
        word => (word, b""),
    };
    let (is_offset, (zone, rest)) = match word {
        [b'+' | b'-', ..] => (true, parse_offset(word, min_hour_digits)?),
        [b'A'..=b'Z', ..] => (false, parse_name(word)?),
        _ => return None,
    };
    let is_ambiguous = match &word[..word.len() - rest.len()] {
        _ if word.len() == text.len() => false,
        // With a leading zero or a colon, `offset` cannot be a signed number that starts the message.
        offset if is_offset => offset[1] != b'0' && !offset.contains(&b':'),
        name => closing_bracket != b")" && name.iter().all(u8::is_ascii_alphabetic),
    };
    Some(ZoneWord { zone, is_offset, is_ambiguous, rest: rest.strip_prefix(closing_bracket)? })
}

/// Returns the length of a name such as ` Pacific Standard Time` at the start of `text`.
fn measure_long_name(text: &[u8]) -> Option<usize> {
    static LONG_NAME: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?:[A-Z][A-Za-z.]+ ){1,3}(?:Standard|Daylight|Summer) Time";
        Regex::new(&format!(r"(?-u)^ +(?:{name}\b|\({name}\))")).expect("a valid pattern")
    });
    LONG_NAME.find(text).map(|name| name.end())
}

fn parse_name(text: &[u8]) -> Option<(Zone, &[u8])> {
    static ZONES: LazyLock<FxHashMap<&[u8], Zone>> = LazyLock::new(|| {
        let get_first_year = |name| if name == "MSK" { MSK_FIRST_YEAR } else { 1 };
        let known = KNOWN_ZONES.map(|(name, minutes)| (name, create_zone(minutes, get_first_year(name))));
        let unknown = UNKNOWN_ZONES.split(' ').map(|name| (name, Zone::Unknown));
        known.into_iter().chain(unknown).map(|(name, zone)| (name.as_bytes(), zone)).collect()
    });
    let (name, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    match rest {
        [b'+' | b'-', b'0'..=b'9', ..] if matches!(name, b"GMT" | b"UTC") => parse_offset(rest, 1),
        [b'/', ..] if IANA_AREAS.split(' ').any(|area| area.as_bytes() == name) => {
            let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte)).count();
            Some((Zone::Unknown, &rest[length..]))
        }
        _ => ZONES.get(name).filter(|_| is_word_end(rest)).map(|zone| (*zone, rest)),
    }
}

/// Parses `+03`, `+0530` and `+5:30`. An offset of hours alone needs `min_hour_digits`, because `-1` is a number too.
fn parse_offset(text: &[u8], min_hour_digits: usize) -> Option<(Zone, &[u8])> {
    let (sign, digits) = (if text[0] == b'-' { -1 } else { 1 }, &text[1..]);
    let digit_count = count_digits(digits);
    let (hours, minutes, rest): (_, &[u8], _) = match digits.split_at(digit_count) {
        (hours @ ([_] | [_, _]), [b':', rest @ ..]) if count_digits(rest) == 2 => (hours, &rest[..2], &rest[2..]),
        (hours_and_minutes @ [_, _, _, _], rest) => (&hours_and_minutes[..2], &hours_and_minutes[2..], rest),
        (hours, rest) if (min_hour_digits..=2).contains(&digit_count) => (hours, b"0", rest),
        _ => return None,
    };
    let [hours, minutes] =
        [hours, minutes].map(|part| part.iter().fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0')));
    let is_offset = hours <= 14 && minutes < 60 && is_word_end(rest) && !matches!(rest, [b'.', b'0'..=b'9', ..]);
    is_offset.then(|| (create_zone(sign * (hours * 60 + minutes), 1), rest))
}

#[inline]
pub fn is_word_end(rest: &[u8]) -> bool {
    !rest.first().is_some_and(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'='))
}

#[inline]
pub fn count_digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}
