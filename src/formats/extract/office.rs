//! Extracts the text of DOCX and PPTX files, with a line for each paragraph.

use anyhow::{Result, ensure};

use super::output::{ExtractionError, PartWriter};
use super::package::Package;
use super::xml_events::{XmlEvent, visit_events};

/// The prefixes of the members that contain text, in output order. A number and `.xml` follow each.
const TEXT_MEMBERS: [&str; 11] = [
    "word/document",
    "word/footnotes",
    "word/endnotes",
    "word/header",
    "word/footer",
    "word/comments",
    "word/diagrams/data",
    "ppt/slides/slide",
    "ppt/diagrams/data",
    "ppt/notesSlides/notesSlide",
    "ppt/comments/comment",
];
/// Tab stop definitions, copies of text for older readers, moved text at its old position, and slide numbers.
const SKIPPED_ELEMENTS: [&str; 5] = ["tabs", "tabLst", "Fallback", "moveFrom", "fld"];

pub fn write_document(package: &Package, writer: &mut PartWriter) -> Result<()> {
    let rank_member = |name: &str| {
        TEXT_MEMBERS.iter().enumerate().find_map(|(prefix_index, prefix)| {
            let number = name.strip_prefix(prefix)?.strip_suffix(".xml")?;
            Some((prefix_index, if number.is_empty() { 0 } else { number.parse::<u32>().ok()? }))
        })
    };
    let mut members: Vec<_> = package.iter_names().filter_map(|name| Some((rank_member(name)?, name))).collect();
    members.sort();
    let mut has_text = false;
    for (_, name) in members {
        has_text |= package.read_member(name, |content| write_paragraphs(content, writer))?;
    }
    let has_images = package.iter_names().any(|name| name.contains("/media/"));
    ensure!(
        has_text || !has_images,
        ExtractionError::Invalid("the document has only images, as after scanning; run OCR on it".into())
    );
    Ok(())
}

/// Returns whether the member has text.
fn write_paragraphs(content: &mut dyn std::io::Read, writer: &mut PartWriter) -> Result<bool> {
    let (mut paragraph, mut skipped_depth, mut is_in_text, mut has_text) = (String::new(), 0, false, false);
    visit_events(content, |event, _| {
        match event {
            XmlEvent::Start(..) if skipped_depth > 0 => skipped_depth += 1,
            XmlEvent::End(_) if skipped_depth > 0 => skipped_depth -= 1,
            XmlEvent::Start(element, _) => match element.local_name().into_inner() {
                "t" | "text" => is_in_text = true,
                "tab" => paragraph.push('\t'),
                // A text box starts a paragraph inside another.
                "br" | "cr" | "p" => paragraph.push('\n'),
                "noBreakHyphen" => paragraph.push('-'),
                name => skipped_depth = usize::from(SKIPPED_ELEMENTS.contains(&name)),
            },
            XmlEvent::Text(text) if is_in_text => paragraph.push_str(text),
            XmlEvent::End("t") => is_in_text = false,
            XmlEvent::End("p" | "text") => {
                is_in_text = false;
                if !paragraph.trim().is_empty() {
                    has_text = true;
                    writer.write_text(paragraph.trim().as_bytes())?;
                    writer.write_text(b"\n")?;
                }
                paragraph.clear();
            }
            XmlEvent::Text(_) | XmlEvent::End(_) => {}
        }
        Ok(())
    })?;
    writer.write_text(if has_text { b"\n" } else { b"" })?;
    Ok(has_text)
}
