//! Spawns named threads. A failure is an error that names the operating system's limit, never a panic.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{Builder, Scope};

use anyhow::anyhow;

#[derive(Debug, thiserror::Error)]
#[error(
    "cannot start a thread: {0}. Raise the process limit (`ulimit -u`, or the container's pids.max), or lower \
     --worker-amount and RAYON_NUM_THREADS"
)]
pub struct ThreadLimitError(String);

impl ThreadLimitError {
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// The thread is detached.
pub fn spawn_thread(name: &str, task: impl FnOnce() + Send + 'static) -> Result<(), ThreadLimitError> {
    Builder::new().name(name.into()).spawn(task).map(drop).map_err(ThreadLimitError::new)
}

pub fn spawn_scoped_thread<'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: &str,
    task: impl FnOnce() + Send + 'scope,
) -> Result<(), ThreadLimitError> {
    Builder::new().name(name.into()).spawn_scoped(scope, task).map(drop).map_err(ThreadLimitError::new)
}

/// Recognises the panics of libraries that cannot spawn a thread:
/// the S3 client for a timeout, rayon for its implicit pool.
pub fn find_thread_limit_error(panic_payload: &(dyn Any + Send)) -> Option<ThreadLimitError> {
    let message = panic_payload.downcast_ref::<String>()?;
    let prefixes = ["failed to spawn thread", "The global thread pool has not been initialized"];
    prefixes
        .iter()
        .any(|prefix| message.starts_with(prefix))
        .then(|| ThreadLimitError::new("the operating system rejected the request"))
}

/// Runs `task`, and converts a panic to an error.
pub fn catch_panic<T>(task: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(task)).unwrap_or_else(|payload| {
        Err(find_thread_limit_error(&*payload).map_or_else(|| anyhow!("a thread panicked; this is a bug"), Into::into))
    })
}
