//! Detects the [`LogFormat`] of a file from the unindented lines of its head.

use std::borrow::Cow;

use super::entries::is_entry_start;
use super::format::{LogFormat, LogStyle};
use super::terminal_codes::strip_terminal_codes;
use super::tokens::is_unindented;
use super::{access, pairs, syslog, timestamped, zone_words};
use crate::formats::lines;
use crate::text::decode_utf8_lossy;

const MAX_SAMPLE_LINE_COUNT: usize = 500;

/// Returns the format of a log whose `style` has been detected.
pub fn detect_format(style: LogStyle, head: &[u8]) -> LogFormat {
    LogFormat { style, zone_word_count: zone_words::count_zone_words(style, &sample_unindented_lines(head)) }
}

/// If `has_log_name` is set, the file name indicates a log, and fewer lines need to match.
pub fn detect_style(head: &[u8], has_log_name: bool) -> Option<LogStyle> {
    let lines = sample_unindented_lines(head);
    let matches_style = |style: LogStyle, line: &str| match style {
        LogStyle::Access => access::parse_fields(line, &mut Vec::new()).is_some(),
        LogStyle::Syslog => syslog::matches_entire_line(line) && !timestamped::has_leading_level(line),
        LogStyle::Pairs => pairs::matches_entire_line(line),
        _ => is_entry_start(style.with_any_zone(), line.as_bytes()),
    };
    let timestamped_count = lines.iter().filter(|line| matches_style(LogStyle::Timestamped, line)).count();
    // A style with under 90% of that count is never selected, so its remaining lines need no check.
    let max_mismatch_count = lines.len() - (timestamped_count * 9).div_ceil(10);
    let count_matches = |style| {
        let mismatches = lines.iter().filter(|line| !matches_style(style, line));
        lines.len() - mismatches.take(max_mismatch_count + 1).count()
    };
    let counts = [LogStyle::Access, LogStyle::Syslog, LogStyle::Timestamped, LogStyle::Pairs]
        .map(|style| (style, if style == LogStyle::Timestamped { timestamped_count } else { count_matches(style) }));
    let max_count = counts.iter().map(|(_, count)| *count).max()?;
    // A syslog line also matches `Timestamped`, so the more specific style is listed first.
    let (style, count) = counts.into_iter().find(|(_, count)| *count * 10 >= max_count * 9)?;
    let is_first_line_match = lines.first().is_some_and(|line| matches_style(style, line));
    match count {
        0 => has_log_name.then_some(LogStyle::Plain),
        _ if count * 2 > lines.len() || (is_first_line_match && (has_log_name || count * 10 > lines.len().max(10))) => {
            Some(style)
        }
        _ => has_log_name.then_some(if count * 20 > lines.len() { style } else { LogStyle::Plain }),
    }
}

/// Tries the styles that could also match a table or prose, and so need more matching lines.
pub fn detect_prefixed_style(head: &[u8], has_log_name: bool) -> Option<LogStyle> {
    let lines = sample_unindented_lines(head);
    let count_matches =
        |style: LogStyle| lines.iter().filter(|line| is_entry_start(style.with_any_zone(), line.as_bytes())).count();
    if has_log_name && count_matches(LogStyle::Epoch) * 2 > lines.len() {
        return Some(LogStyle::Epoch);
    }
    let min_line_count = if has_log_name { 1 } else { 3 };
    (lines.len() >= min_line_count && count_matches(LogStyle::Prefixed) * 10 >= lines.len() * 9)
        .then_some(LogStyle::Prefixed)
}

fn sample_unindented_lines(head: &[u8]) -> Vec<Cow<'_, str>> {
    let unindented = lines::iter_lines(head).map(|(_, line)| line).filter(|line| is_unindented(line));
    unindented.take(MAX_SAMPLE_LINE_COUNT).map(|line| strip_terminal_codes(decode_utf8_lossy(line))).collect()
}
