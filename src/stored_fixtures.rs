//! Loads the fixtures in `tests/integration/stored` for the `stored_format_tests` modules.
//!
//! Serde derives JSON keys from field names, and reads a renamed `Option` as `None` without an error. The
//! `round-trip-*` fixtures therefore set every `Option` and contain every enum variant. Use `#[serde(rename)]` to keep
//! them unchanged.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const ROUND_TRIP_FIXTURES: [&str; 2] = [
    include_str!("../tests/integration/stored/round-trip-index.json"),
    include_str!("../tests/integration/stored/round-trip-autoindex.json"),
];
const RECORDS_FORMAT_1: &str = include_str!("../tests/integration/stored/records-1.jsonl");
const AUTOINDEX_FORMAT_1: &str = include_str!("../tests/integration/stored/autoindex-1.json");
const META_FORMAT_1: &str = include_str!("../tests/integration/stored/meta-1.json");

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Returns the values under `key` in the `round-trip-*` fixtures. For an LMDB value, `key` is the table name.
pub fn load_fixtures(key: &str) -> Vec<Value> {
    let values = ROUND_TRIP_FIXTURES.iter().find_map(|text| parse_json(text)[key].as_array().cloned());
    values.unwrap_or_else(|| panic!("no round-trip fixture has the key {key:?}"))
}

/// Returns the values of the LMDB table `table` in the format 1 fixtures.
pub fn load_format_1_table(table: &str) -> Vec<Value> {
    let mut entries: Vec<_> = RECORDS_FORMAT_1.lines().map(parse_json).collect();
    entries.append(parse_json(AUTOINDEX_FORMAT_1)["journal"].as_array_mut().unwrap());
    entries.retain(|entry| entry[0].as_str().unwrap().split('\0').next() == Some(table));
    assert!(!entries.is_empty(), "no format 1 fixture has the table {table:?}");
    entries.iter().map(|entry| parse_json(entry[1].as_str().unwrap())).collect()
}

pub fn load_format_1_meta() -> Value {
    parse_json(META_FORMAT_1)["vesiro_indexer"].take()
}

/// Deserializes `value` as `T` and serializes the result.
pub fn reserialize<T: Serialize + DeserializeOwned>(value: &Value) -> Value {
    let deserialized = T::deserialize(value).unwrap_or_else(|error| panic!("cannot deserialize {value}: {error}"));
    serde_json::to_value(deserialized).unwrap()
}

#[track_caller]
pub fn assert_round_trip<T: Serialize + DeserializeOwned>(values: &[Value]) {
    for expected in values {
        let actual = reserialize::<T>(expected);
        assert!(actual == *expected, "the JSON changed\n  actual: {actual}\nexpected: {expected}");
    }
}
