//! Finds line boundaries, and defines the [`Extent`] that the boundary function of every format returns.

use memchr::{memchr_iter, memchr2, memrchr};

/// A crash or `copytruncate` leaves a run of NUL in a file. Inside a line, a shorter run is treated as value padding.
const MIN_NUL_RUN_BYTES: usize = 32;

/// The first entry of a text is `text[..end]`, and the second begins at `next` or later. A `find_*_extent` function
/// returns `None` if it needs more text, which never happens if its `is_eof` parameter is set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub end: usize,
    pub next: usize,
}

/// A run of NUL also ends a line. At the start of a line it yields an empty line, which every format skips.
pub fn find_line_extent(text: &[u8], is_eof: bool) -> Option<Extent> {
    let mut next = 0;
    while let Some(offset) = memchr2(b'\n', 0, &text[next..]).map(|match_offset| next + match_offset) {
        if text[offset] == b'\n' {
            return Some(Extent { end: offset - usize::from(text[..offset].ends_with(b"\r")), next: offset + 1 });
        }
        next = offset + count_leading_nuls(&text[offset..]);
        if offset == 0 || next - offset >= MIN_NUL_RUN_BYTES {
            return Some(Extent { end: offset, next });
        }
    }
    is_eof.then(|| Extent { end: text.len() - usize::from(text.ends_with(b"\r")), next: text.len() })
}

pub fn count_leading_nuls(text: &[u8]) -> usize {
    text.iter().position(|byte| *byte != 0).unwrap_or(text.len())
}

/// Yields the offset and the text of each line, without its line end.
pub fn iter_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        let extent = find_line_extent(&text[start..], true).filter(|extent| extent.next > 0)?;
        next += extent.next;
        Some((start, &text[start..start + extent.end]))
    })
}

pub fn count_line_feeds(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

/// Returns `text` up to and including its last LF.
pub fn trim_partial_line(text: &[u8]) -> &[u8] {
    &text[..memrchr(b'\n', text).map_or(0, |offset| offset + 1)]
}

/// Whether `line` is a Markdown code fence, which often surrounds data that was copied from a web page.
pub fn is_fence(line: &[u8]) -> bool {
    line.starts_with(b"```")
}
