//! The `index` command, with one file per subcommand.

mod bench;
mod clone;
mod command;
mod create;
mod delete;
mod list;
mod populate;
mod restore;
mod status;
mod verify;

pub use command::IndexCommand;
