//! Streams one remote object as a contiguous byte sequence. After a transient error it resumes with a `Range` request,
//! and checks that the object's version has not changed.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use ureq::http::Response;
use ureq::{Body, BodyReader, ResponseExt};
use xxhash_rust::xxh3::Xxh3;

use super::attempt_error::{AttemptError, TransientCause};
use super::error::{ObjectChanged, ObjectNotFound};
use super::object_version::ObjectVersion;
use super::remote::Remote;
use super::spool::Spool;
use crate::cancellation::CancellationToken;
use crate::http::{TransportError, TransportErrorKind, get_header};
use crate::retry::{RetryState, RetryTimeout};

/// Common Crawl asks clients to retry at most once per second.
const MIN_RETRY_DELAY: Duration = Duration::from_secs(1);
const OVERLOADS_PER_WARNING: u32 = 10;
const BUFFER_BYTES: usize = 256 << 10;

pub struct Download {
    remote: Arc<Remote>,
    key: String,
    cancellation: CancellationToken,
    start_offset: u64,
    /// The offset of the next byte to return.
    offset: u64,
    version: Option<ObjectVersion>,
    /// Hashes the bytes from `start_offset` to `offset` if the version has no validator, so that they can be compared
    /// after a reconnect.
    hasher: Xxh3,
    body: Option<BodyReader<'static>>,
    /// Whether `body` uses chunked encoding, whose terminator confirms the end. A closed connection confirms nothing.
    is_chunked: bool,
    /// The offset at which the last response of unknown size ended.
    unconfirmed_end: Option<u64>,
    buffer: Vec<u8>,
}

impl Download {
    /// Starts at `offset`. If `version` is set, a response with any other version is [`ObjectChanged`].
    pub fn new(
        remote: Arc<Remote>,
        key: &str,
        offset: u64,
        version: Option<ObjectVersion>,
        cancellation: CancellationToken,
    ) -> Self {
        let (key, hasher, buffer) = (key.into(), Xxh3::new(), vec![0; BUFFER_BYTES]);
        Self {
            remote,
            key,
            cancellation,
            start_offset: offset,
            offset,
            version,
            hasher,
            body: None,
            is_chunked: false,
            unconfirmed_end: None,
            buffer,
        }
    }

    /// Set by the first response. If `size` is still `None` after the last byte, the end could not be confirmed.
    pub fn version(&self) -> Option<&ObjectVersion> {
        self.version.as_ref()
    }

    /// Sends the first request, so that [`Self::version`] is known.
    pub fn connect(&mut self) -> Result<ObjectVersion> {
        self.run_with_retries(Self::ensure_body_open)?;
        Ok(self.version.clone().expect("a successful request sets the version"))
    }

    /// Returns the next bytes, or `None` at the end of the object.
    pub fn read_next(&mut self) -> Result<Option<&[u8]>> {
        let byte_count = self.run_with_retries(Self::read_to_buffer)?;
        Ok((byte_count > 0).then(|| &self.buffer[..byte_count]))
    }

    /// Writes the remaining bytes to `spool`, calls `on_progress` with each new offset, and returns the object's size.
    /// If the size is known, the last bytes stay unpublished, so that the caller can verify and rename the file before
    /// a reader reaches its end.
    pub fn copy_to_spool(&mut self, spool: &Spool, mut on_progress: impl FnMut(u64) -> Result<()>) -> Result<u64> {
        let (mut offset, size) = (self.offset, spool.get_size());
        while let Some(bytes) = self.read_next()? {
            spool.write_at(offset, bytes)?;
            offset += bytes.len() as u64;
            if Some(offset) != size {
                spool.publish_bytes(offset);
                on_progress(offset)?;
            }
        }
        Ok(offset)
    }

    fn run_with_retries<T>(&mut self, attempt: fn(&mut Self) -> Result<T, AttemptError>) -> Result<T> {
        let remote = self.remote.clone();
        let mut retries = RetryState::new(&remote.server_policy, MIN_RETRY_DELAY);
        let mut failure_count = 0;
        loop {
            self.cancellation.ensure_not_cancelled()?;
            let (reason, cause, retry_after) = match attempt(self) {
                Ok(value) => return Ok(value),
                Err(AttemptError::Permanent(error)) => return Err(error),
                Err(AttemptError::Transient { reason, cause, retry_after }) => (reason, cause, retry_after),
            };
            self.body = None;
            self.cancellation.ensure_not_cancelled()?;
            let (key, address) = (&self.key, self.remote.describe_address());
            if cause == TransientCause::BucketOverloaded {
                retries.reset_backoff();
            }
            let retry = retries.schedule_retry().map_err(|RetryTimeout { elapsed }| {
                let (seconds, advice) = (elapsed.as_secs(), cause.get_advice());
                anyhow!("cannot download {key} from {address}: {reason}; gave up after {seconds}s. {advice}")
            })?;
            let delay = retry.delay.max(retry_after.unwrap_or_default().min(remote.server_policy.policy.stall_timeout));
            failure_count += 1;
            let is_warning_due =
                cause != TransientCause::BucketOverloaded || failure_count % OVERLOADS_PER_WARNING == 1;
            let level = if is_warning_due { log::Level::Warn } else { log::Level::Debug };
            log::log!(level, "downloading {key}: {reason}; retrying in {:.1}s", delay.as_secs_f64());
            if retry_after.is_some() {
                self.remote.pause_requests(delay);
            }
            self.cancellation.sleep(delay)?;
        }
    }

    /// A response of unknown size may have been truncated, so its end is accepted only if a second request returns no
    /// further bytes.
    fn read_to_buffer(&mut self) -> Result<usize, AttemptError> {
        loop {
            let byte_count = self.read_body()?;
            let version = self.version.as_mut().expect("a successful request sets the version");
            if byte_count > 0 || version.size.is_some() {
                return Ok(byte_count);
            } else if self.unconfirmed_end.replace(self.offset) == Some(self.offset) {
                version.size = self.is_chunked.then_some(self.offset);
                return Ok(0);
            }
            self.body = None;
        }
    }

    fn read_body(&mut self) -> Result<usize, AttemptError> {
        self.ensure_body_open()?;
        let (body, version) = self.body.as_mut().zip(self.version.as_ref()).expect("the body was opened above");
        let byte_count = body.read(&mut self.buffer).map_err(AttemptError::from_transient_cause)?;
        if byte_count == 0 && version.size.is_some_and(|size| self.offset < size) {
            return Err(AttemptError::from_transient_cause(format!(
                "the response body ended early, at offset {}",
                self.offset
            )));
        }
        if !version.is_identifiable() {
            self.hasher.update(&self.buffer[..byte_count]);
        }
        self.offset += byte_count as u64;
        Ok(byte_count)
    }

    /// Unless a response body is open, sends a request and positions its body at `self.offset`.
    fn ensure_body_open(&mut self) -> Result<(), AttemptError> {
        if self.body.is_some() {
            return Ok(());
        }
        let must_compare_digest = self.version.as_ref().is_some_and(|version| !version.is_identifiable());
        let range_start = match &self.version {
            _ if must_compare_digest => self.start_offset,
            // The object may end at `offset`, and a range that starts at the end is unsatisfiable.
            Some(ObjectVersion { size: None, .. }) => self.offset.saturating_sub(1),
            _ => self.offset,
        };
        let response = self.send_request(range_start)?;
        // A static server redirects the name of a directory to its index page.
        if response.get_uri().path().ends_with('/') && response.status().is_success() {
            return Err(AttemptError::Permanent(
                ObjectNotFound(format!("{} on {}", self.key, self.remote.describe_address())).into(),
            ));
        }
        let range = get_header(&response, "Content-Range").and_then(parse_content_range);
        let (body_offset, size) = match (response.status().as_u16(), range) {
            (200, _) => (0, response.body().content_length()),
            (206, Some((first_offset, size))) if first_offset <= range_start => (first_offset, size),
            (206, _) => {
                return Err(AttemptError::from_transient_cause(format!(
                    "the Content-Range of the response does not include offset {range_start}"
                )));
            }
            _ => return Err(AttemptError::from_response(&self.remote, &self.key, response)),
        };
        let size = size.or(self.version.as_ref().and_then(|previous| previous.size));
        let get_string = |name| get_header(&response, name).map(String::from);
        let version = ObjectVersion { size, etag: get_string("ETag"), last_modified: get_string("Last-Modified") };
        if self.version.as_ref().is_some_and(|previous| !previous.is_same_version(&version))
            || size.is_some_and(|size| size < range_start)
        {
            return Err(self.build_changed_error());
        }
        self.version = Some(version);
        self.is_chunked =
            get_header(&response, "Transfer-Encoding").is_some_and(|name| name.eq_ignore_ascii_case("chunked"));
        let mut body = response.into_body().into_reader();
        // A server may ignore the range.
        self.skip_bytes(&mut body, range_start - body_offset)?;
        if self.skip_bytes(&mut body, self.offset - range_start)? != self.hasher.digest() && must_compare_digest {
            return Err(self.build_changed_error());
        }
        self.body = Some(body);
        Ok(())
    }

    fn send_request(&self, range_start: u64) -> Result<Response<Body>, AttemptError> {
        self.remote
            .wait_for_request_slot(&self.cancellation)
            .map_err(|cancelled| AttemptError::Permanent(cancelled.into()))?;
        let request = self.remote.build_request(&self.key).map_err(AttemptError::from_signing_error)?;
        // The agent's timeouts apply per read, so they never expire for a response header that arrives byte by byte.
        let mut request =
            request.config().timeout_recv_response(Some(self.remote.server_policy.policy.stall_timeout)).build();
        if self.offset > 0 {
            request = request.header("Range", format!("bytes={range_start}-"));
        }
        // If-Match never matches a weak ETag.
        if let Some(etag) =
            self.version.as_ref().and_then(|version| version.etag.as_ref().filter(|etag| etag.starts_with('"')))
        {
            request = request.header("If-Match", etag);
        }
        let response = request.call().map_err(|error| match TransportError::from(error) {
            error if error.kind == TransportErrorKind::Permanent => {
                AttemptError::Permanent(anyhow!("{}: {error}", self.remote.describe_address()))
            }
            error => AttemptError::from_transient_cause(error),
        })?;
        self.remote.server_policy.record_response();
        Ok(response)
    }

    /// Reads and discards `byte_count` bytes, and returns their hash.
    fn skip_bytes(&mut self, body: &mut impl Read, mut byte_count: u64) -> Result<u64, AttemptError> {
        let mut hasher = Xxh3::new();
        while byte_count > 0 {
            let chunk = &mut self.buffer[..byte_count.min(BUFFER_BYTES as u64) as usize];
            self.cancellation.ensure_not_cancelled().map_err(|cancelled| AttemptError::Permanent(cancelled.into()))?;
            body.read_exact(chunk).map_err(AttemptError::from_transient_cause)?;
            hasher.update(chunk);
            byte_count -= chunk.len() as u64;
        }
        Ok(hasher.digest())
    }

    fn build_changed_error(&self) -> AttemptError {
        AttemptError::Permanent(ObjectChanged(self.key.clone()).into())
    }
}

/// Returns the first offset and the total size from a value such as `bytes 100-199/200`.
fn parse_content_range(value: &str) -> Option<(u64, Option<u64>)> {
    let (range, size) = value.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()))
}
