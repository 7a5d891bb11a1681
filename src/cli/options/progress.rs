//! Resolves `--progress` and `--quiet` to a [`ProgressMode`].

use std::path::PathBuf;

use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::settings::Settings;
use crate::cli::values::DurationArg;
use crate::progress::ProgressMode;

pub struct ProgressArguments {
    pub progress: Option<ProgressMode>,
    pub progress_interval: Option<DurationArg>,
    pub quiet: bool,
    pub metrics_file: Option<PathBuf>,
}

impl ProgressArguments {
    pub fn resolve_mode(&self, settings: &Settings) -> Result<ProgressMode, UsageError> {
        match (self.quiet, self.progress) {
            (true, Some(ProgressMode::Plain | ProgressMode::Json)) => {
                fail_with_usage_error("--quiet cannot be combined with --progress plain or --progress json")
            }
            (true, _) => Ok(ProgressMode::None),
            (false, flag_value) => Ok(settings.resolve(flag_value, "PROGRESS")?.unwrap_or(ProgressMode::Auto)),
        }
    }
}
