//! The node's own rejection of a document that exceeds `indexing_pressure.memory.limit`.

use super::SecureFixture;
use crate::support::{Compression, Corpus, Record};

#[test]
#[ignore = "needs Elasticsearch; run scripts/test-elasticsearch"]
fn document_over_indexing_pressure_limit_is_skipped_and_control_request_stores_nothing() {
    let pages = (0..3).map(|number| Record::page(number, if number == 1 { 9 << 20 } else { 500 })).collect();
    let fixture = SecureFixture::new(Corpus::from_records(vec![pages], Compression::PerRecordStored)).with_index("");
    fixture
        .build_superuser_command("index populate --index-name INDEX SOURCE --patience 60s")
        .run()
        .assert_exit(3, "completed-with-junk")
        .assert_counters("records=2 junk_records=1");
    assert_eq!(fixture.count_documents("INDEX"), 2);
}
