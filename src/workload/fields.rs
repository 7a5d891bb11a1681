//! The fields that the queries use for each mapping, and the check that `--index-body` leaves them as they are.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::document::Mapping;
use crate::index_spec::{IndexSpec, flatten_settings};

/// The parameters of a field that decide whether its queries are valid and have hits.
const FIELD_PARAMETERS: [&str; 8] =
    ["type", "analyzer", "search_analyzer", "search_quote_analyzer", "index", "index_options", "doc_values", "format"];
/// The same for an object whose members are mapped dynamically.
const DYNAMIC_PARAMETERS: [&str; 5] = ["enabled", "dynamic", "dynamic_templates", "numeric_detection", "properties"];

/// Dotted field names. Without a suffix `.keyword`, each is also the path of the value in a document.
pub struct QueriedFields {
    pub text: &'static str,
    pub date: &'static str,
    pub length: Option<&'static str>,
    pub keywords: &'static [&'static str],
}

impl QueriedFields {
    pub fn from_mapping(mapping: Mapping) -> Self {
        let build_typed = |keywords| Self { text: "content", date: "date", length: Some("content_length"), keywords };
        match mapping {
            Mapping::CcWet => build_typed(&["identified_content_language", "content_type"]),
            Mapping::CcWarc => build_typed(&["identified_payload_type", "warc_type"]),
            Mapping::CcPage => build_typed(&["domain", "public_suffix", "language"]),
            Mapping::Raw => Self {
                text: "entry.Content",
                date: "entry.WARC-Date",
                length: None,
                keywords: &["entry.WARC-Type.keyword"],
            },
        }
    }
}

/// Fails if `--index-body` changes how a queried field is indexed, since its queries could then have no hits.
pub fn check_queried_fields(spec: &IndexSpec) -> Result<()> {
    match find_changed_parameter(spec) {
        None => Ok(()),
        Some(name) => bail!(
            "--index-body changes {name}, so the queries could have no hits: they assume the built-in mapping and the \
             standard analyzer. Remove it; to benchmark it regardless, add it to index.json in the output"
        ),
    }
}

fn find_changed_parameter(spec: &IndexSpec) -> Option<String> {
    let (mapping, body) = (spec.document_spec.mapping, spec.build_creation_body());
    let mut setting_names = flatten_settings(&body).into_iter().map(|(name, _)| name);
    let analyzer_name = setting_names.find(|name| {
        let analyzer = name.strip_prefix("index.analysis.analyzer.").and_then(|rest| rest.split('.').next());
        matches!(analyzer, Some("default" | "default_search" | "default_search_quoted"))
    });
    let (built_in, merged) = (mapping.load_definition(), &body["mappings"]);
    let find_changed = |built_in: &Value, merged: &Value, parameters: &[&'static str]| {
        parameters.iter().copied().find(|parameter| built_in[parameter] != merged[parameter])
    };
    if mapping == Mapping::Raw {
        let parameter = find_changed(&built_in, merged, &DYNAMIC_PARAMETERS);
        return analyzer_name.or(parameter.map(|parameter| format!("mappings.{parameter}")));
    }
    let fields = QueriedFields::from_mapping(mapping);
    let mut names = [fields.text, fields.date].into_iter().chain(fields.length).chain(fields.keywords.iter().copied());
    analyzer_name.or_else(|| {
        names.find_map(|name| {
            let parameter = find_changed(&built_in["properties"][name], &merged["properties"][name], &FIELD_PARAMETERS);
            parameter.map(|parameter| format!("mappings.properties.{name}.{parameter}"))
        })
    })
}
