//! Detects, splits and parses logs. An entry is a line in the file's style, with its continuation lines.

mod access;
mod detect;
mod entries;
mod format;
mod pairs;
mod syslog;
mod terminal_codes;
mod timestamp;
mod timestamped;
mod tokens;
mod zone_words;

pub use detect::{detect_format, detect_prefixed_style, detect_style};
pub use entries::{find_entry_extent, find_last_entry_start, parse_entry};
pub use format::{LogFormat, LogStyle};
pub use terminal_codes::strip_terminal_codes;
