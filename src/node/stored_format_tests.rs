//! Pins the JSON under `process` in a lock document.

use crate::process_id::ProcessId;
use crate::stored_fixtures::{assert_round_trip, load_fixtures};

#[test]
fn lock_process_id_round_trips() {
    assert_round_trip::<ProcessId>(&load_fixtures("lock-process"));
}
