//! The values of the filter options, and their parsers.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use isolang::Language;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Common Crawl's detector emits these for Bihari and Hmong, although ISO 639-3 does not have them.
const NONSTANDARD_LANGUAGE_CODES: [&str; 2] = ["bih", "blu"];
const BILLION: u32 = 1_000_000_000;

/// `code` is in lower case, as are the arguments of the other list parsers.
pub fn parse_language_code(code: &str) -> Result<String> {
    if Language::from_639_3(code).is_some() || NONSTANDARD_LANGUAGE_CODES.contains(&code) {
        return Ok(code.into());
    }
    let primary = code.split(['-', '_']).next().unwrap_or(code);
    let hint = match Language::from_639_2b(primary).or(Language::from_639_1(primary)) {
        Some(language) => format!("use {}", language.to_639_3()),
        None => "examples are eng, deu, fra, rus and zho".into(),
    };
    bail!("--language {code:?} is not a three-letter ISO 639-3 code; {hint}")
}

pub fn parse_status_pattern(pattern: &str) -> Result<String> {
    ensure!(
        matches!(pattern.as_bytes(), [b'1'..=b'9', b'0'..=b'9', b'0'..=b'9' | b'x'] | [b'1'..=b'9', b'x', b'x']),
        "--status {pattern:?} is not an HTTP status such as 200, or a class such as 3xx"
    );
    Ok(pattern.into())
}

pub fn parse_media_type_pattern(pattern: &str) -> Result<String> {
    let is_token = |text: &str| {
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$&^_.+-".contains(&byte))
    };
    ensure!(
        pattern.split_once('/').is_some_and(|(kind, subtype)| is_token(kind) && (subtype == "*" || is_token(subtype))),
        "--mime {pattern:?} is not a media type such as text/html, or a group such as text/*"
    );
    Ok(pattern.into())
}

pub fn matches_media_type_pattern(name: &str, pattern: &str) -> bool {
    pattern.strip_suffix('*').map_or(name == pattern, |prefix| name.starts_with(prefix))
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DedupeKey {
    Url,
    Content,
}

impl FromStr for DedupeKey {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "url" => Ok(Self::Url),
            "content" => Ok(Self::Content),
            _ => Err("expected url or content"),
        }
    }
}

impl fmt::Display for DedupeKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if *self == Self::Url { "url" } else { "content" })
    }
}

/// In parts per billion. An integer survives any JSON implementation unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleRate(u32);

impl SampleRate {
    pub(super) fn is_valid(self) -> bool {
        (1..=BILLION).contains(&self.0)
    }
}

impl fmt::Display for SampleRate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}%", f64::from(self.0) / f64::from(BILLION / 100))
    }
}

impl FromStr for SampleRate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().replace(',', ".");
        let (number, divisor) = text.strip_suffix('%').map_or((&*text, 1.0), |number| (number.trim_end(), 100.0));
        let parts = number.parse::<f64>().map(|number| (number / divisor * f64::from(BILLION)).round());
        let parts = parts.ok().filter(|parts| (1.0..=f64::from(BILLION)).contains(parts));
        parts.map(|parts| Self(parts as u32)).ok_or("expected a rate above 0 and up to 100%, such as 1% or 0.01")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    #[serde(rename = "parts_per_billion")]
    pub rate: SampleRate,
    pub seed: u64,
}

impl Sample {
    /// The hash does not depend on the rate, so a smaller sample is a subset of a larger one.
    pub fn contains(self, id: &str) -> bool {
        let hash = xxh3_64_with_seed(id.as_bytes(), self.seed);
        (u128::from(hash) * u128::from(BILLION)) >> 64 < u128::from(self.rate.0)
    }
}

/// A year, a month, a day or an instant, in UTC unless it has an offset. Both bounds are inclusive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimePeriod {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl TimePeriod {
    fn parse(text: &str) -> Option<Self> {
        if text.len() > "2024-01-31".len() {
            let parse_as_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
            let instant = text.parse().ok().or_else(parse_as_utc)?;
            // An instant without a fraction includes its whole second.
            let length = SignedDuration::from_nanos(if text.contains('.') { 0 } else { 999_999_999 });
            return Some(Self { first: instant, last: instant.checked_add(length).ok()? });
        }
        let (first_day, length) = match text.split(['-', '/', '.']).collect::<Vec<_>>()[..] {
            [digits] if digits.len() == "20240131".len() => (digits.parse::<Date>(), 1.day()),
            [year, ..] if year.len() != 4 => return None,
            [year] => (Date::new(year.parse().ok()?, 1, 1), 1.year()),
            [year, month] => (Date::new(year.parse().ok()?, month.parse().ok()?, 1), 1.month()),
            [year, month, day] => (Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?), 1.day()),
            _ => return None,
        };
        let (first_day, get_start) = (first_day.ok()?, |day: Date| Offset::UTC.to_timestamp(day.into()).ok());
        let last =
            first_day.checked_add(length).ok().and_then(get_start).map_or(Timestamp::MAX, |end| end - 1.nanosecond());
        Some(Self { first: get_start(first_day)?, last })
    }
}

impl FromStr for TimePeriod {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text.trim())
            .ok_or("expected a date with the year first, such as 2024, 2024-03, 2024-03-31 or 2024-03-31T12:00:00Z")
    }
}
