//! Resolves a setting from its flag, else from its environment variable, else from `.env`. Callers apply the defaults.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use argh::CommandInfoWithArgs;

use super::dotenv::{Dotenv, load_dotenv};
use super::exit::UsageError;
use crate::aws::AwsSettings;

const VARIABLE_PREFIX: &str = "VESIRO_INDEXER_";
/// The variables that belong to no option, and therefore appear in no help text.
const VARIABLES_WITHOUT_OPTION: [&str; 1] = ["HTTPS_URL"];

pub struct Settings {
    /// The value of `--records-path`.
    state_store_path: Option<PathBuf>,
    /// The help texts of all commands. An option's description ends with its variable in brackets.
    command_info: CommandInfoWithArgs,
    pub dotenv: Dotenv,
    /// The normalized command line, without the program name.
    pub args: Vec<String>,
}

impl Settings {
    /// Loads `.env` into the environment, so it must be called before any thread is spawned.
    pub fn load(
        state_store_path: Option<PathBuf>,
        args: Vec<String>,
        command_info: CommandInfoWithArgs,
    ) -> Result<Self, UsageError> {
        Ok(Self { state_store_path, command_info, dotenv: load_dotenv()?, args })
    }

    /// Returns the warnings about malformed, repeated and unknown variables. They never quote a value.
    pub fn list_warnings(&self) -> Vec<String> {
        let names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        let unknown_names = names
            .filter(|name| name.to_ascii_uppercase().starts_with(VARIABLE_PREFIX) && !self.is_known_variable(name));
        let format_warning =
            |name| format!("the variable {name} is unknown, and is ignored; --help lists each option's variable");
        self.dotenv.warnings.iter().cloned().chain(unknown_names.map(format_warning)).collect()
    }

    /// Treats an empty variable as unset. Strips the line ending that a value read from a file may have.
    pub fn get_variable(&self, variable: &str) -> Option<String> {
        let value = std::env::var(variable).ok()?.trim_end_matches(['\r', '\n']).to_owned();
        (!value.is_empty()).then_some(value)
    }

    /// Returns `flag_value`, else the parsed value of `VESIRO_INDEXER_{name}`.
    pub fn resolve<T: FromStr<Err: Display>>(
        &self,
        flag_value: Option<T>,
        name: &str,
    ) -> Result<Option<T>, UsageError> {
        let variable = format!("{VARIABLE_PREFIX}{name}");
        debug_assert!(self.is_known_variable(&variable), "no help text contains [{variable}]");
        let parse_value =
            |text: String| text.parse().map_err(|error| UsageError(format!("{variable} is invalid: {error}")));
        flag_value.map(Ok).or_else(|| self.get_variable(&variable).map(parse_value)).transpose()
    }

    /// Whether the flag is present or `VESIRO_INDEXER_{name}` is enabled.
    pub fn get_switch(&self, flag_value: bool, name: &str) -> bool {
        flag_value || self.is_enabled(&format!("{VARIABLE_PREFIX}{name}"))
    }

    pub fn resolve_state_store_path(&self) -> Result<PathBuf, UsageError> {
        let get_default_path = || Some(dirs::data_dir()?.join("vesiro-indexer/records"));
        let path = self.resolve(self.state_store_path.clone(), "RECORDS_PATH")?.or_else(get_default_path);
        path.ok_or_else(|| UsageError("this user has no home directory for the records; set --records-path".into()))
    }

    pub fn get_aws_settings(&self) -> AwsSettings {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let variables = names.filter(|name| name.starts_with("AWS_"));
        AwsSettings {
            variables: variables.filter_map(|name| self.get_variable(&name).map(|value| (name, value))).collect(),
            home_directory: dirs::home_dir(),
            is_metadata_disabled: self.is_enabled("AWS_EC2_METADATA_DISABLED"),
        }
    }

    fn is_enabled(&self, variable: &str) -> bool {
        self.get_variable(variable)
            .is_some_and(|value| !matches!(&*value.trim().to_lowercase(), "0" | "false" | "no" | "off"))
    }

    fn is_known_variable(&self, variable: &str) -> bool {
        variable.strip_prefix(VARIABLE_PREFIX).is_some_and(|name| VARIABLES_WITHOUT_OPTION.contains(&name))
            || is_in_help(&self.command_info, &format!("[{variable}]"))
    }
}

fn is_in_help(command: &CommandInfoWithArgs, text: &str) -> bool {
    command.flags.iter().any(|flag| flag.description.contains(text))
        || command.commands.iter().any(|subcommand| is_in_help(&subcommand.command, text))
}
