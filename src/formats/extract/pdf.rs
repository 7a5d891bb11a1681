//! Extracts the text layer of a PDF.

use std::fs::File;

use anyhow::{Result, ensure};
use pdf_extract::{Document, MediaBox, OutputDev, OutputError, PlainTextOutput, Transform};

use super::output::{ExtractionError, PartWriter};
use crate::threads::catch_panic;

/// The node's analyzer does not decompose ligatures, so a word that contains one would not be found.
const LIGATURES: [(char, &str); 5] = [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];

pub fn write_pages(file: &File, writer: &mut PartWriter) -> Result<()> {
    // Loading decrypts a file that opens without a password.
    let document = Document::load_from(file)?;
    ensure!(!document.is_encrypted(), ExtractionError::for_encrypted_file());
    let page_count = document.get_pages().len();
    ensure!(page_count > 0, "it has no readable page");
    let PageText { mut text, empty_page_count } =
        match collect_text(|output| pdf_extract::output_doc(&document, output)) {
            Ok(page_text) => page_text,
            // Slower, because each page loads its fonts again.
            Err(_) => {
                let read_page =
                    |number| collect_text(|output| pdf_extract::output_doc_page(&document, output, number)).ok();
                let pages: Vec<PageText> = (1..=page_count as u32).filter_map(read_page).collect();
                let (failed_count, empty_page_count) =
                    (page_count - pages.len(), pages.iter().map(|page| page.empty_page_count).sum());
                ensure!(empty_page_count < pages.len(), "the text of no page can be parsed");
                writer.add_note(format!("{failed_count} of {page_count} pages cannot be parsed, and are not indexed"));
                PageText { text: pages.into_iter().map(|page| page.text + "\n").collect(), empty_page_count }
            }
        };
    ensure!(
        text.contains(char::is_alphanumeric),
        ExtractionError::Invalid("the PDF has no text layer, as after scanning; run OCR on it".into())
    );
    if empty_page_count > 0 {
        writer.add_note(format!(
            "{empty_page_count} of {page_count} pages have no text layer; if they are scans, run OCR"
        ));
    }
    for (ligature, letters) in LIGATURES {
        if text.contains(ligature) {
            text = text.replace(ligature, letters);
        }
    }
    writer.write_text(text.trim().as_bytes())
}

/// The parser panics on many constructs that it does not support.
fn collect_text(parse: impl FnOnce(&mut PageCounter) -> Result<(), OutputError>) -> Result<PageText> {
    catch_panic(|| {
        let mut text = String::new();
        let mut counter = PageCounter { output: PlainTextOutput::new(&mut text), has_text: false, empty_page_count: 0 };
        parse(&mut counter)?;
        let empty_page_count = counter.empty_page_count;
        Ok(PageText { text, empty_page_count })
    })
}

struct PageText {
    text: String,
    empty_page_count: usize,
}

/// Forwards to `output`, and counts the pages without text.
struct PageCounter<'a> {
    output: PlainTextOutput<&'a mut String>,
    has_text: bool,
    empty_page_count: usize,
}

impl OutputDev for PageCounter<'_> {
    fn begin_page(
        &mut self,
        number: u32,
        media_box: &MediaBox,
        art_box: Option<(f64, f64, f64, f64)>,
    ) -> Result<(), OutputError> {
        self.output.begin_page(number, media_box, art_box)
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        self.empty_page_count += usize::from(!std::mem::take(&mut self.has_text));
        self.output.end_page()
    }

    fn output_character(
        &mut self,
        transform: &Transform,
        width: f64,
        spacing: f64,
        font_size: f64,
        text: &str,
    ) -> Result<(), OutputError> {
        self.has_text = self.has_text || !text.trim().is_empty();
        self.output.output_character(transform, width, spacing, font_size, text)
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        self.output.begin_word()
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        self.output.end_word()
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        self.output.end_line()
    }
}
