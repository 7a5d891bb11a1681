//! Pins the JSON of `*.part.version` files.

use super::object_version::ObjectVersion;
use crate::stored_fixtures::{assert_round_trip, load_fixtures};

#[test]
fn object_version_round_trips() {
    assert_round_trip::<ObjectVersion>(&load_fixtures("part-version"));
}
