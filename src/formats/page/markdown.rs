//! Extracts the title and the links of a Markdown page. Its text is indexed as written.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::content::{PageContent, normalize_label};
use super::html;
use crate::formats::entry::Link;

/// Bounds memory: the parser takes up to 50 times the size of its input.
const MAX_PARSED_BYTES: usize = 4 << 20;

pub fn parse_page(source: &str) -> PageContent<'_> {
    let mut content = PageContent { text: source.into(), ..PageContent::default() };
    if source.len() > MAX_PARSED_BYTES {
        return content;
    }
    let mut is_in_front_matter = false;
    let (mut heading, mut link) = (None::<String>, None::<Link>);
    let mut add_link = |link: Link, offset: usize| {
        content.links.push(Link { anchor: normalize_label(&link.anchor), ..link });
        content.link_offsets.push(offset);
    };
    for (event, range) in Parser::new_ext(source, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter() {
        match event {
            Event::Start(Tag::MetadataBlock(_)) | Event::End(TagEnd::MetadataBlock(_)) => is_in_front_matter ^= true,
            Event::Text(lines) if is_in_front_matter => {
                let title = lines.lines().find_map(|line| line.strip_prefix("title:"));
                content.title =
                    title.map(|title| normalize_label(title.trim().trim_matches(['"', '\'']))).or(content.title);
            }
            Event::Start(Tag::Heading { .. }) if content.title.is_none() => heading = Some(String::new()),
            Event::End(TagEnd::Heading(_)) if heading.is_some() => {
                content.title = heading.take().as_deref().map(normalize_label)
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                link = Some(Link { target: dest_url.into_string(), ..Link::default() })
            }
            Event::End(TagEnd::Link) => link.take().into_iter().for_each(|link| add_link(link, range.end - 1)),
            Event::Html(tags) | Event::InlineHtml(tags) => {
                html::extract_html_links(&tags).into_iter().for_each(|link| add_link(link, range.start))
            }
            Event::Text(_) | Event::Code(_) | Event::SoftBreak => {
                let words = if let Event::Text(words) | Event::Code(words) = &event { words } else { " " };
                heading
                    .iter_mut()
                    .chain(link.iter_mut().map(|link| &mut link.anchor))
                    .for_each(|text| text.push_str(words));
            }
            _ => {}
        }
    }
    content
}
