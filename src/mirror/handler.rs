//! Builds the response to one `mirror serve` request: maps the path to a key, and evaluates ranges and ETags.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use http_range_header::{RangeUnsatisfiableError, parse_range_header};
use percent_encoding::percent_decode_str;
use ureq::http::StatusCode;

use super::message::{Request, Response, ResponseBody};
use super::upstream::{Upstream, UpstreamObject};
use crate::byte_source::ByteSource;
use crate::source::{LocalFile, ObjectCache, ObjectNotFound};

const MAX_KEY_BYTES: usize = 1024;

pub struct RequestHandler {
    /// The cache's root must be a canonical path.
    pub cache: ObjectCache,
    pub upstream: Option<Arc<Upstream>>,
    /// Only keys that start with one of these are served.
    pub key_prefixes: &'static [&'static str],
}

struct ServedObject {
    bytes: Arc<dyn ByteSource>,
    size: u64,
    modified_time: SystemTime,
    is_downloading: bool,
}

impl ServedObject {
    fn from_file(file: LocalFile) -> Result<Self> {
        Ok(Self {
            size: file.size(),
            modified_time: file.metadata.modified()?,
            bytes: Arc::new(file),
            is_downloading: false,
        })
    }
}

impl RequestHandler {
    pub fn handle_request(&self, request: &Request) -> Response {
        if !matches!(request.method, "GET" | "HEAD") {
            return Response::new(StatusCode::METHOD_NOT_ALLOWED).with_header("Allow", "GET, HEAD");
        }
        let Some(key) = parse_key(request.target).filter(|key| self.is_served_key(key)) else {
            return Response::new(StatusCode::NOT_FOUND);
        };
        match self.find_object(&key) {
            Ok(Some(object)) => build_object_response(request, key, object),
            Err(error) if !error.is::<ObjectNotFound>() => {
                log::warn!("cannot serve {key}: {error:#}");
                Response::new(StatusCode::BAD_GATEWAY)
            }
            _ => Response::new(StatusCode::NOT_FOUND),
        }
    }

    fn find_object(&self, key: &str) -> Result<Option<ServedObject>> {
        // A symbolic link is followed only to another key of the bucket.
        let resolved_path = match self.cache.get_path(key)?.canonicalize() {
            Ok(path) => Some(path),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
            Err(_) => return Ok(None),
        };
        let resolved_key = resolved_path.as_deref().map(|path| self.find_key(path));
        match (&self.upstream, resolved_key) {
            (_, Some(None)) | (None, None) => Ok(None),
            (None, Some(Some(resolved_key))) => {
                self.cache.open_file(resolved_key)?.map(ServedObject::from_file).transpose()
            }
            (Some(upstream), _) => match upstream.open_object(key)? {
                UpstreamObject::Cached(file) => ServedObject::from_file(file).map(Some),
                UpstreamObject::Downloading(spool) => {
                    let (modified_time, size) = (spool.wait_for_version()?.get_modified_time(), spool.wait_for_size()?);
                    Ok(Some(ServedObject { bytes: spool, size, modified_time, is_downloading: true }))
                }
            },
        }
    }

    fn find_key<'a>(&self, canonical_path: &'a Path) -> Option<&'a str> {
        canonical_path.strip_prefix(self.cache.root()).ok()?.to_str().filter(|key| self.is_served_key(key))
    }

    /// False outside `key_prefixes`, and for hidden files and partial downloads.
    fn is_served_key(&self, key: &str) -> bool {
        self.key_prefixes.iter().any(|prefix| key.starts_with(prefix))
            && key.len() <= MAX_KEY_BYTES
            && !key.contains(char::is_control)
            && key.split('/').all(|segment| {
                !segment.is_empty()
                    && !segment.starts_with('.')
                    && !segment.ends_with(".part")
                    && !segment.ends_with(".part.version")
            })
    }
}

fn parse_key(target: &str) -> Option<String> {
    let key = percent_decode_str(target.split('?').next()?.strip_prefix('/')?).decode_utf8().ok()?;
    Some(key.into())
}

fn build_object_response(request: &Request, key: String, object: ServedObject) -> Response {
    let ServedObject { bytes, size, modified_time, is_downloading } = object;
    let seconds = modified_time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    // nginx computes the same ETag, so either server can replace the other during a download.
    let etag = format!("\"{seconds:x}-{size:x}\"");
    let build_response =
        |status| Response::new(status).with_header("ETag", &etag).with_header("Accept-Ranges", "bytes");
    let matches_etag = |etags: &str| etags.split(',').any(|tag| tag.trim() == etag || tag.trim() == "*");
    if request.get_header("If-Match").is_some_and(|etags| !matches_etag(etags)) {
        return build_response(StatusCode::PRECONDITION_FAILED);
    } else if request.get_header("If-None-Match").is_some_and(matches_etag) {
        return build_response(StatusCode::NOT_MODIFIED);
    }
    let range_header =
        request.get_header("Range").filter(|_| request.get_header("If-Range").is_none_or(|tag| tag == etag));
    let ranges = range_header.map(|text| parse_range_header(text)?.validate(size));
    let (response, range) = match ranges.as_ref().map(Result::as_deref) {
        Some(Ok([range])) => {
            let content_range = format!("bytes {}-{}/{size}", range.start(), range.end());
            (
                build_response(StatusCode::PARTIAL_CONTENT).with_header("Content-Range", content_range),
                *range.start()..range.end() + 1,
            )
        }
        Some(Err(RangeUnsatisfiableError::Unsatisfiable)) => {
            return build_response(StatusCode::RANGE_NOT_SATISFIABLE)
                .with_header("Content-Range", format!("bytes */{size}"));
        }
        // HTTP permits ignoring a range, such as a malformed or multipart one.
        _ => (build_response(StatusCode::OK), 0..size),
    };
    Response {
        body: Some(ResponseBody { key, bytes, range, is_downloading }),
        ..response.with_header("Content-Type", "application/octet-stream")
    }
}
