//! Parses the top-level arguments, loads the settings, and dispatches to a command.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use argh::{ArgsInfo, FromArgs};

use super::argv::{PROGRAM_NAME, normalize_args};
use super::autoindex::AutoindexCommand;
use super::build::BuildCommand;
use super::completions::CompletionsCommand;
use super::exit::{USAGE_EXIT_CODE, UsageError, fail_with_usage_error};
use super::export::ExportCommand;
use super::index::IndexCommand;
use super::mirror::MirrorCommand;
use super::output::print_with_exit_code;
use super::records::RecordsCommand;
use super::redaction::{redact_option_like_args, redact_parse_error};
use super::settings::Settings;
use super::suggestion::suggest_correction;
use super::workload::WorkloadCommand;

/// Builds Elasticsearch and OpenSearch indices of an exact size from Common Crawl.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    help_triggers("-h", "--help", "help"),
    example = "{command_name} index create --collection cc-wet2024-shuffled --index-name myindex
{command_name} index populate --index-name myindex --doc-total 1000000 --object-source https",
    note = "A setting is read from the command line, else from its VESIRO_INDEXER_ variable, else from the nearest .env file.
RUST_LOG sets the log filter (default: vesiro_indexer=info)."
)]
pub struct RootCommand {
    /// the directory of the records, which store checkpoints and run history (default: vesiro-indexer/records in the
    /// user's data directory) [VESIRO_INDEXER_RECORDS_PATH]
    #[argh(option, long = "records-path", arg_name = "dir")]
    state_store_path: Option<PathBuf>,
    /// print the version
    #[argh(switch, short = 'V')]
    version: bool,
    #[argh(subcommand)]
    subcommand: Option<Subcommand>,
}

#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand)]
enum Subcommand {
    Index(IndexCommand),
    Build(BuildCommand),
    Autoindex(AutoindexCommand),
    Export(ExportCommand),
    Workload(WorkloadCommand),
    Records(RecordsCommand),
    Mirror(MirrorCommand),
    Completions(CompletionsCommand),
}

pub fn main() -> ExitCode {
    if let Some(exit_code) = crate::autoindex::run_if_extraction_worker() {
        return exit_code;
    }
    ExitCode::from(run_command().unwrap_or_else(|UsageError(message)| {
        let _ = writeln!(
            std::io::stderr(),
            "error: {}\nRun `{PROGRAM_NAME} help` or add --help to see the options.",
            message.trim_end()
        );
        USAGE_EXIT_CODE
    }))
}

/// Returns the exit code.
fn run_command() -> Result<u8, UsageError> {
    let args = normalize_args(std::env::args_os().skip(1))?;
    let root = match RootCommand::from_args(&[PROGRAM_NAME], &args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(root) => root,
        Err(help) if help.status.is_ok() => return Ok(print_with_exit_code(help.output.trim_end())),
        Err(error) => {
            let suggestion = suggest_correction(&error.output, &args, &RootCommand::get_args_info());
            return fail_with_usage_error(redact_parse_error(&error.output, &args) + &suggestion.unwrap_or_default());
        }
    };
    if root.version {
        return Ok(print_with_exit_code(format_args!("{PROGRAM_NAME} {}", env!("CARGO_PKG_VERSION"))));
    }
    let Some(subcommand) = root.subcommand else {
        let names: Vec<_> = <Subcommand as argh::SubCommands>::COMMANDS.iter().map(|command| command.name).collect();
        return fail_with_usage_error(format!("a command is required: {}", names.join(", ")));
    };
    let run_with_settings = |run: &dyn Fn(&Settings) -> Result<u8, UsageError>| {
        let settings = Settings::load(root.state_store_path, args, RootCommand::get_args_info())?;
        run(&settings).map_err(|UsageError(message)| {
            // The logger is not installed yet, and an ignored variable or .env file may be the cause of the error.
            let warnings = settings.dotenv.rejection.iter().cloned().chain(settings.list_warnings());
            let warnings: String = warnings.map(|warning| format!("\nwarning: {warning}")).collect();
            UsageError(redact_option_like_args(message, &settings.args) + &warnings)
        })
    };
    match subcommand {
        Subcommand::Index(command) => run_with_settings(&|settings| command.run(settings)),
        Subcommand::Build(command) => run_with_settings(&|settings| command.run(settings)),
        Subcommand::Autoindex(command) => run_with_settings(&|settings| command.run(settings)),
        Subcommand::Export(command) => run_with_settings(&|settings| command.run(settings)),
        Subcommand::Workload(command) => run_with_settings(&|settings| command.run(settings)),
        Subcommand::Records(command) => run_with_settings(&|settings| command.run(settings)),
        Subcommand::Mirror(command) => run_with_settings(&|settings| command.run(settings)),
        Subcommand::Completions(command) => command.run(&RootCommand::get_args_info()),
    }
}
