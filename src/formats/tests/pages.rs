//! Titles, sections and links of pages.

use super::support::*;

#[test]
fn pages_have_a_title_a_text_and_links() {
    let page = parse_file(
        "a",
        "<html><title>A &amp; B</title><style>p{}</style><p>One <a href='b.html'><b>t</b>wo</a></p><p>three",
    );
    assert_eq!(page.documents, [json!({"title": "A & B", "text": "One two\nthree"})]);
    assert_eq!(page.links, [Link { target: "b.html".into(), anchor: "two".into(), base: None }]);
    let page = parse_file("a.md", "# The `tool`\n\n[see][b] `[no](c.md)`\n\n[b]: b.md\n");
    assert_eq!(page.documents[0]["title"], "The tool");
    assert_eq!(parse_file("a.md", "---\ntitle: \"Guide\"\n---\n# Install\n").documents[0]["title"], "Guide");
    assert_eq!(page.links, [Link { target: "b.md".into(), anchor: "see".into(), base: None }]);
}

#[test]
fn long_text_is_split_into_sections_without_loss() {
    for text in ["Some words in a paragraph.\n\n".repeat(30_000), "的".repeat(300_000)] {
        for name in ["a.txt", "a.md"] {
            let sections = parse_file(name, &text).documents;
            let joined: String =
                sections.iter().flat_map(|section| section["text"].as_str().unwrap().split_whitespace()).collect();
            assert!(sections.len() > 40 && joined == text.split_whitespace().collect::<String>());
        }
    }
}
