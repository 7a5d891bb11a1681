//! Validates index names before they are used in a request.

use anyhow::{Result, ensure};

const MAX_NAME_BYTES: usize = 255;

/// Rejects the names that the node rejects. They include every name that it would expand as a pattern or a list.
pub fn check_index_name(name: &str) -> Result<()> {
    let is_forbidden =
        |character: char| character.is_uppercase() || character.is_control() || " ,\\/*?\"<>|#:".contains(character);
    ensure!(
        !matches!(name, "" | "." | "..")
            && name.len() <= MAX_NAME_BYTES
            && !name.starts_with(['-', '_', '+'])
            && !name.contains(is_forbidden),
        "{name:?} is not a valid index name: use up to {MAX_NAME_BYTES} bytes in lower case, with no space, none of \
         , \\ / * ? \" < > | # : and no leading -, _ or +"
    );
    Ok(())
}
