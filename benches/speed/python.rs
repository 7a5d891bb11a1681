//! Virtual environments for the Python programs that the binary is compared with.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::measure::time_command;
use crate::work_directory::get_work_directory;

/// Installs `packages` into the environment `name` once, and returns the path of its interpreter.
pub fn prepare_python(name: &str, packages: &[&str]) -> PathBuf {
    let directory = get_work_directory().join(name);
    if !directory.join("installed").exists() {
        time_command(Command::new("python3").args(["-m", "venv"]).arg(&directory));
        time_command(Command::new(directory.join("bin/pip")).args(["install", "--quiet"]).args(packages));
        fs::write(directory.join("installed"), "").unwrap();
    }
    directory.join("bin/python")
}
