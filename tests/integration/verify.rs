//! `index verify`: detection and repair of missing and surplus documents.

use crate::support::{IndexFixture, assert_same_ids};

#[test]
fn verify_on_intact_index_succeeds_and_sends_nothing() {
    let mut fixture = IndexFixture::with_small_corpus();
    fixture.verify_index("").run().assert_exit(0, "completed");
    fixture.populate_index("--doc-delta 450").assert_success();
    fixture.replace_sandbox();
    fixture.verify_index("--repair").run().assert_exit(0, "completed");
    assert_eq!(fixture.proxy.list_sent_ids().len(), 450);
}

#[test]
fn verify_lists_missing_ids_and_repair_sends_only_those() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 450").assert_success();
    let missing_ids = [0, 233, 449].map(|document_index| fixture.corpus.list_ids()[document_index].clone());
    fixture.index.delete_documents(&missing_ids);
    fixture.proxy.clear_faults();
    let output = fixture.verify_index("").run().assert_exit_code(1).assert_stderr_contains(&["missing"]);
    assert!(missing_ids.iter().all(|id| output.to_string().contains(id)), "{output}");
    fixture.verify_index("--repair").assert_success();
    assert_same_ids(&fixture.proxy.list_sent_ids(), &missing_ids);
    fixture.assert_first_documents(450);
    fixture.verify_index("").assert_success();
}

#[test]
fn verify_reports_surplus_document_despite_correct_count() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--doc-delta 100").assert_success();
    fixture.index.delete_documents(&fixture.corpus.list_first_ids(1));
    fixture.index.add_document("foreign");
    fixture.verify_index("").run().assert_exit_code(1).assert_stderr_contains(&["missing", "surplus"]);
    fixture.verify_index("--repair").run().assert_exit_code(1).assert_stderr_contains(&["surplus"]);
    assert_eq!(fixture.index.count_documents(), 101, "--repair must not delete documents");
}
