//! Resolves the options that `autoindex` and its subcommands share.

use std::path::PathBuf;

use anyhow::Context;

use crate::autoindex::JournalLocation;
use crate::cli::exit::{UsageError, fail_with_usage_error};
use crate::cli::options::{ConnectionArguments, TlsArguments, resolve_node_settings, resolve_node_url};
use crate::cli::settings::Settings;
use crate::node::{NodeSettings, check_index_name};

const DEFAULT_NODE_URL: &str = "http://localhost:9200";
const DEFAULT_PREFIX: &str = "ax";
/// Reserves the rest of an index name's 255 bytes for the dataset name.
const MAX_PREFIX_BYTES: usize = 100;

pub fn resolve_autoindex_node(
    settings: &Settings,
    url: Option<String>,
    connection: ConnectionArguments,
    tls: TlsArguments,
) -> Result<NodeSettings, UsageError> {
    resolve_node_settings(settings, &resolve_node_url(settings, url, DEFAULT_NODE_URL)?, connection, tls)
}

pub fn resolve_prefix(flag_value: Option<&str>) -> Result<&str, UsageError> {
    let prefix = flag_value.unwrap_or(DEFAULT_PREFIX);
    check_index_name(prefix).context("--prefix is invalid")?;
    if prefix.len() > MAX_PREFIX_BYTES {
        return fail_with_usage_error(format!("--prefix has {} bytes; the limit is {MAX_PREFIX_BYTES}", prefix.len()));
    }
    Ok(prefix)
}

pub fn resolve_journal_location(
    settings: &Settings,
    state_dir: Option<PathBuf>,
) -> Result<JournalLocation, UsageError> {
    Ok(match state_dir {
        Some(state_dir) => JournalLocation::Given(state_dir),
        None => JournalLocation::Below(settings.resolve_state_store_path()?.join("autoindex")),
    })
}
