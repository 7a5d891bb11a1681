//! The types of option values. Their parse errors omit the input text, which may be a misplaced secret.

use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};

use crate::node::MaxRate;

const MIN_DOCUMENTS_PER_SECOND: f64 = 0.001;
/// Low enough that adding it to an `Instant` cannot overflow.
const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 86_400);

/// An integer in `MIN..=MAX`. Digits may be separated by `_`, and `k`, `m` and `b` multiply by powers of 1,000.
#[derive(Clone, Copy)]
pub struct BoundedNumber<const MIN: u64, const MAX: u64>(pub u64);

/// Limited so that the sum of two counts fits the node's signed 64-bit integers.
pub type Count = BoundedNumber<0, { i64::MAX as u64 / 2 }>;
pub type WorkerCount = BoundedNumber<1, 1024>;

impl<const MIN: u64, const MAX: u64> FromStr for BoundedNumber<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match parse_integer(&text.trim().replace('_', "").to_ascii_lowercase()) {
            Some(number) if number < MIN => Err(format!("expected at least {MIN}")),
            Some(number) if number > MAX => Err(format!("expected at most {MAX}")),
            Some(number) => Ok(Self(number)),
            None => Err("expected an integer, such as 1000000 or 2.5m".into()),
        }
    }
}

fn parse_integer(text: &str) -> Option<u64> {
    let suffixes = [('k', 3), ('m', 6), ('b', 9)].into_iter();
    let Some((number, zero_count)) =
        suffixes.filter_map(|(suffix, count)| Some((text.strip_suffix(suffix)?, count))).next()
    else {
        return text.parse().ok();
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let is_integer = !whole.is_empty() && fraction.len() <= zero_count;
    is_integer.then(|| format!("{whole}{fraction:0<zero_count$}").parse().ok())?
}

/// A number of bytes, such as `500KB` or `5MiB`.
#[derive(Clone, Copy)]
pub struct SizeArg(pub u64);

impl FromStr for SizeArg {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes =
            text.trim().parse::<ByteSize>().ok().map(|size| size.0).filter(|bytes| (1..1 << 60).contains(bytes));
        bytes.map(Self).ok_or("expected a positive size, such as 500KB, 5MiB or 50GB")
    }
}

/// A duration such as `90s` or `2h`. A number without a unit is in seconds.
#[derive(Clone, Copy)]
pub struct DurationArg(pub Duration);

impl FromStr for DurationArg {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let duration = match text.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => text
                .parse::<Span>()
                .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())?.try_into())
                .ok(),
        };
        let duration = duration.filter(|duration| !duration.is_zero() && *duration < MAX_DURATION);
        duration.map(Self).ok_or("expected a positive duration, such as 90s, 10m or 2h")
    }
}

/// The value of `--max-minutes`.
#[derive(Clone, Copy)]
pub struct Minutes(pub f64);

impl FromStr for Minutes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let minutes = text.parse::<f64>().ok().filter(|minutes| minutes.is_finite() && *minutes >= 0.0);
        minutes.map(Self).ok_or("expected a non-negative number of minutes")
    }
}

/// The value of `--max-rate`, such as `5MB/s` or `2000/s`.
#[derive(Clone, Copy, PartialEq)]
pub struct RateArg(pub MaxRate);

impl FromStr for RateArg {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "expected a positive rate in bytes or documents per second, such as 5MB/s or 2000/s";
        let amount = text.trim().strip_suffix("/s").or(text.trim().strip_suffix("/S")).ok_or(HINT)?.replace('_', "");
        let amount = amount.trim();
        if ["Kb", "Mb", "Gb", "bit"].iter().any(|bit_unit| amount.ends_with(bit_unit)) {
            return Err("a rate in bits is not accepted; write it in bytes, such as 2.5MB/s for 20 Mbit/s");
        }
        let rate = match amount.ends_with(['b', 'B']) {
            true => amount.parse().ok().map(|SizeArg(bytes)| MaxRate::BytesPerSecond(bytes)),
            false => {
                let rate =
                    amount.parse::<f64>().ok().filter(|rate| rate.is_finite() && *rate >= MIN_DOCUMENTS_PER_SECOND);
                rate.map(MaxRate::DocumentsPerSecond)
            }
        };
        rate.map(Self).ok_or(HINT)
    }
}

/// The value of `--aws-sigv4`, in lower case.
#[derive(Clone, PartialEq)]
pub struct AwsRegion(pub String);

impl FromStr for AwsRegion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let region = text.trim().to_ascii_lowercase();
        let (name, number) = region.rsplit_once('-').unwrap_or_default();
        let is_valid = name.contains('-')
            && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
            && number.parse::<u8>().is_ok();
        is_valid.then_some(Self(region)).ok_or("expected an AWS region, such as eu-west-1")
    }
}

/// The value of `--object-source` and `--upstream`.
#[derive(Clone, Copy, PartialEq)]
pub enum SourceKind {
    S3,
    Https,
    Server,
    Local,
}

impl FromStr for SourceKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "s3" => Ok(Self::S3),
            "https" => Ok(Self::Https),
            "server" => Ok(Self::Server),
            "local" => Ok(Self::Local),
            _ => Err("expected s3, https, server or local"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rate_is_in_bytes_or_documents_and_never_ambiguous() {
        let parse_rate = |text: &str| text.parse().ok().map(|RateArg(rate)| rate);
        for (text, bytes) in [("5MB/s", 5_000_000), ("5 mb/s", 5_000_000), ("1.5KiB/s", 1536), ("900B/s", 900)] {
            assert_eq!(parse_rate(text), Some(MaxRate::BytesPerSecond(bytes)), "{text}");
        }
        for (text, rate) in [("2000/s", 2000.0), (" 2_000 /S ", 2000.0), ("0.5/s", 0.5)] {
            assert_eq!(parse_rate(text), Some(MaxRate::DocumentsPerSecond(rate)), "{text}");
        }
        for text in ["2000", "5MB", "2k/s", "20Mb/s", "20Mbit/s", "2,000/s", "0/s", "0B/s", "-1/s", "inf/s", "5/m"] {
            assert_eq!(parse_rate(text), None, "{text}");
        }
    }
}
