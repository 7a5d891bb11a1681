//! Selects the proxy for a URL from the environment, by curl's rules.
//!
//! ureq's own selection applies one variable to every scheme, so `HTTPS_PROXY` would receive plain-HTTP credentials.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::{Proxy, ProxyProtocol};
use url::{Host, Url};

pub struct ProxySetting {
    /// The name of the environment variable.
    variable: &'static str,
    /// `None` if the variable is not an HTTP or HTTPS URL.
    pub proxy: Option<Proxy>,
}

impl ProxySetting {
    /// Returns `None` if `url` needs a direct connection.
    pub fn select(url: &Url) -> Option<Self> {
        // As in curl, HTTP_PROXY is ignored: CGI sets it from a request header.
        let names: &[_] = match url.scheme() {
            "https" => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
            _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
        };
        let (variable, value) = read_first_variable(names)?;
        let no_proxy = read_first_variable(&["no_proxy", "NO_PROXY"]).unwrap_or_default().1;
        let proxy = Proxy::new(value.trim()).ok();
        let proxy = proxy.filter(|proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https));
        (!is_excluded(&url.host()?, &no_proxy)).then_some(Self { variable, proxy })
    }

    /// Omits the proxy's credentials.
    pub fn describe(&self) -> String {
        match &self.proxy {
            Some(proxy) => format!("through the proxy {}:{} of {}", proxy.host(), proxy.port(), self.variable),
            None => format!("{} is not an HTTP proxy's URL; unset it, or add the host to no_proxy", self.variable),
        }
    }
}

fn read_first_variable(names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|&name| Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?)))
}

/// Whether `host` is loopback or matches an entry of `no_proxy`: `*`, a domain with its subdomains, an address or a
/// CIDR range.
fn is_excluded(host: &Host<&str>, no_proxy: &str) -> bool {
    let mut entries = no_proxy.split([',', ' ']).filter(|entry| !entry.is_empty());
    let address = match *host {
        _ if no_proxy.trim() == "*" => return true,
        Host::Ipv4(address) => IpAddr::from(address),
        Host::Ipv6(address) => IpAddr::from(address),
        Host::Domain(name) => {
            let name = format!(".{}", name.trim_end_matches('.'));
            let matches_domain =
                |domain: &str| name.ends_with(&format!(".{}", domain.trim_matches(['.', '*']).to_lowercase()));
            return name == ".localhost" || entries.any(matches_domain);
        }
    };
    address.is_loopback()
        || entries.any(|entry| {
            entry.trim_matches(['[', ']']).parse() == Ok(address)
                || entry.parse::<IpNet>().is_ok_and(|range| range.contains(&address))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_matches_subdomains_addresses_and_cidr_ranges() {
        for (host, no_proxy, expected) in [
            ("search.example.com", "other.org, Example.com", true),
            ("example.com.", ".example.com", true),
            ("badexample.com", "example.com", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("11.1.2.3", "10.0.0.0/8,1.2.3", false),
            ("[fd00::1]", "fd00::/16", true),
            ("[fd00::1]", "fd00::1", true),
            ("search", "*", true),
            ("search", "", false),
            ("localhost", "", true),
            ("127.0.0.2", "", true),
        ] {
            let url = Url::parse(&format!("http://{host}:9200")).unwrap();
            assert_eq!(is_excluded(&url.host().unwrap(), no_proxy), expected, "{host} with no_proxy={no_proxy}");
        }
    }
}
