//! Queries the free space of a local file system.

use std::path::Path;

/// Returns the bytes that this user can write at `path`, which need not exist yet. Returns `None` if the file system
/// reports no size.
pub fn get_free_bytes(path: &Path) -> Option<u64> {
    let statistics = path.ancestors().find_map(|path| rustix::fs::statvfs(path).ok())?;
    (statistics.f_blocks > 0).then(|| statistics.f_bavail.saturating_mul(statistics.f_frsize))
}
