//! Loads the nearest `.env` file into the environment, without overriding variables that are already set.
//!
//! dotenvy's errors quote the value and have no line number, so each line is first parsed separately.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::trusted_file::{UntrustedFile, read_trusted_file};

const RELEVANT_PREFIXES: [&str; 3] = ["VESIRO_INDEXER_", "AWS_", "RUST_LOG"];
const SECRET_SUFFIXES: [&str; 4] = ["_USER", "_KEY", "_TOKEN", "_HEADER"];

#[derive(Default)]
pub struct Dotenv {
    /// The file that was loaded.
    pub path: Option<PathBuf>,
    pub warnings: Vec<String>,
    /// The warning about a file that was found but is not trusted.
    pub rejection: Option<String>,
}

/// Must be called before any thread is spawned. An untrusted file ends the search, so that a file in a parent directory
/// does not silently replace it.
pub fn load_dotenv() -> Result<Dotenv> {
    let directory = std::env::current_dir().unwrap_or_default();
    let Some(path) = directory.ancestors().map(|directory| directory.join(".env")).find(|path| path.is_file()) else {
        return Ok(Dotenv::default());
    };
    match read_trusted_file(&path) {
        Ok(bytes) => {
            let warnings = load_variables(&path, &encoding_rs::UTF_8.decode(&bytes).0)?;
            Ok(Dotenv { path: Some(path), warnings, rejection: None })
        }
        Err(error) if error.is::<UntrustedFile>() => {
            Ok(Dotenv { rejection: Some(format!("{} is not used: {error}", path.display())), ..Dotenv::default() })
        }
        Err(error) => Err(error.context(format!("cannot read {}", path.display()))),
    }
}

/// Returns warnings. Other programs may use the same file, so a malformed line is an error only if its name has one of
/// the [`RELEVANT_PREFIXES`].
fn load_variables(path: &Path, text: &str) -> Result<Vec<String>> {
    let (mut valid_lines, mut warnings, mut first_line_numbers) = (String::new(), Vec::new(), HashMap::new());
    for (line_number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim)) {
        let assignment = line.strip_prefix("export ").unwrap_or(line).trim_start();
        let name_len = assignment.bytes().take_while(|&byte| byte == b'_' || byte.is_ascii_alphanumeric()).count();
        let (name, rest) = assignment.split_at(name_len);
        let is_relevant = RELEVANT_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let location = format!("{} line {line_number}", path.display());
        match dotenvy::from_read_iter(line.as_bytes()).next() {
            None => continue,
            Some(Ok((_, value))) if !(value.contains('\0') || (is_relevant && value.contains('\u{fffd}'))) => {
                let raw_value = rest.trim_start().strip_prefix('=').unwrap_or(rest).trim_start();
                let is_secret = SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) || raw_value.contains('@');
                ensure!(
                    !(is_relevant && is_secret) || is_unaltered(raw_value, &value),
                    "{location} ({name}) would be truncated or altered at its $, # or quote; put the value in single quotes"
                );
                valid_lines.extend([line, "\n"]);
            }
            _ if is_relevant => bail!(
                "{location} ({name}) is malformed; write NAME='value' in UTF-8, with single quotes around spaces and \
                 backslashes"
            ),
            _ => warnings.push(format!("{location} is malformed, and is ignored")),
        }
        let first_line_number = *first_line_numbers.entry(name).or_insert(line_number);
        if is_relevant && first_line_number != line_number {
            warnings.push(format!("{location} repeats {name}, and is ignored; line {first_line_number} applies"));
        }
    }
    dotenvy::from_read(valid_lines.as_bytes()).ok().with_context(|| format!("cannot load {}", path.display()))?;
    Ok(warnings)
}

/// Whether the parsed `value` equals `raw_value`, apart from enclosing quotes and a comment after them.
fn is_unaltered(raw_value: &str, value: &str) -> bool {
    let is_quoted = |quote: char| {
        let suffix = raw_value.strip_prefix(&format!("{quote}{value}{quote}"));
        suffix.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
    };
    raw_value == value || is_quoted('\'') || is_quoted('"')
}
