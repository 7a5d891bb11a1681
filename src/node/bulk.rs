//! Sends one `_bulk` request of `create` actions, and parses the result of each item.

use std::time::Duration;

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;
use ureq::http::{Method, Request};

use super::body::RequestBody;
use super::client::Node;
use super::error::{ErrorResponse, NodeError};
use crate::http::escape_segment;

/// `status` keeps an item for every document, so that item indices match document indices.
const RESPONSE_FILTER: &str = "filter_path=took,errors,error,items.*.status,items.*.error";

pub struct BulkRequest<'a> {
    /// `None` if every action line names its index.
    pub index: Option<&'a str>,
    pub body: RequestBody<'a>,
    pub document_count: usize,
    /// Lets a server respond with 413 before the upload, instead of closing the connection during it.
    pub expect_continue: bool,
    /// The number of earlier attempts that timed out. Each extends this attempt's timeout.
    pub timeout_count: u32,
}

pub struct BulkResponse {
    /// In the order of the documents.
    pub results: Vec<ItemResult>,
    /// The time that the node reports having spent on the request.
    pub took: Option<Duration>,
}

impl BulkResponse {
    pub fn has_transient_errors(&self) -> bool {
        self.results.iter().any(|result| matches!(result, ItemResult::Failed(error) if error.is_transient()))
    }
}

pub enum ItemResult {
    Created,
    Exists,
    /// An ingest pipeline dropped the document.
    Dropped,
    Failed(Box<ErrorResponse>),
}

#[derive(Deserialize)]
struct ResponseBody {
    took: Option<u64>,
    items: Vec<ResponseItem>,
}

#[derive(Deserialize)]
struct ResponseItem {
    create: CreateResult,
}

#[derive(Deserialize)]
struct CreateResult {
    status: u16,
    error: Option<Box<Value>>,
}

impl BulkRequest<'_> {
    /// Makes one attempt.
    pub fn send(&self, node: &Node) -> Result<BulkResponse, NodeError> {
        let index_prefix = self.index.map_or(String::new(), |name| escape_segment(name) + "/");
        let mut request = Request::builder().header("Content-Type", "application/x-ndjson");
        if self.expect_continue {
            request = request.header("Expect", "100-continue");
        }
        let io_timeout = node.retry_policy().extend_io_timeout(node.get_request_timeout(), self.timeout_count);
        let path = format!("{index_prefix}_bulk?{RESPONSE_FILTER}");
        let response_body = node.send(request, Method::POST, &path, Some(&self.body), io_timeout)?;
        parse_response(&response_body, self.document_count).ok_or_else(NodeError::for_invalid_response)
    }
}

fn parse_response(body: &[u8], document_count: usize) -> Option<BulkResponse> {
    // Fast path for a response without errors: parsing it would take 5% of the CPU time for short documents.
    let head = &body[..memmem::find(body, b",\"items\":").unwrap_or(0)];
    let head: Value = serde_json::from_slice(&[head, b"}"].concat()).unwrap_or_default();
    if head["errors"] == false && memmem::find_iter(body, b"\"status\":201").count() == document_count {
        let results = std::iter::repeat_with(|| ItemResult::Created).take(document_count).collect();
        return Some(BulkResponse { results, took: head["took"].as_u64().map(Duration::from_millis) });
    }
    let ResponseBody { took, items } = serde_json::from_slice(body).ok()?;
    let results: Vec<_> = items
        .into_iter()
        .map(|ResponseItem { create }| match create.status {
            201 => ItemResult::Created,
            // The result `noop` is the only success of `create` that is not 201.
            200 => ItemResult::Dropped,
            409 => ItemResult::Exists,
            status => ItemResult::Failed(ErrorResponse::new(status, &create.error.unwrap_or_default()).into()),
        })
        .collect();
    (results.len() == document_count).then(|| BulkResponse { results, took: took.map(Duration::from_millis) })
}
