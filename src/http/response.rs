//! Reads the parts of an HTTP error response that explain it: its text, and the server's clock.

use std::time::{Duration, SystemTime};

use ureq::http::Response;

pub fn get_header<'a, B>(response: &'a Response<B>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Returns the title of an HTML page or the first line of plain text, without a leading `status`. Returns `None` for
/// other markup, JSON and binary data.
pub fn summarize_error_body(status: u16, body: &[u8]) -> Option<&str> {
    let text = str::from_utf8(body).ok()?.trim();
    let text = match text.starts_with(['<', '{', '[']) {
        true => text.split_once("<title>")?.1.split_once("</title>")?.0.trim(),
        false => text,
    };
    let line = text.lines().next()?;
    Some(line.strip_prefix(&format!("{status} ")).unwrap_or(line))
}

/// Returns an explanation if the response's `Date` differs from the local clock by more than `max_skew`.
pub fn describe_clock_skew<B>(response: &Response<B>, max_skew: Duration) -> Option<String> {
    let server_time = httpdate::parse_http_date(get_header(response, "Date")?).ok()?;
    let (skew, direction) = match SystemTime::now().duration_since(server_time) {
        Ok(skew) => (skew, "ahead of"),
        Err(error) => (error.duration(), "behind"),
    };
    let minutes = (skew.as_secs_f64() / 60.0).round();
    (skew > max_skew).then(|| {
        format!(
            "the local clock is {minutes} minutes {direction} the server's, which invalidates signatures; set the clock"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_body_summary_is_html_title_or_first_line() {
        for (body, expected) in [
            (&b"403 Request throttled /_bulk\r\nsecond line"[..], Some("Request throttled /_bulk")),
            (b"<html>\r\n<head><title>403 Forbidden</title></head>", Some("Forbidden")),
            (b"<Error><Code>AccessDenied</Code></Error>", None),
            (b"{\"found\":false}", None),
            (b"\x1f\x8b\x08", None),
            (b" \n", None),
        ] {
            assert_eq!(summarize_error_body(403, body), expected);
        }
    }
}
