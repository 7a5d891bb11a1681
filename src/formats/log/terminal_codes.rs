//! Removes the ANSI color codes and no-break spaces of a log that was captured from a terminal or a web page.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr, memchr2};
use regex::Regex;

/// Whether the first 64 bytes of `line` may contain a color code or a no-break space.
pub fn has_terminal_codes(line: &[u8]) -> bool {
    memchr2(0x1b, 0xc2, &line[..line.len().min(64)]).is_some()
}

pub fn strip_terminal_codes(entry: Cow<'_, str>) -> Cow<'_, str> {
    static COLOR_CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*[mK]").expect("a valid pattern"));
    if !has_terminal_codes(entry.as_bytes()) && memchr(0x1b, entry.as_bytes()).is_none() {
        return entry;
    }
    COLOR_CODE.replace_all(&entry, "").replace('\u{a0}', " ").into()
}
