//! A static HTTP file server that records requests and injects the faults that a test's rule selects.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::corpus::Corpus;
use super::http::{self, Connection, Request, close_connection};

/// The fault applied to one response. Offsets are relative to the start of the file, not of the requested range.
#[derive(Clone, Debug)]
pub enum ResponseFault {
    None,
    Status(u16),
    RedirectTo(String),
    TruncateAt(u64),
    StallAt(u64),
    FlipByteAt(u64),
    /// Responds 200 with the whole file, ignoring `Range` and `If-Match`.
    IgnoreConditions,
    /// Sleeps for this duration before every 16 KiB.
    Slow(Duration),
    /// Responds 200 without `Content-Length`, ignoring `Range`, and closes the connection at this offset or at EOF.
    CloseDelimited(u64),
    /// Like `CloseDelimited`, but with chunked encoding and a valid last chunk.
    Chunked(u64),
    /// Sends one more byte of a response header every 100 ms, indefinitely.
    EndlessHeader,
}

type FaultRule = dyn Fn(&Request, usize) -> ResponseFault + Send + Sync;

pub struct SourceServer {
    pub url: String,
    state: Arc<ServerState>,
}

struct ServerState {
    directory: PathBuf,
    rule: Mutex<Arc<FaultRule>>,
    requests: Mutex<Vec<Request>>,
    bytes_sent: AtomicU64,
}

impl SourceServer {
    pub fn new(directory: &Path) -> Self {
        let state = Arc::new(ServerState {
            directory: directory.to_owned(),
            rule: Mutex::new(Arc::new(|_, _| ResponseFault::None)),
            requests: Mutex::default(),
            bytes_sent: AtomicU64::new(0),
        });
        let handler_state = Arc::clone(&state);
        Self {
            url: http::start_http_server(move |request, connection| handler_state.handle_request(request, connection)),
            state,
        }
    }

    pub fn format_source_options(&self) -> String {
        format!("--object-source server --server-url {}", self.url)
    }

    /// Sets the fault rule. Its second argument is the number of earlier requests for the same path.
    pub fn set_request_rule(&self, rule: impl Fn(&Request, usize) -> ResponseFault + Send + Sync + 'static) {
        *self.state.rule.lock() = Arc::new(rule);
    }

    /// Applies `faults[n]` to request `n` for the corpus file `file_index`, and no fault to other requests.
    pub fn set_fault_sequence(&self, file_index: usize, faults: &[ResponseFault]) {
        let faults = faults.to_vec();
        self.set_request_rule(move |request, attempt_index| match faults.get(attempt_index) {
            Some(fault) if request.path().ends_with(&Corpus::format_key(file_index)) => fault.clone(),
            _ => ResponseFault::None,
        });
    }

    pub fn clear_faults(&self) {
        self.set_request_rule(|_, _| ResponseFault::None);
    }

    pub fn list_requests(&self) -> Vec<Request> {
        self.list_requests_for("")
    }

    pub fn list_requests_for(&self, key: &str) -> Vec<Request> {
        self.state.requests.lock().iter().filter(|request| request.path().ends_with(key)).cloned().collect()
    }

    pub fn bytes_sent(&self) -> u64 {
        self.state.bytes_sent.load(Ordering::Relaxed)
    }
}

impl ServerState {
    fn handle_request(&self, request: &Request, connection: &mut Connection) -> io::Result<()> {
        let attempt_index = {
            let mut requests = self.requests.lock();
            requests.push(request.clone());
            requests.iter().filter(|earlier_request| earlier_request.path() == request.path()).count() - 1
        };
        let rule = Arc::clone(&self.rule.lock());
        // Path-style S3 URLs begin with the bucket name.
        let key = request.path().trim_start_matches("/commoncrawl/").trim_start_matches('/');
        match (rule(request, attempt_index), File::open(self.directory.join(key))) {
            (ResponseFault::Status(status), _) => connection.send_json_response(status, b""),
            (ResponseFault::RedirectTo(url), _) => connection.send_head(302, &format!("Location: {url}/{key}\r\n"), 0),
            (ResponseFault::EndlessHeader, _) => {
                connection.send_bytes(b"HTTP/1.1 200 OK\r\nX-Padding: ")?;
                loop {
                    std::thread::sleep(Duration::from_millis(100));
                    connection.send_bytes(b"x")?;
                }
            }
            (_, Err(_)) => connection.send_json_response(404, b""),
            (fault, Ok(file)) => self.send_file(request, connection, file, &fault),
        }
    }

    fn send_file(
        &self,
        request: &Request,
        connection: &mut Connection,
        mut file: File,
        fault: &ResponseFault,
    ) -> io::Result<()> {
        let metadata = file.metadata()?;
        let size = metadata.len();
        let etag = format!("\"{size}-{}-{}\"", metadata.mtime(), metadata.mtime_nsec());
        let applies_conditions = !matches!(fault, ResponseFault::IgnoreConditions);
        if applies_conditions && request.get_header("if-match").is_some_and(|expected_etag| expected_etag != etag) {
            return connection.send_json_response(412, b"");
        }
        let mut headers = format!("ETag: {etag}\r\n");
        if let ResponseFault::CloseDelimited(end) | ResponseFault::Chunked(end) = *fault {
            let mut body = Vec::new();
            file.take(end).read_to_end(&mut body)?;
            if matches!(fault, ResponseFault::Chunked(_)) {
                headers += "Transfer-Encoding: chunked\r\n";
                body = [format!("{:x}\r\n", body.len()).as_bytes(), &body, b"\r\n0\r\n\r\n"].concat();
            }
            connection.send_bytes(
                &[format!("HTTP/1.1 200 OK\r\nConnection: close\r\n{headers}\r\n").as_bytes(), &body].concat(),
            )?;
            return Err(close_connection());
        }
        let (status, byte_range) = match request.parse_range().filter(|_| applies_conditions) {
            None => (200, 0..size),
            Some((first_byte, _)) if first_byte >= size => {
                return connection.send_head(416, &format!("{headers}Content-Range: bytes */{size}\r\n"), 0);
            }
            Some((first_byte, last_byte)) => {
                let last_byte = last_byte.unwrap_or(size).min(size - 1);
                headers += &format!("Content-Range: bytes {first_byte}-{last_byte}/{size}\r\n");
                (206, first_byte..last_byte + 1)
            }
        };
        connection.send_head(status, &headers, byte_range.end - byte_range.start)?;
        if request.method == "HEAD" {
            return Ok(());
        }
        let end = match *fault {
            ResponseFault::TruncateAt(offset) | ResponseFault::StallAt(offset) => offset.min(byte_range.end),
            _ => byte_range.end,
        };
        let mut position = file.seek(SeekFrom::Start(byte_range.start))?;
        while position < end {
            let mut chunk = vec![0; (end - position).min(16 << 10) as usize];
            file.read_exact(&mut chunk)?;
            let chunk_end = position + chunk.len() as u64;
            match *fault {
                ResponseFault::FlipByteAt(offset) if (position..chunk_end).contains(&offset) => {
                    chunk[(offset - position) as usize] ^= 0xff
                }
                ResponseFault::Slow(delay) => std::thread::sleep(delay),
                _ => {}
            }
            connection.send_bytes(&chunk)?;
            self.bytes_sent.fetch_add(chunk.len() as u64, Ordering::Relaxed);
            position = chunk_end;
        }
        match fault {
            _ if end == byte_range.end => Ok(()),
            ResponseFault::StallAt(_) => connection.stall_connection(),
            _ => Err(close_connection()),
        }
    }
}
