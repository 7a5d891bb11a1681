//! What a later run sends and deletes after files, indices or the journal have changed.

use serde_json::json;

use super::{DirectoryFixture, generate_log_lines};
use crate::support::{Compression, Record, gzip};

#[test]
fn unchanged_directory_sends_no_documents() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..100)).write_file("a.md", "[b](b.md)").write_file("b.md", "# B");
    directory.build_command("data").assert_success();
    directory.write_file("a.log", generate_log_lines(0..100));
    directory.proxy.clear_faults();
    directory.build_command("data").run().assert_exit(0, "completed").assert_counters("files=0 records=0 total=102");
    directory.run_autoindex().assert_counters("files=0 records=0");
    assert_eq!(directory.proxy.list_bulks().len(), 0);
}

#[test]
fn appended_log_sends_only_new_lines() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..10_000));
    directory.run_autoindex();
    directory.append_to_file("a.log", &generate_log_lines(10_000..10_007));
    directory.proxy.clear_faults();
    directory.run_autoindex().assert_counters("files=1 records=7 total=10007");
    assert_eq!(directory.proxy.list_sent_ids().len(), 7);
    directory.assert_equals_fresh_run("logs");
}

#[test]
fn partially_written_entry_becomes_one_document() {
    let directory = DirectoryFixture::new();
    let json_lines = "{\"n\":1}\n{\"n\":2}\n";
    directory
        .write_file("a.log", generate_log_lines(0..3) + "2025-03-01T10:0")
        .write_file("a.jsonl", format!("{json_lines}{{\"n\""))
        .write_file("a.csv", "n,s\n1,a\n2,b");
    directory.build_plain_command().run().assert_exit_code(3).assert_counters("junk_records=1");
    directory.append_to_file("a.jsonl", ":3}");
    directory.append_to_file("a.csv", "c\n");
    for appended in ["0:00Z ERROR bo", "om\n", "\tat Main.run\n", "\n", &generate_log_lines(3..4)] {
        directory.append_to_file("a.log", appended);
        directory.run_autoindex();
    }
    assert_eq!(directory.list_documents("logs")[3]["message"], "boom\n\tat Main.run");
    assert_eq!(
        (directory.list_field_values("jsonl", "n"), directory.list_field_values("csv", "s")),
        (json!([1, 2, 3]), json!(["a", "bc"]))
    );
    directory.assert_equals_fresh_run("logs");
}

#[test]
fn partially_written_multiline_row_becomes_one_document() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.csv", "id,note,n\n1,a,1\n2,b,2\n3,c,3\n4,\"first\nsecond");
    directory.build_plain_command().run().assert_exit_code(3);
    directory.append_to_file("a.csv", " part\",4\n");
    directory.run_autoindex();
    assert_eq!(directory.list_field_values("csv", "note"), json!(["a", "b", "c", "first\nsecond part"]));
}

#[test]
fn archives_with_shared_records_recover_from_count_mismatch() {
    let directory = DirectoryFixture::new();
    let pages: Vec<_> = (0..4).map(|number| Record::page(number, 100)).collect();
    directory.write_file("a.gz", Compression::PerRecord.compress_records(&pages[..3])).run_autoindex();
    directory
        .write_file("b.gz", Compression::PerRecord.compress_records(&pages[2..]))
        .build_plain_command()
        .run()
        .assert_exit_code(3);
    directory.node.request_json(
        "DELETE",
        &format!("{}/_doc/{}", directory.get_index_name("wet"), pages[3].get_id()),
        json!(null),
    );
    directory.build_plain_command().run().assert_exit(1, "aborted").assert_stderr_contains(&["b.gz"]);
    directory.build_plain_command().run().assert_exit_code(3).assert_counters("records=1 total=4");
}

#[test]
fn changed_rotated_and_removed_files_leave_no_stale_documents() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("a.log", generate_log_lines(0..50))
        .write_file("b.log", generate_log_lines(10..30))
        .write_file("c.log", generate_log_lines(0..9))
        .write_file("a.txt", "Some words.");
    directory.run_autoindex();
    directory
        .write_file("a.log.1.gz", gzip(generate_log_lines(0..50).as_bytes()))
        .write_file("a.log", generate_log_lines(50..52))
        .write_file("b.log", generate_log_lines(30..50));
    directory.remove_file("c.log");
    directory.remove_file("a.txt");
    directory.run_autoindex().assert_counters("files=3 records=72 datasets=1");
    directory.assert_equals_fresh_run("logs");
    assert_eq!(directory.list_indices(), ["catalog", "logs"]);
    assert_eq!(directory.get_catalog()["datasets"].as_array().unwrap().len(), 1);
}

#[test]
fn new_fields_extend_mapping_and_rewritten_dataset_gets_new_types() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.csv", "id,name,code\n1,a,2\n");
    directory.run_autoindex();
    directory.write_file("b.csv", "id,name,code,extra\n2,b,3,4\n");
    directory.run_autoindex();
    assert_eq!(directory.search_documents("csv", json!({"range": {"extra": {"gt": 3}}})).len(), 1);
    directory.remove_file("b.csv");
    directory.write_file("a.csv", "id,name,code\n1,a,two\n");
    directory.run_autoindex();
    assert_eq!(directory.list_field_values("csv", "code"), json!(["two"]));
}

#[test]
fn record_in_two_archives_remains_after_one_is_removed() {
    let directory = DirectoryFixture::new();
    let pages: Vec<_> = (0..4).map(|number| Record::page(number, 100)).collect();
    directory
        .write_file("a.gz", Compression::PerRecord.compress_records(&pages[..3]))
        .write_file("b.gz", Compression::PerRecord.compress_records(&pages[2..]));
    directory.build_plain_command().run().assert_exit_code(3).assert_counters("records=4 junk_records=1");
    directory.remove_file("a.gz");
    directory.build_plain_command().arg("--allow-delete").run().assert_exit(0, "completed");
    assert_eq!(directory.list_field_values("wet", "record_id"), json!([pages[2].get_id(), pages[3].get_id()]));
}

#[test]
fn missing_empty_or_other_directory_deletes_no_documents() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..5));
    directory.run_autoindex();
    directory.sandbox.write_file("other/b.log", generate_log_lines(0..1));
    directory.build_command("other").run().assert_exit(1, "aborted").assert_stderr_contains(&["another --prefix"]);
    directory
        .build_command("other --state-dir elsewhere")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["belongs to the directory"]);
    std::fs::rename(directory.get_path(""), directory.sandbox.get_path("moved")).unwrap();
    directory.build_plain_command().run().assert_exit(1, "aborted").assert_stderr_contains(&["data"]);
    std::fs::create_dir(directory.get_path("")).unwrap();
    directory.build_plain_command().run().assert_exit(1, "aborted").assert_stderr_contains(&["nothing to index"]);
    directory
        .build_plain_command()
        .args("--state-dir new")
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["nothing to index"]);
    assert_eq!(directory.list_documents("logs").len(), 5);

    std::fs::remove_dir(directory.get_path("")).unwrap();
    directory.build_command("moved").run().assert_exit(0, "completed").assert_counters("records=0 total=5");
}

#[test]
fn deleted_index_or_journal_is_rebuilt() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..5)).write_file("a.txt", "Some words.");
    directory.run_autoindex();
    directory.node.get_index_handle(&directory.get_index_name("logs")).delete();
    directory.node.get_index_handle(&directory.get_index_name("catalog")).delete();
    directory.run_autoindex().assert_counters("records=5 total=6");
    assert_eq!(directory.get_catalog()["datasets"].as_array().unwrap().len(), 2);

    directory.remove_file("a.txt");
    directory.write_file("a.log", generate_log_lines(5..7));
    directory.build_plain_command().args("--state-dir new").run().assert_exit(0, "completed");
    assert_eq!(directory.list_indices(), ["catalog", "logs"]);
    directory.assert_equals_fresh_run("logs");
}

#[test]
fn documents_deleted_on_node_are_detected_and_resent() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.log", generate_log_lines(0..5)).write_file("b.log", generate_log_lines(5..9));
    directory.run_autoindex();
    directory.node.request_json(
        "POST",
        &format!("{}/_delete_by_query", directory.get_index_name("logs")),
        json!({"query": {"term": {"n": 6}}}),
    );
    directory
        .build_plain_command()
        .run()
        .assert_exit(1, "aborted")
        .assert_stderr_contains(&["3 documents of b.log, not 4"]);
    directory.run_autoindex().assert_counters("files=1 records=4");
    directory.assert_equals_fresh_run("logs");
}
