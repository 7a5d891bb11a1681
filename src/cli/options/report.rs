//! Resolves `--report`.

use serde_json::json;

use crate::cli::argv::format_command_line;
use crate::cli::exit::UsageError;
use crate::cli::settings::Settings;
use crate::report::{ReportPath, ReportWriter};
use crate::state_store::TargetRequest;

pub struct ReportArguments {
    pub report_paths: Vec<ReportPath>,
}

impl ReportArguments {
    /// A dry run writes no report.
    pub fn resolve(
        self,
        settings: &Settings,
        request: TargetRequest,
        is_dry_run: bool,
    ) -> Result<ReportWriter, UsageError> {
        let writer = ReportWriter::new(if is_dry_run { &[] } else { &self.report_paths })?;
        writer.update_details(|details| {
            details.options =
                json!({"command_line": format_command_line(&settings.args, &[], &[]), "request": request});
        });
        Ok(writer)
    }
}
