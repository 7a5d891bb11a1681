//! Lists the document ids of an index through the scroll API.

use anyhow::Result;
use serde_json::json;
use ureq::http::Method;

use super::index::Index;

const SCROLL_PARAMETERS: &str = "scroll=5m&filter_path=_scroll_id,hits.hits._id";
const IDS_PER_PAGE: usize = 5000;

/// Calls `visit` with every id, until it returns false.
pub fn scan_ids(index: &Index, mut visit: impl FnMut(&str) -> bool) -> Result<()> {
    let query = json!({"size": IDS_PER_PAGE, "sort": ["_doc"], "_source": false});
    let mut page = index.request_json(Method::POST, &format!("/_search?{SCROLL_PARAMETERS}"), Some(&query))?;
    loop {
        let scroll = json!({"scroll_id": page["_scroll_id"]});
        let hits = page["hits"]["hits"].as_array();
        if !hits.is_some_and(|hits| hits.iter().filter_map(|hit| hit["_id"].as_str()).all(&mut visit)) {
            // The error is ignored, because the scroll context also expires after its keep-alive time.
            let _ = index.node().request_json(Method::DELETE, "_search/scroll", Some(&scroll));
            return Ok(());
        }
        page =
            index.node().request_json(Method::POST, &format!("_search/scroll?{SCROLL_PARAMETERS}"), Some(&scroll))?;
    }
}
