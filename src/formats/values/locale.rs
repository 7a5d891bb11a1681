//! The date order and decimal mark of each column of a file, and the conversions that depend on them.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::dates::{self, DateOrder, DateValue, Year};
use super::numbers::{self, Number};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ValueLocale {
    /// By field path. A column that is absent has the default locale.
    pub(in crate::formats) columns: BTreeMap<String, ColumnLocale>,
    /// Semicolons or a column of decimal commas suggest that `1.250` may be 1250, so a point needs evidence too.
    pub(in crate::formats) is_point_ambiguous: bool,
    /// Set if dates have no year. They are assigned to the twelve months up to this day.
    pub(in crate::formats) latest_day: Option<Date>,
    /// The earliest date without a year in the sample.
    pub(in crate::formats) earliest_day: Option<Date>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnLocale {
    pub date_order: Option<DateOrderEvidence>,
    /// The order that the other logs of the rotation series show. Set only if `date_order` is ambiguous.
    pub shared_date_order: Option<DateOrder>,
    /// Two-digit years are read as 2000 to this year. If `None`, they are not read.
    pub max_two_digit_year: Option<i16>,
    pub decimal_mark: Option<DecimalMark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DateOrderEvidence {
    /// The format with its fields masked, such as `%_/%_/%Y`.
    pub notation: String,
    /// The orders under which every sampled value is valid. The column is ambiguous unless there is exactly one.
    pub orders: Vec<DateOrder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
    /// Only unambiguous numbers are parsed.
    Mixed,
}

/// Why a date or a number is kept as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ambiguity {
    DateOrder,
    Year,
    Zone,
    DecimalMark,
}

impl Ambiguity {
    pub fn describe(self) -> &'static str {
        match self {
            Self::DateOrder => "day and month (or year) are in an ambiguous order; write dates as 2025-01-31",
            Self::Year => "the century cannot be determined; write years with four digits",
            Self::Zone => "the zone's name is unknown or ambiguous; write it as an offset, such as +0530",
            Self::DecimalMark => {
                "the separator may be a decimal mark or a thousands separator; omit thousands separators"
            }
        }
    }
}

impl DateOrderEvidence {
    pub fn get_order(&self) -> Option<DateOrder> {
        if let [order] = self.orders[..] { Some(order) } else { None }
    }
}

impl ColumnLocale {
    /// Returns the column's date order, `Ok(None)` if its sample has no date that depends on one.
    fn get_date_order(&self) -> Result<Option<DateOrder>, Ambiguity> {
        let Some(evidence) = &self.date_order else { return Ok(None) };
        evidence.get_order().or(self.shared_date_order).map(Some).ok_or(Ambiguity::DateOrder)
    }
}

impl ValueLocale {
    /// Returns the locale for appended text, or `None` if `later` parses any earlier value differently.
    pub fn extend_for_append(&self, later: &Self) -> Option<Self> {
        let mut continued = later.clone();
        for (path, column) in &mut continued.columns {
            column.shared_date_order = self.columns.get(path).and_then(|earlier| earlier.shared_date_order);
        }
        let keeps_years = match (self.latest_day, later.latest_day) {
            (None, None) => true,
            (Some(earlier), Some(later)) => {
                earlier == later || (earlier < later && self.earliest_day > Some(later.saturating_sub(1.year())))
            }
            _ => false,
        };
        (keeps_years && self.columns == continued.columns && self.is_point_ambiguous == later.is_point_ambiguous)
            .then_some(continued)
    }

    /// Whether no value depends on a column's locale, and dates with no year get the same years as in `other`.
    pub fn is_locale_independent(&self, other: &Self) -> bool {
        self.columns.is_empty() && !self.is_point_ambiguous && self.latest_day == other.latest_day
    }

    /// Returns a warning for each column whose date order is unknown.
    pub(in crate::formats) fn describe_date_orders(&self) -> impl Iterator<Item = String> {
        let ambiguous = self.columns.iter().filter(|(_, column)| column.get_date_order().is_err());
        ambiguous.map(|(path, _)| format!("{path} is kept as text: {}", Ambiguity::DateOrder.describe()))
    }

    /// Returns `Err(None)` if `text` is no number in the column at `path`.
    pub(in crate::formats) fn parse_number(&self, path: &str, text: &str) -> Result<Number, Option<Ambiguity>> {
        let [with_point, with_comma] =
            [false, true].map(|decimal_comma| move || numbers::parse_number(text, decimal_comma));
        let parse_unambiguous = || match (with_point(), with_comma()) {
            (Some(one), Some(other)) if one != other => Err(Some(Ambiguity::DecimalMark)),
            (one, other) => one.or(other).ok_or(None),
        };
        match self.columns.get(path).and_then(|column| column.decimal_mark) {
            Some(DecimalMark::Point) => with_point().ok_or(None),
            Some(DecimalMark::Comma) => with_comma().ok_or(None),
            Some(DecimalMark::Mixed) => parse_unambiguous(),
            None if self.is_point_ambiguous => parse_unambiguous(),
            None => match with_point().ok_or(None)? {
                Number::Long(_) if text.as_bytes().contains(&b',') => parse_unambiguous(),
                number => Ok(number),
            },
        }
    }

    /// Returns `Err(None)` if `text` is no date in the column at `path`.
    #[inline]
    pub(in crate::formats) fn parse_date(&self, path: &str, text: &str) -> Result<DateValue, Option<Ambiguity>> {
        dates::parse_iso(text).map_or_else(|| self.parse_local_date(path, text), Ok)
    }

    fn parse_local_date(&self, path: &str, text: &str) -> Result<DateValue, Option<Ambiguity>> {
        let column = self.columns.get(path);
        let order = column.map_or(Ok(None), ColumnLocale::get_date_order);
        let mut candidates = dates::parse_candidates(text, order.unwrap_or(None));
        let (format, parts) = candidates.next().ok_or(None)?;
        if format.order.is_some() && order?.is_none() && candidates.any(|(_, other)| other != parts) {
            return Err(Some(Ambiguity::DateOrder));
        }
        match parts.year {
            Year::TwoDigit(year) if column.and_then(|column| column.max_two_digit_year) < Some(year) => {
                Err(Some(Ambiguity::Year))
            }
            _ => parts.resolve(self.latest_day).ok_or(Some(Ambiguity::Zone)),
        }
    }
}
