//! Checks that a journal belongs to the run's prefix and input directory. A plan that is built from another
//! directory's journal would delete that directory's documents.

use std::path::Path;

use anyhow::{Result, ensure};

use super::model::{FileRecords, JournalState};
use super::options::AutoindexOptions;

/// Returns the contents of the journal, or an empty state if `stored` lists no files.
pub fn validate_journal(
    options: &AutoindexOptions,
    stored: Option<(JournalState, FileRecords)>,
) -> Result<(JournalState, FileRecords)> {
    let (mut state, files) = stored.filter(|(_, files)| !files.is_empty()).unwrap_or_default();
    let (input_directory, state_dir) = (options.input_directory.to_string_lossy(), options.state_dir.display());
    if files.is_empty() {
        state.input_directory = input_directory.into_owned();
    } else {
        ensure!(
            state.prefix == options.prefix,
            "the journal in {state_dir} belongs to the prefix {}, not {}; use that --prefix, or another --state-dir",
            state.prefix,
            options.prefix
        );
        let is_moved = || {
            !Path::new(&state.input_directory).exists()
                && files.values().any(|file| file.name.resolve_in(&options.input_directory).exists())
        };
        ensure!(
            state.input_directory == input_directory || is_moved(),
            "the indices {}-* belong to the directory {} (journal: {state_dir}); for {input_directory}, choose another \
             --prefix and --state-dir",
            state.prefix,
            state.input_directory
        );
    }
    (state.prefix, state.url) = (options.prefix.clone(), options.node.url().to_string());
    state.cluster_uuid = options.cluster_uuid.clone().or(state.cluster_uuid);
    Ok((state, files))
}

/// Sets `state.input_directory` to the run's. Returns the previous value if it differs.
pub fn replace_input_directory(options: &AutoindexOptions, state: &mut JournalState) -> Option<String> {
    let input_directory = options.input_directory.to_string_lossy().into_owned();
    let previous_directory = std::mem::replace(&mut state.input_directory, input_directory);
    (previous_directory != state.input_directory).then_some(previous_directory)
}
