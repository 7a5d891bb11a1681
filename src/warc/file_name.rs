//! The suffixes in the names of web archives.

const ARCHIVE_SUFFIXES: [&str; 5] = ["warc", "wet", "wat", "arc", "wacz"];

/// Splits `name` into its stem and its last suffix other than `.gz`.
pub fn split_suffix(name: &str) -> Option<(&str, &str)> {
    let (stem, suffix) = name.rsplit_once('.')?;
    if suffix.eq_ignore_ascii_case("gz") { stem.rsplit_once('.') } else { Some((stem, suffix)) }
}

/// Whether `name` is that of a web archive in any format: `a.wacz` and `a.warc.xz`, but not `notes.xz`.
pub fn has_archive_suffix(name: &str) -> bool {
    const WRAPPER_SUFFIXES: [&str; 10] = ["zst", "zstd", "zip", "bz2", "xz", "lz4", "tar", "tgz", "7z", "rar"];
    let is_in =
        |suffixes: &[&str], suffix: &str| suffixes.iter().any(|candidate| candidate.eq_ignore_ascii_case(suffix));
    split_suffix(name).is_some_and(|(stem, suffix)| {
        is_in(&ARCHIVE_SUFFIXES, suffix)
            || (is_in(&WRAPPER_SUFFIXES, suffix)
                && split_suffix(stem).is_some_and(|(_, inner)| is_in(&ARCHIVE_SUFFIXES, inner)))
    })
}
