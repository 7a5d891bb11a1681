//! Pins the JSON of the journal and the catalog.

use serde_json::Value;

use super::catalog::Catalog;
use super::model::{FileRecord, InvalidFileRecord, JournalState, Page};
use crate::formats::Profile;
use crate::stored_fixtures::{assert_round_trip, load_fixtures, load_format_1_table, reserialize};

/// Keys of format 1 that format 2 ignores.
const REMOVED_KEYS: [&str; 3] = ["carriage_returns", "day_first", "decimal_comma"];

/// Compares recursively, ignoring `REMOVED_KEYS` and keys that only `actual` has.
fn assert_contains(actual: &Value, expected: &Value, path: &str) {
    let Some(members) = expected.as_object() else { return assert_eq!(actual, expected, "at {path}") };
    for (key, expected_member) in members.iter().filter(|(key, _)| !REMOVED_KEYS.contains(&key.as_str())) {
        let path = format!("{path}.{key}");
        assert_contains(actual.get(key).unwrap_or_else(|| panic!("{path} is missing")), expected_member, &path);
    }
}

#[test]
fn journal_values_round_trip() {
    assert_round_trip::<JournalState>(&load_fixtures("folder"));
    assert_round_trip::<FileRecord>(&load_fixtures("folder-file"));
    assert_round_trip::<InvalidFileRecord>(&load_fixtures("folder-junk"));
    assert_round_trip::<Page>(&load_fixtures("folder-page"));
    assert_round_trip::<Profile>(&load_fixtures("folder-profile"));
}

#[test]
fn format_1_journal_values_are_preserved() {
    for expected in load_format_1_table("folder") {
        assert_contains(&reserialize::<JournalState>(&expected), &expected, "folder");
    }
    for expected in load_format_1_table("folder-file") {
        assert_contains(&reserialize::<FileRecord>(&expected), &expected, "folder-file");
    }
    assert_round_trip::<InvalidFileRecord>(&load_format_1_table("folder-junk"));
    assert_round_trip::<Page>(&load_format_1_table("folder-page"));
}

#[test]
fn catalog_round_trips() {
    assert_round_trip::<Catalog>(&load_fixtures("catalog"));
}
