//! Reads the catalog index and merges its documents, for `autoindex map`.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::entries::{CATALOG_FORMAT, Catalog};
use crate::autoindex::model::{CATALOG, build_index_name};
use crate::node::{Index, Node};

pub fn read_catalog(node: &Node, prefix: &str) -> Result<Catalog> {
    let index_name = build_index_name(prefix, CATALOG);
    let index = Index::new(node, &index_name);
    ensure!(
        index.get_info()?.is_some_and(|info| info.meta["autoindex"].is_object()),
        "{} has no catalog named {index_name}; run autoindex on a directory first, or use that run's --prefix",
        node.url()
    );
    let query = json!({"bool": {"must_not": {"term": {"kind": "files_listed"}}}});
    let mut response = index.search(&json!({"size": 10_000, "query": query}))?;
    let hits = response["hits"]["hits"].as_array_mut();
    let hits = hits.with_context(|| format!("the search response for {index_name} has no hits array"))?;
    hits.sort_by(|left, right| left["_id"].as_str().cmp(&right["_id"].as_str()));
    let filter_by_kind =
        |kind: &'static str| hits.iter().map(|hit| &hit["_source"]).filter(move |document| document["kind"] == kind);
    let mut catalog = (filter_by_kind("folder").next().cloned())
        .with_context(|| format!("{index_name} is empty, because no run has completed; see autoindex status"))?;
    ensure!(
        catalog["format"] == CATALOG_FORMAT,
        "{index_name} has format {}, and this release reads format {CATALOG_FORMAT}; use the release that wrote it",
        catalog["format"]
    );
    catalog["datasets"] = filter_by_kind("dataset").cloned().collect();
    for kind in ["junk_files", "junk_records", "secret_files"] {
        catalog[kind] =
            filter_by_kind(kind).filter_map(|document| document[kind].as_array()).flatten().cloned().collect();
    }
    serde_json::from_value(catalog)
        .with_context(|| format!("cannot parse {index_name}; delete it and run autoindex again"))
}
