//! The value of `--progress`, and the output style that it resolves to.

use std::io::{IsTerminal, stderr};
use std::str::FromStr;

use indicatif::ProgressBar;

#[derive(Clone, Copy, PartialEq)]
pub enum ProgressMode {
    Auto,
    Plain,
    Json,
    None,
}

impl FromStr for ProgressMode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "plain" => Ok(Self::Plain),
            "json" => Ok(Self::Json),
            "none" => Ok(Self::None),
            _ => Err(format!("unknown progress mode {name:?}; expected auto, plain, json or none")),
        }
    }
}

/// A [`ProgressMode`] with `Auto` resolved.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputStyle {
    Bar,
    Plain,
    Json,
    Silent,
}

impl From<ProgressMode> for OutputStyle {
    fn from(mode: ProgressMode) -> Self {
        match mode {
            ProgressMode::Auto if stderr().is_terminal() && !ProgressBar::no_length().is_hidden() => Self::Bar,
            ProgressMode::Auto | ProgressMode::Plain => Self::Plain,
            ProgressMode::Json => Self::Json,
            ProgressMode::None => Self::Silent,
        }
    }
}
