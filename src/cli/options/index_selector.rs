//! Resolves `--index-name` and `--uuid`, which select an existing index.

use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::settings::Settings;
use crate::index::IndexSelector;
use crate::node::check_index_name;

pub fn resolve_index_selector(
    settings: &Settings,
    name: &Option<String>,
    uuid: &Option<String>,
) -> Result<IndexSelector, UsageError> {
    match (name, uuid) {
        (Some(_), Some(_)) => fail_with_usage_error("--index-name and --uuid are mutually exclusive"),
        (None, Some(uuid)) => Ok(IndexSelector::Uuid(uuid.clone())),
        (_, None) => match settings.resolve(name.clone(), "INDEX_NAME")? {
            Some(name) => Ok(check_index_name(&name).map(|()| IndexSelector::Name(name))?),
            None => fail_with_usage_error("--index-name or --uuid is required"),
        },
    }
}
