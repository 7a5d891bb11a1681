//! The directory below `target` that holds generated inputs and temporary files.

use std::path::{Path, PathBuf};

pub fn get_work_directory() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed")
}
