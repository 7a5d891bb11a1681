//! Parses an entry of a listing, which may be a key or a URL, into a key of the Common Crawl bucket.

use std::borrow::Cow;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use crate::source::{KEY_PREFIX, is_key};

/// Matches the current and former URL prefixes of the bucket.
static BUCKET_URL: LazyLock<Regex> = LazyLock::new(|| {
    let s3_host = r"s3(?:[.-][a-z0-9-]+)*\.amazonaws\.com(?::[0-9]+)?";
    let pattern = format!(
        r"(?xi-u)^(?:
            (?:https?://)?(?:
                (?:data\.commoncrawl\.org | ds5q9oxwqwsfj\.cloudfront\.net)(?::[0-9]+)?
                | commoncrawl\.{s3_host}
                | aws-publicdatasets\.{s3_host}/common-crawl
                | {s3_host}/(?:commoncrawl | aws-publicdatasets/common-crawl)
            )
            | (?:s3[an]?:// | arn:aws:s3:::)(?:commoncrawl | aws-publicdatasets/common-crawl)
        )/"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Returns the key in `entry`, which is a key or a URL of the bucket, optionally in quotes.
pub fn parse_key(entry: &str) -> Option<Cow<'_, str>> {
    let entry = entry.trim().trim_matches(['"', '\'']);
    let url_prefix = if entry.starts_with(KEY_PREFIX) { None } else { BUCKET_URL.find(entry) };
    let key = match url_prefix {
        Some(prefix) => {
            let path = entry[prefix.end()..].split(['?', '#']).next()?;
            percent_decode_str(path.trim_start_matches('/')).decode_utf8().ok()?
        }
        None => entry.trim_start_matches("./").trim_start_matches('/').into(),
    };
    (is_key(&key) && !key.contains(['\0', '<', '\u{fffd}'])).then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_key_accepts_only_urls_of_the_bucket() {
        let key = "crawl-data/CC-MAIN-2024-10/a.warc.gz";
        for prefix in [
            "",
            "/",
            "./",
            "https://data.commoncrawl.org/",
            "HTTP://Data.CommonCrawl.org:80//",
            "data.commoncrawl.org/",
            "https://ds5q9oxwqwsfj.cloudfront.net/",
            "https://commoncrawl.s3.amazonaws.com/",
            "https://commoncrawl.s3.dualstack.us-east-1.amazonaws.com/",
            "https://s3-us-east-1.amazonaws.com/commoncrawl/",
            "https://aws-publicdatasets.s3.amazonaws.com/common-crawl/",
            "s3://commoncrawl/",
            "s3a://commoncrawl/",
            "s3n://aws-publicdatasets/common-crawl/",
        ] {
            assert_eq!(parse_key(&format!("{prefix}{key}")).as_deref(), Some(key), "{prefix}");
        }
        assert_eq!(parse_key("https://data.commoncrawl.org/a%2Db.warc?x=1").as_deref(), Some("a-b.warc"));
        for prefix in ["https://example.org/", "s3://commoncrawl-copy/", "s3://commoncrawl/%2e%2e/", "../"] {
            assert_eq!(parse_key(&format!("{prefix}{key}")), None, "{prefix}");
        }
    }
}
