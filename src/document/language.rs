//! Detects the language of a text with whatlang.

use std::cmp::Reverse;

/// A larger sample costs more, and is no more accurate on web pages.
const SAMPLE_BYTES: usize = 600;
const MAX_SAMPLED_LINE_COUNT: usize = 64;
const MAX_SEARCHED_LINE_COUNT: usize = 10_000;
/// The number of longest lines that are tested for being lists of names.
const MAX_RANKED_LINE_COUNT: usize = 256;
/// A list of names ranks like running text that is shorter by this factor.
const NAME_LIST_PENALTY: usize = 8;
const MIN_CONFIDENCE: f64 = 0.6;

/// Returns the ISO 639-3 code, or `None` if the detector is unsure.
pub fn detect_language(text: &str) -> Option<&'static str> {
    let info = whatlang::detect(&build_sample(text)).filter(|info| info.confidence() >= MIN_CONFIDENCE)?;
    // Common Crawl's labels name the macrolanguage, and `--language` must mean the same for WARC and WET.
    Some(match info.lang().code() {
        "cmn" => "zho",
        "nob" => "nor",
        "pes" => "fas",
        code => code,
    })
}

/// Joins the starts of the longest lines, which are sentences rather than labels.
fn build_sample(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().take(MAX_SEARCHED_LINE_COUNT).collect();
    lines.sort_by_key(|line| Reverse(line.len()));
    lines.truncate(MAX_RANKED_LINE_COUNT);
    lines.sort_by_cached_key(|line| Reverse(line.len() / if is_name_list(line) { NAME_LIST_PENALTY } else { 1 }));
    let mut sample = String::with_capacity(2 * SAMPLE_BYTES);
    for line in lines.iter().take(MAX_SAMPLED_LINE_COUNT) {
        let max_len = if lines.len() == 1 { SAMPLE_BYTES } else { SAMPLE_BYTES / 2 };
        sample.extend([&line[..line.floor_char_boundary(max_len)], " "]);
        if sample.len() >= SAMPLE_BYTES {
            break;
        }
    }
    sample
}

/// Whether the start of `line` has over 80% of its bytes in capitalized words, unlike German prose, and has several
/// separators, unlike a heading in title case.
fn is_name_list(line: &str) -> bool {
    let (mut capitalized_len, mut total_len, mut separator_count) = (0, 0, 0);
    for word in line[..line.floor_char_boundary(SAMPLE_BYTES / 2)].split_ascii_whitespace() {
        capitalized_len += if word.starts_with(char::is_uppercase) { word.len() } else { 0 };
        total_len += word.len();
        separator_count += usize::from(word.ends_with([',', ';', '|', '·']));
    }
    5 * capitalized_len > 4 * total_len && separator_count >= 2
}
