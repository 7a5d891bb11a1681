//! `completions`: generates a shell completion script from the argument definitions.

use argh::CommandInfoWithArgs;
use argh_complete::Generator;
use argh_complete::bash::Bash;
use argh_complete::fish::Fish;
use argh_complete::zsh::Zsh;

use super::argv::PROGRAM_NAME;
use super::exit::{UsageError, fail_with_usage_error};
use super::options::command;
use super::output::print_with_exit_code;

command! { []
    /// Print a shell completion script.
    #[argh(subcommand, name = "completions", example = "source <(vesiro-indexer completions bash)")]
    pub struct CompletionsCommand {
        /// bash, zsh or fish
        #[argh(positional)]
        shell: String,
    }
}

impl CompletionsCommand {
    pub fn run(&self, command_info: &CommandInfoWithArgs) -> Result<u8, UsageError> {
        let script = match self.shell.as_str() {
            // The generated script would complete `autoindex status` with the options of `index status`.
            "bash" => Bash::generate(PROGRAM_NAME, command_info)
                .replace(&format!("\"{PROGRAM_NAME}_index_status\""), "\"${cmd}_status\""),
            "zsh" => Zsh::generate(PROGRAM_NAME, command_info),
            // `commandline` has no -x in fish 3.
            "fish" => Fish::generate(PROGRAM_NAME, command_info).replace("commandline -xpc", "commandline -opc"),
            _ => return fail_with_usage_error("unsupported shell; expected bash, zsh or fish"),
        };
        Ok(print_with_exit_code(script.trim_end()))
    }
}
