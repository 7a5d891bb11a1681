//! Decides for a log file whether the words after its timestamps are time zones or the start of the messages.

use std::borrow::Cow;

use super::entries::parse_entry;
use super::format::{LogFormat, LogStyle};
use super::timestamped;
use crate::formats::entry::Value;
use crate::formats::values::dates::parse_timestamp_zone;
use crate::formats::values::zones::{MAX_ZONE_WORD_COUNT, Zone};

/// The offsets of one zone differ by daylight saving time at most.
const MAX_OFFSET_RANGE_SECONDS: i32 = 3600;

/// Returns the number of zone words that follow the time in at least 90% of the `lines` that have a timestamp.
pub fn count_zone_words(style: LogStyle, lines: &[impl AsRef<str>]) -> u8 {
    if matches!(style, LogStyle::Access | LogStyle::Epoch | LogStyle::Pairs | LogStyle::Plain) {
        return 0;
    }
    let has_zone_word = |word_count: &u8| {
        let (mut zone_count, mut zoneless_count, mut numeric_offsets) = (0, 0, Vec::new());
        for line in lines {
            let extract_with = |zone_word_count| extract_timestamp(LogFormat { style, zone_word_count }, line.as_ref());
            if zoneless_count * 10 > lines.len() {
                return false;
            }
            let Some(timestamp) = extract_with(*word_count) else {
                zoneless_count += usize::from(extract_with(word_count - 1).is_some());
                continue;
            };
            // The most common zone needs no comparison.
            if *word_count == 1 && matches!(timestamp.as_bytes(), [.., b'0'..=b'9', b'Z']) {
                zone_count += 1;
                continue;
            }
            let zone = parse_timestamp_zone(&timestamp);
            let has_added_word = extract_with(word_count - 1).is_none_or(|shorter| shorter != timestamp);
            let has_zone = has_added_word || (*word_count == 1 && zone != Zone::Absent);
            *(if has_zone { &mut zone_count } else { &mut zoneless_count }) += 1;
            if let Zone::Known { offset, .. } = zone
                && has_added_word
                && timestamp.ends_with(|last: char| last.is_ascii_digit())
            {
                numeric_offsets.push(offset.seconds());
            }
        }
        // Signed numbers that vary from line to line, as in `-12 degrees` and `+10 points`, are quantities.
        numeric_offsets.sort_unstable();
        let are_quantities = numeric_offsets.len() * 2 > zone_count
            && numeric_offsets[numeric_offsets.len() - 1] - numeric_offsets[0] > MAX_OFFSET_RANGE_SECONDS;
        zone_count > 0 && zone_count >= zoneless_count * 9 && !are_quantities
    };
    (1..=MAX_ZONE_WORD_COUNT).take_while(has_zone_word).last().unwrap_or(0)
}

fn extract_timestamp(format: LogFormat, line: &str) -> Option<Cow<'_, str>> {
    if format.style != LogStyle::Syslog {
        return timestamped::extract_timestamp(format, line.trim_ascii_end());
    }
    let mut members = Vec::new();
    parse_entry(format, line, &mut members);
    match members.into_iter().next()? {
        (name, Value::Cell(timestamp)) if name == "timestamp" => Some(timestamp),
        _ => None,
    }
}
