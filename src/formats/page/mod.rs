//! Parses text, source code, Markdown and HTML into entries with a `title` and a `text` member.

mod content;
mod html;
mod markdown;
mod markup;
mod sections;

pub use html::extract_html_links;
pub use markup::Markup;
pub use sections::{build_members, find_section_extent, for_each_section, is_blank};
