//! Builds WARC records and archives for unit tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::gzip;

pub fn build_seeded_config(case_count: u32) -> Config {
    Config { cases: case_count, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// `headers` are complete lines, with their line ends.
pub fn build_record(headers: &[u8], block: &[u8]) -> Vec<u8> {
    [b"WARC/1.0\r\n", headers, format!("Content-Length: {}\r\n\r\n", block.len()).as_bytes(), block, b"\r\n\r\n"]
        .concat()
}

/// How the records of an archive are divided into gzip members.
#[derive(Clone, Copy, Debug)]
pub enum MemberLayout {
    Plain,
    PerRecord,
    WholeFile,
    /// One gzip member for this many uncompressed bytes.
    FixedSize(usize),
}

impl MemberLayout {
    pub fn any_layout() -> impl Strategy<Value = Self> {
        prop_oneof![
            Just(Self::Plain),
            Just(Self::PerRecord),
            Just(Self::WholeFile),
            (7..90_000usize).prop_map(Self::FixedSize)
        ]
    }

    pub fn build_archive(self, records: &[Vec<u8>]) -> Vec<u8> {
        match self {
            Self::Plain => records.concat(),
            Self::PerRecord => records.iter().flat_map(|record| gzip::compress(record)).collect(),
            Self::WholeFile => gzip::compress(&records.concat()),
            Self::FixedSize(member_len) => records.concat().chunks(member_len).flat_map(gzip::compress).collect(),
        }
    }
}
