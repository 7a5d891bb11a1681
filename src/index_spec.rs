//! The specification of an index ("recipe" in output and docs): which documents it contains, and its settings.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::collection::{FileSet, Selection};
use crate::document::{EXTRACTOR_VERSION, FilterSpec, Mapping};
use crate::warc::{ArchiveFormat, ArchiveKind};

/// Determines the documents, their order and their fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DocumentSpec {
    #[serde(flatten)]
    pub selection: Selection,
    pub mapping: Mapping,
    pub filters: FilterSpec,
    /// The `EXTRACTOR_VERSION` of the release that created a `cc-page` index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extractor_version: Option<u32>,
}

impl DocumentSpec {
    pub fn new(selection: Selection, mapping: Mapping, filters: FilterSpec) -> Self {
        let extractor_version = (mapping == Mapping::CcPage).then_some(EXTRACTOR_VERSION);
        Self { selection, mapping, filters, extractor_version }
    }

    /// Returns the oldest format of `_meta` and of the state store whose releases interpret this spec correctly.
    pub fn get_stored_format(&self) -> u32 {
        let has_format_1_input = match &self.selection.files {
            FileSet::Several(_) => false,
            FileSet::File(path) => ArchiveFormat::from_name(&path.to_string_lossy()) == ArchiveFormat::Warc,
            _ => true,
        };
        if has_format_1_input && self.mapping != Mapping::CcPage && self.filters.fits_format_1() { 1 } else { 2 }
    }

    /// Fails if this release would produce other documents than the one that created the spec.
    pub fn ensure_reproducible(&self) -> Result<()> {
        let version = self.extractor_version.unwrap_or(EXTRACTOR_VERSION);
        ensure!(
            version == EXTRACTOR_VERSION,
            "the recipe has version {version} of the cc-page extractor, and this release has version \
             {EXTRACTOR_VERSION}, which gives other documents; use the release that created the index, or create a \
             new index"
        );
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexSpec {
    #[serde(flatten)]
    pub document_spec: DocumentSpec,
    pub codec: String,
    pub number_of_shards: u32,
    pub number_of_replicas: u32,
    pub enable_source: bool,
    /// Merged over the built-in body.
    pub index_body: Option<Value>,
    #[serde(rename = "partitions")]
    pub partition_count: u32,
}

/// Returns `requested` if it supports any of `kinds`. Without a request, returns the default mapping for `kinds`.
pub fn select_mapping(files: &FileSet, kinds: &[ArchiveKind], requested: Option<Mapping>) -> Result<Mapping> {
    let has_kind = |kind| kinds.contains(&kind);
    let common_kind = kinds.first().filter(|first| kinds.iter().all(|kind| kind == *first));
    let default_mapping = common_kind.map_or(Mapping::Raw, |kind| (*kind).into());
    match requested {
        None => Ok(default_mapping),
        Some(requested) if requested == Mapping::Raw || kinds.is_empty() => Ok(requested),
        Some(Mapping::CcWet) if has_kind(ArchiveKind::Wet) => Ok(Mapping::CcWet),
        Some(Mapping::CcWarc) if has_kind(ArchiveKind::Warc) || has_kind(ArchiveKind::Wat) => Ok(Mapping::CcWarc),
        Some(Mapping::CcPage) if has_kind(ArchiveKind::Warc) || has_kind(ArchiveKind::Wet) => Ok(Mapping::CcPage),
        Some(requested) => {
            let suggested_name = if default_mapping == Mapping::Raw { "cc-warc" } else { default_mapping.name() };
            bail!(
                "the mapping {} does not support {files}; use --mapping {suggested_name} or --mapping raw",
                requested.name()
            )
        }
    }
}

/// Rejects an `--index-body` that cannot be merged into the built-in body.
pub fn check_index_body(body: &Value) -> Result<()> {
    let Some(sections) = body.as_object() else { bail!("it must be an object with `settings` or `mappings`") };
    for (name, section) in sections {
        ensure!(
            matches!(name.as_str(), "settings" | "mappings" | "aliases") && section.is_object(),
            "{name:?} is not a valid top-level member; use only the objects `settings`, `mappings` and `aliases`"
        );
    }
    ensure!(matches!(body["mappings"]["_meta"], Value::Null | Value::Object(_)), "`mappings._meta` must be an object");
    Ok(())
}

impl IndexSpec {
    /// Fails for options with which the documents would depend on timing.
    pub fn ensure_exact(&self) -> Result<()> {
        ensure!(
            self.partition_count == 1 || self.document_spec.filters.dedupe.is_none(),
            "--dedupe cannot be combined with --partitions {}: the faster partition would decide which duplicate is \
             kept, and the count would not be exact. Remove one of the two options",
            self.partition_count
        );
        Ok(())
    }

    /// Returns the body of the create-index request, without `_meta.vesiro_indexer`.
    pub fn build_creation_body(&self) -> Value {
        let mut mappings = self.document_spec.mapping.load_definition();
        mappings["_source"] = json!({"enabled": self.enable_source});
        let settings = json!({
            "index.number_of_shards": self.number_of_shards,
            "index.number_of_replicas": self.number_of_replicas,
            "index.codec": self.codec,
        });
        let mut body = json!({"settings": settings, "mappings": mappings});
        if let Some(mut user_body) = self.index_body.clone() {
            user_body["settings"] = flatten_settings(&user_body).into();
            merge_json(&mut body, user_body);
        }
        body
    }
}

/// Returns the settings of `body` by their full dotted names, since the node rejects two spellings of one setting.
pub fn flatten_settings(body: &Value) -> Map<String, Value> {
    let mut settings = Map::new();
    for (name, value) in body["settings"].as_object().into_iter().flatten() {
        let is_prefixed = name == "index" || name.starts_with("index.");
        flatten_setting(if is_prefixed { name.clone() } else { format!("index.{name}") }, value, &mut settings);
    }
    settings
}

fn flatten_setting(name: String, value: &Value, settings: &mut Map<String, Value>) {
    match value.as_object() {
        Some(members) => {
            members.iter().for_each(|(member, value)| flatten_setting(format!("{name}.{member}"), value, settings))
        }
        None => drop(settings.insert(name, value.clone())),
    }
}

/// A null in `overlay` removes the member of `base`, so that the node's default applies.
fn merge_json(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            for (name, value) in overlay {
                if !value.is_null() || base.remove(&name).is_none() {
                    merge_json(base.entry(name).or_insert(Value::Null), value);
                }
            }
        }
        (base, overlay) => *base = overlay,
    }
}
