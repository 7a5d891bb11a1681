//! Describes the index and its cluster for `--report`.

use serde_json::json;

use super::context::PopulateOptions;
use crate::index::managed_index::ManagedIndex;
use crate::node::{cluster, segments};
use crate::report::RunDetails;

pub fn describe_run(managed: &ManagedIndex, options: &PopulateOptions, details: &mut RunDetails) {
    details.index = json!({
        "name": managed.name(),
        "uuid": managed.uuid(),
        "number_of_shards": managed.info.get_numeric_setting("number_of_shards"),
        "number_of_replicas": managed.info.get_numeric_setting("number_of_replicas"),
    });
    details.node = cluster::describe_cluster(managed.node());
    details.recipe = json!(managed.spec());
    details.options["partition"] = options.partition.into();
    details.options["force_merge"] = options.max_segment_count.into();
    details.options["compress"] = managed.node().should_compress().into();
    details.options["max_rate"] = json!(managed.node().max_rate());
}

pub fn describe_segments(managed: &ManagedIndex, details: &mut RunDetails) {
    if let Some(segments) = segments::summarize_segments(&managed.index) {
        details.index["segment_count"] = segments.segment_count.into();
        details.index["size_bytes"] = segments.size_bytes.into();
    }
}
