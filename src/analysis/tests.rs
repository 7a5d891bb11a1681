//! Compares the analyzer with the scanner alone. `tests/integration/analyzer.rs` compares it with a real node.

use fearless_simd::Level;

use super::Analyzer;
use super::offset_list::MAX_CHUNK_LENGTH;
use super::scanner::Scanner;
use super::tokens::TokenBuffer;
use super::unicode_data::CLASS_RANGES;

fn list_simd_levels() -> Vec<Level> {
    let detected = Level::new();
    let mut levels = vec![detected, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(detected.as_sse4_2().map(Level::Sse4_2).into_iter().chain(detected.as_avx2().map(Level::Avx2)));
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

fn decode_token(token: &[u8]) -> String {
    String::from_utf8(token.to_vec()).unwrap()
}

fn analyze_text(analyzer: &mut Analyzer, text: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    analyzer.analyze(text, |block| {
        assert!((1..=MAX_CHUNK_LENGTH).contains(&block.spans.len()));
        assert!(block.bytes.len() <= 4 * MAX_CHUNK_LENGTH);
        assert!(block.spans.iter().all(|span| (span.start + span.length) as usize + 16 <= block.bytes.len()));
        tokens.extend(block.iter_tokens().map(decode_token));
    });
    tokens
}

fn scan_text(text: &str) -> Vec<String> {
    let mut output = TokenBuffer::default();
    Scanner::new(text).scan_range(0..text.len(), &mut output);
    output.finish_block().iter_tokens().map(decode_token).collect()
}

fn generate_character(random: &mut fastrand::Rng) -> char {
    const COMMON_CHARACTERS: &str = "aZ09_.,:;'\" \n-éÉЖжЁ’，。中あカ한אİẞȺＡ𐐀𠀀";
    match random.u8(..8) {
        0 => random.char('\0'..='\x7F'),
        1..=4 => random.choice(COMMON_CHARACTERS.chars().collect::<Vec<_>>()).unwrap(),
        _ => {
            let (_, ranges) = *random.choice(CLASS_RANGES).unwrap();
            let &(first, last) = random.choice(ranges).unwrap();
            char::from_u32(random.u32(first..=last)).unwrap()
        }
    }
}

/// Uses a small alphabet, so that rare sequences of classes occur.
fn generate_text(random: &mut fastrand::Rng) -> String {
    let mut alphabet: Vec<char> = (0..random.usize(1..8)).map(|_| generate_character(random)).collect();
    alphabet.extend(std::iter::repeat_n(' ', random.usize(..3)));
    let min_length = if random.u8(..40) == 0 { random.usize(..3 * MAX_CHUNK_LENGTH) } else { random.usize(..200) };
    let mut text = String::new();
    while text.len() < min_length {
        let repeat_count = if random.u16(..400) == 0 { random.usize(60..300) } else { 1 };
        text.extend(std::iter::repeat_n(random.choice(&alphabet).unwrap(), repeat_count));
    }
    text
}

#[test]
fn random_text_matches_scanner_at_each_simd_level() {
    let mut analyzers: Vec<Analyzer> = list_simd_levels().into_iter().map(Analyzer::with_simd_level).collect();
    for seed in 0..4000 {
        let text = generate_text(&mut fastrand::Rng::with_seed(seed));
        let expected = scan_text(&text);
        for analyzer in &mut analyzers {
            assert_eq!(analyze_text(analyzer, &text), expected, "seed {seed}, text {text:?}");
        }
    }
}

#[test]
fn tokens_at_chunk_boundary_match_scanner() {
    let mut analyzer = Analyzer::default();
    for prefix_character in [" ", "x"] {
        for prefix_length in MAX_CHUNK_LENGTH - 40..=MAX_CHUNK_LENGTH {
            let text = prefix_character.repeat(prefix_length) + "Can’t 1,000.5　中文 _a 👩‍🔬 Ж";
            assert_eq!(analyze_text(&mut analyzer, &text), scan_text(&text), "prefix length {prefix_length}");
        }
    }
}

#[test]
fn long_leading_run_keeps_last_255_code_units() {
    let mut analyzer = Analyzer::default();
    for (leading, last) in [("_", "a"), ("\u{200D}", "©")] {
        let run = leading.repeat(100_000);
        assert_eq!(analyze_text(&mut analyzer, &run), [""; 0]);
        assert_eq!(analyze_text(&mut analyzer, &(run + last)), [leading.repeat(254) + last]);
    }
}
