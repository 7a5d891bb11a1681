//! Converts a parsed HTML page to its title, its visible text and its links.

use std::sync::Arc;

use super::content::{PageContent, normalize_label};
use crate::formats::entry::Link;
use crate::html::{Anchor, Page, ParseMode, parse_html};

pub fn parse_page(source: &str) -> PageContent<'static> {
    let page = parse_html(source, ParseMode::WithAnchors);
    PageContent {
        title: page.title.as_deref().or_else(|| page.find_heading(1)).map(normalize_label),
        links: build_links(&page),
        link_offsets: page.anchors.iter().map(|anchor| anchor.text_range.start).collect(),
        text: page.text.into(),
    }
}

pub fn extract_html_links(source: &str) -> Vec<Link> {
    build_links(&parse_html(source, ParseMode::WithAnchors))
}

fn build_links(page: &Page) -> Vec<Link> {
    let base = page.base_url.as_deref().map(Arc::from);
    let build_link = |Anchor { href, text_range }: &Anchor| Link {
        target: href.clone(),
        anchor: normalize_label(&page.text[text_range.clone()]),
        base: base.clone(),
    };
    page.anchors.iter().map(build_link).collect()
}
