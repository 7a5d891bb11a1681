//! Logs a plan's ignored files, invalid files and scan warnings.

use super::sync_plan::SyncPlan;
use super::walk::{IgnoredCount, IgnoredCounts};
use crate::autoindex::model::{FileRecords, summarize_notes};
use crate::progress::{Counter, Progress};

/// The maximum number of messages that one call of [`log_warnings`] logs. The remainder is only counted.
const MAX_WARNING_COUNT: usize = 20;

/// Logs each secret file and the number of ignored entries for each reason, and adds the sum to `files_ignored`.
pub fn report_ignored_files(ignored_counts: &IgnoredCounts, files: &FileRecords, progress: &Progress) {
    let secret_files = files.iter().filter_map(|(path, file)| Some((path, file.get_secret_reason()?)));
    log_warnings(
        secret_files.clone().map(|(path, reason)| format!("ignored {path}: {reason}; --include overrides this")),
    );
    let secret_count = IgnoredCount { file_count: secret_files.count() as u64, directory_count: 0 };
    let mut counts: Vec<_> = ignored_counts.iter().map(|(reason, count)| (reason.get_description(), *count)).collect();
    counts.extend((secret_count.file_count > 0).then_some(("keys or credentials", secret_count)));
    if !counts.is_empty() {
        let parts: Vec<_> =
            counts.iter().map(|(reason, count)| format!("{} ({reason})", format_ignored_count(*count))).collect();
        log::info!("ignored {}", parts.join(", "));
    }
    progress.add_to_counter(
        Counter::FilesIgnored,
        counts.iter().map(|(_, count)| count.file_count + count.directory_count).sum(),
    );
}

/// Returns a text such as "2 files and 1 directory".
fn format_ignored_count(IgnoredCount { file_count, directory_count }: IgnoredCount) -> String {
    let counts = [(file_count, "file", "files"), (directory_count, "directory", "directories")];
    let parts = (counts.into_iter().filter(|(count, ..)| *count > 0))
        .map(|(count, singular, plural)| format!("{count} {}", if count == 1 { singular } else { plural }));
    parts.collect::<Vec<_>>().join(" and ")
}

pub fn log_plan_warnings(plan: &SyncPlan) {
    let invalid_files =
        plan.files.iter().filter_map(|(path, file)| Some(format!("junk: {path}: {}", file.get_invalid_reason()?)));
    let unreadable_files = (plan.read_failures.iter())
        .map(|(path, reason)| format!("{path} {reason}; it keeps its documents until it is removed or excluded"));
    log_warnings(invalid_files.chain(unreadable_files));
    let stale_paths = plan.changes.keys().filter(|path| plan.is_stale(path));
    log_warnings(summarize_notes(stale_paths.filter_map(|path| plan.files.get(path))));
}

fn log_warnings(mut messages: impl Iterator<Item = String>) {
    messages.by_ref().take(MAX_WARNING_COUNT).for_each(|message| log::warn!("{message}"));
    if let omitted_count @ 1.. = messages.count() {
        log::warn!("{omitted_count} similar warnings are omitted; see autoindex map");
    }
}
