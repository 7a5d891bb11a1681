//! The host of a URL in one spelling: lower case, Punycode, and no trailing dot.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use url::Host;

/// The limit of the DNS.
const MAX_HOST_BYTES: usize = 253;

/// Splits `authority/rest`, which follows the scheme of a URL, into the host as written and `/rest`.
pub fn split_authority(text: &str) -> (&str, &str) {
    let (authority, rest) = text.split_at(text.find(['/', '?', '#', '\\']).unwrap_or(text.len()));
    let host_and_port = authority.rsplit_once('@').map_or(authority, |(_, rest)| rest);
    match host_and_port.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => (host, rest),
        _ => (host_and_port, rest),
    }
}

/// Returns `None` if `url` has no valid host. The rest of `url` may be malformed.
pub fn extract_host(url: &str) -> Option<Cow<'_, str>> {
    let (_, after_scheme) = url.split_once(':')?;
    normalize_host(split_authority(after_scheme.strip_prefix("//")?).0)
}

pub fn normalize_host(host: &str) -> Option<Cow<'_, str>> {
    let host = host.strip_suffix('.').unwrap_or(host);
    let is_canonical = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'_');
    let host = match host.bytes().all(is_canonical) {
        true => Cow::Borrowed(host),
        // A longer text cannot be a host, even in percent-encoded UTF-8.
        false if host.len() > 12 * MAX_HOST_BYTES => return None,
        false => Host::parse(host).ok()?.to_string().trim_end_matches('.').to_owned().into(),
    };
    (1..=MAX_HOST_BYTES).contains(&host.len()).then_some(host)
}

/// `host` is normalized.
pub fn is_ip_address(host: &str) -> bool {
    host.starts_with('[') || host.parse::<Ipv4Addr>().is_ok()
}
