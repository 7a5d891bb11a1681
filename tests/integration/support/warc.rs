//! WARC record generation and gzip helpers, independent of the binary's parser and compressor.

use std::io::{Read, Write};

use xxhash_rust::xxh3::xxh3_128;

/// Language codes in Common Crawl's format, and a sentence in the first language of each.
const LANGUAGES: [(&str, &str); 5] = [
    ("eng", "A \"quiet\" harbour,\twith a back\\slash and a tide table."),
    ("rus", "Расписание паромов для жителей острова."),
    ("zho", "港口 的 渡轮每天早上出发。"),
    ("deu,eng", "Der Fährplan für die Küste gilt ab März."),
    ("ara", "تغادر العبارة الميناء صباحا ⛴🌊"),
];

#[derive(Clone, Debug)]
pub struct Record {
    pub version: &'static str,
    /// All headers except `Content-Length`, which is computed from `block`.
    pub headers: Vec<(String, String)>,
    pub block: Vec<u8>,
}

impl Record {
    /// Derives the id from `warc_type` and `number`. It ends in `number`, to make assertion failures readable.
    pub fn new(warc_type: &str, number: usize, block: impl Into<Vec<u8>>) -> Self {
        let hash = format!("{:032x}", xxh3_128(format!("{warc_type}{number}").as_bytes()));
        let uuid = format!("{}-{}-4{}-a{}-{number:012}", &hash[..8], &hash[8..12], &hash[12..15], &hash[15..18]);
        Self { version: "WARC/1.0", headers: Vec::new(), block: block.into() }
            .with_header("WARC-Type", warc_type)
            .with_header("WARC-Date", "2025-08-03T10:20:30Z")
            .with_header("WARC-Record-ID", &format!("<urn:uuid:{uuid}>"))
    }

    pub fn warcinfo(number: usize) -> Self {
        Self::new("warcinfo", number, "description: generated for a test\r\n")
            .with_header("WARC-Filename", &format!("part-{number}.warc.gz"))
            .with_header("Content-Type", "application/warc-fields")
    }

    /// Generates a WET record of about `target_bytes` bytes in the language `number % 5`.
    pub fn page(number: usize, target_bytes: usize) -> Self {
        let (language, sentence) = LANGUAGES[number % LANGUAGES.len()];
        let mut rng = fastrand::Rng::with_seed(number as u64);
        let mut text = format!("{sentence}\n");
        let target_bytes = target_bytes / 2 + rng.usize(..=target_bytes);
        while text.len() < target_bytes {
            // A skewed word distribution, so that the text compresses and indexes like natural language.
            let vocabulary_size = 1 << rng.u32(3..16);
            text += &format!("w{:x} ", rng.u32(..vocabulary_size));
        }
        Self::new("conversion", number, text)
            .with_header("WARC-Target-URI", &format!("https://site{}.example/page/{number}", number % 7))
            .with_header("WARC-Identified-Content-Language", language)
            .with_header("Content-Type", "text/plain")
    }

    /// Builds a `response` record with status 200. Each line of `headers` ends in CRLF.
    pub fn response(number: usize, headers: &str, body: &[u8]) -> Self {
        Self::new("response", number, [format!("HTTP/1.1 200 OK\r\n{headers}\r\n").as_bytes(), body].concat())
            .with_header("WARC-Target-URI", &format!("https://site.example/{number}"))
            .with_header("Content-Type", "application/http; msgtype=response")
    }

    pub fn with_header(self, name: &str, value: &str) -> Self {
        self.without_header(name).with_repeated_header(name, value)
    }

    /// Appends a header without replacing existing headers of that name.
    pub fn with_repeated_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.retain(|(key, _)| key != name);
        self
    }

    pub fn get_header(&self, name: &str) -> &str {
        self.headers.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn get_id(&self) -> String {
        self.get_header("WARC-Record-ID").trim_matches(['<', '>']).trim_start_matches("urn:uuid:").to_owned()
    }

    pub fn as_text(&self) -> &str {
        str::from_utf8(&self.block).unwrap()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("{}\r\n{headers}Content-Length: {}\r\n\r\n", self.version, self.block.len());
        [head.as_bytes(), &self.block, b"\r\n\r\n"].concat()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    None,
    /// One gzip member per record, as in Common Crawl.
    PerRecord,
    /// Like `PerRecord`, with stored deflate blocks: the records appear verbatim in the file.
    PerRecordStored,
    WholeFile,
    /// A member boundary every 1777 bytes, including inside headers.
    Arbitrary,
}

impl Compression {
    pub const ALL: [Self; 5] = [Self::None, Self::PerRecord, Self::PerRecordStored, Self::WholeFile, Self::Arbitrary];

    pub fn compress_records<'a>(self, records: impl IntoIterator<Item = &'a Record>) -> Vec<u8> {
        let records: Vec<_> = records.into_iter().map(Record::to_bytes).collect();
        let members = match self {
            Self::None => records,
            Self::PerRecord => records.iter().map(|record| gzip(record)).collect(),
            Self::PerRecordStored => records.iter().map(|record| gzip_with_level(0, record)).collect(),
            Self::WholeFile => vec![gzip(&records.concat())],
            Self::Arbitrary => records.concat().chunks(1777).map(gzip).collect(),
        };
        members.concat()
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    gzip_with_level(2, bytes)
}

fn gzip_with_level(level: u32, bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(level));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn gunzip(bytes: &[u8]) -> Vec<u8> {
    let mut inflated = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes).read_to_end(&mut inflated).unwrap();
    inflated
}
