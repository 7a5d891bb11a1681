//! The options with which a client connects to a cluster.

use std::time::Duration;

use serde::Serialize;

use super::auth::Authentication;
use crate::http::{BaseUrl, TlsOptions};
use crate::retry::RetryPolicy;

pub struct NodeSettings {
    pub urls: Vec<BaseUrl>,
    /// Applies to `urls` only, since redirects are never followed.
    pub authentication: Authentication,
    pub tls: TlsOptions,
    pub should_compress: bool,
    pub max_rate: Option<MaxRate>,
    pub retry_policy: RetryPolicy,
}

/// The value of `--max-rate`. Both rates are positive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MaxRate {
    DocumentsPerSecond(f64),
    /// Counts request bodies as they are sent, after any compression.
    BytesPerSecond(u64),
}

impl NodeSettings {
    /// Returns settings with no credentials, and the defaults of all options.
    pub fn new(urls: Vec<BaseUrl>) -> Self {
        Self {
            urls,
            authentication: Authentication::default(),
            tls: TlsOptions::default(),
            should_compress: false,
            max_rate: None,
            retry_policy: RetryPolicy::new(None),
        }
    }
}

impl MaxRate {
    /// Returns the time that a request occupies at this rate.
    pub fn compute_duration(self, document_count: usize, sent_bytes: u64) -> Duration {
        Duration::from_secs_f64(match self {
            Self::DocumentsPerSecond(rate) => document_count as f64 / rate,
            Self::BytesPerSecond(rate) => sent_bytes as f64 / rate as f64,
        })
    }
}
