//! Pins the JSON of `_meta.vesiro_indexer`.

use super::metadata::IndexMetadata;
use crate::stored_fixtures::{assert_round_trip, load_fixtures, load_format_1_meta};

#[test]
fn index_metadata_round_trips() {
    assert_round_trip::<IndexMetadata>(&load_fixtures("meta"));
    assert_round_trip::<IndexMetadata>(&[load_format_1_meta()]);
}
