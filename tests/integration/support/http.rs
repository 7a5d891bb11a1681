//! A blocking HTTP client, and a minimal loopback server whose handlers may deliberately violate the protocol.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Instant;

use serde_json::Value;
use ureq::tls::{RootCerts, TlsConfig};

use super::timeout::TEST_TIMEOUT;

pub struct Response {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| String::from_utf8_lossy(&self.body).into())
    }

    pub fn get_header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub fn send_request(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Response, ureq::Error> {
    static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let config = ureq::Agent::config_builder().proxy(None).tls_config(tls).timeout_global(Some(TEST_TIMEOUT));
        // No connection pool: a connection opened before a node restart would fail an unrelated request.
        config.http_status_as_error(false).max_idle_connections(0).build().into()
    });
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = if method == "GET" { AGENT.run(request.body(())?) } else { AGENT.run(request.body(body)?) };
    let (head, mut body) = response?.into_parts();
    let body = body.with_config().limit(u64::MAX).read_to_vec()?;
    Ok(Response { status: head.status.as_u16(), headers: head.headers, body })
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query string.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub received_at: Instant,
}

impl Request {
    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn content_length(&self) -> usize {
        self.get_header("content-length").map_or(0, |length| length.parse().unwrap())
    }

    /// Returns the first byte and the optional last byte of the `Range` header.
    pub fn parse_range(&self) -> Option<(u64, Option<u64>)> {
        let (first_byte, last_byte) = self.get_header("range")?.strip_prefix("bytes=")?.split_once('-')?;
        Some((first_byte.parse().ok()?, last_byte.parse().ok()))
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    fn read_request(&mut self) -> io::Result<Request> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if self.0.read_until(b'\n', &mut head)? == 0 {
                return Err(close_connection());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let decode_utf8 = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(Request {
            method: parsed.method.unwrap().to_owned(),
            target: parsed.path.unwrap().to_owned(),
            headers: parsed.headers.iter().map(|header| (header.name.to_owned(), decode_utf8(header.value))).collect(),
            received_at: Instant::now(),
        })
    }

    pub fn read_body(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        if request.get_header("expect").is_some() {
            self.send_bytes(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let mut body = vec![0; request.content_length()];
        self.0.read_exact(&mut body)?;
        Ok(body)
    }

    /// Passes the body to `scan` in chunks, without buffering all of it.
    #[allow(dead_code, reason = "only the benchmarks, which share this file, use it")]
    pub fn scan_body(&mut self, request: &Request, mut scan: impl FnMut(&[u8])) -> io::Result<()> {
        let mut body = BufReader::with_capacity(256 << 10, (&mut self.0).take(request.content_length() as u64));
        while let chunk @ [_, ..] = body.fill_buf()? {
            scan(chunk);
            let len = chunk.len();
            body.consume(len);
        }
        Ok(())
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)
    }

    /// Each line of `headers` ends in CRLF.
    pub fn send_head(&mut self, status: u16, headers: &str, length: u64) -> io::Result<()> {
        self.send_bytes(format!("HTTP/1.1 {status} Status\r\n{headers}Content-Length: {length}\r\n\r\n").as_bytes())
    }

    pub fn send_json_response(&mut self, status: u16, body: &[u8]) -> io::Result<()> {
        self.send_head(status, "Content-Type: application/json\r\n", body.len() as u64)?;
        self.send_bytes(body)
    }

    /// Sends nothing more, and returns when the client closes the connection.
    pub fn stall_connection(&mut self) -> io::Result<()> {
        io::copy(&mut self.0, &mut io::sink())?;
        Err(close_connection())
    }
}

/// Returns an error for a handler to return: any handler error closes the connection.
pub fn close_connection() -> io::Error {
    io::ErrorKind::ConnectionAborted.into()
}

/// Runs `handler` on a thread per connection, and returns the base URL. The server runs until the process exits, so
/// that no later server reuses its port.
pub fn start_http_server(
    handler: impl Fn(&Request, &mut Connection) -> io::Result<()> + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let handler = Arc::new(handler);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handler = Arc::clone(&handler);
            thread::spawn(move || -> io::Result<()> {
                stream.set_nodelay(true)?;
                let mut connection = Connection(BufReader::new(stream));
                loop {
                    handler(&connection.read_request()?, &mut connection)?;
                }
            });
        }
    });
    url
}
