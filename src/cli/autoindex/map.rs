//! `autoindex map`: its arguments and the text form of the catalog.
//!
//! Names and values come from the indexed files, so their control characters are replaced before they are printed.

use std::fmt::{self, Display, Formatter};

use super::shared_options::{resolve_autoindex_node, resolve_prefix};
use crate::autoindex::{self, Catalog, DatasetEntry, InvalidFileEntry, Timeline};
use crate::cancellation::CancellationToken;
use crate::cli::exit::UsageError;
use crate::cli::options::command;
use crate::cli::output::{print_json, print_line};
use crate::cli::runner::run_with_logging;
use crate::cli::settings::Settings;
use crate::http::{BaseUrl, escape_segment};
use crate::node::Node;
use crate::progress::format_bytes;
use crate::text::replace_control_characters;

const MAX_LISTED_FIELDS: usize = 40;
const MAX_LISTED_FILES: usize = 20;
const MAX_LISTED_RECORDS_PER_FILE: usize = 3;
const MAX_NAME_COLUMN_WIDTH: usize = 32;
const MAX_EXAMPLE_CHARS: usize = 70;

command! { [connection tls]
    /// Show the catalog: datasets, fields, time ranges, relations, junk, and an example query per dataset.
    #[argh(subcommand, name = "map")]
    pub struct MapCommand {
        /// the node's URL (default: http://localhost:9200) [VESIRO_INDEXER_NODE_URL]
        #[argh(option)]
        url: Option<String>,
        /// the --prefix with which the directory was indexed (default: ax)
        #[argh(option)]
        prefix: Option<String>,
        /// show only this dataset, with all of its fields
        #[argh(option, arg_name = "name")]
        dataset: Option<String>,
        /// print JSON
        #[argh(switch)]
        json: bool,
    }
}

impl MapCommand {
    pub fn run(&self, settings: &Settings) -> Result<u8, UsageError> {
        let node_settings =
            resolve_autoindex_node(settings, self.url.clone(), self.connection_arguments(), self.tls_arguments())?;
        let prefix = resolve_prefix(self.prefix.as_deref())?;
        run_with_logging(settings, || {
            let node = Node::new(node_settings, CancellationToken::default())?;
            let mut catalog = autoindex::read_catalog(&node, prefix)?;
            if let Some(name) = &self.dataset {
                catalog.retain_dataset(name)?;
            }
            let max_field_count = if self.dataset.is_some() { usize::MAX } else { MAX_LISTED_FIELDS };
            if self.json {
                return print_json(&catalog);
            }
            Ok(print_line(
                CatalogText { catalog: &catalog, node_url: node.url(), max_field_count }.to_string().trim_end(),
            )?)
        })
    }
}

struct CatalogText<'a> {
    catalog: &'a Catalog,
    node_url: &'a BaseUrl,
    max_field_count: usize,
}

impl Display for CatalogText<'_> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let Catalog { prefix, datasets, relations, invalid_files, invalid_records, secret_files, .. } = self.catalog;
        writeln!(
            formatter,
            "{}: {} in {}",
            replace_control_characters(&self.catalog.input_directory),
            format_count(datasets.iter().map(|dataset| dataset.document_count).sum(), "document"),
            format_count(datasets.len() as u64, "dataset")
        )?;
        datasets
            .iter()
            .try_for_each(|dataset| write_dataset(formatter, dataset, self.node_url, self.max_field_count))?;
        let title = format!("Most linked, of {} in {prefix}-edges", format_count(relations.edge_count, "link"));
        write_section(formatter, &title, &relations.most_linked, usize::MAX, |file| {
            replace_control_characters(&format!("{:5}  {}", file.link_count, file.path))
        })?;
        write_section(formatter, "Shared keys", &relations.correlations, MAX_LISTED_FIELDS, |key| {
            let fields = format!("{}.{} = {}.{}", key.a_dataset, key.a_field, key.b_dataset, key.b_field);
            replace_control_characters(&format!(
                "{fields}  ({} of {} sampled values, such as {})",
                key.found_count,
                key.sampled_count,
                key.examples.join(", ")
            ))
        })?;
        for (title, files) in [
            ("Keys and credential files, not indexed", secret_files),
            ("Junk files", invalid_files),
            ("Files with junk entries", invalid_records),
        ] {
            write_section(formatter, title, files, MAX_LISTED_FILES, format_invalid_file)?;
        }
        Ok(())
    }
}

fn write_dataset(
    formatter: &mut Formatter,
    dataset: &DatasetEntry,
    node_url: &BaseUrl,
    max_field_count: usize,
) -> fmt::Result {
    let DatasetEntry { index, format, fields, .. } = dataset;
    let (documents, files) =
        (format_count(dataset.document_count, "document"), format_count(dataset.file_count, "file"));
    writeln!(formatter, "\n{index}: {documents} from {files} ({format}, {})", format_bytes(dataset.byte_count as f64))?;
    let name_widths = fields.iter().take(max_field_count).map(|entry| entry.name.chars().count());
    let width = name_widths.max().unwrap_or(0).min(MAX_NAME_COLUMN_WIDTH);
    write_list(formatter, fields, max_field_count, |entry| {
        let mut examples = entry.field.examples.join(" | ");
        if let Some((end_offset, _)) = examples.char_indices().nth(MAX_EXAMPLE_CHARS) {
            examples.replace_range(end_offset.., "…");
        }
        let mismatch_note = match entry.type_mismatch_count {
            0 => String::new(),
            count => format!("  ({} in {}_as_text)", format_count(count, "other value"), entry.name),
        };
        let type_name = entry.field.field_type.name();
        replace_control_characters(&format!("{:width$}  {type_name:7}  {examples}{mismatch_note}", entry.name))
    })?;
    if dataset.unmapped_document_count > 0 {
        let documents = format_count(dataset.unmapped_document_count, "document");
        writeln!(formatter, "  note: other fields, searchable in ax_other, are in {documents}")?;
    }
    dataset.notes.iter().try_for_each(|note| writeln!(formatter, "  note: {}", replace_control_characters(note)))?;
    if let Some(timeline) = &dataset.timeline {
        writeln!(formatter, "  time: {:.0} |{}| {:.0}", timeline.first, format_sparkline(timeline), timeline.last)?;
    }
    let url = quote_for_shell(&node_url.join(&format!("{}/_search?pretty", escape_segment(index))));
    let query = quote_for_shell(&dataset.example_query.to_string());
    writeln!(formatter, "  try:  curl {url} -H 'Content-Type: application/json' -d {query}")
}

/// Writes nothing if `items` is empty.
fn write_section<T>(
    formatter: &mut Formatter,
    title: &str,
    items: &[T],
    max_count: usize,
    format_item: impl Fn(&T) -> String,
) -> fmt::Result {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(formatter, "\n{title}")?;
    write_list(formatter, items, max_count, format_item)
}

/// Writes the first `max_count` of `items`, and the number of omitted ones.
fn write_list<T>(
    formatter: &mut Formatter,
    items: &[T],
    max_count: usize,
    format_item: impl Fn(&T) -> String,
) -> fmt::Result {
    items.iter().take(max_count).try_for_each(|item| writeln!(formatter, "  {}", format_item(item).trim_end()))?;
    match items.len().saturating_sub(max_count) {
        0 => Ok(()),
        omitted_count => writeln!(formatter, "  and {omitted_count} more; --json has all"),
    }
}

fn format_invalid_file(file: &InvalidFileEntry) -> String {
    let mut text = replace_control_characters(&format!("{}: {}", file.path, file.reason));
    for record in file.records.iter().take(MAX_LISTED_RECORDS_PER_FILE) {
        text += &format!("\n    at offset {}: {}", record.offset, replace_control_characters(&record.reason));
    }
    text
}

fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn format_sparkline(timeline: &Timeline) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let max_count = timeline.histogram.iter().copied().max().unwrap_or(0).max(1);
    timeline.histogram.iter().map(|count| BARS[(count * 8).div_ceil(max_count) as usize]).collect()
}

fn quote_for_shell(text: &str) -> String {
    shlex::try_quote(&replace_control_characters(text)).map_or(String::new(), Into::into)
}
