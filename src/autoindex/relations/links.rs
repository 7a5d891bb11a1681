//! Builds the [`Page`] of a text section or a WARC record, and normalizes each link target to an absolute URL or a path
//! in the input directory. Targets are stored whether or not they exist, because a later run may add them.

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashSet;
use url::Url;

use crate::autoindex::model::Page;
use crate::formats::{Link, extract_html_links};
use crate::warc::{Payload, Record};

const MAX_LINKS_PER_PAGE: usize = 2000;
const MAX_TARGET_BYTES: usize = 2048;
/// Represents the input directory in `file:` URLs. No file can have this name, so a URL that lacks this segment points
/// outside the input directory.
const ROOT_SEGMENT: &str = "%00";

/// Returns the page for the section at `offset` of the text file at `path`.
pub fn build_section_page(id: &str, offset: u64, path: &str, links: &[Link]) -> Page {
    let mut page_url = Url::parse(&format!("file:///{ROOT_SEGMENT}")).expect("the URL is valid");
    page_url.path_segments_mut().expect("a file URL has a path").extend(path.split('/'));
    Page { id: id.to_owned(), offset, url: None, links: normalize_links(&page_url, links), edges_hash: None }
}

/// Returns `None` for a WARC record that is not a page, such as a request.
pub fn build_record_page(id: &str, offset: u64, record: &Record) -> Option<Page> {
    ["response", "resource", "conversion"].into_iter().find(|record_type| record.is_type(record_type))?;
    let page_url = Url::parse(&record.get_target_uri()?).ok()?;
    let payload = Payload::from_record(record);
    let is_html = memchr::memmem::find(&payload.content_type.to_ascii_lowercase(), b"html").is_some();
    let html = is_html.then(|| payload.decode_text()).flatten();
    let links = html.map(|html| normalize_links(&page_url, &extract_html_links(&html))).unwrap_or_default();
    Some(Page { id: id.to_owned(), offset, url: Some(format_target(page_url)?), links, edges_hash: None })
}

/// Returns the value of `Page::links`: each distinct target with its first anchor text.
fn normalize_links(page_url: &Url, links: &[Link]) -> Vec<(String, String)> {
    let base_href = links.last().and_then(|link| link.base.as_ref()).filter(|href| href.len() <= MAX_TARGET_BYTES);
    let declared_base_url = base_href.and_then(|href| join_url(page_url, href));
    let base_url = declared_base_url.as_ref().unwrap_or(page_url);
    let mut seen_targets = FxHashSet::default();
    (links.iter().filter(|link| !link.target.starts_with('#') && link.target.len() <= MAX_TARGET_BYTES))
        .filter_map(|link| Some((format_target(join_url(base_url, &link.target)?)?, link.anchor.clone())))
        .filter(|(target, _)| seen_targets.insert(target.clone()))
        .take(MAX_LINKS_PER_PAGE)
        .collect()
}

/// In a file, an `href` with a leading slash is relative to the input directory, as on a site or in a repository.
fn join_url(base_url: &Url, href: &str) -> Option<Url> {
    let is_root_relative = base_url.scheme() == "file" && href.starts_with('/') && !href.starts_with("//");
    if is_root_relative { base_url.join(&format!("/{ROOT_SEGMENT}{href}")) } else { base_url.join(href) }.ok()
}

/// Returns `None` for a path outside the input directory, and for a scheme other than `file`, `http` and `https`.
fn format_target(mut url: Url) -> Option<String> {
    match url.scheme() {
        "file" => {
            let encoded_path = url.path().strip_prefix('/')?.strip_prefix(ROOT_SEGMENT)?;
            Some(percent_decode_str(encoded_path).decode_utf8().ok()?.into_owned())
        }
        "http" | "https" => {
            url.set_fragment(None);
            Some(url.into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_normalized_to_directory_paths_or_urls() {
        let hrefs = [
            "b%20c.md#x",
            "b c.md",
            "../top.md",
            "/abs.md",
            "../../out.md",
            "#here",
            "mailto:a@example.org",
            "HTTP://Example.org#x",
        ];
        let links = hrefs.map(|href| Link { target: href.into(), ..Link::default() });
        let targets: Vec<_> =
            build_section_page("", 0, "50% #1/a.md", &links).links.into_iter().map(|(target, _)| target).collect();
        assert_eq!(targets, ["/50% #1/b c.md", "/top.md", "/abs.md", "http://example.org/"]);
    }

    #[test]
    fn base_element_replaces_page_url() {
        let links = extract_html_links("<base href='sub/'><a href='c.md'>c</a>");
        assert_eq!(build_section_page("", 0, "docs/p.html", &links).links, [("/docs/sub/c.md".into(), "c".into())]);
    }
}
