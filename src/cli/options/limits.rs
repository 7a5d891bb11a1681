//! `--time-limit` and `--max-minutes`, which limit the duration of a run.

use crate::cli::values::{DurationArg, Minutes};

pub struct LimitArguments {
    pub time_limit: Option<DurationArg>,
    pub max_minutes: Option<Minutes>,
}

impl LimitArguments {
    /// Returns `None` if `--max-minutes` is absent or 0.
    pub fn get_max_minutes(&self) -> Option<f64> {
        self.max_minutes.map(|minutes| minutes.0).filter(|minutes| *minutes > 0.0)
    }
}
