//! Compares the library's analyzer with the node's `standard` analyzer, token for token.

use serde::Deserialize;
use serde_json::json;
use vesiro_indexer::analysis::Analyzer;

use crate::support::{Index, Node, send_request};

/// Texts are joined with newlines into requests of about this many bytes.
const REQUEST_LENGTH: usize = 1 << 20;

/// At least one character of each class of the grammar, with UTF-8 lengths from 1 to 4, and letters whose lowercase
/// form has another length.
const ALPHABET: &str = "aZéЖ한Ａ𐐀İȺẞΣ々ℹⓂ🅰אב1٣１𝟘カー_\u{202F}:·,;，.’'\"中あ𠀀ก\u{E31}\u{301}\u{AD}\u{FEFF}\u{1D165}\u{200D}\
    \u{FE0E}\u{FE0F}\u{20E3}\u{E0061}\u{E007F}\u{1F3FD}#*🇸🇪©★👍 -\0。\u{200B}";

/// Subsets of the alphabet, for rules that only longer sequences reach.
const RULE_ALPHABETS: [&str; 5] = [
    "אבa1'\"._\u{5B8} ",
    "👍ℹ\u{200D}\u{200D}\u{FE0F}\u{1F3FD}\u{301}a",
    "👍\u{200D}\u{FE0F}\u{FE0F}\u{E0061}\u{E007F}",
    "#1\u{FE0F}\u{FE0E}\u{20E3}\u{200D}🇸",
    "カa1_’,\u{E31}ก中",
];

#[derive(Deserialize)]
struct AnalyzeResponse {
    #[serde(default)]
    tokens: Vec<NodeToken>,
}

#[derive(Deserialize)]
struct NodeToken {
    token: String,
}

struct AnalyzerFixture {
    index: Index,
    analyzer: Analyzer,
}

impl AnalyzerFixture {
    fn new() -> Self {
        let index = Node::get_shared().reserve_index();
        let settings = json!({"number_of_replicas": 0, "analyze.max_token_count": i32::MAX});
        index.node.request_json("PUT", &index.name, json!({"settings": settings}));
        Self { index, analyzer: Analyzer::default() }
    }

    fn fetch_node_tokens(&self, text: &str) -> Vec<String> {
        let url = format!("{}/{}/_analyze?filter_path=tokens.token", self.index.node.url, self.index.name);
        let body = json!({"analyzer": "standard", "text": text}).to_string();
        let response = send_request("POST", &url, &[("Content-Type", "application/json")], body.as_bytes()).unwrap();
        assert_eq!(response.status, 200, "{}", String::from_utf8_lossy(&response.body));
        let response: AnalyzeResponse = serde_json::from_slice(&response.body).unwrap();
        response.tokens.into_iter().map(|entry| entry.token).collect()
    }

    fn assert_same_tokens(&mut self, text: &str) {
        let expected = self.fetch_node_tokens(text);
        let mut actual = Vec::new();
        self.analyzer.analyze(text, |block| {
            actual.extend(block.iter_tokens().map(|token| String::from_utf8(token.to_vec()).unwrap()));
        });
        let equal_count = actual.iter().zip(&expected).take_while(|(actual, expected)| actual == expected).count();
        let get_excerpt = |tokens: &[String]| tokens[equal_count.saturating_sub(3)..].iter().take(8).cloned().collect();
        let (actual, expected): (Vec<String>, Vec<String>) = (get_excerpt(&actual), get_excerpt(&expected));
        assert_eq!(actual, expected, "the tokens differ at index {equal_count}");
    }

    fn assert_same_tokens_in_batches(&mut self, texts: impl Iterator<Item = String>) {
        let mut batch = String::new();
        for text in texts {
            batch.extend([&text, "\n"]);
            if batch.len() >= REQUEST_LENGTH {
                self.assert_same_tokens(&std::mem::take(&mut batch));
            }
        }
        self.assert_same_tokens(&batch);
    }
}

fn generate_text(random: &mut fastrand::Rng, alphabet: &[char], character_count: usize) -> String {
    (0..character_count).map(|_| random.choice(alphabet).unwrap()).collect()
}

fn choose_alphabet(random: &mut fastrand::Rng) -> Vec<char> {
    if random.bool() {
        random.choice(RULE_ALPHABETS).unwrap().chars().collect()
    } else {
        let character_count = random.usize(2..8);
        random.choose_multiple(ALPHABET.chars(), character_count)
    }
}

#[test]
fn every_code_point_matches_node() {
    // Outside these ranges there are fewer classes to distinguish, and from plane 2 on only ideographs and separators.
    let mixed_ranges =
        [0..0x3400, 0xA000..0xAC00, 0xFB00..0x10000, 0x1B000..0x1B200, 0x1F000..0x20000, 0xE0000..0xE0200];
    let texts = ('\0'..=char::MAX).map(|c| match u32::from(c) {
        code_point if mixed_ranges.iter().any(|range| range.contains(&code_point)) => {
            format!("{c}{c} a{c}a 1{c}1 カ{c} א{c}א {c}' ©{c}© {c}\u{20E3} ©\u{FE0F}{c}\u{E007F}")
        }
        ..0x20000 => format!("{c}{c}.a{c}1"),
        _ => format!("a{c}"),
    });
    AnalyzerFixture::new().assert_same_tokens_in_batches(texts);
}

#[test]
fn random_strings_match_node() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts = (0..15_000).map(|_| {
        let alphabet = choose_alphabet(&mut random);
        generate_text(&mut random, &alphabet, 24)
    });
    AnalyzerFixture::new().assert_same_tokens_in_batches(texts);
}

#[test]
fn tokens_at_length_limit_match_node() {
    let mut random = fastrand::Rng::with_seed(2);
    let texts = (0..2000).map(|_| {
        let alphabet = choose_alphabet(&mut random);
        let run_alphabet = [*random.choice(&alphabet).unwrap(), *random.choice(&alphabet).unwrap()];
        let run_alphabet = &run_alphabet[..random.usize(1..=2)];
        let run_utf16_length = random.choice([245, 250, 253, 500]).unwrap() + random.usize(..8);
        let run = generate_text(&mut random, run_alphabet, run_utf16_length / run_alphabet[0].len_utf16());
        generate_text(&mut random, &alphabet, 2) + &run + &generate_text(&mut random, &alphabet, 8)
    });
    let mut fixture = AnalyzerFixture::new();
    fixture.assert_same_tokens_in_batches(texts);
    // Without a separator, the text cannot be divided into independent chunks.
    for unit in ["a", "𐐀", "a.", "中", "ก", "_", "_\u{E31}", "\u{200D}", "👍\u{200D}", "🇸"] {
        fixture.assert_same_tokens(&(unit.repeat(5001) + "ℹ"));
    }
}

#[test]
fn multilingual_text_matches_node() {
    let texts = [
        "",
        "___ ... #",
        "The library can't open before 9:30; O’Neil paid $1,000.50 for U.S.A. maps (see a_b@Example.COM).",
        "https://www.example.org/Path_1/index.html?q=a%20b&page=2#top 192.0.2.1 v1.2.3-rc1 __init__",
        "L’été dernier, Émile a dépensé 12\u{202F}500 € à la STRAẞE; Bibliotheks\u{AD}ausweis, col·lecció.",
        "İstanbul'da IRMAK kıyısında yürüdük. TIẾNG VIỆT có nhiều dấu, cafe\u{301}.",
        "Ёлка стоит в ЦЕНТРЕ города, т.е. рядом с м'ячем. Η ΟΔΟΣ είναι κλειστή.",
        "图书馆在2024年开放，票价3，5元。東京のコーヒー・ショップへ時々行きます。ｶﾀｶﾅ ＡＢＣ１２３",
        "도서관은 오전9시에 엽니다. ห้องสมุดเปิด๙โมง ບ້ານ ផ្ទះ အိမ်",
        "הספרייה של צה\"ל ליד הג'ירפה, שָׁלוֹם. تفتح المكتبةُ الساعة ٩٫٥ می\u{200C}روم",
        "पुस्तकालय सुबह ९ बजे खुलता है। நூலகம் ᲡᲐᲮᲚᲘ ቤት",
        "©2024 Name™ ★★☆ 👩🏽\u{200D}🔬 ❤\u{FE0F}\u{200D}🔥 ☺\u{FE0E} 🇸🇪🇳🇴🇩 #\u{FE0F}\u{20E3} 1\u{20E3} x² ½ \u{1FAE0}",
    ];
    let mut fixture = AnalyzerFixture::new();
    for text in texts {
        fixture.assert_same_tokens(text);
    }
    fixture.assert_same_tokens(&texts.concat().repeat(20));
}
