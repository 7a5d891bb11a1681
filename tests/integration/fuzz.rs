//! Mutation fuzzing of the parsers for HTML, ARC, zstd frames, zip files and value lists, through the binary.
//!
//! `VESIRO_TEST_FUZZ_ROUNDS` and `VESIRO_TEST_FUZZ_SEED` select a longer or different run.

use fastrand::Rng;

use crate::input_formats::{build_format_samples, build_responses};
use crate::support::{CommandOutput, Compression, Record, Sandbox};

const HTML_TOKENS: &str = "<p>|</p>|<div class=sidebar>|<div id=comments>|</div>|<a href=x>|</a>|<b hidden>|</b>|\
    <li>|<ul>|<table>|<tr>|<td>|</table>|<h1>|</h2>|<main>|<article>|<nav>|<svg>|<title>|</title>|<script>|</script>|\
    <textarea>|<plaintext>|<!--|-->|<![CDATA[|<br>|<x/>|<meta name=description content='|<span itemprop=articleBody>|\
    <|>|\"|'|&amp;|&#0;|&#xd800;|&not|\r\n| |\u{a0}|\u{2003}|\u{feff}|\0|é|港口|\
    A sentence that is long enough to count as the prose of a page.";
const LIST_TOKENS: &str =
    "example.org|münchen.de|de|domain|1|,|;|\t|\"|\n|\n|\r| |#|.|*.|https://|[::1]|xn--|%|\u{feff}";

/// Calls `run_round` with a generator for each seed.
fn run_rounds(mut run_round: impl FnMut(&Sandbox, &mut Rng, u64)) {
    let read_variable = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first_seed, sandbox) = (read_variable("VESIRO_TEST_FUZZ_SEED", 0), Sandbox::new());
    for seed in first_seed..first_seed + read_variable("VESIRO_TEST_FUZZ_ROUNDS", 5) {
        run_round(&sandbox, &mut Rng::with_seed(seed), seed);
    }
}

fn generate_text(tokens: &str, max_count: usize, rng: &mut Rng) -> Vec<u8> {
    let tokens: Vec<_> = tokens.split('|').collect();
    (0..rng.usize(..max_count)).flat_map(|_| tokens[rng.usize(..tokens.len())].bytes()).collect()
}

fn mutate_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    if bytes.is_empty() {
        return;
    }
    // Headers and directories are at the ends of a file.
    let distance = if rng.bool() { rng.usize(..bytes.len()) } else { rng.usize(..bytes.len().min(300)) };
    let start = if rng.bool() { distance } else { bytes.len() - 1 - distance };
    let end = bytes.len().min(start + rng.usize(1..40));
    match rng.u8(..6) {
        0 => bytes[start] ^= 1 << rng.u8(..8),
        1 => rng.fill(&mut bytes[start..end]),
        2 => bytes[start..end].fill(if rng.bool() { 0 } else { 0xff }),
        3 => drop(bytes.drain(start..end)),
        4 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
        _ => bytes.truncate(start),
    }
}

#[track_caller]
fn assert_clean_exit(output: &CommandOutput, exit_codes: &[i32], label: &str) {
    let is_expected = output.exit_code.is_some_and(|code| exit_codes.contains(&code));
    assert!(is_expected && !output.stderr.contains("panicked"), "{label}: {:?}, {}", output.exit_code, output.stderr);
}

#[test]
fn any_html_gives_trimmed_lines() {
    run_rounds(|sandbox, rng, seed| {
        let build_page = |number| {
            let mut html = [&b"<html>"[..], &generate_text(HTML_TOKENS, 150, rng)].concat();
            (0..rng.u8(..3)).for_each(|_| mutate_bytes(&mut html, rng));
            Record::response(number, "Content-Type: text/html\r\n", &html)
        };
        sandbox.write_file("a.warc", Compression::None.compress_records(&Vec::from_iter((0..200).map(build_page))));
        let output = sandbox.build_command("export --paths a.warc --mapping cc-page").run();
        assert_clean_exit(&output, &[0], &format!("seed {seed}"));
        let documents = output.parse_documents();
        assert!(documents.len() > 100, "seed {seed}");
        for (_, document) in documents {
            let content = document["content"].as_str().unwrap();
            let is_clean = |line: &str| {
                !line.is_empty() && line == line.trim() && !line.contains("  ") && !line.contains(char::is_control)
            };
            assert!(
                content.lines().all(is_clean) && document["content_length"] == content.len(),
                "seed {seed}: {content:?}"
            );
        }
    });
}

#[test]
fn damaged_container_never_loses_or_alters_a_record_silently() {
    let records = build_responses(8);
    let samples = build_format_samples(&records);
    run_rounds(|sandbox, rng, seed| {
        for (name, mut bytes) in samples.clone() {
            let (label, original_len) = (format!("seed {seed}, {name}"), bytes.len());
            mutate_bytes(&mut bytes, rng);
            sandbox.write_file(name, &bytes);
            let output = sandbox.build_command(&format!("export --paths {name} --mapping cc-warc")).run();
            assert_clean_exit(&output, &[0, 2, 3], &label);
            let documents = output.parse_documents();
            // A file can be truncated between two records, and plain ARC has no checksums.
            assert!(
                output.exit_code != Some(0) || documents.len() == records.len() || bytes.len() < original_len,
                "{label}"
            );
            let is_original = |content: &str| records.iter().any(|record| record.as_text() == content);
            assert!(
                name == "plain.arc"
                    || documents.iter().all(|(_, document)| is_original(document["content"].as_str().unwrap())),
                "{label}"
            );
        }
    });
}

#[test]
fn any_domain_list_is_read_or_refused() {
    run_rounds(|sandbox, rng, seed| {
        sandbox.write_file("a.wet", Record::page(0, 10).to_bytes());
        for _ in 0..5 {
            let mut list = generate_text(LIST_TOKENS, 20, rng);
            (0..rng.u8(..2)).for_each(|_| mutate_bytes(&mut list, rng));
            sandbox.write_file("list", list);
            assert_clean_exit(
                &sandbox.build_command("export --paths a.wet --domain @list").run(),
                &[0, 2],
                &format!("seed {seed}"),
            );
        }
    });
}
