//! Polling with a timeout.

use std::time::{Duration, Instant};

/// Long enough that only a deadlock reaches it, even on a loaded host.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(180);

/// Polls `condition` every 10 ms, and panics with `description` after `TEST_TIMEOUT`.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TEST_TIMEOUT, "timed out after {TEST_TIMEOUT:?} waiting until {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
