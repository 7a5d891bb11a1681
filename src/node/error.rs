//! Error responses of the node, and their classification.
//!
//! A `reason` quotes index names and document content, so errors are classified by status, `type` and block id. Where
//! those are ambiguous, the prefix of the reason is compared, which is never user text.

use std::time::Duration;

use anyhow::anyhow;
use serde_json::Value;
use ureq::http::Response;

use crate::aws::CredentialsError;
use crate::http::{TransportError, TransportErrorKind, summarize_error_body};

const MAX_REASON_BYTES: usize = 500;
/// The `error_type` of a response that has none, such as a gateway's.
const DEFAULT_ERROR_TYPE: &str = "error";
const WRITE_BLOCK_ID: &str = "8";
const FLOOD_STAGE_BLOCK_ID: &str = "12";
const PARSING_ERROR_TYPES: [&str; 2] = ["mapper_parsing_exception", "document_parsing_exception"];
/// Lucene's limits on one document. They share `illegal_argument_exception` with errors of the index.
const OVERSIZED_VALUE_PREFIXES: [&str; 3] =
    ["Document contains at least one immense term", "DocValuesField \"", "startOffset must be"];
const INDEXING_PRESSURE_PREFIXES: [&str; 3] = [
    "rejected execution of coordinating operation",
    "rejected execution of primary operation",
    "rejected execution of replica operation",
];

/// The error response to a request, or to one item of a bulk request.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{status} {error_type}: {reason}{}", self.format_hint())]
pub struct ErrorResponse {
    pub status: u16,
    /// The error's `type`, such as `index_not_found_exception`.
    pub error_type: String,
    pub reason: String,
    exceeds_field_limit: bool,
    /// Names the connection option that is the likely cause. It replaces the hint for the status.
    pub(super) connection_hint: Option<String>,
    /// Whether the request may succeed with a new `--aws-sigv4` signature.
    pub has_expired_signature: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error("the node responded with {0}")]
    Response(ErrorResponse),
    #[error("no response from the node at {url}: {error}")]
    Transport { url: String, error: TransportError },
    #[error("--aws-sigv4: {0}")]
    Signing(CredentialsError),
}

/// The node rejected every request until the stall timeout (`--patience`).
#[derive(Debug, thiserror::Error)]
#[error("the node accepted nothing for {}s; last error: {reason}", waited.as_secs())]
pub struct Backpressure {
    pub waited: Duration,
    pub reason: String,
}

impl ErrorResponse {
    /// Removes `secrets` from the reason. `proxy_description` is appended if the body has no JSON error, since the proxy
    /// may then be its origin.
    pub(super) fn from_response(response: &Response<Vec<u8>>, proxy_description: &str, secrets: &[&str]) -> Self {
        let (status, body) = (response.status(), response.body());
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        // Gateways use the key `message` or `Message`. After its first line, AWS quotes the request's headers.
        let message = ["message", "Message"].into_iter().find_map(|key| json[key].as_str()?.lines().next());
        let error = match (&json["error"], message) {
            (Value::Null, Some(message)) => message.into(),
            (Value::Null, None) => {
                let text = summarize_error_body(status.as_u16(), body).or(status.canonical_reason());
                format!("{}{proxy_description}", text.unwrap_or_default()).into()
            }
            (error, _) => error.clone(),
        };
        Self::parse_and_redact(status.as_u16(), &error, secrets)
    }

    /// `error` is the node's error object, or a string.
    pub(super) fn new(status: u16, error: &Value) -> Self {
        Self::parse_and_redact(status, error, &[])
    }

    fn parse_and_redact(status: u16, error: &Value, secrets: &[&str]) -> Self {
        let mut reason = error["reason"].as_str().or(error.as_str()).unwrap_or_default().to_owned();
        let cause = error["caused_by"]["reason"].as_str().unwrap_or_default();
        let exceeds_field_limit = [&reason, cause].iter().any(|text| text.starts_with("Limit of total fields"));
        if !reason.contains(cause) {
            reason = format!("{reason}: {cause}");
        }
        reason = secrets.iter().fold(reason, |reason, secret| reason.replace(secret, "…"));
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        let error_type = error["type"].as_str().unwrap_or(DEFAULT_ERROR_TYPE).into();
        Self { status, error_type, reason, exceeds_field_limit, connection_hint: None, has_expired_signature: false }
    }

    pub(super) fn has_type(&self) -> bool {
        self.error_type != DEFAULT_ERROR_TYPE
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        // Amazon OpenSearch Service throttles with a 403 that has no error type.
        let is_throttled = !self.has_type() && self.starts_with_any(&["Request throttled", "403 Request throttled"]);
        matches!(self.status, 408 | 429 | 500 | 502..=504) || is_throttled || self.has_expired_signature
    }

    /// Whether the document itself is invalid. Any other item error is caused by the index, and stops the run.
    pub fn is_document_error(&self) -> bool {
        match (self.status, self.error_type.as_str()) {
            (413, _) => true,
            (400, "illegal_argument_exception") => self.starts_with_any(&OVERSIZED_VALUE_PREFIXES),
            (400, error_type) => PARSING_ERROR_TYPES.contains(&error_type) && !self.exceeds_field_limit,
            _ => false,
        }
    }

    /// Whether the request was rejected for the memory that it needs, so that a smaller one may be accepted.
    pub fn is_memory_rejection(&self) -> bool {
        self.error_type == "circuit_breaking_exception"
            || (self.status == 429 && self.starts_with_any(&INDEXING_PRESSURE_PREFIXES))
            || self.has_oversized_operation()
    }

    /// Whether the request contains a document above the node's fixed size limit (Elasticsearch 9).
    pub fn has_oversized_operation(&self) -> bool {
        self.status == 429 && self.starts_with_any(&["Request contains an operation of size"])
    }

    pub fn is_index_missing(&self) -> bool {
        self.error_type == "index_not_found_exception"
    }

    /// Whether a block prevents the request. A 503 is a cluster-wide block, such as a missing master node.
    pub(super) fn is_index_blocked(&self) -> bool {
        self.error_type == "cluster_block_exception" && self.status != 503
    }

    pub(super) fn is_shard_unavailable(&self) -> bool {
        matches!(self.error_type.as_str(), "no_shard_available_action_exception" | "unavailable_shards_exception")
    }

    /// Blocks are listed as `STATUS/ID/description`, and an index name cannot contain `/`.
    fn has_block(&self, block_id: &str) -> bool {
        self.error_type == "cluster_block_exception" && self.reason.split('/').skip(1).any(|id| id == block_id)
    }

    pub(super) fn starts_with_any(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.reason.starts_with(prefix))
    }

    fn format_hint(&self) -> String {
        self.connection_hint.as_ref().map_or_else(|| self.get_hint().into(), |hint| format!(" ({hint})"))
    }

    fn get_hint(&self) -> &'static str {
        match (self.status, self.error_type.as_str()) {
            _ if self.has_block(FLOOD_STAGE_BLOCK_ID) => " (the node's disk is full; free some space)",
            _ if self.exceeds_field_limit => " (raise index.mapping.total_fields.limit)",
            _ if self.is_transient() => "",
            (400, _) if self.starts_with_any(&["Number of documents in", "number of documents in"]) => {
                " (the shard is full; create an index with a higher --number-of-shards)"
            }
            (400, _) if self.starts_with_any(&["The plain HTTP request was sent to HTTPS port"]) => " (use https://)",
            (401, _) => " (the user name, password or API key is wrong or missing; check --user or --api-key)",
            (403, _) if self.has_block(WRITE_BLOCK_ID) => {
                " (the index is blocked by index.blocks.write. Amazon OpenSearch Service sets that on low disk space or \
                 high JVM memory pressure; resolve those, and remove the block only if a user has set it)"
            }
            (403, "cluster_block_exception") => " (the index is blocked; remove its index.blocks settings)",
            (403, _) => " (the user or API key lacks the permission)",
            (407, _) => " (add the proxy's credentials to the URL in its environment variable)",
            (_, "index_closed_exception") => " (the index is closed; open it)",
            (300..=399, _) => " (a redirect is never followed; use the node's own URL)",
            _ => "",
        }
    }
}

impl NodeError {
    pub(super) fn for_invalid_response() -> Self {
        let reason = "the response is not from Elasticsearch or OpenSearch; check the URL";
        Self::Response(ErrorResponse::new(200, &serde_json::json!({"type": "unexpected_reply", "reason": reason})))
    }

    pub fn is_transient(&self) -> bool {
        match self {
            Self::Response(response) => response.is_transient(),
            Self::Transport { error, .. } => error.kind != TransportErrorKind::Permanent,
            Self::Signing(error) => error.is_transient,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Transport { error, .. } if error.kind == TransportErrorKind::Timeout)
    }

    /// Returns the final error after this one has persisted for `waited`.
    pub fn into_timeout_error(self, waited: Duration) -> anyhow::Error {
        match self {
            Self::Response(response) => Backpressure { waited, reason: response.to_string() }.into(),
            Self::Signing(_) => anyhow!("{self}; gave up after {}s", waited.as_secs()),
            transport_error => {
                anyhow!(
                    "{transport_error}; gave up after {}s. Check the URL, and that the node is running",
                    waited.as_secs()
                )
            }
        }
    }
}

/// Returns the error response that caused `error`, if there is one.
pub fn as_error_response(error: &anyhow::Error) -> Option<&ErrorResponse> {
    match error.downcast_ref() {
        Some(NodeError::Response(response)) => Some(response),
        _ => None,
    }
}

pub fn has_status(error: &anyhow::Error, status: u16) -> bool {
    as_error_response(error).is_some_and(|response| response.status == status)
}

pub(super) fn is_index_missing(error: &anyhow::Error) -> bool {
    as_error_response(error).is_some_and(ErrorResponse::is_index_missing)
}

pub(super) fn is_index_existing(error: &anyhow::Error) -> bool {
    as_error_response(error).is_some_and(|response| response.error_type == "resource_already_exists_exception")
}
