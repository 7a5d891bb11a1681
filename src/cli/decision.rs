//! The JSON that a command prints when its estimated duration exceeds `--max-minutes`: the estimate, and the command
//! lines with which the user can continue.

use anyhow::Result;
use serde_json::{Value, json};

use super::argv::format_command_line;
use super::output::print_line;
use super::settings::Settings;
use crate::estimate::EstimateExceeded;

/// Builds one element of `options`. Its command is the current one without `removed_options` and with `added_args`.
pub fn build_alternative(
    settings: &Settings,
    id: &str,
    description: &str,
    removed_options: &[&str],
    added_args: &[String],
) -> Value {
    let command = format_command_line(&settings.args, removed_options, added_args);
    json!({"id": id, "description": description, "command": command})
}

/// `extra_alternative` is appended to the two that every command has.
pub fn print_decision(
    settings: &Settings,
    exceeded: &EstimateExceeded,
    extra_alternative: Option<Value>,
) -> Result<()> {
    let EstimateExceeded { max_minutes, estimate } = exceeded;
    let time_limit_args = ["--time-limit".into(), format!("{}s", (max_minutes * 60.0).ceil().max(1.0))];
    let mut alternatives = vec![
        build_alternative(settings, "proceed", "run to completion, with no time limit", &["--max-minutes"], &[]),
        build_alternative(
            settings,
            "time-limit",
            "stop at the time limit; the same command resumes the run",
            &["--max-minutes", "--time-limit"],
            &time_limit_args,
        ),
    ];
    alternatives.extend(extra_alternative);
    let reason = "the estimate is over --max-minutes";
    Ok(print_line(
        json!({"reason": reason, "max_minutes": max_minutes, "estimate": estimate, "options": alternatives}),
    )?)
}

/// Also offers a `--doc-total` that fits into `--max-minutes`.
pub fn print_smaller_target_decision(
    settings: &Settings,
    exceeded: &EstimateExceeded,
    document_count: u64,
) -> Result<()> {
    let smaller_target = build_alternative(
        settings,
        "smaller",
        "add only as many documents as --max-minutes allows",
        &["--doc-delta", "--doc-total", "--target-size", "--max-minutes"],
        &["--doc-total".into(), document_count.to_string()],
    );
    print_decision(settings, exceeded, Some(smaller_target))
}
