//! Resolves the options that control requests: the worker count, `--bulk-size` and `--patience`.

use crate::cli::exit::UsageError;
use crate::cli::settings::Settings;
use crate::cli::values::{DurationArg, SizeArg, WorkerCount};
use crate::retry::RetryPolicy;
use crate::sinks::BulkOptions;

pub fn resolve_bulk_options(
    settings: &Settings,
    worker_count: Option<WorkerCount>,
    bulk_size: Option<SizeArg>,
) -> Result<BulkOptions, UsageError> {
    let worker_count = settings.resolve(worker_count, "WORKER_AMOUNT")?.map(|count| count.0 as usize);
    Ok(BulkOptions { worker_count, bulk_bytes: bulk_size.map(|size| size.0) })
}

pub fn build_retry_policy(stall_timeout: Option<DurationArg>) -> RetryPolicy {
    RetryPolicy::new(stall_timeout.map(|timeout| timeout.0))
}
