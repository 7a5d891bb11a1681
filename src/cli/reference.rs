//! Generates the command reference from the argument definitions, and tests that `docs/commands.md` equals it.

use std::collections::HashMap;

use argh::{ArgsInfo, CommandInfoWithArgs, FlagInfo, FlagInfoKind};
use indexmap::IndexMap;

use super::argv::PROGRAM_NAME;
use super::dispatch::RootCommand;

const REFERENCE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
const INTRODUCTION: &str = "# Command reference

This page is generated from the help texts, which `--help` prints for every command. `--option=value` is accepted too.
Each variable has the prefix `VESIRO_INDEXER_`; see [settings](settings.md).
";

/// Maps an option's name and description to the first command that documents it.
type DocumentedOptions = HashMap<(&'static str, &'static str), String>;

fn format_row(flag: &FlagInfo) -> String {
    let short = flag.short.map_or(String::new(), |character| format!("-{character}, "));
    let value = match flag.kind {
        FlagInfoKind::Option { arg_name } => format!(" {}", arg_name.to_uppercase()),
        FlagInfoKind::Switch => String::new(),
    };
    let (description, variable) = match flag.description.split_once(" [VESIRO_INDEXER_") {
        Some((description, variable)) => (description, format!("`{}`", variable.trim_end_matches(']'))),
        None => (flag.description, String::new()),
    };
    format!("| `{short}{}{value}` | {} | {variable} |\n", flag.long, description.replace('*', "\\*"))
}

fn write_command(path: &str, command: &CommandInfoWithArgs, documented: &mut DocumentedOptions, page: &mut String) {
    let name = if path.is_empty() { PROGRAM_NAME } else { path };
    let positionals = command.positionals.iter();
    let mut rows: String =
        positionals.map(|value| format!("| `{}` | {} | |\n", value.name.to_uppercase(), value.description)).collect();
    let mut shared_options = IndexMap::<String, Vec<String>>::new();
    for flag in command.flags.iter().filter(|flag| flag.long != "--help") {
        match documented.entry((flag.long, flag.description)).or_insert(name.into()) {
            first_command if first_command == name => rows += &format_row(flag),
            first_command => shared_options.entry(first_command.clone()).or_default().push(format!("`{}`", flag.long)),
        }
    }
    *page += &format!("\n## `{name}`\n\n{}\n", command.description);
    if !rows.is_empty() {
        *page += &format!("\n| Option | Meaning | Variable |\n|---|---|---|\n{rows}");
    }
    for (first_command, options) in shared_options {
        *page +=
            &format!("\nAs for [`{first_command}`](#{}): {}.\n", first_command.replace(' ', "-"), options.join(", "));
    }
    for subcommand in &command.commands {
        write_command(format!("{path} {}", subcommand.name).trim(), &subcommand.command, documented, page);
    }
}

#[test]
fn command_reference_matches_argument_definitions() {
    let mut page = INTRODUCTION.to_owned();
    write_command("", &RootCommand::get_args_info(), &mut DocumentedOptions::new(), &mut page);
    if std::env::var_os("VESIRO_TEST_WRITE_REFERENCE").is_some() {
        std::fs::write(REFERENCE_PATH, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(REFERENCE_PATH).unwrap() == page,
        "docs/commands.md is out of date; run `VESIRO_TEST_WRITE_REFERENCE=1 cargo test --lib reference`"
    );
}
