//! The `records` command, which lists, shows, rekeys and deletes the index records in the local [`StateStore`].

use std::str::FromStr;

use anyhow::{Result, ensure};
use argh::{ArgsInfo, FromArgs};
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::exit::UsageError;
use super::options::{command, resolve_node_settings};
use super::output::{print_json, print_table};
use super::runner::run_with_logging;
use super::settings::Settings;
use crate::cancellation::CancellationToken;
use crate::document::Mapping;
use crate::http::BaseUrl;
use crate::index::{delete, rekey};
use crate::index_spec::IndexSpec;
use crate::node::{Node, NodeSettings};
use crate::state_store::{IndexRecord, RunRecord, StateStore, index_tables};

/// The keys of [`build_overview`] that the table shows.
const COLUMNS: [&str; 5] = ["uuid", "index_name", "collection", "mapping", "document_count"];

command! { []
    /// Inspect and maintain the local records, which store each index's checkpoint and run history.
    #[argh(subcommand, name = "records")]
    pub struct RecordsCommand {
        #[argh(subcommand)]
        subcommand: Subcommand,
    }
}

#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand)]
enum Subcommand {
    List(ListCommand),
    Show(ShowCommand),
    Rekey(RekeyCommand),
    Delete(DeleteCommand),
}

command! { []
    /// List the recorded indices.
    #[argh(subcommand, name = "list")]
    struct ListCommand {
        /// table or json; when piped, the table is tab-separated and has no header (default: table)
        #[argh(option, arg_name = "mode")]
        display_mode: Option<DisplayMode>,
    }
}

command! { []
    /// Print an index's completed files, runs and junk as JSON.
    #[argh(subcommand, name = "show")]
    struct ShowCommand {
        /// the uuid of the index
        #[argh(option)]
        uuid: String,
    }
}

command! { [connection tls]
    /// Move a record to the uuid of a restored index.
    #[argh(subcommand, name = "rekey")]
    struct RekeyCommand {
        /// the record's current uuid
        #[argh(option, long = "from", arg_name = "uuid")]
        old_uuid: String,
        /// the restored index's uuid
        #[argh(option, long = "to", arg_name = "uuid")]
        new_uuid: String,
        /// the URL of the node on which to compare the recipes (default: the recorded URL, without credentials)
        /// [VESIRO_INDEXER_NODE_URL]
        #[argh(option, arg_name = "url")]
        node_url: Option<String>,
    }
}

command! { [connection tls]
    /// Delete a record, and with --node-url also its index.
    #[argh(subcommand, name = "delete")]
    struct DeleteCommand {
        /// the uuid of the index
        #[argh(option)]
        uuid: String,
        /// also delete the index from this node, if its uuid still matches; never read from a variable
        #[argh(option, arg_name = "url")]
        node_url: Option<String>,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum DisplayMode {
    Table,
    Json,
}

impl FromStr for DisplayMode {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "table" => Ok(Self::Table),
            "json" => Ok(Self::Json),
            _ => Err("expected table or json"),
        }
    }
}

impl RecordsCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let state_store_path = settings.resolve_state_store_path()?;
        let node_settings = self.resolve_node(settings)?;
        let create_client = |node_settings: Option<NodeSettings>| {
            node_settings.map(|node_settings| Node::new(node_settings, CancellationToken::default())).transpose()
        };
        run_with_logging(settings, || {
            let state_store = StateStore::open(&state_store_path)?;
            match &self.subcommand {
                Subcommand::List(ListCommand { display_mode }) => {
                    print_index_list(&state_store, display_mode.unwrap_or(DisplayMode::Table))
                }
                Subcommand::Show(ShowCommand { uuid }) => {
                    print_index_record(&state_store, &index_tables::get_index(&state_store, uuid)?)
                }
                Subcommand::Rekey(RekeyCommand { old_uuid, new_uuid, .. }) => {
                    let record = index_tables::get_index(&state_store, old_uuid)?;
                    let node = create_client(node_settings.or_else(|| build_recorded_node_settings(&record)))?;
                    rekey::run(&state_store, &record, new_uuid, node.as_ref())
                }
                Subcommand::Delete(DeleteCommand { uuid, .. }) => {
                    delete::delete_by_uuid(&state_store, uuid, create_client(node_settings)?.as_ref())
                }
            }
        })
    }

    fn resolve_node(&self, settings: &Settings) -> Result<Option<NodeSettings>, UsageError> {
        let (url, connection, tls) = match &self.subcommand {
            Subcommand::Delete(command) => {
                (command.node_url.clone(), command.connection_arguments(), command.tls_arguments())
            }
            Subcommand::Rekey(command) => {
                let url = settings.resolve(command.node_url.clone(), "NODE_URL")?;
                (url, command.connection_arguments(), command.tls_arguments())
            }
            Subcommand::List(_) | Subcommand::Show(_) => return Ok(None),
        };
        url.map(|url| resolve_node_settings(settings, &url, connection, tls)).transpose()
    }
}

/// Omits the configured credentials, which may belong to another node.
fn build_recorded_node_settings(record: &IndexRecord) -> Option<NodeSettings> {
    let urls = vec![BaseUrl::parse(record.node_url.as_ref()?).ok()?.0];
    Some(NodeSettings::new(urls))
}

/// The names that `records list` and `records show` print, which differ from the values of `--mapping`.
fn get_mapping_label(mapping: Mapping) -> &'static str {
    match mapping {
        Mapping::Raw => "Raw",
        Mapping::CcWet => "CcWet",
        Mapping::CcWarc => "CcWarc",
        Mapping::CcPage => "CcPage",
    }
}

fn build_overview(state_store: &StateStore, record: &IndexRecord) -> Value {
    json!({
        "uuid": record.uuid,
        "index_name": record.index_name,
        "collection": record.spec.document_spec.selection.files.to_string(),
        "mapping": get_mapping_label(record.spec.document_spec.mapping),
        "document_count": record.count_documents(),
        "busy": state_store.find_lock_holder(&record.uuid).is_some(),
    })
}

fn print_index_list(state_store: &StateStore, mode: DisplayMode) -> Result<()> {
    let mut records = index_tables::list_indices(state_store)?;
    records.sort_by(|left, right| left.index_name.cmp(&right.index_name));
    let overviews: Vec<_> = records.iter().map(|record| build_overview(state_store, record)).collect();
    if mode == DisplayMode::Json {
        return print_json(&overviews);
    }
    let format_cell = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    Ok(print_table(COLUMNS, overviews.iter().map(|overview| COLUMNS.map(|key| format_cell(&overview[key]))))?)
}

/// Serializes an index's invalid records while they are read, because there can be millions.
struct InvalidRecordStream<'a> {
    state_store: &'a StateStore,
    uuid: &'a str,
}

impl Serialize for InvalidRecordStream<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut sequence, mut write_error) = (serializer.serialize_seq(None)?, None);
        let scan_result = index_tables::scan_invalid_records(self.state_store, self.uuid, None, |record| {
            write_error = sequence.serialize_element(&record).err();
            ensure!(write_error.is_none(), "cannot write to stdout");
            Ok(())
        });
        write_error.map_or(Ok(()), Err)?;
        scan_result.map_err(|error| S::Error::custom(format!("{error:#}")))?;
        sequence.end()
    }
}

fn print_index_record(state_store: &StateStore, record: &IndexRecord) -> Result<()> {
    #[derive(Serialize)]
    struct RecordDetails<'a> {
        #[serde(flatten)]
        overview: Value,
        #[serde(rename = "recipe")]
        spec: &'a IndexSpec,
        files: Vec<Value>,
        runs: Vec<RunRecord>,
        #[serde(rename = "junk")]
        invalid_records: InvalidRecordStream<'a>,
    }
    let files = index_tables::list_completed_files(state_store, &record.uuid)?;
    print_json(&RecordDetails {
        overview: build_overview(state_store, record),
        spec: &record.spec,
        files: files.iter().map(|file| json!({"file": file.file, "size": file.size})).collect(),
        runs: index_tables::list_runs(state_store, &record.uuid)?,
        invalid_records: InvalidRecordStream { state_store, uuid: &record.uuid },
    })
}
