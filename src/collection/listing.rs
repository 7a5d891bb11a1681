//! A streaming parser for listings: Common Crawl's `*.paths.gz` files, and user-written lists and tables of keys.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_128;

use super::file_list::FileList;
use super::key::parse_key;
use super::key_column::{KeyColumn, is_archive_key, is_plain_key};
use crate::byte_source::{ByteSource, ByteSourceReader};
use crate::source::LocalFile;
use crate::warc::{ArchiveFormat, has_archive_suffix};
use crate::{gzip, warc};

/// The limit on a listing's decompressed size. The listing of one crawl has about 11 MB.
const MAX_TEXT_BYTES: u64 = 1 << 30;
/// The limit on a listing in the bucket, which is read into memory. That of one crawl has about 200 kB.
pub const MAX_OBJECT_BYTES: u64 = 128 << 20;
const MAX_FILE_COUNT: usize = 10_000_000;
const MAX_LINE_BYTES: usize = 64 << 10;
/// Deflate cannot compress by more than this factor.
const MAX_DEFLATE_RATIO: u64 = 1032;
/// The number of entries, title and header rows included, from which the layout is detected.
const SAMPLE_LINE_COUNT: usize = 16;
const EXAMPLE_KEY: &str = "crawl-data/CC-MAIN-2024-10/segments/…/….warc.wet.gz";

fn open_decompressed(file: &dyn ByteSource) -> Result<Box<dyn Read + '_>> {
    let reader = ByteSourceReader::new(file, 0);
    let is_gzip = file.read_window(0, gzip::MAGIC.len())?.starts_with(gzip::MAGIC);
    Ok(if is_gzip { Box::new(MultiGzDecoder::new(reader)) } else { Box::new(reader) })
}

/// Calls `visit` with the number and text of each line that is neither blank nor a `#` comment.
fn visit_lines(bytes: impl Read, mut visit: impl FnMut(u64, &str) -> Result<ControlFlow<()>>) -> Result<()> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut reader = BufReader::with_capacity(MAX_LINE_BYTES, text);
    let (mut line, mut line_number, mut previous_terminator) = (Vec::new(), 1, None);
    loop {
        let buffer = reader.fill_buf().context("the gzip stream is corrupt")?;
        let (is_end, line_end) = (buffer.is_empty(), memchr::memchr2(b'\n', b'\r', buffer));
        let (terminator, len) = (line_end.map(|end| buffer[end]), line_end.unwrap_or(buffer.len()));
        line.extend_from_slice(&buffer[..len]);
        reader.consume(len + usize::from(line_end.is_some()));
        ensure!(line.len() <= MAX_LINE_BYTES, "line {line_number} is longer than the limit of 64 KiB");
        if terminator.is_none() && !is_end {
            continue;
        }
        let is_entry = !matches!(line.trim_ascii_start(), [] | [b'#', ..]);
        if (is_entry && visit(line_number, &String::from_utf8_lossy(&line))?.is_break()) || is_end {
            return Ok(());
        }
        let completes_crlf = line.is_empty() && (previous_terminator, terminator) == (Some(b'\r'), Some(b'\n'));
        line_number += u64::from(!completes_crlf);
        previous_terminator = terminator;
        line.clear();
    }
}

/// Returns the first [`SAMPLE_LINE_COUNT`] entries. A read error ends the sample; [`parse_listing`] reports it.
fn read_sample(file: &dyn ByteSource) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    let _ = visit_lines(open_decompressed(file)?.take(1 << 20), |_, line| {
        lines.push(line.to_owned());
        Ok(if lines.len() < SAMPLE_LINE_COUNT { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    });
    Ok(lines)
}

/// Distinguishes a listing from an archive, by the file's name and its first entries.
pub fn is_listing(path: &Path) -> Result<bool> {
    let file = LocalFile::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    if ArchiveFormat::detect(&file, &path.to_string_lossy())? != ArchiveFormat::Warc {
        return Ok(false);
    }
    let lines = read_sample(&file)?;
    if lines.iter().any(|line| warc::find_record_start(format!("{line}\n").as_bytes()).is_some()) {
        return Ok(false);
    }
    let name = path.to_string_lossy().to_ascii_lowercase();
    Ok([".paths", ".csv", ".tsv"].iter().any(|suffix| name.trim_end_matches(".gz").ends_with(suffix))
        || lines.first().is_some_and(|line| is_archive_key(line))
        || !matches!(KeyColumn::detect(&lines), Ok(None)))
}

/// Rejects a listing larger than [`MAX_TEXT_BYTES`] before memory is allocated for its keys.
fn check_text_size(file: &dyn ByteSource, size: u64) -> Result<()> {
    let may_inflate_past_limit =
        size > MAX_TEXT_BYTES / MAX_DEFLATE_RATIO && file.read_window(0, gzip::MAGIC.len())?.starts_with(gzip::MAGIC);
    let text_size = match may_inflate_past_limit {
        true => {
            let mut text = BufReader::with_capacity(1 << 20, open_decompressed(file)?.take(MAX_TEXT_BYTES + 1));
            io::copy(&mut text, &mut io::sink()).context("the gzip stream is corrupt")?
        }
        false => size,
    };
    ensure!(text_size <= MAX_TEXT_BYTES, "the decompressed size exceeds the limit of 1 GiB; split the listing");
    Ok(())
}

/// Appends the keys in `file`, which has `size` bytes, to `list`. A listing with no keys is an error.
pub fn parse_listing(file: &dyn ByteSource, size: u64, list: &mut FileList) -> Result<()> {
    check_text_size(file, size)?;
    let mut column = KeyColumn::detect(&read_sample(file)?)?;
    let (initial_count, mut seen_keys) = (list.len(), FxHashSet::default());
    visit_lines(open_decompressed(file)?, |line_number, line| {
        let is_table = column.is_some();
        let entry = match &mut column {
            Some(column) => column.extract_cell(line).with_context(|| format!("line {line_number} is malformed"))?,
            None => Some(line.into()),
        };
        let Some(entry) = entry else { return Ok(ControlFlow::Continue(())) };
        let is_plausible = |key: &str| match is_table {
            true => is_archive_key(key),
            // The first entry shows whether this is a listing at all, or a table with no column of keys.
            false => list.len() > initial_count || is_plain_key(key) || has_archive_suffix(key),
        };
        let Some(key) = parse_key(&entry).filter(|key| is_plausible(key)) else {
            bail!("the entry on line {line_number} is not a key of the bucket, such as {EXAMPLE_KEY}");
        };
        // A query result has one row per capture, so the same key occurs many times.
        if !is_table || seen_keys.insert(xxh3_128(key.as_bytes())) {
            ensure!(list.len() < MAX_FILE_COUNT, "it exceeds the limit of {MAX_FILE_COUNT} files; split the listing");
            list.push(&key);
        }
        Ok(ControlFlow::Continue(()))
    })?;
    ensure!(column.is_none_or(|column| column.is_between_rows()), "its last row has an unclosed quote");
    ensure!(list.len() > initial_count, "it lists no files; each line must be a key such as {EXAMPLE_KEY}");
    Ok(())
}
