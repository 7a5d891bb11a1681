//! Entries do not depend on where reading starts or stops.

use proptest::prelude::*;

use super::support::*;

#[test]
fn resuming_at_an_entry_end_gives_the_remaining_entries() {
    let repeat_entries = |entry: &dyn Fn(usize) -> String| (0..20_000).map(entry).collect::<String>();
    let files = [
        ("a", repeat_entries(&|number| format!("2025-03-01 10:00:00 INFO n={number}\r\n  more\r\n"))),
        ("a", format!("[{}]", repeat_entries(&|number| format!("{{\"n\":{number},\"s\":\"]\\\"}}\"}},\n")))),
        ("a", format!("n,s\n{}", repeat_entries(&|number| format!("{number},\"two\nlines, quoted\"\n")))),
        ("a.txt", repeat_entries(&|number| format!("Sentence number {number}.\n"))),
        ("a.md", repeat_entries(&|number| format!("Sentence number {number}.\n"))),
    ];
    for (name, text) in files {
        let all = parse_file(name, &text);
        assert!(all.invalid_entries.is_empty() && (all.documents.len() == 20_000 || name != "a"));
        for skipped_count in [1, all.positions.len() / 2, all.positions.len()] {
            let rest = parse_file_from(name, text.as_bytes(), all.positions[skipped_count - 1].end).unwrap();
            assert!(
                rest.positions == all.positions[skipped_count..] && rest.documents == all.documents[skipped_count..],
                "{}",
                &text[..40]
            );
        }
    }
}

fn open_splitter<'a>(parse_options: &ParseOptions, text: &'a str) -> TextSplitter<'a> {
    TextSplitter::new(parse_options, text.as_bytes(), 0).unwrap()
}

fn take_entries_individually(parse_options: &ParseOptions, text: &str) -> Vec<EntryPosition> {
    let mut positions = Vec::new();
    let mut take_one = |entry: Entry| {
        positions.push(entry.position);
        false
    };
    for mut split in open_splitter(parse_options, text) {
        while !split.take_entries(&parse_options.format, &mut take_one) {}
    }
    positions
}

proptest! {
    #[test]
    fn any_text_gives_valid_documents_at_increasing_offsets(
        name in "a(\\.(csv|log|md|html))?",
        parts in prop::collection::vec(prop::sample::select(vec![
            "\n", "\n", "\r", "\0", "{\"d\":[{", " +03", " PM", "Sat ", "I0301 ", "1117838570 ", "|", " ", ",", ";", "\t", "\"", "\\", "{", "}", "[", "]", ":", "=", "a", "é", "1", ".", "-", "<", ">", "\u{a0}", "\x1b[0m",
            "{\"a\":", "\"a.b\":", "2025-03-01 10:00:00", "Mar  1 10:00:00 h p: ", "INFO", "1/2/2024", "<h1>", "</h1>", "<a href=x>", "<1>1 ",
            "h - - [01/Mar/2025:10:00:00 +0100] \"GET / HTTP/1.1\" 200 ",
        ]), 0..40),
    ) {
        if let Some(file) = parse_file_from(&name, parts.concat().as_bytes(), 0) {
            prop_assert!(file.positions.windows(2).all(|pair| pair[0].offset < pair[0].end && pair[0].end <= pair[1].offset));
            let expected_positions: Vec<_> = open_splitter(&file.parse_options, &parts.concat()).flat_map(|split| split.list_positions(&file.parse_options.format)).collect();
            prop_assert_eq!(take_entries_individually(&file.parse_options, &parts.concat()), expected_positions);
        }
    }
}
