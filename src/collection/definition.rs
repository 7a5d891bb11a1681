//! Parses Common Crawl collection names, such as `cc-wet2024-shuffled`, and maps each to the keys of its listings.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::warc::ArchiveKind;

const FIRST_YEAR: u16 = 2014;
const FIRST_NEWS_MONTH: (u16, u8) = (2016, 8);

/// For each year from `FIRST_YEAR`, the week numbers in the names of its crawls.
const CRAWL_WEEKS: &[&[u8]] = &[
    &[10, 15, 23, 35, 41, 42, 49, 52],               // 2014
    &[6, 11, 14, 18, 22, 27, 32, 35, 40, 48],        // 2015
    &[7, 18, 22, 26, 30, 36, 40, 44, 50],            // 2016
    &[4, 9, 13, 17, 22, 26, 30, 34, 39, 43, 47, 51], // 2017
    &[5, 9, 13, 17, 22, 26, 30, 34, 39, 43, 47, 51], // 2018
    &[4, 9, 13, 18, 22, 26, 30, 35, 39, 43, 47, 51], // 2019
    &[5, 10, 16, 24, 29, 34, 40, 45, 50],            // 2020
    &[4, 10, 17, 21, 25, 31, 39, 43, 49],            // 2021
    &[5, 21, 27, 33, 40, 49],                        // 2022
    &[6, 14, 23, 40, 50],                            // 2023
    &[10, 18, 22, 26, 30, 33, 38, 42, 46, 51],       // 2024
    &[5, 8, 13, 18, 21, 26, 30, 33, 38, 43, 47, 51], // 2025
];

const NAME_HINT: &str = "the collections are a completed year since 2014 (cc-wet2024, cc-warc2024), one crawl \
    (cc-wet2025-33, cc-warc2025-33), one month of CC-NEWS (cc-news2025-01), and each of these with -shuffled";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Period {
    Year,
    Crawl { week: u8 },
    News { month: u8 },
}

/// Serialized as its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Collection {
    pub kind: ArchiveKind,
    pub is_shuffled: bool,
    year: u16,
    period: Period,
}

impl Collection {
    /// Returns the keys of the listings, oldest crawl first.
    pub(super) fn get_listing_keys(&self) -> Vec<String> {
        let (year, kind) = (self.year, if self.kind == ArchiveKind::Wet { "wet" } else { "warc" });
        let weeks = match self.period {
            Period::News { month } => return vec![format!("crawl-data/CC-NEWS/{year}/{month:02}/warc.paths.gz")],
            Period::Crawl { week } => vec![week],
            Period::Year => self.get_known_weeks().map_or_else(|| (1..=53).collect(), <[u8]>::to_vec),
        };
        weeks.iter().map(|week| format!("crawl-data/CC-MAIN-{year}-{week:02}/{kind}.paths.gz")).collect()
    }

    /// True for a year that is not in [`CRAWL_WEEKS`]. Its crawls are found by requesting the listing of every week.
    pub(super) fn needs_crawl_discovery(&self) -> bool {
        self.period == Period::Year && self.get_known_weeks().is_none()
    }

    /// Files are added to a CC-NEWS month until it ends.
    pub fn may_grow(&self) -> bool {
        matches!(self.period, Period::News { .. })
    }

    fn get_known_weeks(&self) -> Option<&'static [u8]> {
        CRAWL_WEEKS.get(usize::from(self.year - FIRST_YEAR)).copied()
    }

    fn parse(name: &str) -> Option<Self> {
        let (name, is_shuffled) = name.strip_suffix("-shuffled").map_or((name, false), |name| (name, true));
        let (series, date) = name.split_at(name.find(|character: char| character.is_ascii_digit())?);
        let (year, week_or_month) =
            date.split_once('-').map_or((date, None), |(year, week_or_month)| (year, Some(week_or_month)));
        let week_or_month =
            week_or_month.map(|week_or_month| week_or_month.parse::<u8>().ok().filter(|_| week_or_month.len() == 2));
        let year = year.parse().ok().filter(|year| (2013..=9999).contains(year))?;
        let period = match (series, week_or_month) {
            ("cc-news", Some(Some(month @ 1..=12))) if (year, month) >= FIRST_NEWS_MONTH => Period::News { month },
            ("cc-wet" | "cc-warc", Some(Some(week @ 1..=53))) => Period::Crawl { week },
            ("cc-wet" | "cc-warc", None) if year >= FIRST_YEAR => Period::Year,
            _ => return None,
        };
        Some(Self {
            kind: if series == "cc-wet" { ArchiveKind::Wet } else { ArchiveKind::Warc },
            is_shuffled,
            year,
            period,
        })
    }
}

impl FromStr for Collection {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let collection = Self::parse(&name.to_ascii_lowercase())
            .ok_or_else(|| format!("unknown collection {name:?}; {NAME_HINT}"))?;
        if collection.needs_crawl_discovery()
            && i32::from(collection.year) >= jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).year().into()
        {
            return Err(format!(
                "the year {} has not ended, so its file list is not final; {NAME_HINT}",
                collection.year
            ));
        }
        Ok(collection)
    }
}

impl fmt::Display for Collection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let series = if self.kind == ArchiveKind::Wet { "wet" } else { "warc" };
        match self.period {
            Period::Year => write!(formatter, "cc-{series}{}", self.year),
            Period::Crawl { week } => write!(formatter, "cc-{series}{}-{week:02}", self.year),
            Period::News { month } => write!(formatter, "cc-news{}-{month:02}", self.year),
        }?;
        formatter.write_str(if self.is_shuffled { "-shuffled" } else { "" })
    }
}

impl TryFrom<String> for Collection {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::parse(&name).ok_or_else(|| format!("unknown collection {name:?}"))
    }
}

impl From<Collection> for String {
    fn from(collection: Collection) -> Self {
        collection.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn collection_name_maps_to_listing_keys() {
        let list_keys = |name: &str| name.parse::<Collection>().unwrap().get_listing_keys();
        let weeks = [10, 18, 22, 26, 30, 33, 38, 42, 46, 51];
        assert_eq!(
            list_keys("cc-wet2024-shuffled"),
            weeks.map(|week| format!("crawl-data/CC-MAIN-2024-{week}/wet.paths.gz"))
        );
        assert_eq!(list_keys("cc-warc2031-05"), ["crawl-data/CC-MAIN-2031-05/warc.paths.gz"]);
        assert_eq!(list_keys("CC-NEWS2025-01"), ["crawl-data/CC-NEWS/2025/01/warc.paths.gz"]);
        for invalid_name in
            ["cc-wet2013", "cc-wet9999", "cc-wet2024-5", "cc-wet2024-54", "cc-news2025", "cc-news2025-13", "wet"]
        {
            assert!(invalid_name.parse::<Collection>().unwrap_err().contains("cc-wet2024"), "{invalid_name}");
        }
    }
}
