//! Suggests the nearest valid option, command or value after a parse error. It never quotes the user's input.

use argh::CommandInfoWithArgs;

/// The Jaro-Winkler similarity below which nothing is suggested.
const MIN_SIMILARITY: f64 = 0.8;
/// The similarity of a name that contains the input as a word, as `number-of-shards` contains `shards`.
const WORD_SIMILARITY: f64 = 0.9;
const MAX_SUGGESTION_COUNT: usize = 3;
/// Terms of other tools that resemble no valid name, each with a name that is suggested where it is valid.
const SYNONYMS: [(&str, &str); 14] = [
    ("ndjson", "docs"),
    ("jsonl", "docs"),
    ("json", "docs"),
    ("threads", "worker-amount"),
    ("concurrency", "worker-amount"),
    ("clients", "worker-amount"),
    ("workers", "threads"),
    ("batch-size", "bulk-size"),
    ("count", "doc-total"),
    ("docs", "doc-total"),
    ("host", "node-url"),
    ("timeout", "patience"),
    ("ls", "list"),
    ("rm", "delete"),
];

/// `message` is argh's error for `args`. Returns a line to append to it.
pub fn suggest_correction(message: &str, args: &[String], root: &CommandInfoWithArgs) -> Option<String> {
    let message = message.trim_end();
    let names = match message.strip_prefix("Unrecognized argument: ") {
        Some(arg) => find_nearest_names(arg, list_valid_names(arg, args, root)),
        None => {
            let (value, reason) = message.split_once(" with value '")?.1.rsplit_once("': ")?;
            find_nearest_names(value, list_expected_values(reason)?)
        }
    };
    (!names.is_empty()).then(|| format!("Did you mean {}?", names.join(" or ")))
}

/// Returns the options or commands that could replace `unrecognized_arg`.
fn list_valid_names<'a>(unrecognized_arg: &str, args: &[String], root: &'a CommandInfoWithArgs) -> Vec<&'a str> {
    let (mut command, mut options) = (root, Vec::from_iter(root.flags));
    for arg in args.iter().take_while(|arg| *arg != unrecognized_arg) {
        if let Some(subcommand) = command.commands.iter().find(|subcommand| subcommand.name == arg) {
            command = &subcommand.command;
            options.extend(command.flags);
        }
    }
    match unrecognized_arg.starts_with('-') {
        true => options.iter().map(|option| option.long).collect(),
        false => command.commands.iter().map(|subcommand| subcommand.name).collect(),
    }
}

/// Parses a reason such as `expected auto, plain or json`. Returns `None` if it is not a list of single words.
fn list_expected_values(reason: &str) -> Option<Vec<&str>> {
    let list = reason.rsplit_once("expected ")?.1;
    let values: Vec<_> = list.split(", ").flat_map(|part| part.split(" or ")).collect();
    values.iter().all(|value| !value.contains(' ')).then_some(values)
}

/// Returns the names with the highest similarity to `input`.
fn find_nearest_names<'a>(input: &str, mut names: Vec<&'a str>) -> Vec<&'a str> {
    names.retain(|name| *name != input);
    names.sort_unstable();
    names.dedup();
    let input = input.trim_start_matches('-').to_lowercase().replace('_', "-");
    let similarities: Vec<_> =
        names.iter().map(|name| compute_similarity(&input, name.trim_start_matches('-'))).collect();
    let max_similarity = similarities.iter().copied().fold(MIN_SIMILARITY, f64::max);
    let nearest_names = names.into_iter().zip(similarities).filter(|(_, similarity)| *similarity >= max_similarity);
    nearest_names.map(|(name, _)| name).take(MAX_SUGGESTION_COUNT).collect()
}

fn compute_similarity(input: &str, name: &str) -> f64 {
    let is_related = SYNONYMS.contains(&(input, name))
        || name.split('-').any(|word| word.trim_end_matches('s') == input.trim_end_matches('s'));
    strsim::jaro_winkler(input, name).max(if is_related { WORD_SIMILARITY } else { 0.0 })
}
