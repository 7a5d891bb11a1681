//! Describes a build as JSON, for `--dry-run` and `--report`.

use serde_json::{Value, json};

use super::context::BuildOptions;
use super::plan::Plan;
use super::state::BuildState;
use crate::report::RunDetails;
use crate::snapshot::Manifest;

pub fn describe_plan(
    options: &BuildOptions,
    state: &BuildState,
    file_count: usize,
    is_finished: bool,
    plan: Option<Plan>,
) -> Value {
    json!({
        "output": options.output.path,
        "recipe": options.spec.index_spec,
        "node_version": options.spec.node_version,
        "partition": options.partition,
        "request": options.request,
        "is_finished": is_finished,
        "documents_now": state.open_set.end.document_count(),
        "documents_at_end": options.get_target_count(),
        "files": file_count,
        "threads": options.resources.thread_count,
        "plan": plan,
    })
}

pub fn describe_build(options: &BuildOptions, details: &mut RunDetails) {
    details.index = json!({"output": options.output.path.to_string_lossy()});
    details.recipe = json!(options.spec.index_spec);
    details.options["node_version"] = json!(options.spec.node_version);
    details.options["segment_size"] = options.spec.segment_bytes.into();
    details.options["threads"] = options.resources.thread_count.into();
    details.options["partition"] = options.partition.into();
}

pub fn describe_snapshot(manifest: &Manifest, details: &mut RunDetails) {
    details.index["snapshot"] = json!(manifest.snapshot_name);
    details.index["document_count"] = manifest.document_count.into();
    details.index["size_bytes"] = manifest.size_bytes.into();
}
