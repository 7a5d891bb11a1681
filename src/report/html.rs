//! The HTML form of a report: one file, with no scripts and no external resources.

use anyhow::Result;
use quick_xml::escape::escape;

use super::model::Report;
use super::plot::{list_plots, render_svg};
use super::sections::{Section, format_headline, format_title, list_sections};

const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1d232b; background: #fff; max-width: 1140px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em } h2 { font-size: 1.05em; margin: 1.2em 0 .4em } .failure { color: #b3261e }
.columns { columns: 320px; column-gap: 2.5em } .plots { display: grid; gap: 0 2em; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)) }
section { break-inside: avoid; display: flow-root } svg { width: 100%; height: auto } .legend { font-weight: normal; margin-left: 1em }
table { border-collapse: collapse; width: 100% } th, td { border-top: 1px solid #dfe3e8; padding: .2em 0; vertical-align: top; overflow-wrap: anywhere }
th { font-weight: normal; color: #56606b; text-align: left; width: 48%; padding-right: 1em } td { white-space: pre-wrap; font-variant-numeric: tabular-nums }
</style>
"#;

pub fn render_html(report: &Report) -> Result<String> {
    let (title, class) = (escape(format_title(report)), if report.ok { "success" } else { "failure" });
    let mut html = format!("{HEAD}<title>{title}</title>\n<h1 class=\"{class}\">{title}</h1>\n");
    html += &format!("<p>{}</p>\n", escape(format_headline(report)));
    let sections = list_sections(report);
    // The error is the first section, and belongs above the plots.
    let (error_sections, sections) = sections.split_at(report.error.is_some().into());
    for (_, message) in error_sections.iter().flat_map(|section| &section.rows) {
        html += &format!("<p class=\"failure\">{}</p>\n", escape(message));
    }
    html += "<div class=\"plots\">\n";
    for plot in list_plots(report) {
        html += &format!("<section><h2>{}", plot.title);
        for series in plot.series.iter().filter(|_| plot.series.len() > 1) {
            let (name, color) = (series.name, series.format_css_color());
            html += &format!("<span class=\"legend\" style=\"color: {color}\">&#9473; {name}</span>");
        }
        html += &format!("</h2>\n{}</section>\n", render_svg(&plot, &report.timeline)?);
    }
    html += "</div>\n<div class=\"columns\">\n";
    html.extend(sections.iter().map(render_section));
    Ok(html + "</div>\n</html>\n")
}

fn render_section(section: &Section) -> String {
    let render_row =
        |(label, value): &(String, String)| format!("<tr><th>{}</th><td>{}</td></tr>\n", escape(label), escape(value));
    let rows: String = section.rows.iter().map(render_row).collect();
    format!("<section><h2>{}</h2><table>\n{rows}</table></section>\n", section.title)
}
