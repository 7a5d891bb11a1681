//! Relates the file names that log rotation produces: `app.log`, `app.log.1` and `app.log-20250301.gz`.

/// The files of one directory whose names differ only in numbers and rotation suffixes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RotationSeries<'a> {
    directory: &'a str,
    /// The alphabetic words of the base name.
    pub words: Vec<&'a str>,
}

impl<'a> RotationSeries<'a> {
    pub fn from_path(path: &'a str) -> Self {
        let (directory, base_name) = split_path(path);
        let is_suffix = |word: &str| matches!(word, "" | "gz" | "zst" | "zstd" | "xz" | "bz" | "old" | "T" | "Z");
        let words = base_name.split(|character: char| !character.is_alphabetic());
        Self { directory, words: words.filter(|word| !is_suffix(word)).collect() }
    }
}

/// Returns the directory, with its trailing slash, and the base name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash_index| slash_index + 1))
}

/// Returns the base names from which rotation can produce `base_name`: `a.log` and `a.log.1` for `a.log.1.gz`.
pub fn list_original_names(base_name: &str) -> impl Iterator<Item = &str> {
    let words = RotationSeries::from_path(base_name).words;
    let prefixes = base_name.match_indices(['.', '-', '_']).map(|(index, _)| &base_name[..index]);
    prefixes.filter(move |prefix| RotationSeries::from_path(prefix).words == words)
}
