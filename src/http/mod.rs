//! Builds ureq agents (TLS, proxy, timeouts) and parses base URLs. The submodules configure TLS and classify errors.

mod connector;
mod error;
mod response;
mod tls;
mod verifier;

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ureq::http::{HeaderValue, Request};
use ureq::middleware::MiddlewareNext;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, SendBody};
use url::Url;

pub use self::connector::TlsConnector;
pub use self::error::{TransportError, TransportErrorKind};
pub use self::response::{describe_clock_skew, get_header, summarize_error_body};
pub use self::tls::{ClientCertificate, TlsOptions};
use crate::proxy::ProxySetting;

const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
const MAX_IDLE_CONNECTIONS: usize = 1024;
const MAX_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ESCAPED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A URL that paths are appended to. It contains no credentials, so it is safe to log.
#[derive(Clone)]
pub struct BaseUrl(Url);

impl BaseUrl {
    /// Also returns the `Authorization` value for any `name:password@` in `text`. Errors never quote `text`.
    pub fn parse(text: &str) -> Result<(Self, Option<HeaderValue>)> {
        const URL_HINT: &str = "expected a URL such as http://127.0.0.1:9200";
        let mut url = Url::parse(text.trim()).with_context(|| format!("it is not a URL; {URL_HINT}"))?;
        ensure!(matches!(url.scheme(), "http" | "https"), "it must start with http:// or https://; {URL_HINT}");
        ensure!(
            url.query().is_none() && url.fragment().is_none() && !url.path().contains('@'),
            "it cannot have a query, a fragment or an @ in its path; percent-encode ?, # and / in a password"
        );
        let authorization = (!url.username().is_empty()).then(|| {
            let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            build_basic_auth(&percent_decode_str(&credentials).decode_utf8_lossy())
        });
        url.set_password(None).and_then(|()| url.set_username("")).ok().context("it has no host")?;
        Ok((Self(url), authorization))
    }

    /// `path` must be percent-encoded.
    pub fn join(&self, path: &str) -> String {
        format!("{self}/{path}")
    }

    /// For error messages: names the proxy that requests go through, such as ` (through the proxy …)`. Empty if none.
    pub fn describe_proxy(&self) -> String {
        ProxySetting::select(&self.0).map_or(String::new(), |setting| format!(" ({})", setting.describe()))
    }

    /// In lower case.
    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn is_plain_http(&self) -> bool {
        self.0.scheme() == "http"
    }

    /// Whether a proxy can read the requests, including their `Authorization` header.
    pub fn is_exposed_to_proxy(&self) -> bool {
        self.is_plain_http() && ProxySetting::select(&self.0).is_some()
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

/// Percent-encodes one segment of a URL path.
pub fn escape_segment(segment: &str) -> String {
    utf8_percent_encode(segment, ESCAPED_CHARACTERS).to_string()
}

pub fn build_basic_auth(name_and_password: &str) -> HeaderValue {
    let value = format!("Basic {}", BASE64_STANDARD.encode(name_and_password));
    let mut value = HeaderValue::try_from(value).expect("base64 is a valid header value");
    value.set_sensitive(true);
    value
}

/// Builds an agent that returns every status as a response. `io_timeout` applies to each read and each write.
pub fn build_agent(url: &BaseUrl, tls: TlsConnector, io_timeout: Duration, max_redirect_count: u32) -> Agent {
    let config = Agent::config_builder()
        .user_agent(USER_AGENT)
        .http_status_as_error(false)
        .max_redirects(max_redirect_count)
        .max_idle_connections(MAX_IDLE_CONNECTIONS)
        .max_idle_connections_per_host(MAX_IDLE_CONNECTIONS)
        .timeout_connect(Some(io_timeout.min(MAX_CONNECT_TIMEOUT)))
        .timeout_per_read(Some(io_timeout))
        .timeout_per_write(Some(io_timeout));
    let config = match ProxySetting::select(&url.0) {
        // Reported at the first request, so that a command that never uses this agent still works.
        Some(ProxySetting { proxy: None, .. }) => {
            config.proxy(None).middleware(|_: Request<SendBody>, _: MiddlewareNext| Err(ureq::Error::InvalidProxyUrl))
        }
        setting => config.proxy(setting.and_then(|setting| setting.proxy)),
    };
    let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default()).chain(tls);
    Agent::with_parts(config.build(), connector, DefaultResolver::default())
}
