//! `populate --force-merge`.

use serde_json::{Value, json};

use crate::support::{Compression, Corpus, ErrorResponse, Fault, Index, IndexFixture};

/// Returns the sizes of each shard's searchable segments.
fn list_segment_sizes(index: &Index) -> Vec<Vec<u64>> {
    let shards = index.request_json("GET", "_segments", Value::Null)["indices"][&index.name]["shards"].take();
    let list_sizes = |copies: &Value| {
        let segments = copies[0]["segments"].as_object().unwrap().values();
        segments.map(|segment| segment["size_in_bytes"].as_u64().unwrap()).collect()
    };
    shards.as_object().unwrap().values().map(list_sizes).collect()
}

fn list_segment_counts(index: &Index) -> Vec<usize> {
    list_segment_sizes(index).iter().map(Vec::len).collect()
}

/// Each run ends with a refresh, and so adds a segment to each shard.
fn populate_in_steps(fixture: &IndexFixture, totals: &[u32]) {
    for total in totals {
        fixture.populate_index(&format!("--doc-total {total}")).assert_success();
    }
}

#[test]
fn index_with_source_is_merged_to_the_segment_count_without_missing_documents() {
    let fixture = IndexFixture::new(Corpus::new(3, 200), "--enable-source --number-of-shards 2");
    populate_in_steps(&fixture, &[100, 200, 300, 400, 500]);
    assert!(list_segment_counts(&fixture.index).iter().all(|count| *count > 3));
    let output = fixture.populate_index("--doc-total 500 --force-merge 3").run().assert_exit(0, "completed");
    let output = output.assert_counters("records=0 total=500");
    let merge_line = output.parse_progress_lines().into_iter().find(|line| line.get_text("phase") == "merge").unwrap();
    assert_eq!([merge_line.get_text("basis"), merge_line.get_text("items")], ["bytes", "0/2"]);
    assert!(list_segment_counts(&fixture.index).iter().all(|count| (2..=3).contains(count)));

    fixture.populate_index("--doc-total 500 --force-merge 3").assert_success().assert_output_excludes("phase=merge");
    fixture.populate_index("--doc-total 500 --force-merge 1").assert_success();
    assert_eq!(list_segment_counts(&fixture.index), [1, 1]);
    fixture.assert_first_documents(500);
}

#[test]
fn merge_drops_the_recovery_source_of_every_segment() {
    let create_fixture =
        |options| IndexFixture::new(Corpus::generate(2, 500, 3000, Compression::PerRecordStored), options);
    let fixtures = ["", "", "--enable-source"].map(create_fixture);
    // One index has more segments than requested, and one has a single segment, which Lucene does not rewrite.
    populate_in_steps(&fixtures[0], &[700, 800, 900]);
    populate_in_steps(&fixtures[1], &[1000]);
    fixtures[1].index.post_without_body("_forcemerge?max_num_segments=1");
    let runs = fixtures.each_ref().map(|fixture| fixture.populate_index("--doc-total 1000 --force-merge 2").spawn());
    for (fixture, run) in fixtures.iter().zip(runs) {
        run.wait().assert_exit(0, "completed").assert_output_excludes("eta_quality=stalled");
        fixture.assert_first_documents(1000);
    }
    let [first_size, second_size, size_with_source] =
        fixtures.each_ref().map(|fixture| list_segment_sizes(&fixture.index)[0].iter().sum::<u64>() as f64);
    assert!((first_size / second_size - 1.0).abs() < 0.02, "{first_size} and {second_size} bytes");
    assert!(first_size < 0.6 * size_with_source, "{first_size} bytes, and {size_with_source} with _source");
    fixtures[0]
        .populate_index("--doc-total 1000 --force-merge 2")
        .assert_success()
        .assert_output_excludes("phase=merge");
}

#[test]
fn rerun_after_a_failed_merge_adds_no_second_delta() {
    let fixture = IndexFixture::new(Corpus::new(3, 200), "--enable-source");
    populate_in_steps(&fixture, &[100]);
    fixture.proxy.set_request_rule(|request| match request.path().ends_with("/_forcemerge") {
        true => Fault::Reject(ErrorResponse::FORBIDDEN),
        false => Fault::None,
    });
    let run_populate = || fixture.populate_index("--doc-delta 100 --force-merge 1").run();
    run_populate().assert_exit(1, "aborted").assert_stderr_contains(&["is not merged", "omit --force-merge"]);
    fixture.proxy.clear_faults();
    run_populate().assert_exit(0, "completed").assert_counters("total=200");
    assert_eq!(list_segment_counts(&fixture.index), [1]);
}

#[test]
fn only_the_last_partition_merges() {
    let fixture = IndexFixture::new(Corpus::new(4, 200), "--enable-source --partitions 2");
    for total in [200, 400] {
        let run_partition = |partition| {
            fixture
                .populate_index(&format!("--doc-total {total} --partition {partition} --force-merge 1"))
                .assert_success()
        };
        run_partition(0).assert_output_excludes("phase=merge").assert_stderr_contains(&["the last one merges"]);
        run_partition(1);
        assert_eq!(json!([list_segment_counts(&fixture.index), fixture.index.count_documents()]), json!([[1], total]));
    }
}

#[test]
fn force_merge_rejects_zero_and_no_merge() {
    let fixture = IndexFixture::with_small_corpus();
    fixture.populate_index("--force-merge 0").run().assert_exit_code(2).assert_stderr_contains(&["at least 1"]);
    let output = fixture.populate_index("--target-size 1MB --no-merge --force-merge 1").run();
    output.assert_exit_code(2).assert_stderr_contains(&["mutually exclusive"]);
}

#[test]
fn repair_invalidates_an_earlier_merge() {
    let fixture = IndexFixture::new(Corpus::new(1, 100), "--enable-source");
    let get_merged_count =
        || fixture.index.get_definition()["mappings"]["_meta"]["vesiro_indexer"]["merged_document_count"].take();
    fixture.populate_index("--force-merge 1").assert_success();
    assert_eq!(get_merged_count(), 100);
    assert_eq!(fixture.get_status()["size_bytes"], list_segment_sizes(&fixture.index)[0][0]);
    fixture.index.delete_documents(&fixture.corpus.list_first_ids(2));
    fixture.verify_index("--repair").assert_success();
    assert_eq!(get_merged_count(), Value::Null);
}
