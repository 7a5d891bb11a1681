//! Text decoding: lossy UTF-8, detection of binary data and of the character encoding of crawled pages and unlabelled
//! data files, and escaping of control characters for terminal output.

use std::borrow::Cow;
use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use memchr::{memchr, memchr2, memmem};
use regex::bytes::Regex;

/// chardetng reads only a few megabytes a second.
const MAX_SAMPLE_BYTES: usize = 2 << 10;
/// ASCII bytes kept before a non-ASCII byte, because chardetng scores pairs of adjacent letters.
const CONTEXT_BYTES: usize = 8;
/// Browsers look at 1 KiB first, but honour a later `<meta>` as well.
const MAX_DECLARATION_OFFSET: usize = 16 << 10;
const BINARY_SAMPLE_BYTES: usize = 1024;
const ESCAPE: u8 = 0x1b;

/// Returns whether over 4% of the first `BINARY_SAMPLE_BYTES` are control codes. In compressed or random data, 10% are.
pub fn is_binary(bytes: &[u8]) -> bool {
    let sample = &bytes[..bytes.len().min(BINARY_SAMPLE_BYTES)];
    // Written without branches, so that it is vectorised.
    let is_control = |byte: u8| (byte < 0x20) & (byte.wrapping_sub(9) > 4) & (byte != ESCAPE);
    let control_count = usize::from(sample.iter().map(|&byte| u16::from(is_control(byte))).sum::<u16>());
    control_count > 1 && control_count * 25 > sample.len()
}

/// Decodes UTF-8, and replaces invalid sequences with U+FFFD. Valid input is borrowed.
pub fn decode_utf8_lossy(bytes: &[u8]) -> Cow<'_, str> {
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => UTF_8.decode_without_bom_handling(bytes).0,
    }
}

/// Replaces each control character with a space, so that untrusted `text` stays on one line of a table.
pub fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Replaces each control character with its Rust escape sequence, so that untrusted `text` stays on one log line.
pub fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { escaped.extend(character.escape_default()) } else { escaped.push(character) }
    }
    escaped
}

/// Decodes a whole text. Valid UTF-8 is validated once and borrowed. `embedded` are the encodings that the text itself
/// declares, and is evaluated only if the result can depend on it.
pub fn decode_text<'a>(
    bytes: &'a [u8],
    header_charset: Option<&'static Encoding>,
    embedded: impl Iterator<Item = &'static Encoding>,
) -> Cow<'a, str> {
    let mut declared = header_charset.into_iter().chain(embedded).peekable();
    // UTF-16 and ISO-2022-JP can be valid UTF-8 too.
    let is_ambiguous = !header_charset.is_some_and(Encoding::is_ascii_compatible)
        && memchr2(0, ESCAPE, bytes).is_some()
        && declared.peek().is_none_or(|encoding| !encoding.is_ascii_compatible());
    if !is_ambiguous && let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return text.strip_prefix('\u{feff}').unwrap_or(text).into();
    }
    detect_encoding(bytes, &declared.collect::<Vec<_>>()).decode_with_bom_removal(bytes).0
}

/// Selects the encoding of `bytes`, which may end inside a character. The order is: a byte-order mark, UTF-8, the
/// `declared` encodings if they agree with each other and with the bytes, a guess.
pub fn detect_encoding(bytes: &[u8], declared: &[&'static Encoding]) -> &'static Encoding {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return encoding;
    }
    let sample = sample_non_ascii_words(bytes);
    let mut candidates: Vec<_> = declared.iter().copied().filter(|encoding| is_plausible(encoding, &sample)).collect();
    // Servers and templates declare Windows-1252 by default, so any other declaration is more informative.
    if candidates.iter().any(|&encoding| encoding != WINDOWS_1252) {
        candidates.retain(|&encoding| encoding != WINDOWS_1252);
    }
    let (valid_count, invalid_count) = count_utf8_sequences(&sample);
    match (declared.first(), &candidates[..]) {
        (Some(&first), _) if (first == UTF_16LE || first == UTF_16BE) && memchr(0, bytes).is_some() => return first,
        _ if sample.is_empty() && memmem::find(bytes, b"\x1b$B").is_some() => return ISO_2022_JP,
        // Legacy text contains valid UTF-8 sequences by chance, so overriding a declaration needs a clear majority.
        _ if sample.is_empty() || valid_count > 4 * invalid_count => return UTF_8,
        (_, []) if valid_count >= invalid_count => return UTF_8,
        (_, [first, others @ ..]) if others.iter().all(|other| other == first) => return first,
        _ => {}
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, false);
    // One or two distinct characters, such as a pound sign, identify no language: `uk` favours Windows-1252.
    let distinct_count = (0x80..=0xff).filter(|&byte| memchr(byte, &sample).is_some()).take(3).count();
    detector.guess((distinct_count < 3).then_some(b"uk"), Utf8Detection::Deny)
}

/// Parses the `charset` parameter of a Content-Type value.
pub fn parse_charset(content_type: &[u8]) -> Option<&'static Encoding> {
    const NAME: &[u8] = b"charset";
    let name_offset = content_type.windows(NAME.len()).position(|window| window.eq_ignore_ascii_case(NAME))?;
    parse_label(&content_type[name_offset + NAME.len()..])
}

/// Returns the encodings of `<meta>` elements and of an XML declaration, outside comments. The search is lazy.
pub fn find_declared_encodings(markup: &[u8]) -> impl Iterator<Item = &'static Encoding> {
    static DECLARATION_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?is-u)<meta\s[^>]*?charset|<\?xml\s[^>]*?encoding|<!--.*?-->").expect("a valid pattern")
    });
    let prefix = &markup[..markup.len().min(MAX_DECLARATION_OFFSET)];
    let matches = std::iter::once(prefix).flat_map(|prefix| DECLARATION_OR_COMMENT.find_iter(prefix));
    // A page whose declaration reads as ASCII is not UTF-16, even if it declares that.
    matches.filter_map(|declaration| parse_label(&prefix[declaration.end()..])).map(Encoding::output_encoding)
}

/// Parses `= "label"`.
fn parse_label(assignment: &[u8]) -> Option<&'static Encoding> {
    let value = assignment.trim_ascii_start().strip_prefix(b"=")?;
    let is_in_label = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_:.".contains(byte);
    Encoding::for_label_no_replacement(value.split(|byte| !is_in_label(byte)).find(|word| !word.is_empty())?)
}

/// Joins the words that contain non-ASCII bytes, up to `MAX_SAMPLE_BYTES`. ASCII text identifies no encoding.
fn sample_non_ascii_words(mut bytes: &[u8]) -> Vec<u8> {
    let mut sample = Vec::new();
    loop {
        let ascii_len = Encoding::ascii_valid_up_to(bytes);
        let window = &bytes[ascii_len..bytes.len().min(ascii_len + MAX_SAMPLE_BYTES.saturating_sub(sample.len()))];
        if window.is_empty() {
            return sample;
        }
        // No encoding uses these bytes inside a multi-byte character.
        let word_len = window.iter().position(|&byte| byte <= b' ' || byte == b'<').map_or(window.len(), |end| end + 1);
        sample.extend_from_slice(&bytes[ascii_len.saturating_sub(CONTEXT_BYTES)..ascii_len + word_len]);
        bytes = &bytes[ascii_len + word_len..];
    }
}

/// Returns the counts of valid multi-byte characters and of invalid sequences. A truncated character is neither.
fn count_utf8_sequences(sample: &[u8]) -> (usize, usize) {
    let (mut offset, mut valid_count, mut invalid_count) = (0, 0, 0);
    for chunk in sample.utf8_chunks() {
        offset += chunk.valid().len() + chunk.invalid().len();
        let ends_word = sample.get(offset).is_none_or(|next| next.is_ascii() && !next.is_ascii_alphabetic());
        let is_truncated = ends_word && matches!(chunk.invalid(), [] | [0xc2 | 0xc3] | [_, _, ..]);
        valid_count += chunk.valid().bytes().filter(|&byte| byte >= 0xc0).count();
        invalid_count += usize::from(!is_truncated);
    }
    (valid_count, invalid_count)
}

/// Whether a `sample` that is not UTF-8 can be text in `encoding`.
fn is_plausible(encoding: &'static Encoding, sample: &[u8]) -> bool {
    if encoding == WINDOWS_1252 {
        // Windows-1252 accepts every byte, but Latin script has no long runs of non-ASCII letters. Runs of one repeated
        // byte or of the symbols 0xA0 to 0xBF are decoration.
        let is_non_latin_word = |run: &&[u8]| {
            let mut letters = run.iter().filter(|byte| !(0xa0..0xc0).contains(*byte));
            run.len() >= 4 && letters.next().is_some_and(|first| letters.any(|other| other != first))
        };
        let runs = sample.split(|&byte| byte.is_ascii() || byte == 0xa0);
        let non_latin_len: usize = runs.clone().filter(is_non_latin_word).map(<[u8]>::len).sum();
        return 2 * non_latin_len <= runs.map(<[u8]>::len).sum();
    }
    let count_errors = || encoding.decode_without_bom_handling(sample).0.matches('\u{fffd}').count();
    encoding != UTF_8 && encoding.is_ascii_compatible() && count_errors() <= 1 + sample.len() / 64
}

#[cfg(test)]
mod tests {
    use encoding_rs::{EUC_JP, EUC_KR, GBK, ISO_8859_2, KOI8_U, SHIFT_JIS, WINDOWS_1251};

    use super::*;

    const RUSSIAN: &str = "Сегодня в городе открылась новая библиотека";
    const JAPANESE: &str = "今日、町に新しい図書館が開きました";

    #[track_caller]
    fn assert_round_trip(text: &str, actual: &'static Encoding, declared: &[&'static Encoding]) {
        let decoded = decode_text(&actual.encode(text).0, None, declared.iter().copied()).into_owned();
        assert!(decoded == text, "{} declared as {declared:?} gives {decoded:.100}", actual.name());
    }

    #[test]
    fn undeclared_encoding_is_guessed_after_any_length_of_ascii() {
        for (text, encoding) in [
            ("£5", WINDOWS_1252),
            ("café", WINDOWS_1252),
            ("SÃO PAULO", WINDOWS_1252),
            ("Dzisiaj w mieście otwarto nową bibliotekę dla dzieci i dorosłych", ISO_8859_2),
            (RUSSIAN, WINDOWS_1251),
            (RUSSIAN, KOI8_U),
            (JAPANESE, SHIFT_JIS),
            (JAPANESE, EUC_JP),
            (JAPANESE, ISO_2022_JP),
            ("今天城里开了一家新的图书馆", GBK),
            ("오늘 시내에 새 도서관이 문을 열었습니다", EUC_KR),
        ] {
            assert_round_trip(&format!("{}{text}\n", "ascii ".repeat(20_000)), encoding, &[]);
        }
        assert_round_trip(&format!("© {}{RUSSIAN}", "ascii ".repeat(20_000)), WINDOWS_1251, &[]);
    }

    #[test]
    fn declaration_that_contradicts_the_bytes_is_ignored() {
        assert_round_trip(RUSSIAN, UTF_8, &[WINDOWS_1251]);
        assert_round_trip(RUSSIAN, UTF_8, &[UTF_16LE]);
        assert_round_trip(RUSSIAN, WINDOWS_1251, &[UTF_8]);
        assert_round_trip(RUSSIAN, WINDOWS_1251, &[WINDOWS_1252]);
        assert_round_trip(RUSSIAN, WINDOWS_1251, &[KOI8_U, WINDOWS_1251]);
        assert_round_trip(JAPANESE, SHIFT_JIS, &[EUC_JP]);
        assert_round_trip(JAPANESE, SHIFT_JIS, &[WINDOWS_1252]);
    }

    #[test]
    fn plausible_declaration_is_preferred_to_a_guess() {
        assert_round_trip("Ł5", encoding_rs::WINDOWS_1250, &[UTF_8, encoding_rs::WINDOWS_1250]);
        assert_round_trip(JAPANESE, ISO_2022_JP, &[ISO_2022_JP]);
        assert_eq!(decode_text(b"a\0b\0", Some(UTF_16LE), std::iter::empty()), "ab");
    }

    #[test]
    fn valid_utf8_is_not_searched_for_a_declaration() {
        let embedded = std::iter::from_fn(|| panic!("the declarations were evaluated"));
        assert_eq!(decode_text(RUSSIAN.as_bytes(), None, embedded), RUSSIAN);
    }

    #[test]
    fn correct_declaration_of_short_or_decorated_text_is_used() {
        for (text, encoding) in [
            ("Un café\u{a0}: bon", WINDOWS_1252),
            ("Nestlé® products", WINDOWS_1252),
            ("Home »»»» Next", WINDOWS_1252),
            ("¯¯¯¯¯¯¯¯ Price £5 ©2020", WINDOWS_1252),
            ("Password: •••••••• © 2020 é", WINDOWS_1252),
            ("°º¤ø,¸¸,ø¤º° welcome °º¤ø", WINDOWS_1252),
            ("系统维护", GBK),
            ("联系", GBK),
        ] {
            assert_round_trip(text, encoding, &[encoding]);
        }
    }

    #[test]
    fn specific_declaration_is_preferred_to_windows_1252() {
        for (text, encoding) in
            [("20 € le cœur", encoding_rs::ISO_8859_15), ("Hoş geldiniz", encoding_rs::WINDOWS_1254)]
        {
            assert_round_trip(text, encoding, &[encoding, WINDOWS_1252]);
            assert_round_trip(text, encoding, &[WINDOWS_1252, encoding]);
        }
    }

    #[test]
    fn utf8_with_a_few_damaged_bytes_stays_utf8() {
        for bytes in [&b"caf\xc3\nnext line"[..], b"5 \xe2\x82", b"\xff K\xc3\xb6ln", b"f\xfcr K\xc3\xb6ln \xc3\xa4"] {
            assert_eq!(detect_encoding(bytes, &[]), UTF_8, "{bytes:?}");
        }
    }

    #[test]
    fn sample_is_bounded() {
        assert!(sample_non_ascii_words(&b"\xe4".repeat(1 << 20)).len() <= MAX_SAMPLE_BYTES + CONTEXT_BYTES);
    }
}
