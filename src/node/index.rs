//! A handle for one index, with its lifecycle, document and search requests.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use ureq::http::Method;

use super::client::{Node, RetryFilter};
use super::error::{NodeError, as_error_response, is_index_existing, is_index_missing};
use super::index_info::IndexInfo;
use super::poll::{PollResult, poll_until_ready};
use crate::http::escape_segment;
use crate::retry::StallTimer;

/// For requests such as `_forcemerge` and `_clone`, which respond only when the work is complete.
const LONG_REQUEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// Below the idle timeouts of NAT gateways, which start at 4 minutes and drop a connection without a reset.
const MAX_IDLE_TIME: Duration = Duration::from_secs(180);
const MIN_REPEAT_INTERVAL: Duration = Duration::from_secs(1);
/// The node responds with 500 to some invalid settings and mappings, so that status is retried only this long.
const INTERNAL_ERROR_TIMEOUT: Duration = Duration::from_secs(3);
/// The errors of an `_mget` item that a retry cannot resolve. An item has no status code.
const PERMANENT_ITEM_ERROR_TYPES: [&str; 5] = [
    "index_not_found_exception",
    "index_closed_exception",
    "security_exception",
    "routing_missing_exception",
    "illegal_argument_exception",
];
const INFO_QUERY: &str = "?filter_path=*.settings,*.mappings._meta";
const BUCKETS_PER_PAGE: usize = 10_000;

/// The index need not exist.
#[derive(Clone)]
pub struct Index {
    node: Node,
    name: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} is an alias or a data stream, which points to {}; use the name of one index", index_names.join(", "))]
pub struct NotAnIndex {
    name: String,
    pub index_names: Vec<String>,
}

impl Index {
    pub fn new(node: &Node, name: &str) -> Self {
        Self { node: node.clone(), name: name.into() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Sends a request to the index's URL followed by `suffix`, such as `/_search`.
    pub fn request_json(&self, method: Method, suffix: &str, body: Option<&Value>) -> Result<Value> {
        self.node.request_json(method, &self.build_path(suffix), body)
    }

    pub(super) fn try_get_json(&self, suffix: &str) -> Option<Value> {
        self.node.try_get_json(&self.build_path(suffix))
    }

    pub(super) fn post_bytes(&self, suffix: &str, body: &[u8]) -> Result<Value> {
        self.node.request_with_bytes(
            Method::POST,
            &self.build_path(suffix),
            Some(body),
            self.node.get_request_timeout(),
        )
    }

    /// Sends an idempotent request that responds only when its work is complete. The work continues if the connection
    /// times out, here or at a gateway, so the request is repeated for as long as the node responds to other requests.
    pub(super) fn post_long_running(&self, suffix: &str, body: Option<&Value>) -> Result<Value> {
        let body = body.map(serde_json::to_vec).transpose()?;
        let node = self.node.with_retry_filter(|error, _| !is_response_timeout(error));
        let (path, io_timeout) = (self.build_path(suffix), node.retry_policy().compute_io_timeout(MAX_IDLE_TIME));
        let timer = StallTimer::start();
        loop {
            match node.request_with_bytes(Method::POST, &path, body.as_deref(), io_timeout) {
                Err(error)
                    if error.downcast_ref().is_some_and(is_response_timeout)
                        && timer.elapsed() < LONG_REQUEST_TIMEOUT =>
                {
                    log::debug!("{error:#}; repeating the request")
                }
                result => return result,
            }
            node.cancellation().sleep(MIN_REPEAT_INTERVAL)?;
            self.get_info()?;
        }
    }

    /// Changes the cluster state. `acknowledged: false` means that some nodes have not applied the change yet, so
    /// `is_applied` is then polled, lest a later request reads the earlier state.
    fn change_state(
        &self,
        method: Method,
        suffix: &str,
        body: Option<&Value>,
        is_applied: impl Fn() -> Result<bool>,
    ) -> Result<()> {
        if self.request_json(method.clone(), suffix, body)?["acknowledged"] != false {
            return Ok(());
        }
        poll_until_ready(&self.node, || match is_applied()? {
            true => Ok(PollResult::Ready(())),
            false => Ok(PollResult::Pending(format!("the cluster has not applied {method} /{}{suffix}", self.name))),
        })
    }

    /// Returns a handle for a request whose body contains user input.
    fn limit_internal_error_retries(&self) -> Self {
        let should_retry: RetryFilter = |error, elapsed| {
            !matches!(error, NodeError::Response(response) if response.status == 500)
                || elapsed < INTERNAL_ERROR_TIMEOUT
        };
        Self::new(&self.node.with_retry_filter(should_retry), &self.name)
    }

    pub(super) fn build_path(&self, suffix: &str) -> String {
        escape_segment(&self.name) + suffix
    }

    /// Returns `None` if the index does not exist.
    pub fn get_info(&self) -> Result<Option<IndexInfo>> {
        match self.request_json(Method::GET, INFO_QUERY, None) {
            Ok(response) => self.parse_info(response).map(Some),
            Err(error) if is_index_missing(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// As [`Self::get_info`], with one short attempt. Returns `None` for any error.
    pub fn try_get_info(&self) -> Option<IndexInfo> {
        self.parse_info(self.try_get_json(INFO_QUERY)?).ok()
    }

    /// Returns every index whose name does not start with a dot, including closed and hidden ones, sorted by name.
    pub fn list_all(node: &Node) -> Result<Vec<(Self, IndexInfo)>> {
        let response = node.request_json(Method::GET, &format!("*,-.*{INFO_QUERY}&expand_wildcards=all"), None)?;
        let Value::Object(mut definitions) = response else { bail!("the response to GET /* is not a JSON object") };
        definitions.sort_keys();
        let parse_entry = |(name, definition): (String, Value)| {
            let index = Self::new(node, &name);
            index.parse_info(Value::from_iter([(name, definition)])).map(|info| (index, info))
        };
        definitions.into_iter().map(parse_entry).collect()
    }

    fn parse_info(&self, mut response: Value) -> Result<IndexInfo> {
        let Some(index) = response.get_mut(&self.name) else {
            let index_names = response.as_object().into_iter().flat_map(|indices| indices.keys().cloned()).collect();
            bail!(NotAnIndex { name: self.name.clone(), index_names });
        };
        let settings = index["settings"]["index"].take();
        let uuid = settings["uuid"].as_str().with_context(|| format!("the settings of {} have no uuid", self.name))?;
        Ok(IndexInfo { uuid: uuid.into(), meta: index["mappings"]["_meta"].take(), settings })
    }

    pub fn is_source_enabled(&self) -> Result<bool> {
        Ok(self.get_source_mapping()?["enabled"] != false)
    }

    /// Whether the node stores a recovery copy of each document, which it does unless `_source` is stored whole.
    pub fn has_recovery_source(&self) -> Result<bool> {
        let mapping = self.get_source_mapping()?;
        let is_filtered = |key| mapping[key].as_array().is_some_and(|fields| !fields.is_empty());
        Ok(mapping["enabled"] == false || is_filtered("includes") || is_filtered("excludes"))
    }

    fn get_source_mapping(&self) -> Result<Value> {
        Ok(self.request_json(Method::GET, "?filter_path=*.mappings._source", None)?[&self.name]["mappings"]["_source"]
            .clone())
    }

    pub fn create(&self, body: &Value) -> Result<()> {
        self.change_state(Method::PUT, "", Some(body), || Ok(self.get_info()?.is_some()))
    }

    /// Creates the index, and returns its info. A retry after a lost response finds the index existing, which counts as
    /// success if `is_own_index` accepts it.
    pub fn create_idempotent(&self, body: &Value, is_own_index: impl FnOnce(&IndexInfo) -> bool) -> Result<IndexInfo> {
        match self.limit_internal_error_retries().create(body) {
            Ok(()) => self.get_info()?.with_context(|| format!("{} was deleted as soon as it was created", self.name)),
            Err(error) if is_index_existing(&error) => self.get_info()?.filter(is_own_index).ok_or(error),
            Err(error) => Err(error),
        }
    }

    /// Also succeeds if the index does not exist.
    pub fn delete(&self) -> Result<()> {
        match self.change_state(Method::DELETE, "", None, || Ok(self.get_info()?.is_none())) {
            Err(error) if !is_index_missing(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// This index must have a write block. Returns once the primaries of `target` are ready. An existing `target` is
    /// left unchanged, since a retry after a lost response finds it existing.
    pub fn clone_to(&self, target: &Index, settings: &Value) -> Result<()> {
        let suffix = format!("/_clone/{}", target.build_path(""));
        match self.post_long_running(&suffix, Some(&json!({ "settings": settings }))) {
            Err(error) if !is_index_existing(&error) => Err(error),
            _ => target.count_documents().map(drop),
        }
    }

    /// Replaces the mapping's whole `_meta`.
    pub fn put_meta(&self, meta: &Value) -> Result<()> {
        let is_applied = || Ok(self.get_info()?.is_none_or(|info| info.meta == *meta));
        self.change_state(Method::PUT, "/_mapping", Some(&json!({ "_meta": meta })), is_applied)
    }

    /// Adds the new fields of `mappings`.
    pub fn put_mappings(&self, mappings: &Value) -> Result<()> {
        let is_applied =
            || Ok(has_fields(&self.request_json(Method::GET, "/_mapping", None)?[&self.name]["mappings"], mappings));
        self.limit_internal_error_retries().change_state(Method::PUT, "/_mapping", Some(mappings), is_applied)
    }

    /// `setting` is a full name, such as `index.blocks.write`. A null `value` restores the default.
    pub fn put_setting(&self, setting: &str, value: &Value) -> Result<()> {
        // The node returns every value as a string.
        let expected = if value.is_null() || value.is_string() { value.clone() } else { value.to_string().into() };
        let is_applied = || {
            let response = self.request_json(Method::GET, "/_settings?flat_settings=true", None)?;
            Ok(response[&self.name]["settings"][setting] == expected)
        };
        self.change_state(Method::PUT, "/_settings", Some(&json!({ setting: value })), is_applied)
    }

    pub fn refresh(&self) -> Result<()> {
        let io_timeout = self.node.retry_policy().stall_timeout;
        self.node.request_with_bytes(Method::POST, &self.build_path("/_refresh"), None, io_timeout).map(drop)
    }

    /// Returns false if the user's role or the service does not permit a refresh.
    pub fn try_refresh(&self) -> Result<bool> {
        let Err(error) = self.refresh() else { return Ok(true) };
        match as_error_response(&error) {
            Some(response) if matches!(response.status, 403..=405) && !response.is_index_missing() => {
                log::debug!("{error:#}; polling the count instead");
                Ok(false)
            }
            _ => Err(error),
        }
    }

    pub fn flush(&self) -> Result<()> {
        self.post_long_running("/_flush", None).map(drop)
    }

    /// Makes the acknowledged documents durable, if the translog settings in `info` do not.
    pub fn flush_if_async(&self, info: &IndexInfo) -> Result<()> {
        if !info.has_async_translog() {
            return Ok(());
        }
        let context = || format!("{} has index.translog.durability=async, so it must be flushed", self.name);
        let response = self.post_long_running("/_flush", None).with_context(context)?;
        let failed_count = response["_shards"]["failed"].as_u64().unwrap_or(0);
        ensure!(failed_count == 0, "{}, but the flush failed on {failed_count} shards. Rerun the command", context());
        Ok(())
    }

    /// Counts the documents as of the last refresh. Retries while any shard is unavailable.
    pub fn count_documents(&self) -> Result<u64> {
        poll_until_ready(&self.node, || {
            let response = self.request_json(Method::GET, "/_count", None)?;
            let (successful, total) = (&response["_shards"]["successful"], &response["_shards"]["total"]);
            if response["_shards"]["failed"] != 0 || successful != total {
                let name = &self.name;
                return Ok(PollResult::Pending(format!(
                    "only {successful} of {total} shards of {name} responded to _count"
                )));
            }
            response["count"].as_u64().map(PollResult::Ready).context("the response to _count has no count")
        })
    }

    pub fn refresh_and_count(&self) -> Result<u64> {
        self.refresh()?;
        self.count_documents()
    }

    /// Returns whether each document exists, refreshed or not. An address is JSON, such as `{"_id":"a"}`.
    /// Retries while any shard is unavailable.
    pub fn check_documents_exist<'a>(&self, addresses: impl Iterator<Item = &'a [u8]>) -> Result<Vec<bool>> {
        let addresses: Vec<_> = addresses.collect();
        if addresses.is_empty() {
            return Ok(Vec::new());
        }
        let body = [b"{\"docs\":[", &addresses.join(&b',')[..], b"]}"].concat();
        const SUFFIX: &str = "/_mget?_source=false&filter_path=docs.found,docs.error.type,docs.error.reason";
        poll_until_ready(&self.node, || {
            let response = self.post_bytes(SUFFIX, &body)?;
            let items = response["docs"].as_array().filter(|items| items.len() == addresses.len());
            let items =
                items.with_context(|| format!("the response to _mget does not list all {} ids", addresses.len()))?;
            let Some(error) = items.iter().find(|item| !item["found"].is_boolean()).map(|item| &item["error"]) else {
                return Ok(PollResult::Ready(items.iter().map(|item| item["found"] == true).collect()));
            };
            let description = format!("cannot read from {}: {}", self.name, error["reason"]);
            ensure!(!PERMANENT_ITEM_ERROR_TYPES.iter().any(|error_type| error["type"] == *error_type), description);
            Ok(PollResult::Pending(description))
        })
    }

    /// Creates or replaces one document.
    pub fn put_document(&self, id: &str, json: &[u8]) -> Result<()> {
        let path = self.build_path(&format!("/_doc/{}", escape_segment(id)));
        self.node.request_with_bytes(Method::PUT, &path, Some(json), self.node.get_request_timeout()).map(drop)
    }

    /// Deletes the documents that match `query` as of the last refresh, then refreshes.
    pub fn delete_matching(&self, query: Value) -> Result<()> {
        const SUFFIX: &str = "/_delete_by_query?conflicts=proceed&refresh=true&scroll_size=5000";
        let response = self.post_long_running(SUFFIX, Some(&json!({ "query": query })))?;
        ensure!(
            response["timed_out"] == false && response["failures"].as_array().is_some_and(Vec::is_empty),
            "cannot delete stale documents from {}: {}",
            self.name,
            response["failures"][0]["cause"]["reason"]
        );
        Ok(())
    }

    /// A partial result is an error.
    pub fn search(&self, body: &Value) -> Result<Value> {
        let response = self.request_json(Method::POST, "/_search?allow_partial_search_results=false", Some(body))?;
        let (timed_out, failed_count) = (&response["timed_out"], &response["_shards"]["failed"]);
        ensure!(
            *timed_out == false && *failed_count == 0,
            "a search of {} returned a partial result (timed_out: {timed_out}, failed shards: {failed_count})",
            self.name
        );
        Ok(response)
    }

    /// Runs `aggregations` over all documents, and returns their results by name.
    pub fn aggregate(&self, aggregations: Value) -> Result<Value> {
        Ok(self.search(&json!({"size": 0, "track_total_hits": false, "aggs": aggregations}))?["aggregations"].take())
    }

    /// Calls `visit` with every value of the keyword field `field` and its document count.
    pub fn count_by_field(&self, field: &str, mut visit: impl FnMut(&str, u64)) -> Result<()> {
        let invalid_response = || format!("the aggregation of {field} in {} returned an invalid response", self.name);
        let mut composite = json!({"size": BUCKETS_PER_PAGE, "sources": [{"value": {"terms": {"field": field}}}]});
        loop {
            let mut page = self.aggregate(json!({"page": {"composite": composite}}))?["page"].take();
            let buckets = page["buckets"].as_array().with_context(invalid_response)?;
            for bucket in buckets {
                let (value, document_count) =
                    bucket["key"]["value"].as_str().zip(bucket["doc_count"].as_u64()).with_context(invalid_response)?;
                visit(value, document_count);
            }
            if buckets.len() < BUCKETS_PER_PAGE {
                return Ok(());
            }
            composite["after"] = page["after_key"].take();
        }
    }
}

fn is_response_timeout(error: &NodeError) -> bool {
    error.is_timeout() || matches!(error, NodeError::Response(response) if response.status == 504)
}

/// Whether the mappings `actual` define every field of `expected`, at any depth.
fn has_fields(actual: &Value, expected: &Value) -> bool {
    expected["properties"].as_object().into_iter().flatten().all(|(name, expected_field)| {
        let actual_field = name.split('.').fold(actual, |parent, part| &parent["properties"][part]);
        !actual_field.is_null() && has_fields(actual_field, expected_field)
    })
}

/// Iterates over the buckets of one result of [`Index::aggregate`].
pub fn list_buckets(result: &Value) -> impl Iterator<Item = &Value> {
    result["buckets"].as_array().into_iter().flatten()
}
