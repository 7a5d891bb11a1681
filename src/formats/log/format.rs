//! The line layout of a log file, as the journal stores it.

use serde::{Deserialize, Serialize};

use crate::formats::values::zones::MAX_ZONE_WORD_COUNT;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogStyle {
    Access,
    Syslog,
    /// A timestamp, an optional level, and a message.
    #[serde(rename = "stamped")]
    Timestamped,
    /// As `Timestamped`, with up to three words before the timestamp.
    Prefixed,
    /// As `Timestamped`, with a Unix time.
    Epoch,
    /// Only `key=value` pairs (logfmt).
    Pairs,
    /// Lines of no known layout, in a file whose name indicates a log.
    Plain,
}

impl LogStyle {
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Access => Some("access"),
            Self::Syslog => Some("syslog"),
            Self::Timestamped | Self::Prefixed | Self::Epoch => Some("timestamped"),
            Self::Plain => Some("plain"),
            Self::Pairs => None,
        }
    }

    /// Returns the format that style detection uses, which accepts every zone word.
    pub(super) fn with_any_zone(self) -> LogFormat {
        LogFormat { style: self, zone_word_count: MAX_ZONE_WORD_COUNT }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredLogFormat", into = "StoredLogFormat")]
pub struct LogFormat {
    pub style: LogStyle,
    /// The number of words after the time that are read as its zone even if a message could begin with them.
    pub zone_word_count: u8,
}

/// The journal stores only the style if `zone_word_count` is 0.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredLogFormat {
    Style(LogStyle),
    WithZone { style: LogStyle, zone_word_count: u8 },
}

impl From<StoredLogFormat> for LogFormat {
    fn from(stored: StoredLogFormat) -> Self {
        match stored {
            StoredLogFormat::Style(style) => Self { style, zone_word_count: 0 },
            StoredLogFormat::WithZone { style, zone_word_count } => Self { style, zone_word_count },
        }
    }
}

impl From<LogFormat> for StoredLogFormat {
    fn from(LogFormat { style, zone_word_count }: LogFormat) -> Self {
        if zone_word_count == 0 { Self::Style(style) } else { Self::WithZone { style, zone_word_count } }
    }
}
