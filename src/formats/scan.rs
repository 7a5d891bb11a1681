//! Samples a file to determine its [`ParseOptions`] and the [`Profile`] of its fields. The sample is the head of the
//! file and, unless the file is compressed, evenly spaced windows of the rest.

use std::borrow::Cow;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use encoding_rs::{Encoding, UTF_8};
use jiff::civil::Date;

use super::decode::{self, FileCompression};
use super::file_format::FileFormat;
use super::inference::Profile;
use super::line_ends::replace_lone_carriage_returns;
use super::parse_options::{EncodingFallback, ParseOptions};
use super::source_format::SourceFormat;
use super::splitter::TextSplitter;
use super::text_split::TextSplit;
use super::values::ValueLocale;
use super::{detect, lines, log, table};
use crate::text::{detect_encoding, find_declared_encodings};
use crate::warc::detect_archive;

const HEAD_BYTES: usize = 256 << 10;
/// The windows reveal fields and types that occur only after the head.
const WINDOW_COUNT: u64 = 8;
const WINDOW_BYTES: usize = 32 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Fewer NULs at the start of a file may belong to a binary format's magic number.
const MIN_SKIPPED_NUL_BYTES: usize = 512;
/// With fewer non-ASCII bytes in a partial sample, no legacy encoding is applied to the entire file.
const MIN_LEGACY_EVIDENCE_BYTES: usize = 4;

#[derive(Clone, Copy)]
pub struct ScanOptions<'a> {
    pub file_name: &'a str,
    /// The day of the file's last modification. Dates without a year are assigned to the twelve months up to it.
    pub modified: Date,
    /// Whether tables have a header. If `None`, that is inferred.
    pub header_row: Option<bool>,
    /// Set if the bytes are the text that was extracted from a file of this format.
    pub source: Option<SourceFormat>,
}

impl<'a> ScanOptions<'a> {
    pub fn new(file_name: &'a str, modified: Date) -> Self {
        Self { file_name, modified, header_row: None, source: None }
    }
}

pub enum ScanOutcome {
    /// The file contains only whitespace.
    Empty,
    /// Holds the junk reason.
    Invalid(String),
    Readable {
        parse_options: ParseOptions,
        profile: Profile,
        notes: Vec<String>,
    },
}

/// The first bytes of a file, decompressed and not yet decoded.
struct Head {
    bytes: Vec<u8>,
    /// The length of the run of NUL before `bytes`.
    offset: u64,
    is_complete: bool,
}

/// Samples the first `length` bytes of `file`.
pub fn scan_file(file: &mut (impl Read + Seek + Send), length: u64, options: &ScanOptions) -> io::Result<ScanOutcome> {
    let mut raw = Vec::with_capacity(HEAD_BYTES.min(length as usize + 1));
    decode::fill_buffer(&mut file.take(length), &mut raw, HEAD_BYTES)?;
    let ScanOptions { file_name, header_row, source, .. } = *options;
    let compression = if source.is_some() { FileCompression::None } else { FileCompression::detect(&raw) };
    let head = read_head(
        &mut compression.open_decompressor(Cursor::new(&raw).chain(file.take(length - raw.len() as u64)))?,
        raw.len() + 1,
    );
    let head = match head {
        Ok(head) => head,
        Err(error) => return Ok(ScanOutcome::Invalid(format!("cannot be decompressed: {error}"))),
    };
    let mut parse_options = ParseOptions {
        source,
        compression,
        encoding: UTF_8.name().to_owned(),
        encoding_fallback: None,
        keeps_carriage_returns: false,
        start: 0,
        format: FileFormat::JsonLines,
        locale: ValueLocale::default(),
    };
    if let Some(kind) = detect_archive(&head.bytes).filter(|_| source.is_none()) {
        parse_options.format = FileFormat::Archive(kind);
        return Ok(ScanOutcome::Readable { parse_options, profile: Profile::default(), notes: Vec::new() });
    }
    let has_byte_order_mark = Encoding::for_bom(&head.bytes).is_some();
    if !has_byte_order_mark
        && source.is_none()
        && let Some(reason) = detect::detect_binary(&head.bytes, file_name)
    {
        return Ok(ScanOutcome::Invalid(reason));
    }
    let has_windows = compression == FileCompression::None && !head.is_complete;
    let mut windows =
        if has_windows { read_windows(file, head.offset + HEAD_BYTES as u64, length)? } else { Vec::new() };
    let (encoding, encoding_fallback) = if source.is_some() { (UTF_8, None) } else { select_encoding(&head, &windows) };
    (parse_options.encoding, parse_options.encoding_fallback) = (encoding.name().to_owned(), encoding_fallback);
    let mut decoded = Vec::with_capacity(head.bytes.len() + 1);
    decode::open_decoder(Box::new(Cursor::new(&head.bytes)), encoding).read_to_end(&mut decoded)?;
    if has_byte_order_mark && let Some(reason) = detect::detect_binary(&decoded, file_name) {
        return Ok(ScanOutcome::Invalid(reason));
    }
    let mark_length = if decoded.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let text = &mut decoded[mark_length..];
    if head.is_complete && text.trim_ascii().is_empty() {
        return Ok(ScanOutcome::Empty);
    }
    // The lines of a window cannot be found in UTF-16 or in a stateful encoding.
    windows.retain(|_| encoding.is_ascii_compatible());
    let detect_format = |text: &[u8]| match source {
        Some(source) => detect::detect_extracted_format(source, text, head.is_complete, file_name, header_row),
        None => detect::detect_format(text, head.is_complete, file_name, header_row),
    };
    let mut detected = detect_format(text);
    parse_options.keeps_carriage_returns = matches!(&detected, Ok(detect::DetectedFormat { format: FileFormat::Table(table), .. })
        if table::are_carriage_returns_data(table.delimiter, &join_sample(text, head.is_complete, &windows)));
    if !parse_options.keeps_carriage_returns {
        windows.iter_mut().for_each(|window| _ = replace_lone_carriage_returns(window));
        if replace_lone_carriage_returns(text) {
            detected = detect_format(text);
        }
    }
    let detected = match detected {
        Ok(detected) => detected,
        Err(reason) => return Ok(ScanOutcome::Invalid(reason.into())),
    };
    parse_options.start = head.offset + (mark_length + detected.start) as u64;
    parse_options.format = detected.format;

    let mut notes = detected.notes;
    if encoding != UTF_8 && !has_byte_order_mark {
        notes.push(format!(
            "not UTF-8, and decoded as {}; convert the file to UTF-8 if characters are wrong",
            encoding.name()
        ));
    }
    let splits = match &parse_options.format {
        FileFormat::Page { .. } => {
            return Ok(ScanOutcome::Readable { parse_options, profile: Profile::for_page(), notes });
        }
        _ if head.is_complete => {
            vec![TextSplit::from_sample(text[detected.start..].to_vec(), encoding_fallback.is_some())]
        }
        _ => {
            file.rewind()?;
            let first_split = TextSplitter::new(&parse_options, file.take(length), 0)?.next();
            first_split
                .into_iter()
                .chain(windows.iter().map(|window| create_window_split(window, encoding, &parse_options)))
                .collect()
        }
    };
    let (locale, profile) =
        Profile::from_splits(&splits, &parse_options.format, options.modified, !head.is_complete, &mut notes);
    parse_options.locale = locale;
    Ok(ScanOutcome::Readable { parse_options, profile, notes })
}

/// Fails only if no byte can be read. Later corruption is reported when the entries are read.
fn read_head(stream: &mut dyn Read, capacity: usize) -> io::Result<Head> {
    let mut head = Head { bytes: Vec::with_capacity(capacity), offset: 0, is_complete: false };
    loop {
        let missing_length = HEAD_BYTES - head.bytes.len();
        head.is_complete = match decode::fill_buffer(stream, &mut head.bytes, missing_length) {
            Err(error) if head.bytes.is_empty() => return Err(error),
            Err(_) => return Ok(head),
            Ok(has_more) => !has_more,
        };
        // `copytruncate` leaves as many NULs as the log had bytes. A file of NULs alone stays binary.
        let nul_count = lines::count_leading_nuls(&head.bytes);
        let skipped_length =
            if nul_count == head.bytes.len() { nul_count.saturating_sub(WINDOW_BYTES) } else { nul_count };
        if skipped_length < MIN_SKIPPED_NUL_BYTES || (head.is_complete && nul_count == head.bytes.len()) {
            return Ok(head);
        }
        head.bytes.drain(..skipped_length);
        head.offset += skipped_length as u64;
    }
}

/// Reads evenly spaced windows between `start` and `length`, each truncated after its last complete line.
fn read_windows(file: &mut (impl Read + Seek), start: u64, length: u64) -> io::Result<Vec<Vec<u8>>> {
    let span = length.saturating_sub(start + WINDOW_BYTES as u64);
    let read_window = |window_number| {
        let offset = file.seek(SeekFrom::Start(start + span * window_number / WINDOW_COUNT))?;
        let mut window = Vec::with_capacity(WINDOW_BYTES);
        decode::fill_buffer(&mut file.take(length.saturating_sub(offset)), &mut window, WINDOW_BYTES)?;
        window.truncate(measure_complete_lines(&window));
        Ok(window)
    };
    (1..=if span == 0 { 1 } else { WINDOW_COUNT }).map(read_window).collect()
}

/// Returns the length of `text` up to and including its last CR or LF.
fn measure_complete_lines(text: &[u8]) -> usize {
    memchr::memrchr2(b'\r', b'\n', text).map_or(0, |index| index + 1)
}

/// Joins the complete lines of `head` and `windows`. A window may begin inside a line or a character.
fn join_sample<'a>(head: &'a [u8], is_complete: bool, windows: &[Vec<u8>]) -> Cow<'a, [u8]> {
    let mut sample = Cow::from(if is_complete { head } else { &head[..measure_complete_lines(head)] });
    for window in windows {
        sample.to_mut().extend(window.iter().skip_while(|byte| !b"\r\n".contains(byte)).skip(1));
    }
    sample
}

fn select_encoding(head: &Head, windows: &[Vec<u8>]) -> (&'static Encoding, Option<EncodingFallback>) {
    let mut sample = Cow::from(&head.bytes);
    // A window may begin inside a character.
    for window in windows {
        sample.to_mut().extend(window.iter().skip_while(|byte| !b"\r\n".contains(byte)));
    }
    let has_declarations = head.bytes.trim_ascii_start().starts_with(b"<") && str::from_utf8(&sample).is_err();
    let declared: Vec<_> = if has_declarations { find_declared_encodings(&head.bytes).collect() } else { Vec::new() };
    let encoding = detect_encoding(&sample, &declared);
    let is_weak_guess = encoding != UTF_8
        && encoding.is_ascii_compatible()
        && !head.is_complete
        && declared.is_empty()
        && sample.iter().filter(|byte| !byte.is_ascii()).count() < MIN_LEGACY_EVIDENCE_BYTES;
    match encoding == UTF_8 || is_weak_guess {
        true if head.bytes.is_ascii() => (UTF_8, Some(EncodingFallback::AsciiHead)),
        true => (UTF_8, is_weak_guess.then_some(EncodingFallback::FewNonAsciiBytes)),
        false => (encoding, None),
    }
}

/// Returns the complete entries of `window`.
fn create_window_split(window: &[u8], encoding: &'static Encoding, parse_options: &ParseOptions) -> TextSplit {
    // A window begins inside a line, and in a log inside an entry.
    let partial_entry = match &parse_options.format {
        FileFormat::JsonLines => lines::find_line_extent(window, true),
        FileFormat::Log(log_format) => log::find_entry_extent(*log_format, window, true),
        FileFormat::Table(_) if lines::iter_lines(window).skip(1).all(|(_, row)| !table::has_odd_quotes(row)) => {
            lines::find_line_extent(window, true)
        }
        _ => None,
    };
    let entries = partial_entry.map_or(&[][..], |partial_entry| &window[partial_entry.next..]);
    let text = if encoding == UTF_8 {
        entries.into()
    } else {
        encoding.decode_without_bom_handling(entries).0.into_owned().into()
    };
    TextSplit::from_sample(text, parse_options.encoding_fallback.is_some())
}
