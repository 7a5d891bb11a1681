//! Pins the JSON values of the LMDB tables that `index` and `records` use.

use super::{CompletedFile, IndexRecord, RunRecord, StoredInvalidRecord};
use crate::stored_fixtures::{assert_round_trip, load_fixtures, load_format_1_table};

#[test]
fn table_values_round_trip() {
    for load_values in [load_fixtures, load_format_1_table] {
        assert_round_trip::<IndexRecord>(&load_values("index"));
        assert_round_trip::<RunRecord>(&load_values("run"));
        assert_round_trip::<CompletedFile>(&load_values("file"));
        assert_round_trip::<StoredInvalidRecord>(&load_values("junk"));
    }
}
