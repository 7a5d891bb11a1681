//! A mock node and a mock HTTP source with minimal CPU cost, so that the client dominates the measurement.

use std::collections::HashMap;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::autoindex_inputs::SINGLE_FILE_NAME;
use crate::http::{Connection, Request, start_http_server};

/// Acknowledges `_bulk` requests without indexing, and implements the few other APIs that a run requires.
pub struct MockNode {
    pub url: String,
    pub state: Arc<Mutex<MockNodeState>>,
}

#[derive(Default)]
pub struct MockNodeState {
    /// The `_meta` and the document count of each index.
    indices: HashMap<String, (Value, u64)>,
    pub document_count: u64,
    pub received_bytes: u64,
    pub first_bulk_at: Option<Instant>,
    pub bulks: Vec<ReceivedBulk>,
}

pub struct ReceivedBulk {
    pub received_at: Instant,
    pub document_count: u64,
    pub sent_bytes: u64,
}

impl MockNode {
    /// `rejection_probability` is the probability that a bulk item gets status 429.
    pub fn start(rejection_probability: f64) -> Self {
        let state = Arc::<Mutex<MockNodeState>>::default();
        let handler_state = state.clone();
        let url = start_http_server(move |request, connection| {
            let (index, action) = request.path()[1..].split_once('/').unwrap_or((&request.path()[1..], ""));
            if !request.path().ends_with("_bulk") {
                let body = serde_json::from_slice(&read_decoded_body(request, connection)?).unwrap_or_default();
                let (status, response) = handler_state.lock().build_response(request, index, action, body);
                return connection.send_json_response(status, response.to_string().as_bytes());
            }
            handler_state.lock().first_bulk_at.get_or_insert(request.received_at);
            let mut line_count = 0;
            let mut count_lines = |chunk: &[u8]| line_count += memchr::memchr_iter(b'\n', chunk).count();
            match request.get_header("content-encoding") {
                Some(_) => count_lines(&read_decoded_body(request, connection)?),
                None => connection.scan_body(request, count_lines)?,
            }
            let (mut items, mut accepted_count) = (String::new(), 0);
            for _ in 0..line_count / 2 {
                let is_accepted = fastrand::f64() >= rejection_probability;
                accepted_count += u64::from(is_accepted);
                items += match is_accepted {
                    true => r#",{"create":{"status":201}}"#,
                    false => {
                        r#",{"create":{"status":429,"error":{"type":"rejected_execution_exception","reason":"queue full"}}}"#
                    }
                };
            }
            let mut state = handler_state.lock();
            state.indices.entry(index.into()).or_default().1 += accepted_count;
            state.document_count += accepted_count;
            state.received_bytes += request.content_length() as u64;
            state.bulks.push(ReceivedBulk {
                received_at: request.received_at,
                document_count: accepted_count,
                sent_bytes: request.content_length() as u64,
            });
            drop(state);
            connection.send_json_response(
                200,
                format!(r#"{{"errors":{},"items":[{}]}}"#, rejection_probability > 0.0, &items[1..]).as_bytes(),
            )
        });
        Self { url, state }
    }
}

fn read_decoded_body(request: &Request, connection: &mut Connection) -> std::io::Result<Vec<u8>> {
    let body = connection.read_body(request)?;
    if request.get_header("content-encoding").is_none() {
        return Ok(body);
    }
    let mut inflated = Vec::new();
    flate2::read::GzDecoder::new(&body[..]).read_to_end(&mut inflated)?;
    Ok(inflated)
}

impl MockNodeState {
    fn build_response(&mut self, request: &Request, name: &str, action: &str, mut body: Value) -> (u16, Value) {
        if name == "vesiro-indexer-locks" {
            let version = json!({"_seq_no": 0, "_primary_term": 1});
            return if request.method == "GET" { (404, json!({"found": false})) } else { (200, version) };
        }
        if request.method == "PUT" && action.is_empty() {
            self.indices.insert(name.into(), (body["mappings"]["_meta"].take(), 0));
        }
        let Some((metadata, document_count)) = self.indices.get_mut(name) else {
            return (404, json!({"error": {"type": "index_not_found_exception"}}));
        };
        if action == "_mapping" {
            *metadata = body["_meta"].take();
        }
        let response = match action {
            "" => json!({name: {"mappings": {"_meta": metadata}, "settings": {"index": {"uuid": name}}}}),
            "_count" => json!({"count": document_count, "_shards": {"total": 1, "successful": 1, "failed": 0}}),
            "_mget" => json!({"docs": vec![json!({"found": true}); body["docs"].as_array().unwrap().len()]}),
            // Only `autoindex` searches, to count each file's documents.
            "_search" => {
                let counts = json!([{"key": {"value": SINGLE_FILE_NAME}, "doc_count": self.document_count}]);
                json!({"timed_out": false, "_shards": {"failed": 0}, "aggregations": {"page": {"buckets": counts}}})
            }
            _ => json!({}),
        };
        (200, response)
    }
}

/// Serves the file at `resolve_key(key)`, delaying each response by `latency`. Returns the base URL.
pub fn start_source_server(latency: Duration, resolve_key: impl Fn(&str) -> PathBuf + Send + Sync + 'static) -> String {
    start_http_server(move |request, connection| {
        std::thread::sleep(latency);
        let mut file = std::fs::File::open(resolve_key(&request.path()[1..]))?;
        let (size, first_byte) =
            (file.metadata()?.len(), request.parse_range().map_or(0, |(first_byte, _)| first_byte));
        std::io::Seek::seek_relative(&mut file, first_byte as i64)?;
        connection.send_head(
            206,
            &format!("ETag: \"1\"\r\nContent-Range: bytes {first_byte}-{}/{size}\r\n", size - 1),
            size - first_byte,
        )?;
        let mut buffer = vec![0; 256 << 10];
        while let read_bytes @ 1.. = file.read(&mut buffer)? {
            connection.send_bytes(&buffer[..read_bytes])?;
        }
        Ok(())
    })
}
