//! Client for the REST API of Elasticsearch and OpenSearch. A [`Node`] sends requests and retries them; an [`Index`]
//! addresses one index through it.
//!
//! Only requests that Elasticsearch 7.7 to 9 and OpenSearch all document are used, and those that a hosted service may
//! forbid are optional.

mod auth;
mod body;
mod bulk;
mod client;
pub mod cluster;
pub mod count;
mod distributed_lock;
mod endpoints;
mod error;
mod identity;
mod index;
mod index_info;
mod index_name;
mod poll;
mod replica_count;
pub mod scroll;
pub mod segments;
mod settings;
pub mod snapshot;
#[cfg(test)]
mod stored_format_tests;

pub use auth::Authentication;
pub use bulk::{BulkRequest, BulkResponse, ItemResult};
pub use client::Node;
pub use distributed_lock::{DistributedLock, LockHeld, LockLost, LockUnavailable};
pub use error::{Backpressure, ErrorResponse, NodeError, as_error_response, has_status};
pub use identity::{IdentityChange, IndexIdentity};
pub use index::{Index, NotAnIndex, list_buckets};
pub use index_info::IndexInfo;
pub use index_name::check_index_name;
pub use replica_count::{parse_zone_count, send_with_replica_count};
pub use settings::{MaxRate, NodeSettings};
