//! Data stored in released formats still opens. The fixtures in `stored/` never change; a new format adds new ones.

use serde_json::{Value, json};
use vesiro_indexer::state_store::StateStore;

use crate::support::{Corpus, IndexFixture, Node, Sandbox};

/// Each line of the fixture is a JSON pair of key and value, with one character per byte.
fn create_format_1_state_store() -> Sandbox {
    let sandbox = Sandbox::new();
    let entries = include_str!("stored/records-1.jsonl").lines().map(|line| {
        serde_json::from_str::<[String; 2]>(line)
            .unwrap()
            .map(|text| Vec::from_iter(text.chars().map(|character| character as u8)))
    });
    let state_store = StateStore::open(&sandbox.get_path("records")).unwrap();
    state_store
        .write(|transaction| entries.into_iter().try_for_each(|[key, value]| transaction.put_bytes(&key, &value)))
        .unwrap();
    sandbox
}

fn create_index_with_metadata(metadata: Value) -> IndexFixture {
    let fixture = IndexFixture::without_index(&Node::get_shared(), Corpus::new(1, 1));
    fixture.index.request_json("PUT", "", json!({"mappings": {"_meta": metadata}}));
    fixture
}

#[test]
fn format_1_index_record_loads_completely() {
    let sandbox = create_format_1_state_store();
    let overviews =
        sandbox.build_command("--records-path records records list --display-mode json").assert_success().parse_json();
    let show_arguments =
        format!("--records-path records records show --uuid={}", overviews[0]["uuid"].as_str().unwrap());
    let record = sandbox.build_command(&show_arguments).assert_success().parse_json();
    assert!(record["document_count"] == 6 && record["recipe"]["filters"]["min_length"] == 2, "{record}");
    assert_eq!(["files", "runs", "junk"].map(|key| record[key].as_array().unwrap().len()), [1, 2, 1]);
}

#[test]
fn format_1_autoindex_journal_loads_completely() {
    let command = format!("autoindex status --json --state-dir records --url {}", Node::get_shared().url);
    let status = create_format_1_state_store().build_command(&command).assert_success().parse_json();
    assert_eq!(["files", "documents", "junk_files", "junk_records"].map(|key| &status[key]), [6, 6, 1, 1]);
    assert_eq!(status["datasets"].as_array().unwrap().len(), 4);
}

#[test]
fn format_1_metadata_loads_and_newer_format_is_rejected() {
    let mut metadata: Value = serde_json::from_str(include_str!("stored/meta-1.json")).unwrap();
    let status = create_index_with_metadata(metadata.clone()).get_status();
    assert_eq!(status["recipe"], metadata["vesiro_indexer"]["recipe"]);
    assert!(status["document_count"] == 6 && status["position"]["offset"] == 386, "{status}");
    metadata["vesiro_indexer"]["format"] = json!(999);
    create_index_with_metadata(metadata)
        .populate_index("")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["newer release"]);
}
