//! The HTTP request and response types that the `mirror serve` connection loop and the request handler exchange.

use std::fmt::{Display, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ureq::http::StatusCode;

use crate::byte_source::{ByteSource, ByteWindow};

pub struct Request<'a> {
    pub method: &'a str,
    pub target: &'a str,
    pub headers: &'a [httparse::Header<'a>],
}

impl Request<'_> {
    pub fn get_header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?.value).ok()
    }
}

pub struct Response {
    pub status: StatusCode,
    /// Each line ends in CRLF.
    pub header_lines: String,
    pub body: Option<ResponseBody>,
}

pub struct ResponseBody {
    pub key: String,
    pub bytes: Arc<dyn ByteSource>,
    pub range: Range<u64>,
    /// Whether the bytes are still arriving from upstream.
    pub is_downloading: bool,
}

impl ResponseBody {
    /// Returns at most `max_len` bytes of `range`, starting at `offset`.
    pub fn read_chunk(&self, offset: u64, max_len: u64) -> Result<ByteWindow> {
        let expected_len = max_len.min(self.range.end - offset) as usize;
        let chunk = self.bytes.read_window(offset, expected_len)?;
        ensure!(chunk.len() == expected_len, "the object ends before offset {}", self.range.end);
        Ok(chunk)
    }
}

impl Response {
    pub fn new(status: StatusCode) -> Self {
        Self { status, header_lines: String::new(), body: None }
    }

    pub fn with_header(mut self, name: &str, value: impl Display) -> Self {
        write!(self.header_lines, "{name}: {value}\r\n").expect("writing to a string cannot fail");
        self
    }
}
