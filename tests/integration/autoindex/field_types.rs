//! How datasets and field types are derived from several files, and updated when the files change.

use serde_json::json;

use super::{DirectoryFixture, generate_log_lines};
use crate::support::gzip;

#[test]
fn type_change_rebuilds_dataset() {
    let directory = DirectoryFixture::new();
    directory.write_file("a.jsonl", "{\"ms\":null}\n").write_file("jan.csv", "id,zip,price\n1,90210,10\n2,10001,20\n");
    directory.write_file("a.log", generate_log_lines(0..9)).run_autoindex();
    directory.append_to_file("a.jsonl", "{\"ms\":9}\n{\"ms\":100}\n");
    directory.write_file("feb.csv", "id,zip,price\n3,02134,19.5\n");
    directory
        .run_autoindex()
        .assert_counters("records=6 records_deleted=3")
        .assert_stderr_contains(&["is rebuilt", "from keyword to long"]);
    assert_eq!(directory.search_documents("jsonl", json!({"range": {"ms": {"gt": 50}}})).len(), 1);
    assert_eq!(["zip", "price"].map(|field| directory.get_field_type("csv", field)), ["keyword", "double"]);
    directory.assert_equals_fresh_run("csv");

    directory.remove_file("feb.csv");
    directory.run_autoindex();
    assert_eq!(["zip", "price"].map(|field| directory.get_field_type("csv", field)), ["long", "long"]);
}

#[test]
fn new_field_resends_files_with_unsampled_member() {
    let directory = DirectoryFixture::new();
    let (common, late_log_line) =
        ("{\"a\":1,\"b\":2,\"c\":3}\n".repeat(14_000), "2025-03-01T10:00:00Z INFO x late=5\n");
    let late_json_line = "{\"a\":1,\"b\":2,\"c\":3,\"late\":5}\n";
    directory
        .write_file("a.jsonl.gz", gzip(format!("{common}{late_json_line}").as_bytes()))
        .write_file("a.log.gz", gzip((generate_log_lines(0..6000) + late_log_line).as_bytes()))
        .write_file("b.log.gz", gzip(generate_log_lines(0..6000).as_bytes()))
        .run_autoindex();
    directory
        .write_file("c.jsonl", late_json_line)
        .write_file("c.log", late_log_line)
        .run_autoindex()
        .assert_counters("files=4");
    for dataset in ["jsonl", "logs"] {
        assert_eq!(directory.search_documents(dataset, json!({"term": {"late": 5}})).len(), 2, "{dataset}");
    }
}

#[test]
fn unrelated_tables_get_separate_datasets_up_to_limit() {
    let directory = DirectoryFixture::new();
    let write_table = |number: usize| {
        let value = if number.is_multiple_of(2) { "1" } else { "x" };
        directory.write_file(&format!("{number:04}.csv"), format!("value,a{number},b{number}\n{value},1,2\n"));
    };
    (0..1000).for_each(write_table);
    let plan = directory
        .build_plain_command()
        .arg("--dry-run")
        .run()
        .assert_exit(0, "dry-run")
        .assert_counters("datasets=1000")
        .parse_json();
    let datasets = plan["datasets"].as_array().unwrap();
    assert_eq!(datasets.iter().filter(|dataset| dataset["fields"][0]["type"] == "long").count(), 500);
    write_table(1000);
    directory.build_plain_command().arg("--dry-run").run().assert_exit(1, "aborted").assert_stderr_contains(&[
        "1000 datasets",
        "1000.csv",
        "--exclude",
    ]);
}

#[test]
fn date_order_is_shared_only_within_rotation_series() {
    let directory = DirectoryFixture::new();
    for path in ["uk/web.log", "us/billing.log", "us/web.log.1"] {
        directory.write_file(path, "01/02/2025 10:00:00 INFO a\n");
    }
    directory
        .write_file("us/web.log", "03/17/2025 10:00:00 INFO b\n")
        .run_autoindex()
        .assert_stderr_contains(&["day and month"]);
    let expected = json!([null, null, "2025-03-17T10:00:00", "2025-01-02T10:00:00"]);
    assert_eq!(directory.list_field_values("logs", "timestamp"), expected);
}

#[test]
fn members_named_like_metadata_fields_are_renamed() {
    let directory = DirectoryFixture::new();
    directory
        .write_file("a.jsonl", "{\"_index_mode\":\"a\",\"_tier\":\"b\"}\n{\"_index_mode\":\"c\",\"_tier\":\"d\"}\n");
    directory.run_autoindex().assert_counters("records=2");
    assert_eq!(directory.list_field_values("jsonl", "_index_mode_"), json!(["a", "c"]));
}
