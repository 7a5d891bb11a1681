//! Removes secrets from usage errors, which quote arguments. Also covers a secret after a misspelled option name.

const SECRET_OPTIONS: [&str; 3] = ["--user", "--api-key", "--header"];
/// Includes the en dash and the em dash, which word processors substitute for `-` and `--`.
const DASHES: [char; 3] = ['-', '\u{2013}', '\u{2014}'];
/// Option names that a secret may follow with no separator, as in `--passwordsecret`. The first match applies, so a
/// name must precede its own prefixes.
const SECRET_STEMS: [&str; 8] = ["username", "user", "api-key", "apikey", "password", "pass", "token", "header"];
/// Real options that would otherwise be truncated, after a stem or at a digit.
const UNTRUNCATED_OPTIONS: [&str; 2] = ["--header-row", "--aws-sigv4"];
const MIN_API_KEY_BYTES: usize = 20;

pub fn is_secret_option(arg: &str) -> bool {
    SECRET_OPTIONS.contains(&arg)
}

pub fn is_secret_option_with_typographic_dash(arg: &str) -> bool {
    let name = arg.trim_start_matches(DASHES);
    arg.starts_with(&DASHES[1..]) && SECRET_STEMS.iter().any(|stem| name.starts_with(stem))
}

/// Whether `url` has user info, or a query that may contain a token.
pub fn may_contain_credentials(url: &str) -> bool {
    url.contains(['@', '?'])
}

/// Redacts the argument that an argh error `message` quotes, if it may be a secret.
pub fn redact_parse_error(message: &str, args: &[String]) -> String {
    let mut message = message.to_owned();
    for (index, arg) in args.iter().enumerate().filter(|(_, arg)| !arg.is_empty()) {
        // Two arguments are covered, because an unquoted password with a space is split by the shell.
        let follows_option = args[index.saturating_sub(2)..index].iter().any(|previous| is_secret_option(previous));
        if (follows_option && !arg.starts_with("--")) || (!arg.starts_with(DASHES) && resembles_secret(arg)) {
            // The value's `FromStr` error may quote it a second time.
            message = message
                .replace(&format!("'{arg}'"), "'…'")
                .replace(&format!("{arg:?}"), "…")
                .replace(&format!(": {arg}\n"), ": …\n");
        }
    }
    redact_option_like_args(message, args)
}

/// Truncates an argument such as `-uNAME:PASSWORD` after its option name. It may have been parsed as a path or a value.
pub fn redact_option_like_args(mut message: String, args: &[String]) -> String {
    for arg in args.iter().filter(|arg| arg.starts_with(DASHES) && arg.parse::<f64>().is_err()) {
        let (name, value) = arg.split_at(find_option_name_len(arg));
        if !value.is_empty() && !UNTRUNCATED_OPTIONS.contains(&arg.as_str()) {
            message = message.replace(arg, &format!("{name}…")).replace(&format!("{arg:?}"), &format!("{name}…"));
        }
    }
    message
}

/// Returns the length in bytes, including the dashes. A single ASCII dash starts a one-character name.
fn find_option_name_len(arg: &str) -> usize {
    let name = arg.trim_start_matches(DASHES);
    let dashes = &arg[..arg.len() - name.len()];
    let name_len = match SECRET_STEMS.iter().find(|stem| name.starts_with(**stem)) {
        Some(stem) => stem.len(),
        None if dashes == "-" => name.ceil_char_boundary(1),
        None => name.bytes().take_while(|&byte| byte.is_ascii_lowercase() || b"-_".contains(&byte)).count(),
    };
    dashes.len() + name_len
}

/// Whether `arg` has the form of `NAME:PASSWORD`, an assignment or an encoded API key.
fn resembles_secret(arg: &str) -> bool {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte);
    let is_api_key = arg.len() >= MIN_API_KEY_BYTES && arg.bytes().all(is_base64) && arg.contains(char::is_uppercase);
    is_api_key || arg.contains([':', '=', '@'])
}
