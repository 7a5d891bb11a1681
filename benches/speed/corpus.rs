//! Directories of WARC or WET archives to benchmark: user-supplied, or generated once and cached below `target`.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use libdeflater::{CompressionLvl, Compressor};
use rayon::prelude::*;

use crate::server::Server;
use crate::work_directory::get_work_directory;

/// The first character and the character count of each script: Latin (twice as frequent), Cyrillic and CJK.
const ALPHABETS: [(char, u32); 4] = [('a', 26), ('a', 26), ('а', 32), ('一', 900)];
const HOST_COUNT: u32 = 1000;

/// This part of the phrases starts with a compound word, so that the vocabulary keeps growing.
const NEW_WORD_PERCENTAGE: u8 = 12;

pub struct Corpus {
    pub directory: PathBuf,
    pub keys: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageFormat {
    Text,
    /// Text in the Latin script only.
    EnglishText,
    Html,
    /// HTML in Windows-1251, declared only by a `<meta>` element.
    LegacyHtml,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GzipLayout {
    PerRecord,
    WholeFile,
    Plain,
}

#[derive(Clone, Copy, Debug)]
pub struct CorpusSpec {
    pub page_format: PageFormat,
    pub gzip_layout: GzipLayout,
    pub file_count: u64,
    pub records_per_file: u64,
    pub mean_block_bytes: usize,
}

impl CorpusSpec {
    pub const WET: Self = Self {
        page_format: PageFormat::Text,
        gzip_layout: GzipLayout::PerRecord,
        file_count: 4,
        records_per_file: 30_000,
        mean_block_bytes: 5600,
    };
    pub const WARC: Self =
        Self { page_format: PageFormat::Html, records_per_file: 10_000, mean_block_bytes: 20_000, ..Self::WET };
    pub const ENGLISH: Self = Self { page_format: PageFormat::EnglishText, records_per_file: 8000, ..Self::WET };
    pub const SMALL_FILES: Self = Self { file_count: 10_000, records_per_file: 3, ..Self::WET };
}

impl Corpus {
    pub fn from_directory(directory: PathBuf) -> Self {
        let directory =
            directory.canonicalize().unwrap_or_else(|error| panic!("cannot open {}: {error}", directory.display()));
        let files = walkdir::WalkDir::new(&directory).sort_by_file_name().into_iter().map(Result::unwrap);
        let keys = files.map(|file| file.path().strip_prefix(&directory).unwrap().to_str().unwrap().to_owned());
        let keys: Vec<_> = keys
            .filter(|key| {
                key.trim_end_matches(".gz").ends_with(".wet") || key.trim_end_matches(".gz").ends_with(".warc")
            })
            .collect();
        assert!(!keys.is_empty(), "{} contains no WARC or WET files", directory.display());
        Self { directory, keys }
    }

    pub fn load_or_generate(spec: CorpusSpec) -> Self {
        let CorpusSpec { page_format, gzip_layout, file_count, records_per_file, mean_block_bytes } = spec;
        let directory = get_work_directory().join(format!(
            "{page_format:?}-{gzip_layout:?}-{file_count}-{records_per_file}-{mean_block_bytes}-{HOST_COUNT}-\
             {NEW_WORD_PERCENTAGE}"
        ));
        if !directory.exists() {
            let partial_directory = directory.with_extension("partial");
            fs::create_dir_all(partial_directory.join("crawl-data")).unwrap();
            let vocabularies = ALPHABETS.map(generate_vocabulary);
            (0..file_count).into_par_iter().for_each(|file_index| {
                let extension =
                    if matches!(page_format, PageFormat::Text | PageFormat::EnglishText) { "warc.wet" } else { "warc" };
                let name = format!(
                    "crawl-data/part-{file_index:05}.{extension}{}",
                    if gzip_layout == GzipLayout::Plain { "" } else { ".gz" }
                );
                fs::write(
                    partial_directory.join(name),
                    generate_archive(spec, &vocabularies, Rng::with_seed(file_index)),
                )
                .unwrap();
            });
            fs::rename(partial_directory, &directory).unwrap();
        }
        Self::from_directory(directory)
    }

    pub fn select_first_file(&self) -> Self {
        Self { directory: self.directory.clone(), keys: self.keys[..1].into() }
    }

    pub fn iter_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.keys.iter().map(|key| self.directory.join(key))
    }

    pub fn start_nginx(&self, options: &[&str]) -> Server {
        Server::start("nginx", &[&["--folder", self.directory.to_str().unwrap()], options].concat())
    }

    pub fn write_listing(&self, directory: &Path) -> PathBuf {
        let path = directory.join("corpus.paths");
        fs::write(&path, self.keys.join("\n")).unwrap();
        path
    }
}

fn generate_vocabulary((first_character, character_count): (char, u32)) -> Vec<String> {
    let mut rng = Rng::with_seed(character_count.into());
    let max_word_length = if character_count > 100 { 3 } else { 10 };
    let generate_word = |_| {
        (0..rng.u32(2..=max_word_length))
            .map(|_| {
                char::from_u32(first_character as u32 + rng.u32(..character_count).min(rng.u32(..character_count)))
                    .unwrap()
            })
            .collect()
    };
    (0..20_000).map(generate_word).collect()
}

/// Draws words from a Zipf distribution and repeats phrases, for a compression ratio close to that of real pages.
fn generate_page_text(page_format: PageFormat, words: &[String], min_bytes: usize, rng: &mut Rng) -> String {
    let (mut text, mut phrases) = (String::new(), Vec::<String>::new());
    while text.len() < min_bytes {
        if phrases.is_empty() || rng.u8(..10) < 6 {
            let draw_word = |rng: &mut Rng| &*words[(words.len() as f64).powf(rng.f64()) as usize - 1];
            let mut phrase: Vec<_> = (0..rng.usize(1..6)).map(|_| draw_word(rng).to_owned()).collect();
            if rng.u8(..100) < NEW_WORD_PERCENTAGE {
                phrase[0].extend(words[rng.usize(..words.len())].chars().take(4));
            }
            phrases.push(phrase.join(" "));
        }
        let phrase = &phrases[phrases.len() - 1 - rng.usize(..phrases.len().min(200)) * usize::from(rng.bool())];
        text += &match (page_format, rng.u8(..4)) {
            (PageFormat::Text | PageFormat::EnglishText, 0) => format!("{phrase}.\n"),
            (PageFormat::Text | PageFormat::EnglishText, _) | (_, 0) => format!("{phrase} "),
            (_, class) => {
                format!("\t<li class=\"item-{class}\"><a href=\"/page/{}\">{phrase}</a></li>\n", rng.u16(..500))
            }
        };
    }
    text
}

fn build_record(warc_type: &str, headers: &str, block: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (id, len) = (uuid::Uuid::from_u128(rng.u128(..)), block.len());
    let header = format!(
        "WARC/1.0\r\nWARC-Type: {warc_type}\r\nWARC-Date: 2024-03-05T12:00:00Z\r\nWARC-Record-ID: <urn:uuid:{id}>\r\n\
         {headers}Content-Length: {len}\r\n\r\n"
    );
    [header.as_bytes(), block, b"\r\n\r\n"].concat()
}

fn generate_archive(spec: CorpusSpec, vocabularies: &[Vec<String>], mut rng: Rng) -> Vec<u8> {
    let mut compressor = Compressor::new(CompressionLvl::default());
    let mut compress_member = |bytes: &[u8]| {
        let mut member = vec![0; compressor.gzip_compress_bound(bytes.len())];
        let len = compressor.gzip_compress(bytes, &mut member).unwrap();
        member[..len].to_vec()
    };
    let warcinfo_block = "description: pages of made-up words, for timing an indexer\r\n".repeat(5);
    let mut records = vec![build_record(
        "warcinfo",
        "Content-Type: application/warc-fields\r\n",
        warcinfo_block.as_bytes(),
        &mut rng,
    )];
    for _ in 0..spec.records_per_file {
        let words = &vocabularies[match spec.page_format {
            PageFormat::EnglishText => 0,
            PageFormat::LegacyHtml => 2,
            _ => rng.usize(..vocabularies.len()),
        }];
        let text = generate_page_text(
            spec.page_format,
            words,
            rng.usize(spec.mean_block_bytes * 3 / 4..spec.mean_block_bytes * 5 / 4),
            &mut rng,
        );
        let (uri, digest) = (rng.u32(..), rng.u128(..));
        let headers = format!(
            "WARC-Target-URI: https://site{}.example/{uri}\r\nWARC-Block-Digest: sha1:{digest:X}\r\n",
            uri % HOST_COUNT
        );
        let build_response = |charset: &str, body: &[u8], rng: &mut Rng| {
            let head = format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<html><meta charset=\"{charset}\">");
            let headers =
                format!("{headers}Content-Type: application/http; msgtype=response\r\nWARC-IP-Address: 192.0.2.1\r\n");
            build_record("response", &headers, &[head.as_bytes(), body].concat(), rng)
        };
        records.push(match spec.page_format {
            PageFormat::Text | PageFormat::EnglishText => {
                build_record("conversion", &format!("{headers}Content-Type: text/plain\r\n"), text.as_bytes(), &mut rng)
            }
            PageFormat::Html => build_response("utf-8", text.as_bytes(), &mut rng),
            PageFormat::LegacyHtml => {
                build_response("windows-1251", &encoding_rs::WINDOWS_1251.encode(&text).0, &mut rng)
            }
        });
    }
    match spec.gzip_layout {
        GzipLayout::PerRecord => records.iter().flat_map(|record| compress_member(record)).collect(),
        GzipLayout::WholeFile => compress_member(&records.concat()),
        GzipLayout::Plain => records.concat(),
    }
}
