//! Round-robin selection among the URLs of `--node-url`, with a cooldown for a URL that has failed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use ureq::Agent;

use crate::http::{self, BaseUrl, TlsConnector};

const ENDPOINT_COOLDOWN: Duration = Duration::from_secs(10);

/// One URL. It has its own agents, because the proxy depends on the URL.
pub struct Endpoint {
    pub url: BaseUrl,
    pub agent: Agent,
    /// For requests that start after a cancellation, which the shutdown of `agent` must not abort.
    pub cleanup_agent: Agent,
    unavailable_until: Mutex<Instant>,
}

pub struct EndpointPool {
    endpoints: Vec<Endpoint>,
    next_index: AtomicUsize,
}

impl Endpoint {
    /// For `ENDPOINT_COOLDOWN`, the endpoint is selected only if all others are in cooldown too.
    pub fn start_cooldown(&self) {
        *self.unavailable_until.lock() = Instant::now() + ENDPOINT_COOLDOWN;
    }
}

impl EndpointPool {
    pub fn new(urls: Vec<BaseUrl>, tls: &TlsConnector, io_timeout: Duration) -> Result<Self> {
        ensure!(!urls.is_empty(), "no node URL was given");
        let create_endpoint = |url| {
            let build_agent = || http::build_agent(&url, tls.clone(), io_timeout, 0);
            let (agent, cleanup_agent) = (build_agent(), build_agent());
            Endpoint { url, agent, cleanup_agent, unavailable_until: Mutex::new(Instant::now()) }
        };
        Ok(Self { endpoints: urls.into_iter().map(create_endpoint).collect(), next_index: 0.into() })
    }

    /// Never empty.
    pub fn endpoints(&self) -> &[Endpoint] {
        &self.endpoints
    }

    /// Returns the next endpoint that is not in cooldown, or else the one whose cooldown ends first.
    pub fn select_endpoint(&self) -> &Endpoint {
        let (endpoint_count, now) = (self.endpoints.len(), Instant::now());
        let start_index = self.next_index.fetch_add(1, Ordering::Relaxed) % endpoint_count;
        let candidates = self.endpoints.iter().cycle().skip(start_index).take(endpoint_count);
        candidates.min_by_key(|endpoint| (*endpoint.unavailable_until.lock()).max(now)).expect("the pool is not empty")
    }
}
