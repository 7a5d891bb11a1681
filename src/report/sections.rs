//! Formats a report as titled lists of labels and values, which the Markdown and the HTML form share.

use serde_json::{Value, json};

use super::model::Report;
use crate::progress::format_bytes;
use crate::text::escape_control_characters;

pub struct Section {
    pub title: &'static str,
    /// Whether a label or a value may contain text from the user, the input or the node.
    pub has_foreign_text: bool,
    pub rows: Vec<(String, String)>,
}

pub fn format_title(report: &Report) -> String {
    format!("vesiro-indexer {}: {}", report.command, report.reason)
}

/// Contains no foreign text.
pub fn format_headline(report: &Report) -> String {
    let Report { document_count, wall_seconds, documents_per_second, .. } = report;
    let mut text = format!("{document_count} documents in {wall_seconds:.1} s: {documents_per_second:.0} per second");
    if let Some((load_rate, evidence)) = report.load_documents_per_second.zip(report.bottleneck_evidence.as_ref()) {
        text += &format!(" overall, and {load_rate:.0} while loading. {}", evidence.summary);
    }
    text
}

/// Omits the empty sections.
pub fn list_sections(report: &Report) -> Vec<Section> {
    let measured = |title, rows| Section { title, has_foreign_text: false, rows };
    let described = |title, value: &Value| {
        let mut rows = Vec::new();
        flatten_value("", value, &mut rows);
        Section { title, has_foreign_text: true, rows }
    };
    let phases = report.phase_seconds.iter().map(|(phase, seconds)| (phase.to_string(), format!("{seconds:.1} s")));
    let counters = report.counters.iter().map(|(key, value)| (key.to_string(), value.to_string()));
    let sections = [
        described("Error", &json!({"message": report.error})),
        measured("Run", list_run_rows(report)),
        measured("Bulk requests", list_bulk_rows(report)),
        measured("Phases", phases.collect()),
        measured("Counters", counters.collect()),
        described("Index", &report.details.index),
        described("Node", &report.details.node),
        described("Client", &json!({"version": report.version, "host": report.client.host})),
        described("Recipe", &report.details.recipe),
        described("Options", &report.details.options),
    ];
    sections.into_iter().filter(|section| !section.rows.is_empty()).collect()
}

fn list_run_rows(report: &Report) -> Vec<(String, String)> {
    let rows = [
        ("Start", format!("{:.0}", report.started_at)),
        ("Result", format!("{}, exit code {}", report.reason, report.exit)),
        ("Documents added", report.document_count.to_string()),
        ("Size as bulk bodies", format_bytes(report.document_bytes as f64)),
        ("Wall time", format!("{:.1} s", report.wall_seconds)),
        ("Documents/s", format!("{:.0}", report.documents_per_second)),
        ("Bytes/s", format_bytes(report.bytes_per_second)),
        ("Client CPU time", format!("{:.1} s", report.client_cpu_seconds)),
        ("Bottleneck", report.bottleneck.unwrap_or("none").into()),
    ];
    rows.map(|(label, value)| (label.into(), value)).into()
}

fn list_bulk_rows(report: &Report) -> Vec<(String, String)> {
    let Some(latency) = report.bulk_latency_ms else { return Vec::new() };
    let counts = [
        ("Requests", report.bulk_request_count),
        ("Failed or rejected", report.failed_bulk_request_count),
        ("Retries", report.bulk_retries),
        ("Splits", report.bulk_splits),
    ];
    let latencies = [("p50", latency.p50), ("p90", latency.p90), ("p99", latency.p99), ("max", latency.max)];
    let latencies = latencies.map(|(name, latency_ms)| (format!("Latency, {name}"), format!("{latency_ms:.1} ms")));
    counts.map(|(label, count)| (label.into(), count.to_string())).into_iter().chain(latencies).collect()
}

/// Appends a row for each scalar and each non-empty array in `value`, labelled with its dotted `path`.
fn flatten_value(path: &str, value: &Value, rows: &mut Vec<(String, String)>) {
    let text = match value {
        Value::Null => return,
        Value::Array(items) if items.is_empty() => return,
        Value::Object(members) => {
            let join_path = |key: &String| if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            return members.iter().for_each(|(key, member)| flatten_value(&join_path(key), member, rows));
        }
        Value::String(text) => text.clone(),
        Value::Number(number) if path.ends_with("_bytes") => {
            format!("{number} ({})", format_bytes(number.as_f64().unwrap_or_default()))
        }
        _ => value.to_string(),
    };
    rows.push((escape_control_characters(path), escape_control_characters(&text)));
}
