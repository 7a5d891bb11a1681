//! The Markdown form of a report.

use super::model::Report;
use super::sections::{format_headline, format_title, list_sections};

pub fn render_markdown(report: &Report) -> String {
    let mut text = format!("# {}\n\n{}\n", format_title(report), format_headline(report));
    for section in list_sections(report) {
        text += &format!("\n## {}\n\n", section.title);
        if !section.has_foreign_text {
            text += "| Name | Value |\n|---|---:|\n";
        }
        for (label, value) in &section.rows {
            // Renderers disagree about a `|` in a code span within a table, so foreign text is in a list.
            text += &match section.has_foreign_text {
                true => format!("- {}: {}\n", format_code_span(label), format_code_span(value)),
                false => format!("| {label} | {value} |\n"),
            };
        }
    }
    text
}

/// `text` must have no line break.
fn format_code_span(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    // A renderer removes one space at each end.
    let padding = if longest_run > 0 || text.is_empty() || text.starts_with(' ') { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser};

    use super::*;

    #[test]
    fn code_span_is_parsed_as_its_text() {
        for text in ["a", "`", "a``b`", " a ", "a ", "<b>*x*</b> [y](z) &amp; \\| $1$", "a\\"] {
            let line = format!("- {0}: {0}", format_code_span(text));
            let spans = Parser::new_ext(&line, Options::all()).filter(|event| *event == Event::Code(text.into()));
            assert_eq!(spans.count(), 2, "{line}");
        }
    }
}
