//! `mirror serve`: an HTTP/1.1 server with one thread per connection.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use httparse::Status;
use httpdate::HttpDate;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use ureq::http::StatusCode;

use super::connections::{Connection, ConnectionGuard, ConnectionTable};
use super::handler::RequestHandler;
use super::message::{Request, Response};
use super::upstream::Upstream;
use crate::byte_source::ByteWindow;
use crate::source::{KEY_PREFIX, ObjectCache, Remote};
use crate::threads::spawn_thread;

const MAX_CONNECTION_COUNT: u64 = 4096;
/// The limit for the request line and all headers together.
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_HEADER_COUNT: usize = 100;
/// The time allowed from accepting the connection, or from the last response, until the next request head is complete.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Equals the default `--patience`, because a client stops reading while its node is stalled.
const WRITE_TIMEOUT: Duration = Duration::from_secs(600);
/// How long input is discarded before a connection is closed.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a connection must wait for a request, or for one write, before a new connection may evict it.
const READ_GRACE_PERIOD: Duration = Duration::from_millis(250);
const WRITE_GRACE_PERIOD: Duration = Duration::from_secs(5);
/// One for the socket, and one for the file that it serves.
const DESCRIPTORS_PER_CONNECTION: u64 = 2;
const RESERVED_DESCRIPTOR_COUNT: u64 = 8;
const UPSTREAM_DESCRIPTOR_COUNT: u64 = 48;
const FILE_CHUNK_BYTES: u64 = 1 << 20;
/// Small, so that clients receive a download from upstream as it arrives.
const DOWNLOAD_CHUNK_BYTES: u64 = 32 << 10;

pub struct MirrorServer {
    listener: TcpListener,
    address: SocketAddr,
    handler: Arc<RequestHandler>,
    max_connection_count: usize,
}

impl MirrorServer {
    pub fn bind(directory: &Path, address: &str, remote: Option<Arc<Remote>>) -> Result<Self> {
        Self::bind_with_prefixes(directory, address, remote, &[KEY_PREFIX])
    }

    /// Serves the files of a snapshot repository.
    pub fn bind_repository(directory: &Path, address: &str) -> Result<Self> {
        Self::bind_with_prefixes(directory, address, None, &["index-", "index.latest", "indices/", "snap-"])
    }

    fn bind_with_prefixes(
        directory: &Path,
        address: &str,
        remote: Option<Arc<Remote>>,
        key_prefixes: &'static [&'static str],
    ) -> Result<Self> {
        if remote.is_some() {
            std::fs::create_dir_all(directory)
                .with_context(|| format!("cannot create --data-dir {}", directory.display()))?;
        }
        let root =
            directory.canonicalize().with_context(|| format!("cannot open --data-dir {}", directory.display()))?;
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}; try another --listen"))?;
        // Clients beyond the connection limit wait in this backlog.
        rustix::net::listen(&listener, MAX_CONNECTION_COUNT as i32)?;
        let max_connection_count = compute_connection_limit(remote.is_some());
        let cache = ObjectCache::new(root);
        let upstream = remote.map(|remote| Upstream::start(cache.clone(), remote)).transpose()?;
        let handler = Arc::new(RequestHandler { cache, upstream, key_prefixes });
        Ok(Self { address: listener.local_addr()?, listener, handler, max_connection_count })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until the process exits. Running out of descriptors or threads delays new connections, and is never
    /// fatal.
    pub fn run(self) -> Result<()> {
        let table = Arc::new(ConnectionTable::default());
        loop {
            let stream = match self.listener.accept() {
                Ok((stream, _)) => stream,
                Err(error) => {
                    log::debug!("cannot accept a connection: {error}");
                    table.evict_connection();
                    continue;
                }
            };
            while table.count_connections() >= self.max_connection_count {
                table.evict_connection();
            }
            let guard = Arc::new(table.insert_connection(stream));
            loop {
                let (guard, handler) = (guard.clone(), self.handler.clone());
                let spawn_result = spawn_thread("connection", move || {
                    serve_connection(&guard, &handler)
                        .unwrap_or_else(|error| log::debug!("connection closed: {error:#}"))
                });
                match spawn_result {
                    Ok(()) => break,
                    Err(error) if table.count_connections() == 1 => break log::warn!("{error}"),
                    Err(_) => table.evict_connection(),
                }
            }
        }
    }
}

/// Raises the soft descriptor limit to what the connections need, if the hard limit allows it.
fn compute_connection_limit(has_upstream: bool) -> usize {
    let reserved_count = RESERVED_DESCRIPTOR_COUNT + if has_upstream { UPSTREAM_DESCRIPTOR_COUNT } else { 0 };
    let required_count = reserved_count + MAX_CONNECTION_COUNT * DESCRIPTORS_PER_CONNECTION;
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ =
        setrlimit(Resource::Nofile, Rlimit { current: Some(required_count.min(maximum.unwrap_or(u64::MAX))), maximum });
    let available_count = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).saturating_sub(reserved_count);
    (available_count / DESCRIPTORS_PER_CONNECTION).clamp(1, MAX_CONNECTION_COUNT) as usize
}

/// Handles requests in order. An error closes the connection, which signals an incomplete body to the client.
fn serve_connection(ConnectionGuard { table, connection }: &ConnectionGuard, handler: &RequestHandler) -> Result<()> {
    connection.stream.set_nodelay(true)?;
    connection.stream.set_write_timeout(Some(WRITE_TIMEOUT))?;
    let (mut buffer, mut buffered_len) = (vec![0; MAX_HEAD_BYTES], 0);
    loop {
        if !connection.wait_for_client(READ_GRACE_PERIOD, || read_head(connection, &mut buffer, &mut buffered_len))? {
            return Ok(());
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADER_COUNT];
        let mut parsed = httparse::Request::new(&mut headers);
        let head_len = match parsed.parse(&buffer[..buffered_len]) {
            Ok(Status::Complete(head_len)) => head_len,
            Ok(Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
                return reject_request(connection, StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE);
            }
            Err(_) => return reject_request(connection, StatusCode::BAD_REQUEST),
        };
        let (method, target) = parsed.method.zip(parsed.path).expect("a complete head has a request line");
        let request = Request { method, target, headers: parsed.headers };
        let response = handler.handle_request(&request);
        log::debug!("{method} {target}: {}", response.status.as_u16());
        let keep_alive = allows_keep_alive(&request, parsed.version) && !table.take_close_request();
        send_response(connection, response, method != "HEAD", keep_alive)?;
        if !keep_alive {
            return close_connection(connection);
        }
        buffer.copy_within(head_len..buffered_len, 0);
        buffered_len -= head_len;
    }
}

/// Reads until `buffer` is full, or starts with a complete or malformed request head. Returns false at the end of the
/// stream.
fn read_head(connection: &Connection, buffer: &mut [u8], buffered_len: &mut usize) -> io::Result<bool> {
    let deadline = Instant::now() + REQUEST_TIMEOUT;
    let is_partial = |bytes: &[u8]| {
        httparse::Request::new(&mut [httparse::EMPTY_HEADER; MAX_HEADER_COUNT]).parse(bytes) == Ok(Status::Partial)
    };
    while *buffered_len < buffer.len() && is_partial(&buffer[..*buffered_len]) {
        match read_with_deadline(connection, &mut buffer[*buffered_len..], deadline)? {
            0 => return Ok(false),
            read_len => *buffered_len += read_len,
        }
    }
    Ok(true)
}

fn read_with_deadline(connection: &Connection, buffer: &mut [u8], deadline: Instant) -> io::Result<usize> {
    loop {
        let timeout = deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?;
        connection.stream.set_read_timeout(Some(timeout))?;
        match (&connection.stream).read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// A request body is never read, so no request can follow one.
fn allows_keep_alive(request: &Request, minor_version: Option<u8>) -> bool {
    let has_connection_option = |expected: &str| {
        let options = request.get_header("Connection").unwrap_or_default();
        options.split(',').any(|option| option.trim().eq_ignore_ascii_case(expected))
    };
    let has_body = request.get_header("Transfer-Encoding").is_some()
        || request.get_header("Content-Length").is_some_and(|length| length != "0");
    !has_body && !has_connection_option("close") && (minor_version == Some(1) || has_connection_option("keep-alive"))
}

fn reject_request(connection: &Connection, status: StatusCode) -> Result<()> {
    send_response(connection, Response::new(status), false, false)?;
    close_connection(connection)
}

/// Discards input first: closing a socket with unread bytes resets it, and the client may lose the response.
fn close_connection(connection: &Connection) -> Result<()> {
    connection.stream.shutdown(Shutdown::Write)?;
    let (deadline, mut discarded) = (Instant::now() + LINGER_TIMEOUT, [0; 8 << 10]);
    connection.wait_for_client(READ_GRACE_PERIOD, || {
        while read_with_deadline(connection, &mut discarded, deadline)? > 0 {}
        Ok(())
    })
}

fn send_response(connection: &Connection, response: Response, includes_body: bool, keep_alive: bool) -> Result<()> {
    let content_length = response.body.as_ref().map_or(0, |body| body.range.end - body.range.start);
    let mut response = response
        .with_header("Date", HttpDate::from(SystemTime::now()))
        .with_header("Connection", if keep_alive { "keep-alive" } else { "close" });
    if response.status != StatusCode::NOT_MODIFIED {
        response = response.with_header("Content-Length", content_length);
    }
    let mut head = format!("HTTP/1.1 {}\r\n{}\r\n", response.status, response.header_lines);
    let Some(body) = response.body.filter(|_| includes_body && content_length > 0) else {
        return Ok(write_head_and_chunk(connection, &head, &[])?);
    };
    // For a file, the response head is written together with the first chunk. For a download, it is written first, so
    // that it does not wait for upstream.
    if body.is_downloading {
        write_head_and_chunk(connection, &std::mem::take(&mut head), &[])?;
    }
    let chunk_len = if body.is_downloading { DOWNLOAD_CHUNK_BYTES } else { FILE_CHUNK_BYTES };
    let mut offset = body.range.start;
    while offset < body.range.end {
        let chunk = body
            .read_chunk(offset, chunk_len)
            .inspect_err(|error| log::warn!("cannot serve {}: {error:#}", body.key))?;
        // A mapped file that is being truncated reads as zeros, so the last byte is sent only after another check of
        // the file's size.
        let withheld_len =
            usize::from(matches!(chunk, ByteWindow::Mapped(_)) && offset + chunk.len() as u64 == body.range.end);
        let bytes = &chunk[..chunk.len() - withheld_len];
        write_head_and_chunk(connection, &std::mem::take(&mut head), bytes).inspect_err(|error| {
            if error.raw_os_error() == Some(libc::EFAULT) {
                log::warn!("cannot serve {}: the file shrank while it was being sent", body.key);
            }
        })?;
        offset += bytes.len() as u64;
    }
    Ok(())
}

fn write_head_and_chunk(connection: &Connection, head: &str, chunk: &[u8]) -> io::Result<()> {
    let mut stream = &connection.stream;
    connection.wait_for_client(WRITE_GRACE_PERIOD, || {
        let written_len = match stream.write_vectored(&[IoSlice::new(head.as_bytes()), IoSlice::new(chunk)]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => 0,
            result => result?,
        };
        stream.write_all(&head.as_bytes()[written_len.min(head.len())..])?;
        stream.write_all(&chunk[written_len.saturating_sub(head.len())..])
    })
}
