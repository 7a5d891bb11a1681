//! Parses the values of `--header`. They are secrets, so no error quotes them.

use anyhow::{Context, Result, ensure};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

/// These describe the body or the connection, so another value would corrupt a request.
const RESERVED_NAMES: [&str; 7] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "transfer-encoding",
];

/// Each of `texts` has one header per line, as `"$(cat FILE)"` gives them.
pub fn parse_headers(texts: &[String]) -> Result<HeaderMap> {
    let lines = texts.iter().flat_map(|text| text.trim_start_matches('\u{feff}').split(['\r', '\n'])).map(str::trim);
    let mut headers = HeaderMap::new();
    for (position, line) in (1..).zip(lines.filter(|line| !line.is_empty())) {
        let (name, value) =
            parse_header(line).with_context(|| format!("header {position} of --header or its variable is invalid"))?;
        headers.try_append(name, value).context("--header has too many headers")?;
    }
    Ok(headers)
}

fn parse_header(line: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':').context("expected 'NAME: VALUE'")?;
    let name: HeaderName = name.trim().parse().ok().context("its name is empty or has an invalid character")?;
    ensure!(!RESERVED_NAMES.contains(&name.as_str()), "{name} is set by the program, and cannot be replaced");
    ensure!(!value.trim().is_empty(), "its value is empty");
    let mut value: HeaderValue = value.trim().parse().ok().context("its value contains a control character")?;
    value.set_sensitive(true);
    Ok((name, value))
}
