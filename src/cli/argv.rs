//! Normalizes the command-line arguments before argh parses them, and formats them as a shell command for a rerun.

use std::ffi::OsString;

use super::exit::UsageError;
use super::redaction::{is_secret_option, is_secret_option_with_typographic_dash, may_contain_credentials};

pub const PROGRAM_NAME: &str = env!("CARGO_PKG_NAME");

/// The options of `index` itself, each with the number of arguments that it occupies.
const NODE_OPTIONS: [(&str, usize); 11] = [
    ("--node-url", 2),
    ("--user", 2),
    ("--api-key", 2),
    ("--aws-sigv4", 2),
    ("--client-cert", 2),
    ("--client-key", 2),
    ("--header", 2),
    ("--compress", 1),
    ("--max-rate", 2),
    ("--ca-cert", 2),
    ("--insecure", 1),
];

/// Splits `--option=value`, and moves a parent command's option in front of the subcommand. argh accepts neither form.
pub fn normalize_args(raw_args: impl Iterator<Item = OsString>) -> Result<Vec<String>, UsageError> {
    let mut args: Vec<String> = Vec::new();
    for (position, raw_arg) in (1..).zip(raw_args) {
        let arg = raw_arg.into_string().map_err(|_| UsageError(format!("argument {position} is not UTF-8")))?;
        let is_literal = args.iter().any(|arg| arg == "--") || args.last().is_some_and(|last| is_secret_option(last));
        // argh would parse an option with a typographic dash as a path, and an error would then print the secret.
        if !is_literal && is_secret_option_with_typographic_dash(&arg) {
            return Err(UsageError(format!(
                "argument {position} starts with a typographic dash; options start with --"
            )));
        }
        match arg.split_once('=').filter(|_| arg.starts_with("--") && !is_literal) {
            Some((option, value)) => args.extend([option.into(), value.into()]),
            None => args.push(arg),
        }
    }
    // The shell splits an unquoted header, and its value would be parsed and quoted as another argument.
    let is_incomplete = |header: &str| header.trim().split_once(':').is_none_or(|(_, value)| value.is_empty());
    if args.windows(2).any(|pair| pair[0] == "--header" && is_incomplete(&pair[1])) {
        return Err(UsageError("--header takes one quoted argument of the form 'NAME: VALUE'".into()));
    }
    let command_index = if move_option(&mut args, ("--records-path", 2), 0) { 2 } else { 0 };
    if args.get(command_index).is_some_and(|arg| arg == "index") {
        let mut target_index = command_index + 1;
        for option @ (_, arg_count) in NODE_OPTIONS {
            while move_option(&mut args, option, target_index) {
                target_index += arg_count;
            }
        }
    }
    Ok(args)
}

/// Moves `option` and its value, `arg_count` arguments in total, to `target_index`. Returns whether it was found.
fn move_option(args: &mut [String], (option, arg_count): (&str, usize), target_index: usize) -> bool {
    let distance = args.iter().skip(target_index).take_while(|arg| *arg != "--").position(|arg| arg == option);
    let span = distance.and_then(|distance| args.get_mut(target_index..target_index + distance + arg_count));
    span.map(|span| span.rotate_right(arg_count)).is_some()
}

/// Formats `args` as a shell command, without `removed_options`, which must all take a value, and with `added_args`.
/// Credentials are replaced by references to their environment variables.
pub fn format_command_line(args: &[String], removed_options: &[&str], added_args: &[String]) -> String {
    let quote = |arg: &str| shlex::try_quote(arg).map_or(String::new(), Into::into);
    let mut quoted_args = vec![PROGRAM_NAME.to_owned()];
    let mut args = args.iter().peekable();
    while let Some(arg) = args.next() {
        if removed_options.contains(&arg.as_str()) {
            args.next();
        } else if is_secret_option(arg)
            || (arg.starts_with("--")
                && arg.ends_with("-url")
                && args.peek().is_some_and(|value| may_contain_credentials(value)))
        {
            args.next();
            let name = if arg == "--url" { "node-url" } else { &arg[2..] };
            let reference = format!("{arg} \"$VESIRO_INDEXER_{}\"", name.replace('-', "_").to_uppercase());
            // One variable contains all values of a repeated option.
            if !quoted_args.contains(&reference) {
                quoted_args.push(reference);
            }
        } else {
            quoted_args.push(quote(arg));
        }
    }
    quoted_args.extend(added_args.iter().map(|arg| quote(arg)));
    quoted_args.join(" ")
}
