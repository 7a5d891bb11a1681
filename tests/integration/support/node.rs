//! A client for the real node, with which tests check an index independently of the binary's output.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::http::send_request;
use super::server::Server;
use super::unique_name::generate_unique_name;

#[derive(Clone)]
pub struct Node {
    pub url: String,
}

impl Node {
    pub fn from_url(url: &str) -> Self {
        Self { url: url.trim_end_matches('/').to_owned() }
    }

    /// Returns the node that most tests share: `VESIRO_TEST_NODE_URL`, or else a local one started on first use.
    pub fn get_shared() -> Self {
        static LOCAL_SERVER: LazyLock<Server> = LazyLock::new(|| Server::start_node(&[]));
        Self::from_url(&std::env::var("VESIRO_TEST_NODE_URL").unwrap_or_else(|_| LOCAL_SERVER.url.clone()))
    }

    /// Locks a local node that the test may restart or reconfigure. Never the node at `VESIRO_TEST_NODE_URL`.
    pub fn lock_exclusive() -> (MutexGuard<'static, Server>, Self) {
        static LOCAL_SERVER: LazyLock<Mutex<Server>> =
            LazyLock::new(|| Mutex::new(Server::start_node(&["--setting", "node.attr.zone: a"])));
        let server = LOCAL_SERVER.lock();
        // The previous test may have failed while the node was stopped.
        server.run_action("start");
        let node = Self::from_url(&server.url);
        (server, node)
    }

    /// Sends a request, without a body if `body` is null, and returns the status code and the response body.
    pub fn try_request_json(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let headers = [("Content-Type", "application/json")];
        let response = send_request(method, &format!("{}/{path}", self.url), &headers, body.as_bytes()).unwrap();
        (response.status, response.parse_json())
    }

    #[track_caller]
    pub fn request_json(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, response_body) = self.try_request_json(method, path, body);
        assert!((200..300).contains(&status), "{method} /{path} returned {status}: {response_body}");
        response_body
    }

    #[track_caller]
    pub fn get_json(&self, path: &str) -> Value {
        self.request_json("GET", path, Value::Null)
    }

    /// Returns a handle with a unique name, without creating the index.
    pub fn reserve_index(&self) -> Index {
        self.get_index_handle(&generate_unique_name())
    }

    pub fn get_index_handle(&self, name: &str) -> Index {
        Index { node: self.clone(), name: name.to_owned() }
    }
}

/// A handle to an index by name, which deletes the index on drop.
pub struct Index {
    pub node: Node,
    pub name: String,
}

impl Index {
    #[track_caller]
    pub fn request_json(&self, method: &str, path: &str, body: Value) -> Value {
        self.node.request_json(method, format!("{}/{path}", self.name).trim_end_matches('/'), body)
    }

    #[track_caller]
    pub fn post_without_body(&self, path: &str) -> Value {
        self.request_json("POST", path, Value::Null)
    }

    pub fn exists(&self) -> bool {
        self.node.try_request_json("GET", &self.name, Value::Null).0 == 200
    }

    pub fn delete(&self) {
        self.request_json("DELETE", "", Value::Null);
    }

    /// Indexes a document directly, bypassing the binary.
    pub fn add_document(&self, id: &str) {
        self.request_json("PUT", &format!("_doc/{id}?refresh=true"), json!({"content": "foreign"}));
    }

    pub fn delete_documents(&self, ids: &[String]) {
        for id in ids {
            self.request_json("DELETE", &format!("_doc/{id}?refresh=true"), Value::Null);
        }
    }

    /// Returns the `mappings` and `settings` of the index.
    pub fn get_definition(&self) -> Value {
        self.node.get_json(&self.name)[&self.name].take()
    }

    /// Returns the setting `index.{name}`, or the empty string if it is unset.
    pub fn get_setting(&self, name: &str) -> String {
        let settings = self.request_json("GET", "_settings?flat_settings=true", Value::Null);
        settings[&self.name]["settings"][format!("index.{name}")].as_str().unwrap_or_default().to_owned()
    }

    pub fn put_setting(&self, name: &str, value: Value) {
        self.request_json("PUT", "_settings", json!({ format!("index.{name}"): value }));
    }

    pub fn get_uuid(&self) -> String {
        self.get_setting("uuid")
    }

    pub fn count_documents(&self) -> usize {
        self.post_without_body("_refresh");
        self.post_without_body("_count")["count"].as_u64().unwrap() as usize
    }

    /// Refreshes the index, and scrolls through all hits of `search`.
    pub fn search_all(&self, mut search: Value) -> Vec<Value> {
        self.post_without_body("_refresh");
        search["size"] = json!(5000);
        let mut page = self.request_json("POST", "_search?scroll=1m", search);
        let mut hits = Vec::new();
        while let Some(page_hits) = page["hits"]["hits"].as_array_mut().filter(|page_hits| !page_hits.is_empty()) {
            hits.append(page_hits);
            page = self.node.request_json(
                "POST",
                "_search/scroll",
                json!({"scroll": "1m", "scroll_id": page["_scroll_id"]}),
            );
        }
        self.node.try_request_json("DELETE", "_search/scroll", json!({"scroll_id": page["_scroll_id"]}));
        hits
    }

    pub fn search_ids(&self, query: Value) -> Vec<String> {
        let hits = self.search_all(json!({"query": query, "_source": false}));
        hits.iter().map(|hit| hit["_id"].as_str().unwrap().to_owned()).collect()
    }

    pub fn list_ids(&self) -> Vec<String> {
        self.search_ids(json!({"match_all": {}}))
    }

    #[track_caller]
    pub fn assert_document_ids(&self, expected_ids: &[String]) {
        assert_same_ids(&self.list_ids(), expected_ids);
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        let _ = send_request("DELETE", &format!("{}/{}", self.node.url, self.name), &[], &[]);
    }
}

/// Compares ids in any order, and prints at most five missing and five surplus ids on failure.
#[track_caller]
pub fn assert_same_ids(actual: &[String], expected: &[String]) {
    let (actual_set, expected_set) = (BTreeSet::from_iter(actual), BTreeSet::from_iter(expected));
    assert!(
        actual_set == expected_set && actual.len() == expected.len(),
        "found {} documents, expected {}; missing: {:?}; surplus: {:?}",
        actual.len(),
        expected.len(),
        expected_set.difference(&actual_set).take(5).collect::<Vec<_>>(),
        actual_set.difference(&expected_set).take(5).collect::<Vec<_>>(),
    );
}
