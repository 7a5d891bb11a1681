//! The syntax of object keys in the `commoncrawl` bucket.

/// The prefix of the keys of all crawls.
pub const KEY_PREFIX: &str = "crawl-data/";

/// Whether `text` is a relative path with no empty, `.` or `..` segment, which therefore stays inside a directory.
pub fn is_key(text: &str) -> bool {
    text.split('/').all(|segment| !matches!(segment, "" | "." | ".."))
}
