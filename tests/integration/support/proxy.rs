//! A reverse proxy in front of the real node, which records requests and injects the faults that a test's rules select.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::http::{self, Connection, Request, Response, close_connection, send_request};
use super::node::Node;
use super::timeout::wait_until;
use super::warc::gunzip;

#[derive(Clone, Debug)]
pub struct RecordedBulk {
    /// The zero-based index among the bulks received since the bulk rule was set.
    pub bulk_index: usize,
    pub ids: Vec<String>,
    /// Before any compression.
    pub body_bytes: usize,
    /// The number of bulks in flight when this one arrived, including itself.
    pub in_flight_count: usize,
}

/// An error in the node's format: status code, `error.type` and `error.reason`.
#[derive(Clone, Copy, Debug)]
pub struct ErrorResponse(pub u16, pub &'static str, pub &'static str);

impl ErrorResponse {
    pub const QUEUE_FULL: Self = Self(429, "rejected_execution_exception", "the write queue is full");
    pub const FORBIDDEN: Self = Self(403, "security_exception", "no permissions for this action");
    pub const UNPARSABLE: Self = Self(400, "mapper_parsing_exception", "failed to parse field [date]");

    fn to_json(self) -> Value {
        json!({"status": self.0, "error": {"type": self.1, "reason": self.2}})
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    None,
    /// Rejects the whole request with this error.
    Reject(ErrorResponse),
    /// Rejects the items with these ids, and forwards the others.
    RejectItems(ErrorResponse, Vec<String>),
    /// Responds with this status and body, such as a load balancer's error page, without forwarding.
    Respond(u16, &'static str),
    /// Closes the connection without forwarding.
    Reset,
    /// Forwards the request, then closes the connection without responding.
    DropResponse,
    /// Neither forwards nor responds, and keeps the connection open.
    DropRequest,
    Delay(Duration),
    /// Sends a response body at 3 bytes per second, without forwarding.
    SlowResponse,
    /// Blocks the request until the bulk rule is replaced, then forwards it.
    Block,
}

type BulkRule = dyn Fn(&RecordedBulk) -> Fault + Send + Sync;
type RequestRule = dyn Fn(&Request) -> Fault + Send + Sync;

pub struct Proxy {
    pub url: String,
    state: Arc<ProxyState>,
}

struct ProxyState {
    node: Node,
    bulk_rule: Mutex<Arc<BulkRule>>,
    request_rule: Mutex<Arc<RequestRule>>,
    requests: Mutex<Vec<Request>>,
    bulks: Mutex<Vec<RecordedBulk>>,
    in_flight_count: AtomicUsize,
    blocked_count: AtomicUsize,
    /// Incremented whenever the bulk rule is replaced, which releases blocked requests.
    rule_generation: AtomicUsize,
}

impl Proxy {
    pub fn new(node: &Node) -> Self {
        let state = Arc::new(ProxyState {
            node: node.clone(),
            bulk_rule: Mutex::new(Arc::new(|_| Fault::None)),
            request_rule: Mutex::new(Arc::new(|_| Fault::None)),
            requests: Mutex::default(),
            bulks: Mutex::default(),
            in_flight_count: AtomicUsize::new(0),
            blocked_count: AtomicUsize::new(0),
            rule_generation: AtomicUsize::new(0),
        });
        let handler_state = Arc::clone(&state);
        Self {
            url: http::start_http_server(move |request, connection| handler_state.handle_request(request, connection)),
            state,
        }
    }

    /// Sets the rule that selects the fault for each bulk, clears the recorded bulks, and releases blocked requests.
    pub fn set_bulk_rule(&self, rule: impl Fn(&RecordedBulk) -> Fault + Send + Sync + 'static) {
        self.state.bulks.lock().clear();
        *self.state.bulk_rule.lock() = Arc::new(rule);
        self.state.rule_generation.fetch_add(1, SeqCst);
    }

    /// Forwards the next `bulk_count` bulks, and applies `fault` to all later ones.
    pub fn inject_after_bulks(&self, bulk_count: usize, fault: Fault) {
        self.set_bulk_rule(move |bulk| if bulk.bulk_index < bulk_count { Fault::None } else { fault.clone() });
    }

    /// Sets the rule for all requests, which precedes the bulk rule. `Fault::Reset` applies before the body is read.
    pub fn set_request_rule(&self, rule: impl Fn(&Request) -> Fault + Send + Sync + 'static) {
        *self.state.request_rule.lock() = Arc::new(rule);
    }

    pub fn clear_faults(&self) {
        self.set_request_rule(|_| Fault::None);
        self.set_bulk_rule(|_| Fault::None);
    }

    pub fn list_bulks(&self) -> Vec<RecordedBulk> {
        self.state.bulks.lock().clone()
    }

    pub fn list_sent_ids(&self) -> Vec<String> {
        self.list_bulks().into_iter().flat_map(|bulk| bulk.ids).collect()
    }

    pub fn list_requests(&self) -> Vec<Request> {
        self.state.requests.lock().clone()
    }

    pub fn blocked_count(&self) -> usize {
        self.state.blocked_count.load(SeqCst)
    }

    pub fn wait_until_idle(&self) {
        wait_until("no bulk is in flight", || self.state.in_flight_count.load(SeqCst) == 0);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // A blocked bulk that is forwarded after the index is deleted would recreate the index.
        self.clear_faults();
        if !std::thread::panicking() {
            wait_until("no request is blocked", || self.blocked_count() == 0);
        }
    }
}

impl ProxyState {
    fn handle_request(&self, request: &Request, connection: &mut Connection) -> io::Result<()> {
        self.requests.lock().push(request.clone());
        let rule = Arc::clone(&self.request_rule.lock());
        let fault = rule(request);
        if matches!(fault, Fault::Reset) {
            return Err(close_connection());
        }
        let body = connection.read_body(request)?;
        let rule_generation = self.rule_generation.load(SeqCst);
        if !matches!(fault, Fault::None) || !request.path().ends_with("/_bulk") {
            return self.apply_fault(&fault, rule_generation, request, &body, connection);
        }
        let in_flight_count = self.in_flight_count.fetch_add(1, SeqCst) + 1;
        let inflated_body = request.get_header("content-encoding").map(|_| gunzip(&body));
        let plain_body = inflated_body.as_ref().unwrap_or(&body);
        let mut bulk = RecordedBulk {
            bulk_index: 0,
            ids: parse_operations(plain_body).map(|(id, _)| id).collect(),
            body_bytes: plain_body.len(),
            in_flight_count,
        };
        {
            let mut bulks = self.bulks.lock();
            bulk.bulk_index = bulks.len();
            bulks.push(bulk.clone());
        }
        let rule = Arc::clone(&self.bulk_rule.lock());
        let result = self.apply_fault(&rule(&bulk), rule_generation, request, &body, connection);
        self.in_flight_count.fetch_sub(1, SeqCst);
        result
    }

    fn apply_fault(
        &self,
        fault: &Fault,
        rule_generation: usize,
        request: &Request,
        body: &[u8],
        connection: &mut Connection,
    ) -> io::Result<()> {
        let response = match fault {
            Fault::Reject(error) => {
                return connection.send_json_response(error.0, error.to_json().to_string().as_bytes());
            }
            Fault::Respond(status, response_body) => {
                return connection.send_json_response(*status, response_body.as_bytes());
            }
            Fault::Reset => return Err(close_connection()),
            Fault::SlowResponse => {
                connection.send_head(200, "", 1 << 20)?;
                loop {
                    connection.send_bytes(b"   ")?;
                    std::thread::sleep(Duration::from_secs(1));
                }
            }
            Fault::DropRequest => return connection.stall_connection(),
            Fault::DropResponse => self.forward_request(request, body).and(Err(close_connection())),
            Fault::RejectItems(error, ids) => self.forward_with_rejections(request, body, *error, ids),
            Fault::None => self.forward_request(request, body),
            Fault::Delay(delay) => {
                std::thread::sleep(*delay);
                self.forward_request(request, body)
            }
            Fault::Block => {
                self.blocked_count.fetch_add(1, SeqCst);
                wait_until("the bulk rule is replaced", || self.rule_generation.load(SeqCst) != rule_generation);
                let response = self.forward_request(request, body);
                self.blocked_count.fetch_sub(1, SeqCst);
                response
            }
        }?;
        connection.send_json_response(response.status, &response.body)
    }

    fn forward_request(&self, request: &Request, body: &[u8]) -> io::Result<Response> {
        let mut headers = vec![("Content-Type", request.get_header("content-type").unwrap_or("application/json"))];
        headers.extend(request.get_header("content-encoding").map(|encoding| ("Content-Encoding", encoding)));
        send_request(&request.method, &format!("{}{}", self.node.url, request.target), &headers, body)
            .map_err(io::Error::other)
    }

    fn forward_with_rejections(
        &self,
        request: &Request,
        body: &[u8],
        error: ErrorResponse,
        ids: &[String],
    ) -> io::Result<Response> {
        let forwarded_body: String =
            parse_operations(body).filter(|(id, _)| !ids.contains(id)).map(|(_, lines)| lines).collect();
        let mut response_json = json!({"errors": false, "items": []});
        if !forwarded_body.is_empty() {
            let response = self.forward_request(request, forwarded_body.as_bytes())?;
            if response.status != 200 {
                return Ok(response);
            }
            response_json = response.parse_json();
        }
        for (item_index, _) in parse_operations(body).enumerate().filter(|(_, (id, _))| ids.contains(id)) {
            response_json["errors"] = json!(true);
            response_json["items"].as_array_mut().unwrap().insert(item_index, json!({"create": error.to_json()}));
        }
        Ok(Response { status: 200, headers: Default::default(), body: response_json.to_string().into_bytes() })
    }
}

/// Returns the id and the NDJSON lines of each operation in a `_bulk` body.
fn parse_operations(body: &[u8]) -> impl Iterator<Item = (String, String)> {
    let mut lines = str::from_utf8(body).unwrap().split_inclusive('\n');
    std::iter::from_fn(move || {
        let line = lines.next()?;
        let action: Value = serde_json::from_str(line).unwrap();
        let (name, target) = action.as_object().unwrap().iter().next().unwrap();
        let document = if name == "delete" { "" } else { lines.next().unwrap() };
        Some((target["_id"].as_str().unwrap_or_default().to_owned(), format!("{line}{document}")))
    })
}
