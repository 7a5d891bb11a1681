//! Tests of the parser and of the selection of the main text.

use super::*;

const SENTENCE: &str = "The ferry leaves the harbour every morning at seven, unless the tide is too low for it.";

fn parse(source: &str) -> Page {
    parse_html(source, ParseMode::WithAnchors)
}

fn extract(source: &str) -> String {
    extract_main_text(&parse(source))
}

/// Returns the HTML and the text of `count` paragraphs.
fn build_paragraphs(count: usize) -> (String, String) {
    let lines: Vec<_> = (0..count).map(|number| format!("{number}. {SENTENCE}")).collect();
    (lines.iter().map(|line| format!("<p>{line}")).collect(), lines.join("\n"))
}

#[test]
fn text_has_a_line_for_each_block_and_no_markup() {
    for (source, expected) in [
        ("<p>a &amp; <b>b</b>c&nbsp;&#100;</p>\n<p> e<br>f\t\r\ng </p>", "a & bc d\ne\nf g"),
        ("<ul><li>a<li>b</ul><table><tr><td>c<td>d</table>", "a\nb\nc\nd"),
        ("a<script>'</p>b'</script><style>c</style><!-- d --><noscript>e</noscript> f", "a f"),
        ("<script src=x />a<img>b\0c", "a b c"),
        ("1 < 2 <unclosed attribute='", "1 < 2"),
    ] {
        assert_eq!(parse(source).text, expected, "{source}");
    }
}

#[test]
fn metadata_and_anchors_are_collected() {
    let page = parse(
        "<svg><title>Icon</title></svg><TITLE> A\n&lt;B&gt; </TITLE><meta content='C &amp; D' NAME=Description>\
         <meta property=og:title content=E><base href=/f/><h2>G</h2><a href=h>i <b>j</b><a name=k>l</a>",
    );
    assert_eq!(
        [&page.title, &page.description, &page.open_graph_title].map(|text| text.as_deref().unwrap()),
        ["A <B>", "C & D", "E"]
    );
    assert_eq!((page.base_url.as_deref(), page.find_heading(6), page.find_heading(1)), (Some("/f/"), Some("G"), None));
    let [anchor] = &page.anchors[..] else { panic!("expected one anchor") };
    assert_eq!((&*anchor.href, page.text[anchor.text_range.clone()].trim()), ("h", "i j"));
}

#[test]
fn boilerplate_around_and_inside_an_article_is_removed() {
    let (paragraphs, expected) = build_paragraphs(4);
    let comments = format!("<div id=comments>{}</div>", format!("<p>Comment: {SENTENCE}").repeat(20));
    let source = format!(
        "<title>Ferries | News</title><nav><a href=/>Home</a></nav><div class=cookie-notice>{SENTENCE}</div>\
         <article><h1>Ferries</h1><div class=shareButtons>Share this</div>{paragraphs}<div hidden>{SENTENCE}</div>\
         <h3>More</h3><ul><li><a href=a>{SENTENCE}</a></ul></article>{comments}<footer>{SENTENCE}</footer>"
    );
    assert_eq!(extract(&source), expected);
}

#[test]
fn wrapper_with_a_boilerplate_name_keeps_its_article() {
    let (paragraphs, expected) = build_paragraphs(4);
    for wrapper in ["class=sidebar-layout", "class='page has-comments'", "class=category-cookies", "hidden"] {
        assert_eq!(
            extract(&format!("<div {wrapper}><main>{paragraphs}</main></div><div>Contact</div>")),
            expected,
            "{wrapper}"
        );
    }
}

#[test]
fn article_in_sibling_sections_is_complete() {
    let (paragraphs, expected) = build_paragraphs(3);
    let sections = format!("<section><div><div>{paragraphs}</div></div></section>").repeat(3);
    assert_eq!(extract(&format!("<div>Log in</div><div>{sections}</div>")), [&*expected; 3].join("\n"));
}

#[test]
fn page_without_an_article_keeps_its_visible_text() {
    let listing = "<nav>Menu</nav><ul><li><a href=a>Red boats</a><li><a href=b>Blue boats</a></ul><p hidden>Cart";
    assert_eq!(extract(listing), "Red boats\nBlue boats");
    assert_eq!(extract("<h1>Boats</h1><nav>Menu</nav><footer>Contact</footer>"), "Boats\nMenu\nContact");
    assert_eq!(extract("<title>Empty</title>"), "");
}

#[test]
fn text_beyond_the_depth_and_node_limits_is_kept() {
    for tag in ["<div>", "<b>", "<table><td>", "<a href=x>"] {
        assert_eq!(extract(&format!("{}deep", tag.repeat(5000))), "deep", "{tag}");
    }
    let page = parse(&"<p>a".repeat(210_000));
    assert_eq!((page.text.lines().count(), page.lines.len(), page.elements.len()), (210_000, 200_000, 200_000));
}

#[test]
fn section_id_that_names_a_topic_is_not_boilerplate() {
    let (paragraphs, text) = build_paragraphs(2);
    let build_section = |id: &str, heading: &str| format!("<section id={id}><h2>{heading}</h2>{paragraphs}</section>");
    let headings = ["Timeouts", "Cookies", "Login", "Comments", "Date formats"];
    let sections = headings.map(|heading| build_section(&heading.to_lowercase().replace(' ', "-"), heading));
    let expected = headings.map(|heading| format!("{heading}\n{text}"));
    assert_eq!(extract(&format!("<main>{}</main>", sections.concat())), expected.join("\n"));

    let sections = build_section("cookies", "What we store") + &build_section("comments", "Comments");
    assert_eq!(extract(&format!("<main>{paragraphs}{sections}</main>")), format!("{text}\nWhat we store\n{text}"));
}

#[test]
fn excluded_article_is_restored_if_the_page_has_no_other_prose() {
    let (paragraphs, expected) = build_paragraphs(5);
    for tag in ["div hidden id=S:0", "div class='hidden md:block'", "article class=course-cookies", "object data=x"] {
        assert_eq!(extract(&format!("<p>Welcome to this site</p><{tag}>{paragraphs}")), expected, "{tag}");
    }
    for tag in ["footer", "div class=cookie-notice"] {
        assert_eq!(extract(&format!("<p>Welcome to this site</p><{tag}>{paragraphs}")), "Welcome to this site");
    }
}
