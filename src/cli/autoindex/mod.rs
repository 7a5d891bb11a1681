//! The `autoindex` command and its subcommands `status`, `map` and `remove`.

mod map;
mod remove;
mod run;
mod shared_options;
mod status;

pub use run::AutoindexCommand;
