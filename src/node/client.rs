//! Sends HTTP requests to the cluster, with authentication, timeouts and retries of transient errors.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request, Response, request};
use ureq::{Agent, SendBody};

use super::auth::{Authentication, list_secrets};
use super::body::RequestBody;
use super::endpoints::EndpointPool;
use super::error::{ErrorResponse, NodeError};
use super::settings::{MaxRate, NodeSettings};
use crate::cancellation::CancellationToken;
use crate::http::{BaseUrl, TransportError, TransportErrorKind};
use crate::retry::{RetryPolicy, RetryState, ServerRetryPolicy};
use crate::threads::spawn_thread;

/// Longer than the minute for which a node waits for an unavailable shard before it responds.
const MAX_IO_TIMEOUT: Duration = Duration::from_secs(90);
const OPTIONAL_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(100);
/// Earlier failed attempts are logged at debug level.
const MIN_ATTEMPTS_FOR_WARNING: usize = 5;
const MAX_RESPONSE_BYTES: u64 = 256 << 20;
/// After a signal or `--time-limit`, a request is aborted when it has taken this much longer.
pub(super) const CANCELLATION_GRACE: Duration = Duration::from_secs(10);

/// A client for one cluster, reached through any of its URLs. Clones share connections.
#[derive(Clone)]
pub struct Node {
    state: Arc<ClientState>,
    retry_filter: RetryFilter,
}

/// Given a transient error and the time since the first attempt, returns whether to retry.
pub(super) type RetryFilter = fn(&NodeError, Duration) -> bool;

struct ClientState {
    pool: EndpointPool,
    authentication: Authentication,
    should_compress: bool,
    max_rate: Option<MaxRate>,
    server_policy: ServerRetryPolicy,
    cancellation: CancellationToken,
    are_retries_disabled: AtomicBool,
}

impl Node {
    /// After `cancellation`, requests are still sent, but not retried.
    pub fn new(settings: NodeSettings, cancellation: CancellationToken) -> Result<Self> {
        let NodeSettings { urls, authentication, tls, should_compress, max_rate, retry_policy } = settings;
        if let Some(url) = urls.iter().find(|url| authentication.has_secret_headers() && url.is_exposed_to_proxy()) {
            log::warn!(
                "the credentials are sent unencrypted to {url}{}; add the host to no_proxy",
                url.describe_proxy()
            );
        }
        let tls = tls.build_connector(authentication.client_certificate.as_ref())?;
        let pool = EndpointPool::new(urls, &tls, retry_policy.compute_io_timeout(MAX_IO_TIMEOUT))?;
        let agents: Vec<_> = pool.endpoints().iter().map(|endpoint| endpoint.agent.clone()).collect();
        let abort_trigger = cancellation.clone();
        spawn_thread("abort", move || {
            let _ = abort_trigger.channel().recv();
            std::thread::sleep(CANCELLATION_GRACE);
            agents.into_iter().for_each(Agent::shutdown);
        })?;
        let state = Arc::new(ClientState {
            pool,
            authentication,
            should_compress,
            max_rate,
            server_policy: ServerRetryPolicy::new(retry_policy),
            cancellation,
            are_retries_disabled: false.into(),
        });
        Ok(Self { state, retry_filter: |_, _| true })
    }

    /// Returns a clone that fails on the transient errors for which `retry_filter` returns false.
    pub(super) fn with_retry_filter(&self, retry_filter: RetryFilter) -> Self {
        Self { state: self.state.clone(), retry_filter }
    }

    /// The first of the URLs.
    pub fn url(&self) -> &BaseUrl {
        &self.state.pool.endpoints()[0].url
    }

    pub(super) fn cancellation(&self) -> &CancellationToken {
        &self.state.cancellation
    }

    pub fn should_compress(&self) -> bool {
        self.state.should_compress
    }

    pub fn max_rate(&self) -> Option<MaxRate> {
        self.state.max_rate
    }

    /// Returns the concatenation of `parts` as a request body, compressed if `--compress` is set.
    pub fn encode_body<'a>(&self, parts: &'a [&'a [u8]]) -> RequestBody<'a> {
        RequestBody::encode(parts, self.state.should_compress)
    }

    pub fn retry_policy(&self) -> RetryPolicy {
        self.state.server_policy.policy
    }

    pub fn create_retry_state(&self, min_delay: Duration) -> RetryState<'_> {
        RetryState::new(&self.state.server_policy, min_delay)
    }

    /// Returns the I/O timeout of a request's first attempt.
    pub fn get_request_timeout(&self) -> Duration {
        self.retry_policy().compute_io_timeout(MAX_IO_TIMEOUT)
    }

    /// Disables retries on all clones of this client. Called before the cleanup requests of a failed run.
    pub fn disable_retries(&self) {
        self.state.are_retries_disabled.store(true, Ordering::Relaxed);
    }

    /// Sends a request, and retries transient errors as the retry policy permits. `path` must be percent-encoded.
    pub fn request_json(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let body = body.map(serde_json::to_vec).transpose()?;
        self.request_with_bytes(method, path, body.as_deref(), self.get_request_timeout())
    }

    /// As [`Self::request_json`], with a serialized `body` and the I/O timeout of the first attempt.
    pub(super) fn request_with_bytes(
        &self,
        method: Method,
        path: &str,
        body: Option<&[u8]>,
        initial_timeout: Duration,
    ) -> Result<Value> {
        let describe_request = || format!("{method} /{}", path.split('?').next().unwrap_or(path));
        let mut retries = self.create_retry_state(MIN_RETRY_DELAY);
        let (mut attempt_count, mut timeout_count) = (0, 0);
        loop {
            let io_timeout = self.retry_policy().extend_io_timeout(initial_timeout, timeout_count);
            let error = match self.send_json(method.clone(), path, body, io_timeout) {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            attempt_count += 1;
            timeout_count += u32::from(error.is_timeout());
            let is_filtered = !(self.retry_filter)(&error, retries.elapsed());
            if !error.is_transient() || is_filtered || self.state.are_retries_disabled.load(Ordering::Relaxed) {
                return Err(error).with_context(describe_request);
            } else if attempt_count < self.state.pool.endpoints().len() {
                // Every URL gets one attempt before the first delay.
                continue;
            }
            self.state.cancellation.ensure_not_cancelled()?;
            let retry = match retries.schedule_retry() {
                Ok(retry) => retry,
                Err(timeout) => return Err(error.into_timeout_error(timeout.elapsed).context(describe_request())),
            };
            let level = if attempt_count < MIN_ATTEMPTS_FOR_WARNING { log::Level::Debug } else { log::Level::Warn };
            log::log!(level, "{error}; retrying");
            self.state.cancellation.sleep(retry.delay)?;
        }
    }

    /// Makes one attempt with a short timeout, for a response that the caller does not depend on.
    pub fn try_get_json(&self, path: &str) -> Option<Value> {
        let result = self.send_json(Method::GET, path, None, OPTIONAL_REQUEST_TIMEOUT);
        result.inspect_err(|error| log::debug!("{path}: {error}")).ok()
    }

    /// Whether `GET /` ends in anything but a transient error. A 401 or 403 also shows that the node is up.
    pub fn is_up(&self) -> bool {
        !self.send_json(Method::GET, "", None, OPTIONAL_REQUEST_TIMEOUT).is_err_and(|error| error.is_transient())
    }

    /// As [`Self::send`], with JSON in both directions.
    pub(super) fn send_json(
        &self,
        method: Method,
        path: &str,
        body: Option<&[u8]>,
        io_timeout: Duration,
    ) -> Result<Value, NodeError> {
        let mut request = Request::builder();
        if body.is_some() {
            request = request.header("Content-Type", "application/json");
        }
        let encoded_body = (body.is_some() || method != Method::GET).then(|| self.encode_body(body.as_slice()));
        let response_body = self.send(request, method, path, encoded_body.as_ref(), io_timeout)?;
        serde_json::from_slice(&response_body).map_err(|_| NodeError::for_invalid_response())
    }

    /// Makes one attempt, at the next endpoint. Returns the body of a 2xx response.
    pub(super) fn send(
        &self,
        mut request: request::Builder,
        method: Method,
        path: &str,
        body: Option<&RequestBody>,
        io_timeout: Duration,
    ) -> Result<Vec<u8>, NodeError> {
        let endpoint = self.state.pool.select_endpoint();
        let (url, is_cleanup) = (&endpoint.url, self.state.cancellation.is_cancelled());
        let agent = if is_cleanup { &endpoint.cleanup_agent } else { &endpoint.agent };
        let request_url = url.join(path);
        let auth_headers =
            self.state.authentication.build_headers(&method, &request_url, body).map_err(NodeError::Signing)?;
        request = auth_headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        if let Some(body) = body {
            request = request.header("Content-Length", body.count_bytes());
        }
        if let Some(RequestBody::Gzip(_)) = body {
            request = request.header("Content-Encoding", "gzip");
        }
        let request = request.method(method).uri(request_url);
        let global_timeout = is_cleanup.then_some(CANCELLATION_GRACE);
        let result = match &mut body.map(RequestBody::open_reader) {
            Some(reader) => self.run_request(agent, request, SendBody::from_reader(reader), io_timeout, global_timeout),
            None => self.run_request(agent, request, SendBody::none(), io_timeout, global_timeout),
        };
        if !result.as_ref().is_ok_and(|response| !matches!(response.status().as_u16(), 502..=504)) {
            endpoint.start_cooldown();
        }
        let response = result.map_err(|error| self.build_transport_error(url, error.into()))?;
        self.state.server_policy.record_response();
        match response.status().is_success() {
            true => Ok(response.into_body()),
            false => Err(self.build_response_error(url, &response, &auth_headers)),
        }
    }

    fn run_request(
        &self,
        agent: &Agent,
        request: request::Builder,
        body: SendBody,
        io_timeout: Duration,
        global_timeout: Option<Duration>,
    ) -> Result<Response<Vec<u8>>, ureq::Error> {
        // Each stage has a total limit, so that a peer that transfers a few bytes at a time still times out.
        let request = agent
            .configure_request(request.body(body)?)
            .timeout_per_read(Some(io_timeout))
            .timeout_per_write(Some(io_timeout))
            .timeout_send_body(Some(4 * io_timeout))
            .timeout_recv_response(Some(io_timeout))
            .timeout_recv_body(Some(io_timeout.min(4 * self.get_request_timeout())))
            .timeout_global(global_timeout);
        let (head, mut body) = agent.run(request.build())?.into_parts();
        Ok(Response::from_parts(head, body.with_config().limit(MAX_RESPONSE_BYTES).read_to_vec()?))
    }

    fn build_transport_error(&self, url: &BaseUrl, mut error: TransportError) -> NodeError {
        // A TLS port closes a plain-HTTP connection without a response.
        if error.kind == TransportErrorKind::ConnectionLost
            && url.is_plain_http()
            && !self.state.server_policy.has_responded()
        {
            error.append_hint(
                "the port may expect TLS: try https:// with --user and --ca-cert, which for Elasticsearch is \
                 config/certs/http_ca.crt",
            );
        }
        NodeError::Transport { url: format!("{url}{}", url.describe_proxy()), error }
    }

    fn build_response_error(&self, url: &BaseUrl, response: &Response<Vec<u8>>, auth_headers: &HeaderMap) -> NodeError {
        let mut error = ErrorResponse::from_response(response, &url.describe_proxy(), &list_secrets(auth_headers));
        self.state.authentication.diagnose_error(&mut error, response);
        NodeError::Response(error)
    }
}
