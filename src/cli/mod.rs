//! The command line. Only this module reads the environment, prints results and selects the exit code.
//!
//! Each command is a struct of its parsed arguments. Its `run` method first resolves them against the settings, where
//! any failure is a [`exit::UsageError`], and then runs the job in [`runner::run_with_progress`] or
//! [`runner::run_with_logging`].

mod argv;
mod autoindex;
mod build;
mod completions;
mod decision;
mod dispatch;
mod dotenv;
mod exit;
mod export;
mod index;
mod mirror;
mod options;
mod output;
mod records;
mod redaction;
#[cfg(test)]
mod reference;
mod runner;
mod settings;
mod signals;
mod suggestion;
mod trusted_file;
mod values;
mod workload;

pub use dispatch::main;
