//! An HTTP or S3 server that stores the bucket's objects. Builds its requests, and contains the rate limit and the
//! retry policy that all downloads from it share.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use ureq::http::HeaderValue;
use ureq::typestate::WithoutBody;
use ureq::{Agent, RequestBuilder};

use super::s3::Signer;
use crate::aws::AwsSettings;
use crate::cancellation::{CancellationToken, Cancelled};
use crate::http::{self, BaseUrl, TlsOptions};
use crate::retry::{RetryPolicy, ServerRetryPolicy};

pub const COMMON_CRAWL_URL: &str = "https://data.commoncrawl.org";
/// Common Crawl's HTTPS host limits requests per second, not only connections.
const PUBLIC_REQUEST_INTERVAL: Duration = Duration::from_millis(100);
const COMMON_CRAWL_DOMAIN_SUFFIX: &str = ".commoncrawl.org";
/// For a server of the user's own. The time of a small download is mostly latency, which only concurrency hides.
const MAX_CONCURRENT_SMALL_DOWNLOADS: usize = 32;
const MAX_IO_TIMEOUT: Duration = Duration::from_secs(30);

/// Corresponds to `--object-source server`, `https` and `s3`.
pub(super) enum RemoteKind {
    Server { authorization: Option<HeaderValue> },
    PublicHost,
    S3(Box<Signer>),
}

pub struct Remote {
    pub(super) kind: RemoteKind,
    base_url: BaseUrl,
    pub(super) server_policy: ServerRetryPolicy,
    agent: Agent,
    next_request_time: Mutex<Instant>,
}

impl Remote {
    /// Common Crawl asks clients to open no more than about ten connections.
    pub const MAX_CONCURRENT_DOWNLOADS: usize = 8;

    pub fn for_server(url: &str, tls: &TlsOptions, retry_policy: RetryPolicy) -> Result<Self> {
        let (base_url, authorization) = BaseUrl::parse(url).context("--server-url is invalid")?;
        Self::new(RemoteKind::Server { authorization }, base_url, tls, retry_policy)
    }

    pub fn for_public_host(url: &str, tls: &TlsOptions, retry_policy: RetryPolicy) -> Result<Self> {
        let (base_url, _) = BaseUrl::parse(url).context("VESIRO_INDEXER_HTTPS_URL is invalid")?;
        Self::new(RemoteKind::PublicHost, base_url, tls, retry_policy)
    }

    pub fn for_s3(settings: AwsSettings, tls: &TlsOptions, retry_policy: RetryPolicy) -> Result<Self> {
        let signer = Signer::new(settings, tls)?;
        let base_url = signer.endpoint.clone();
        Self::new(RemoteKind::S3(signer.into()), base_url, tls, retry_policy)
    }

    fn new(kind: RemoteKind, base_url: BaseUrl, tls: &TlsOptions, retry_policy: RetryPolicy) -> Result<Self> {
        // --insecure applies only to the user's own servers.
        let tls = TlsOptions { insecure: tls.insecure && matches!(kind, RemoteKind::Server { .. }), ..tls.clone() };
        let max_redirect_count = if matches!(kind, RemoteKind::S3(_)) { 0 } else { 5 };
        let io_timeout = retry_policy.compute_io_timeout(MAX_IO_TIMEOUT);
        let agent = http::build_agent(&base_url, tls.build_connector(None)?, io_timeout, max_redirect_count);
        Ok(Self {
            kind,
            base_url,
            server_policy: ServerRetryPolicy::new(retry_policy),
            agent,
            next_request_time: Mutex::new(Instant::now()),
        })
    }

    /// Returns the limit on concurrent downloads of small files. Only a server that is not Common Crawl's gets more
    /// than [`Self::MAX_CONCURRENT_DOWNLOADS`].
    pub fn get_small_download_limit(&self) -> usize {
        let is_common_crawl_host = self.base_url.host().trim_end_matches('.').ends_with(COMMON_CRAWL_DOMAIN_SUFFIX);
        match self.kind {
            RemoteKind::Server { .. } if !is_common_crawl_host => MAX_CONCURRENT_SMALL_DOWNLOADS,
            _ => Self::MAX_CONCURRENT_DOWNLOADS,
        }
    }

    /// Returns the URL and the proxy, if any, for error messages.
    pub(super) fn describe_address(&self) -> String {
        format!("{}{}", self.base_url, self.base_url.describe_proxy())
    }

    pub(super) fn build_request(&self, key: &str) -> Result<RequestBuilder<WithoutBody>> {
        let build_unsigned_request = || {
            let segments: Vec<_> = key.split('/').map(http::escape_segment).collect();
            self.agent.get(self.base_url.join(&segments.join("/")))
        };
        Ok(match &self.kind {
            RemoteKind::S3(signer) => self.agent.get(signer.presign_url(key)?),
            RemoteKind::Server { authorization: Some(authorization) } => {
                build_unsigned_request().header("Authorization", authorization)
            }
            RemoteKind::Server { authorization: None } | RemoteKind::PublicHost => build_unsigned_request(),
        })
    }

    /// Blocks during a pause, and spaces the requests to the public host by [`PUBLIC_REQUEST_INTERVAL`].
    pub(super) fn wait_for_request_slot(&self, cancellation: &CancellationToken) -> Result<(), Cancelled> {
        loop {
            let mut next_request_time = self.next_request_time.lock();
            let delay = next_request_time.saturating_duration_since(Instant::now());
            if delay.is_zero() {
                if matches!(self.kind, RemoteKind::PublicHost) {
                    *next_request_time = Instant::now() + PUBLIC_REQUEST_INTERVAL;
                }
                return cancellation.ensure_not_cancelled();
            }
            drop(next_request_time);
            cancellation.sleep(delay)?;
        }
    }

    /// Delays the next request of every download by at least `duration`.
    pub(super) fn pause_requests(&self, duration: Duration) {
        let mut next_request_time = self.next_request_time.lock();
        *next_request_time = (*next_request_time).max(Instant::now() + duration);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_url_of_common_crawl_has_its_download_limit() {
        let policy = RetryPolicy { stall_timeout: MAX_IO_TIMEOUT, first_response_timeout: MAX_IO_TIMEOUT };
        let get_limit = |url| {
            let remote = Remote::for_server(url, &TlsOptions::default(), policy).unwrap();
            remote.get_small_download_limit()
        };
        assert_eq!(get_limit("http://127.0.0.1:8920"), MAX_CONCURRENT_SMALL_DOWNLOADS);
        assert_eq!(get_limit("http://DATA.commoncrawl.org./"), Remote::MAX_CONCURRENT_DOWNLOADS);
    }
}
